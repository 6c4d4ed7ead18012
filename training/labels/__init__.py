"""Synthesised grasps, verified by simulation."""
