"""The support surface and the objects on it."""

from .hints import Box, ImageMask, SceneHints, Sphere
from .types import OTHER, TABLE, Scene, SceneObject

__all__ = ["OTHER", "TABLE", "Box", "ImageMask", "Scene", "SceneHints", "SceneObject", "Sphere"]
