"""What segmentation finds. Everything is in the input's frame, in metres."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..errors import Status
from .box import upright_box
from .hints import Box, Vector
from .range_image import Visibility

OTHER, TABLE = -1, 0
EXCLUDED = -2
"""Only in `Scene.visibility`: the robot, which hides what is behind it."""


@dataclass(frozen=True)
class SceneObject:
    """One thing that can be grasped."""

    id: int
    """From 1, the nearest to the sensor first."""
    points: np.ndarray
    """(N, 3) float32: every point of the cloud that lies on this object."""
    support: np.ndarray
    """(4,) the plane that it rests on: the table, or the top of the object below."""
    cut_by_edge: bool = False
    """It runs out of view."""
    covered: bool = False
    """Another object rests on this one."""
    chance: float = 1.0
    """That it is an object, and not something fixed or a fault of the sensor."""
    held: bool = False
    """It was chosen, and is off the support, as when someone holds it out."""

    @cached_property
    def box(self) -> Box:
        """Its upright box, around the seen side and down to its support."""
        return upright_box(self.points, self.support)


@dataclass(frozen=True)
class Scene:
    """The support, the objects on it, and all else that was seen."""

    status: Status
    message: str
    """Why the status is not OK."""
    sensor_position: np.ndarray
    """(3,) where the cloud was seen from."""
    plane: np.ndarray
    """(4,) `a x + b y + c z + d = 0`, the unit normal up; NaN when there is no support."""
    table_outline: np.ndarray
    """(K, 3) the support's convex edge, counter-clockwise from above."""
    point_labels: np.ndarray
    """For each input point: OTHER (or invalid), TABLE or an object's id."""
    points: np.ndarray
    """(M, 3) float32: an even sample of all that was seen, less flying pixels and exclusions."""
    labels: np.ndarray
    """(M,) int32: the labels of `points`."""
    objects: tuple[SceneObject, ...]
    targets: tuple[int, ...]
    """The ids of the objects to grasp: all of them, unless the user chose one."""
    visibility: Visibility | None = None
    """What the sensor saw toward any point: free space, a surface, or something in front."""

    @staticmethod
    def empty(status: Status, message: str, sensor: Vector, point_labels: np.ndarray) -> "Scene":
        """A scene in which nothing was found."""
        return Scene(
            status=status,
            message=message,
            sensor_position=np.array(sensor, float),
            plane=np.full(4, np.nan),
            table_outline=np.empty((0, 3)),
            point_labels=point_labels,
            points=np.empty((0, 3), np.float32),
            labels=np.empty(0, np.int32),
            objects=(),
            targets=(),
        )
