"""One object of a result and what surrounds it, in the object's frame."""

from dataclasses import dataclass

import numpy as np

from ..fitting.approach import ApproachLimits
from ..fitting.world import CollisionWorld, Obstacles
from ..geometry.poses import invert_pose, transform_points
from ..geometry.sdf import DistanceField
from ..grasp.blade import find_blade
from ..result import ObjectShape

HAND_REACH_M = 0.32
"""From its object. A robot hand is larger than a human one."""


@dataclass(frozen=True)
class RobotTarget:
    """All that a robot hand's fit needs to know of one object."""

    sdf: DistanceField
    centre_of_mass: np.ndarray
    collision_world: CollisionWorld
    limits: ApproachLimits
    blade: np.ndarray | None
    """A plane (4,) with a knife's blade on its positive side."""

    @staticmethod
    def of(
        shape: ObjectShape, table: np.ndarray, obstacles: Obstacles, limits: ApproachLimits
    ) -> "RobotTarget":
        """`table` is the result's plane (4,), in the input's frame as the other two are."""
        sdf = shape.field
        # Nodes just outside count a little, since a thin wall may pass between them.
        weights = (0.5 - sdf.distances_m / sdf.cell_m.mean()).clip(0, 1) + 1e-9
        sums = (weights.sum(tuple({0, 1, 2} - {axis})) for axis in range(3))
        centre = sdf.origin_m + sdf.cell_m * [np.average(range(len(s)), weights=s) for s in sums]
        pose = shape.input_from_object
        world = CollisionWorld.around(shape.id, sdf, pose, table, obstacles, HAND_REACH_M)
        own = obstacles.points.compress(obstacles.labels == shape.id, 0)
        blade = find_blade(transform_points(invert_pose(pose), own))
        return RobotTarget(sdf, centre, world, limits.seen_from(pose), blade)

    def on_blade(self, points: np.ndarray, margin_m: float = 0.0) -> np.ndarray:
        """(...) which points (..., 3) are on a blade, or within a margin of it."""
        if self.blade is None:
            return np.zeros(points.shape[:-1], bool)
        return np.asarray(points @ self.blade[:3] + self.blade[3] > -margin_m)
