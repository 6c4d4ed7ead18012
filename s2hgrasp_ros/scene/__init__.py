"""The support surface and the objects on it."""
