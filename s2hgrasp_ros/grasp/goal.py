"""What the user asks of one object's hands, and how that is put to the sampler."""

from dataclasses import dataclass

import numpy as np

from ..fitting.approach import ApproachLimits
from ..geometry.poses import invert_pose, transform_points, unit
from ..kinematics.grasp_types import ANY_KIND, GRASP_TYPES, LATERAL, POWER, PRECISION, TRIPOD
from ..kinematics.hand import APPROACH
from ..model.parameters import BACK_OF_HAND, FOREARM, GRIP, normalised_grip
from ..model.view import ViewBox
from .options import GraspOptions

ARM_SHIFT, CONE_SHIFT = 3.0, 3.0
"""In standard deviations of the noise."""
PLACE_SHIFT = 0.4
"""About the share of a clean hand that the sampler's first step expects in its noise."""
MIXED_KINDS = (ANY_KIND, POWER, ANY_KIND, TRIPOD, ANY_KIND, PRECISION, ANY_KIND, LATERAL)
"""What samples are asked for in turn, when the user names no kind."""


def approach_limits(options: GraspOptions, table: np.ndarray) -> ApproachLimits:
    """The options' limits, over a table with this plane (4,)."""
    axis = -table[:3] if options.approach_direction is None else options.approach_direction
    return ApproachLimits(
        unit(np.array(axis, float)),
        options.approach_angle_rad,
        None if options.arm_base is None else np.array(options.arm_base),
    )


@dataclass(frozen=True)
class Goal:
    """In the object's frame."""

    limits: ApproachLimits
    kind: int = ANY_KIND
    place: np.ndarray | None = None
    """(3,) the point to grip."""
    varied: bool = True
    """With `ANY_KIND`, samples are asked for `MIXED_KINDS`."""

    @staticmethod
    def of(options: GraspOptions, table: np.ndarray, input_from_object: np.ndarray) -> "Goal":
        """From options and a table's plane (4,) in the input's frame."""
        kind = GRASP_TYPES.index(options.grasp_type) if options.grasp_type else ANY_KIND
        place = None
        if options.grasp_point is not None:
            place = transform_points(
                invert_pose(input_from_object), np.array([options.grasp_point])
            )[0]
        return Goal(approach_limits(options, table).seen_from(input_from_object), kind, place)

    def kinds(self, count: int) -> np.ndarray:
        """(count,) the kind that each sample is asked for."""
        return np.resize(MIXED_KINDS if self.varied and self.kind == ANY_KIND else self.kind, count)

    def places(self, count: int) -> np.ndarray:
        """(count, 4) as `Guidance` holds them."""
        return np.tile(np.zeros(4) if self.place is None else np.append(self.place, 1), (count, 1))

    def steer(self, noise: np.ndarray, box: ViewBox) -> None:
        """Shift the starting noise (K, 29) in place.

        DDIM takes noise that leans one way to hands that lean that way, and still on the object.
        """
        limits = self.limits
        if self.place is not None:
            noise[:, GRIP] += PLACE_SHIFT * normalised_grip(self.place, box.size_m)
        if limits.arm_base is not None:
            noise[:, FOREARM] *= 0.7
            noise[:, FOREARM] += ARM_SHIFT * limits.forearm_at(np.zeros(3))
        pull = CONE_SHIFT * np.cos(limits.cone_rad / 2) ** 2 * limits.cone_axis
        noise[:, FOREARM] += APPROACH[0] * pull
        noise[:, BACK_OF_HAND] += APPROACH[1] * pull

    def describe(self) -> str:
        """The start of a reason, such as 'no pinch grasp holds it at the chosen point: '."""
        if self.kind == ANY_KIND and self.place is None:
            return ""
        kind = "" if self.kind == ANY_KIND else f"{GRASP_TYPES[self.kind]} "
        return f"no {kind}grasp holds it{' at the chosen point' * (self.place is not None)}: "
