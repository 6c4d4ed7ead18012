"""What segmentation finds. Everything is in the input's frame, in metres."""

from dataclasses import dataclass

import numpy as np

from ..errors import Status

OTHER, TABLE = -1, 0


@dataclass(frozen=True)
class SceneObject:
    id: int
    points: np.ndarray
    """(N, 3) float32: every point of the cloud that lies on this object."""
    support: np.ndarray
    """(4,) the plane that it rests on: the table, or the top of the object below."""
    cut_by_edge: bool = False
    covered: bool = False
    """Another object rests on this one."""


@dataclass(frozen=True)
class Scene:
    status: Status
    message: str
    sensor_position: np.ndarray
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
