"""Simulated depth views of labelled objects."""
