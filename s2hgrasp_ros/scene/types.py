"""What segmentation finds. Everything is in the input's frame, in metres."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..errors import Status
from ..geometry import axes_about, make_pose
from .hints import Box, Vector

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

    @cached_property
    def box(self) -> Box:
        """The tightest upright box around what was seen, down to the support; x is its long side."""
        axes = axes_about(self.support[:3], np.array([1.0, 0, 0]))
        local = self.points[:: len(self.points) // 1000 + 1] @ axes
        angles = np.radians(np.arange(0, 180, 2))
        ways = np.array([np.cos(angles), np.sin(angles), np.zeros_like(angles)]).T
        reach = ways @ local.T
        spans_m = np.ptp(reach, axis=1)
        across_m = np.roll(spans_m, len(angles) // 2)
        # Two seen sides of a box have a triangle's outline, which the least area would fit askew.
        inset_m = np.minimum(reach - reach.min(1)[:, None], reach.max(1)[:, None] - reach)
        inset_m = np.minimum(inset_m, np.roll(inset_m, len(angles) // 2, axis=0)).mean(1)
        best = np.argmin(np.where(spans_m >= across_m, spans_m + across_m + 4 * inset_m, np.inf))
        axes = axes_about(self.support[:3], axes @ ways[best])
        reach = axes.T @ self.points.T
        low, high = reach.min(1), reach.max(1)
        low[2] = min(low[2], -self.support[3])
        size_m = np.maximum(high - low, 1e-3)
        return Box(make_pose(axes, axes @ (low + high) / 2), tuple(size_m.tolist()))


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

    @staticmethod
    def empty(status: Status, message: str, sensor: Vector, point_labels: np.ndarray) -> "Scene":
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
