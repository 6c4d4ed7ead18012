"""Ways for a robot hand to make a human hand's grip: the same pinch, slid and rolled a little."""

from dataclasses import dataclass, fields

import numpy as np

from ..field import DistanceField
from ..geometry import make_pose, transform_points, unit
from .robot import RobotHand, grip_axes

UP = np.array([0, 0, 1.0])
LINES, LOW_M = 48, 0.006
_STEPS_M = np.arange(-0.09, 0.09, 0.004)
THUMB_BONE, FINGER_BONES, PALM_KEYPOINTS = 15, [3, 6, 12], [2, 5, 9]


@dataclass(frozen=True)
class Proposals:
    """In the object's frame."""

    sources: np.ndarray
    """The row of the human hand that each one follows."""
    bases: np.ndarray
    targets: np.ndarray
    departures: np.ndarray
    """How far each strays from that hand: 1 for 4 cm, or for a radian."""

    def take(self, rows: np.ndarray) -> "Proposals":
        return Proposals(*(getattr(self, field.name)[rows] for field in fields(self)))


def dot(a: np.ndarray, b: np.ndarray) -> np.ndarray:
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


def _best(costs: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """An index that takes the cheapest few of each row."""
    return np.arange(len(costs))[:, None], np.argsort(costs, axis=1)[:, :count]


def propose(
    robot: RobotHand,
    field: DistanceField,
    obstacles: DistanceField | None,
    centre_of_mass: np.ndarray,
    contacts: np.ndarray,
    keypoints: np.ndarray,
    count: int,
) -> Proposals:
    """`count` for each human hand, given its bones' nearest points (G, 16, 3) and keypoints."""
    rng, hands = np.random.default_rng(0), len(contacts)
    radii, rows_m = robot.kinematics.pads[:, 3], robot.pinch.rows_m
    thumb, fingers = contacts[:, None, THUMB_BONE], contacts[:, None, FINGER_BONES[:2]].mean(2)
    tips = keypoints[:, None, [8, 12]].mean(2) - keypoints[:, None, 4]
    middle, way = (thumb + fingers) / 2, unit(fingers - thumb + 0.3 * tips)
    toward_palm = grip_axes(way, keypoints[:, None, PALM_KEYPOINTS].mean(2) - middle)[..., 1]

    # Lines through the object near the human grip. Sliding toward the centre of mass, and
    # further past the object's edge, suits fingertips that are wider and have no soft flesh.
    lines = max(LINES, 4 * count)
    inward = centre_of_mass - middle
    inward -= way * dot(inward, way)[..., None]
    inward *= np.minimum(1, 0.05 / np.linalg.norm(inward + 1e-9, axis=-1, keepdims=True))
    shifts = rng.uniform(0, 1.2, (lines, 1)).clip(0, 1) * inward + rng.normal(0, 0.008, (lines, 3))
    shifts -= rng.uniform(0, 0.015, (lines, 1)) * toward_palm
    middles = middle + shifts
    middles[..., 2] = np.maximum(middles[..., 2], 0.003)
    ways = way + rng.normal(0, 0.22, (lines, 3))
    ways[..., 2] *= np.interp(middles[..., 2], (0.015, 0.04), (0, 1)) * rng.uniform(0, 1, lines)
    ways = unit(ways)
    half_m = np.broadcast_to(np.abs(dot(fingers - thumb, way)) / 2, (hands, lines))
    enter, leave = _chords(field, middles, ways, half_m)

    # The thumb faces the index finger, the middle finger, or the gap between them.
    facing_m = rng.choice([0, 0.5, 0.5, 1, 1], lines) * rows_m[:2][-1]
    palms = toward_palm + rng.normal(0, 0.3, (lines, 3)) + rng.uniform(0, 1.5, (lines, 1)) * UP
    palms += UP * np.interp(middles[..., 2:], (0.02, 0.07), (3, 0))
    axes = grip_axes(ways, palms)
    local = np.zeros((hands, lines, len(radii), 3))
    local[..., 0, 0], local[..., 1:, 0] = enter, leave[..., None]
    local[..., 1:, 2] = rows_m - facing_m[:, None]
    outward = np.where(np.arange(len(radii)) > 0, 1, -1)[:, None] * ways[:, :, None]
    wanted = transform_points(make_pose(axes, middles), local)
    wanted[..., 2] = np.where(wanted[..., 2] < radii + LOW_M, radii + 0.002, wanted[..., 2])
    pads, normals = _onto_surface(field, wanted, outward, radii)
    squareness = dot(normals, outward)
    aside_m = np.abs(dot(pads - wanted, axes[:, :, None, :, 2]))
    grips = (squareness > 0.5) & (aside_m < 0.012)
    grips[..., 0] = True
    # A finger that would miss the object waits beside it.
    pads = np.where(grips[..., None], pads, wanted + outward * (radii[:, None] + 0.012))
    pads[..., 2] = np.maximum(pads[..., 2], radii + 0.002)
    faces = -np.where(grips[..., None], unit(normals + outward), outward)
    targets = np.concatenate([pads, faces, grips[..., None]], -1)

    centres = middles + ways * ((enter + leave) / 2)[..., None]
    centres[..., 2] = np.maximum(centres[..., 2], radii[0])
    origins = centres + axes[..., 2] * (rows_m[:2].mean() - facing_m)[:, None]
    grip_poses = make_pose(axes, origins)
    balls = transform_points(grip_poses, robot.pinch.spheres[:, :3])
    room = np.minimum(balls[..., 2], field.sample(balls)[0] + 0.01)
    if obstacles:
        room = np.minimum(room, obstacles.sample(balls)[0])
    crowding_m = (robot.pinch.spheres[:, 3] - room).clip(0).max(-1)

    gripping = grips[..., 1:].sum(-1)
    pushes = (normals * grips[..., None])[..., 1:, :].sum(-2)
    opposed = np.minimum(squareness[..., 0], dot(unit(pushes), ways))
    lever = centre_of_mass - centres
    lever_m = np.abs(np.cross(lever, UP) * ways).sum(-1)
    turned = np.arccos(dot(axes[..., 1], toward_palm).clip(-1, 1)) + np.arccos(
        dot(ways, way).clip(-1, 1)
    )
    departures = np.linalg.norm(shifts, axis=-1) / 0.04 + turned / 2
    costs = (
        3 * (1 - opposed)
        - 0.3 * np.minimum(gripping, 2.5)
        + 15 * lever_m
        + 40 * crowding_m
        + 30 * (leave - enter - 0.11).clip(0)
        + 0.2 * departures
    )
    chosen = _best(costs, count)
    return Proposals(
        np.repeat(np.arange(hands), count),
        grip_poses[chosen].reshape(-1, 4, 4) @ robot.pinch.grip_from_base,
        targets[chosen].reshape(-1, len(radii), 7),
        departures[chosen].ravel(),
    )
