"""Simulated tables, heaps and rooms, to train and measure segmentation."""
