"""What comes before and after a grasp: the open hand on its way in, and the squeeze."""

import numpy as np

from ..fitting.approach import plan_approaches
from ..fitting.surfaces import SUPPORT
from ..fitting.world import CollisionWorld
from ..geometry.poses import transform_points, unit
from .arm import ArmLink
from .fit import CLEARANCES_M, FIXED, Fitted, Stage, fit
from .proposals import UP, dot
from .robot import RobotHand
from .target import RobotTarget

OPENING_M, BACK_OFF_M = 0.018, 0.1
# The fingers overpower the thumb and carry the object along, so they go much less far.
THUMB_SQUEEZE_M, FINGER_SQUEEZE_M, HELD_BACK_M = 0.028, 0.0075, 0.003
GRIP_M = 0.0075
"""A fingertip this near the object grips it."""

_BASE_FIXED = {"attitude": FIXED, "position": FIXED}
_OPENING = Stage(6, targets=0.1, object=1, world=1, itself=1, posture=0.006**2, **_BASE_FIXED)
# Only the joints that press turn far. Any other would reach its target while those stall at their
# torque limits, and so roll the pad off the object.
_SQUEEZING = Stage(6, world=1, posture=0.03**2, **_BASE_FIXED)
_PATH_M = np.linspace(0, BACK_OFF_M, 11)
# In order of preference: straight back from the palm, more steeply, and less.
_RISES = np.array([0.2, 3.0, -0.2])


def gripping(hands: Fitted) -> np.ndarray:
    """(N, F) the fingertips that lie on the object, facing it."""
    return (hands.contact_gaps_m < GRIP_M) & (dot(hands.contact_normals, hands.pads.normals) < 0.1)


def _closing(hands: Fitted) -> np.ndarray:
    """(N, F, 3) the way that each pad presses: into the surface, and against the other side."""
    pads, grips = hands.pads.centres_m, gripping(hands)[..., None]
    weights = grips[:, 1:] + 1e-6
    across = unit((weights * pads[:, 1:]).sum(1) / weights.sum(1) - pads[:, 0])[:, None]
    across = across * np.where(np.arange(pads.shape[1]) > 0, -1, 1)[:, None]
    return unit(across - 0.8 * hands.contact_normals * grips)


def _move_pads(
    robot: RobotHand, world: CollisionWorld, hands: Fitted, inward_m: np.ndarray, stage: Stage
) -> Fitted:
    centres_m = hands.pads.centres_m + inward_m[..., None] * _closing(hands)
    # The pads may sink only as far as the whole hand is clear of the support.
    room_m = (hands.least_gaps_m[:, SUPPORT, None] - CLEARANCES_M[SUPPORT]).clip(0)
    centres_m[..., 2] = np.maximum(centres_m[..., 2], hands.pads.centres_m[..., 2] - room_m)
    targets = hands.pads._replace(centres_m=centres_m)
    return fit(robot.model, world.surfaces, hands.bases, hands.values, (stage,), targets)


def squeeze(robot: RobotHand, world: CollisionWorld, hands: Fitted) -> np.ndarray:
    """(N, D) the joints' values that would take the gripping pads into the object."""
    grips = gripping(hands)
    depths_m = np.where(np.arange(grips.shape[1]) > 0, FINGER_SQUEEZE_M, THUMB_SQUEEZE_M) * grips
    # Were a middle finger to reach furthest, the object would spin about it and the thumb.
    depths_m[:, 2:-1] -= HELD_BACK_M * (grips[:, 1:-2] & grips[:, 2:-1] & grips[:, 3:])
    return _move_pads(robot, world, hands, depths_m, _SQUEEZING).values


def _directions(robot: RobotHand, target: RobotTarget, hands: Fitted) -> np.ndarray:
    """(N, W, 3) the ways that each hand might travel."""
    backward = hands.bases[:, :3, :3] @ robot.pinch.grip_from_base[1, :3]
    return target.limits.nearest_allowed(-unit(backward[:, None] + _RISES[:, None] * UP))


def arm_has_room(robot: RobotHand, arm: ArmLink, target: RobotTarget, hands: Fitted) -> np.ndarray:
    """(N,) a quick first test of `approach`: whether the arm is clear on the preferred way in."""
    if not len(arm.spheres):
        return np.ones(len(hands.bases), bool)
    centres_m, radii_m = transform_points(hands.bases, arm.spheres[:, :3]), arm.spheres[:, 3]
    sweeps_m = -BACK_OFF_M * _directions(robot, target, hands)[:, 0]
    clear = target.collision_world.clear_of_obstacles(centres_m, radii_m, sweeps_m)
    room_m = np.minimum(centres_m[..., 2], target.sdf.sample(centres_m)[0])
    return clear & (room_m > radii_m).all(1)


def approach(
    robot: RobotHand, arm: ArmLink, target: RobotTarget, hands: Fitted
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Whether each hand can come in (N,), its base's pose before (N, 4, 4), and its open values."""
    world, limits = target.collision_world, target.limits
    opened = _move_pads(
        robot, world, hands, np.full(hands.contact_gaps_m.shape, -OPENING_M), _OPENING
    )
    directions = _directions(robot, target, hands)
    found, travel = plan_approaches(
        world, arm.with_hand, hands.bases, opened.values, directions, limits, _PATH_M,
        CLEARANCES_M[:, None],
    )  # fmt: skip
    starts = hands.bases.copy()
    starts[:, :3, 3] -= BACK_OFF_M * travel
    return found & opened.clear, starts, opened.values
