"""Ways for a robot hand to make a human hand's grip: the same pinch, slid and rolled a little."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

from ..fitting.approach import ApproachLimits
from ..fitting.surfaces import NO_FIELD
from ..geometry.poses import make_pose, transform_points, unit
from ..geometry.sdf import DistanceField
from ..kinematics.hand import THUMB_TIP, TIP_BONES
from .arm import ArmLink
from .fit import Pads
from .pinch import grip_axes
from .robot import RobotHand
from .target import RobotTarget

UP = np.array([0, 0, 1.0])
LINES_PER_FIT, YAW_RAD = 4, 0.7
LOW_M, ON_SUPPORT_M = 0.006, 0.002
_STEPS_M = np.arange(-0.09, 0.09, 0.004)
FINGER_BONES = TIP_BONES[:2]
THUMB_KEYPOINT, FINGER_KEYPOINTS, PALM_KEYPOINTS = 4, [8, 12], [2, 5, 9]
INNER_BONES, KNUCKLES = [1, 4, 10, 7], np.array([5, 9, 13, 17])
"""Each finger's first bone, and the keypoint where it starts."""
WRAPPED_M = 0.016
"""A human hand wraps its object if the middle of a first bone is this near to it."""
DEEPER_M, WRAP_DEEPER_M = 0.015, 0.04
"""The most that a grip slides past the human's. A wrap lays the inner links along the object."""


@dataclass(frozen=True)
class Proposals:
    """In the object's frame."""

    sources: np.ndarray
    """The row of the human hand that each one follows."""
    bases: np.ndarray
    targets: Pads
    grips: np.ndarray
    """(N, F) the fingers that reach the object."""


def dot(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Scalar products along the last axis."""
    return np.einsum("...d,...d->...", a, b)


def _onto_surface(
    field: DistanceField, points: np.ndarray, ways: np.ndarray, radii: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Where balls at these points come to rest on the surface, and its normal there."""
    points = points + ways * radii[..., None]
    # Beside a low object, a ball must stay down on the support and not climb the edge.
    rising = np.interp(points[..., 2] - radii, (0.006, 0.02), (0, 1))
    for _ in range(3):
        distances, gradients = field.sample(points)
        normals = unit(gradients)
        slides = normals - UP * (normals[..., 2] * (1 - rising))[..., None]
        points = points - ((distances - radii) / dot(slides, normals).clip(0.5))[..., None] * slides
    return points, normals


def _chords(
    field: DistanceField, middles: np.ndarray, ways: np.ndarray, half_m: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Where lines enter and leave the object, nearest to `half_m` before and after the middle."""
    inside = field.sample(middles[..., None, :] + _STEPS_M[:, None] * ways[..., None, :])[0] < 0.003
    change = np.diff(inside.astype(np.int8), axis=-1)
    steps = _STEPS_M[1:] - 0.002
    enter = steps[np.where(change > 0, np.abs(steps + half_m[..., None]), np.inf).argmin(-1)]
    later = (change < 0) & (steps > enter[..., None])
    leave = steps[np.where(later, np.abs(steps - half_m[..., None]), np.inf).argmin(-1)]
    found = (change > 0).any(-1) & later.any(-1)
    return np.where(found, enter, -half_m), np.where(found, leave, half_m)


def _vary(
    limits: ApproachLimits,
    middle: np.ndarray,
    axes: np.ndarray,
    centre_of_mass: np.ndarray,
    deepest_m: np.ndarray,
    count: int,
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray]:
    """The middles and axes of grips near each of these, (G, 1, 3) and (G, 1, 3, 3).

    Sliding toward the centre of mass, and further past the object's edge, suits fingertips that
    are wide and hard. Low grips are level, and come from above.
    """
    way, toward_palm = axes[..., 0], axes[..., 1]
    inward = centre_of_mass - middle
    inward -= way * dot(inward, way)[..., None]
    inward *= np.minimum(1, 0.05 / np.linalg.norm(inward + 1e-9, axis=-1, keepdims=True))
    shifts = rng.uniform(0, 1.2, (count, 1)).clip(0, 1) * inward + rng.normal(0, 0.008, (count, 3))
    middles = middle + shifts - rng.uniform(0, 1, (count, 1)) * deepest_m * toward_palm
    middles[..., 2] = np.maximum(middles[..., 2], 0.003)
    ways = way + rng.normal(0, 0.22, (count, 3))
    ways[..., 2] *= np.interp(middles[..., 2], (0.015, 0.04), (0, 1)) * rng.uniform(0, 1, count)
    rise = rng.uniform(0, 1.5, (count, 1)) + np.interp(middles[..., 2:], (0.02, 0.07), (3, 0))
    backward = unit(toward_palm + rng.normal(0, 0.3, (count, 3)) + rise * UP)
    if limits.arm_base is not None:
        # A robot's forearm lies otherwise than a human's, so some grips also yaw.
        yaws_rad = rng.normal(0, YAW_RAD, (count, 1)) * (np.arange(count)[:, None] % 3 == 0)
        turns = Rotation.from_rotvec(yaws_rad * UP).as_matrix()
        ways, backward = ((turns @ each[..., None])[..., 0] for each in (ways, backward))
    return middles, grip_axes(ways, -limits.nearest_allowed(-backward))


def _pad_targets(
    field: DistanceField, wanted: np.ndarray, axes: np.ndarray, radii: np.ndarray
) -> tuple[Pads, np.ndarray, np.ndarray]:
    """Targets for contacts near `wanted`, which of them grip, and how squarely the jaws oppose."""
    ways = axes[..., 0]
    outward = np.where(np.arange(len(radii)) > 0, 1, -1)[:, None] * ways[..., None, :]
    wanted[..., 2] = np.where(wanted[..., 2] < radii + LOW_M, radii + ON_SUPPORT_M, wanted[..., 2])
    pads, normals = _onto_surface(field, wanted, outward, radii)
    squareness = dot(normals, outward)
    grips = (squareness > 0.5) & (np.abs(dot(pads - wanted, axes[..., None, :, 2])) < 0.012)
    grips[..., 0] = True
    # A finger that would miss the object waits beside it.
    pads = np.where(grips[..., None], pads, wanted + outward * (radii[:, None] + 0.012))
    pads[..., 2] = np.maximum(pads[..., 2], radii + ON_SUPPORT_M)
    faces = -np.where(grips[..., None], unit(normals + outward), outward)
    fingers = unit((normals * grips[..., None])[..., 1:, :].sum(-2))
    opposed = np.minimum(squareness[..., 0], dot(fingers, ways))
    return Pads(pads, faces), grips, opposed


def _crowding_m(
    robot: RobotHand, arm: ArmLink, target: RobotTarget, grip_poses: np.ndarray
) -> np.ndarray:
    """How far the hand or the arm would lie in anything, before it is fitted."""
    ends = arm.spheres[:: max(len(arm.spheres) - 1, 1)]
    centres_m = transform_points(robot.pinch.grip_from_base, ends[:, :3])
    balls = transform_points(grip_poses, np.vstack([robot.pinch.spheres[:, :3], centres_m]))
    room_m = np.minimum(balls[..., 2], target.sdf.sample(balls)[0] + 0.01)
    if (obstacles := target.collision_world.surfaces.obstacles) is not NO_FIELD:
        room_m = np.minimum(room_m, obstacles.sample(balls)[0])
    return (np.append(robot.pinch.spheres[:, 3], ends[:, 3]) - room_m).clip(0).max(-1)


def propose(
    robot: RobotHand,
    arm: ArmLink,
    target: RobotTarget,
    contacts: np.ndarray,
    keypoints: np.ndarray,
    count: int,
) -> Proposals:
    """`count` for each human hand, given its bones' nearest points (G, 16, 3) and keypoints."""
    rng, hands, lines = np.random.default_rng(0), len(contacts), LINES_PER_FIT * count
    radii, rows_m = robot.model.pad_radii_m, robot.pinch.rows_m
    thumb, fingers = contacts[:, None, THUMB_TIP], contacts[:, None, FINGER_BONES].mean(2)
    tips = keypoints[:, None, FINGER_KEYPOINTS].mean(2) - keypoints[:, None, THUMB_KEYPOINT]
    middle, palm = (thumb + fingers) / 2, keypoints[:, None, PALM_KEYPOINTS].mean(2)
    human = grip_axes(fingers - thumb + 0.3 * tips, palm - middle)
    bones = (keypoints[:, KNUCKLES] + keypoints[:, KNUCKLES + 1]) / 2
    wraps = np.linalg.norm(contacts[:, INNER_BONES] - bones, axis=2).min(1) < WRAPPED_M
    deepest_m = np.where(wraps, WRAP_DEEPER_M, DEEPER_M)[:, None, None]
    middles, axes = _vary(
        target.limits, middle, human, target.centre_of_mass, deepest_m, lines, rng
    )
    ways, half_m = axes[..., 0], np.abs(dot(fingers - thumb, human[..., 0])) / 2
    enter, leave = _chords(target.sdf, middles, ways, half_m)

    # The thumb faces the index finger, the middle finger, or the gap between them.
    facing_m = rng.choice([0, 0.5, 0.5, 0.5, 1, 1], lines) * rows_m[:2][-1]
    local = np.zeros((hands, lines, len(radii), 3))
    local[..., 0, 0], local[..., 1:, 0] = enter, leave[..., None]
    local[..., 1:, 2] = rows_m - facing_m[:, None]
    wanted = transform_points(make_pose(axes, middles), local)
    targets, grips, opposed = _pad_targets(target.sdf, wanted, axes, radii)

    centres = middles + ways * ((enter + leave) / 2)[..., None]
    centres[..., 2] = np.maximum(centres[..., 2], radii[0])
    grip_poses = make_pose(axes, centres + axes[..., 2] * (rows_m[:2].mean() - facing_m)[:, None])
    turned_rad = np.arccos((axes * human)[..., :2].sum(-2).clip(-1, 1)).sum(-1)
    departures = np.linalg.norm(middles - middle, axis=-1) / 0.04 + turned_rad / 2
    bases, natural = grip_poses @ robot.pinch.grip_from_base, -axes[..., 1]
    excess = target.limits.forearm_excess(bases[..., :3, 3], bases[..., :3, :3] @ arm.direction)
    costs = (
        6 * (1 - dot(target.limits.nearest_allowed(natural), natural))
        + np.minimum(40 * excess, 1 + 8 * excess)
        + 3 * (1 - opposed)
        - 0.3 * np.minimum(grips[..., 1:].sum(-1), 2.5)
        + 15 * np.abs(dot(np.cross(target.centre_of_mass - centres, UP), ways))
        + 40 * _crowding_m(robot, arm, target, grip_poses)
        + 30 * (leave - enter - 0.11).clip(0)
        + 0.2 * departures
        + 3 * (target.on_blade(centres, np.ptp(rows_m) / 2) & ~target.on_blade(middle))
    )
    chosen = np.repeat(np.arange(hands), count), np.argsort(costs, axis=1)[:, :count].ravel()
    targets = Pads(targets.centres_m[chosen], targets.normals[chosen])
    return Proposals(chosen[0], bases[chosen], targets, grips[chosen])
