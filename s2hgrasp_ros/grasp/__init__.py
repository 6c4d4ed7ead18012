"""Fitting sampled hands to an object, and ranking them."""
