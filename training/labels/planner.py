"""Proposes grasps of a known shape, fits them, and keeps those that a person might make."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import cdist

from s2hgrasp_ros.fitting.surfaces import Surfaces
from s2hgrasp_ros.geometry.poses import make_pose, unit
from s2hgrasp_ros.geometry.sdf import DistanceField
from s2hgrasp_ros.grasp.fit import SUPPORT_CLEARANCE_M, FittedHands, fit_hands
from s2hgrasp_ros.grasp.variety import earlier_alike
from s2hgrasp_ros.kinematics.grasp_types import GRASP_TYPES, POWER
from s2hgrasp_ros.kinematics.hand_spheres import HAND
from s2hgrasp_ros.kinematics.spheres import sphere_centres

from .parts import chords_m
from .postures import END_CLOSURE, START_CLOSURE, Grips, stock_of_grips
from .rating import PRESS_M, is_reachable, rate

WIDEST_M = 0.115
"""The widest grip that the hand can span."""
SLENDER_SHARE, ONE_WALL_SHARE = 0.35, 0.25
"""Of the chords: those that seek out handles, stems and necks, and those that cross one wall."""
PROPOSALS_PER_FIT = 12
LOW_M = 0.02
"""Below this height a grip must be level, or a finger would meet the table."""


@dataclass(frozen=True)
class KnownShape:
    """An object in its mesh's frame, in metres, with N points that cover its surface evenly."""

    field: DistanceField
    centre_of_mass: np.ndarray
    points: np.ndarray
    normals: np.ndarray
    slender: np.ndarray
    may_grip: np.ndarray
    """(N,) false on a blade, or on a tool's head."""


@dataclass(frozen=True)
class Candidates:
    """Fitted hands in the mesh's frame, best first."""

    hands: FittedHands
    groups: np.ndarray
    """(G,) a number for each kind of grasp, and another for it on a slender part."""
    quality: np.ndarray
    sure: np.ndarray
    """A square grip, near the centre of mass or on a slender part, which seldom fails."""


def _groups(kinds: np.ndarray, slender: np.ndarray) -> np.ndarray:
    return kinds + len(GRASP_TYPES) * slender


def _frames(x: np.ndarray, hint: np.ndarray) -> np.ndarray:
    y = unit(np.cross(x, hint))
    return np.stack([x, y, np.cross(x, y)], -1)


def _propose(
    shape: KnownShape, table_from_mesh: np.ndarray, count: int, rng: np.random.Generator
) -> tuple[np.ndarray, Grips, np.ndarray]:
    """Wrist poses (count, 4, 4), their grips with a chord between the jaws, and their groups."""
    up = table_from_mesh[2, :3]
    heights, tilts = shape.points @ up + table_from_mesh[2, 3], shape.normals @ up
    sides = np.where(shape.may_grip & (np.abs(tilts) < 0.8), 1, 1e-6)
    slender = sides * (shape.slender + 1e-3)
    chances = (1 - SLENDER_SHARE) * sides / sides.sum() + SLENDER_SHARE * slender / slender.sum()
    chosen = rng.choice(len(heights), count // 8, p=chances)
    level = heights[chosen] < LOW_M
    normals = shape.normals[chosen] + rng.normal(0, 0.08, (len(chosen), 3))
    directions = -unit(normals - (level * (normals @ up))[:, None] * up)
    one_wall, whole = chords_m(shape.field, shape.points[chosen], directions, WIDEST_M)
    narrow = rng.random(len(chosen)) < ONE_WALL_SHARE + 0.45 * shape.slender[chosen]
    widths = np.where(narrow | (whole > WIDEST_M), one_wall, whole)
    usable = np.flatnonzero(widths < WIDEST_M)
    chord = rng.choice(usable if len(usable) else len(widths), count)
    chosen, directions, widths = chosen[chord], directions[chord], widths[chord]
    middles = shape.points[chosen] + directions * widths[:, None] / 2
    grips = stock_of_grips(bool(heights.max() < 1.5 * LOW_M)).for_widths(widths, rng)

    # The thumb takes the chord's start. The hand rolls about it, more often to come from above.
    toward_wrist, jaws = rng.normal(size=(count, 3)) + 0.6 * up, grips.sides_m
    in_hand = _frames(unit(jaws[:, 1] - jaws[:, 0]), np.array([0.04, 0.05, 0]))
    rotations = _frames(directions, toward_wrist) @ in_hand.swapaxes(1, 2)
    wrists = make_pose(rotations, middles - (rotations @ jaws.mean(1)[..., None])[..., 0])
    return wrists, grips, _groups(grips.kinds, shape.slender[chosen])


def plan_grasps(
    shape: KnownShape, table_from_mesh: np.ndarray, fits: int, rng: np.random.Generator
) -> Candidates:
    """Fit the `fits` most promising of many proposals, for one resting pose."""
    plane = table_from_mesh[2]
    wrists, grips, groups = _propose(shape, table_from_mesh, PROPOSALS_PER_FIT * fits, rng)
    rows = np.flatnonzero(is_reachable(table_from_mesh @ wrists))
    centres = sphere_centres(HAND, wrists[rows], grips.angles[rows])
    sunk = (centres @ plane[:3] + plane[3] - HAND.radii_m).min(1) - SUPPORT_CLEARANCE_M
    lift = np.clip(-sunk, 0, 0.02)[:, None] * plane[:3]
    wrists[rows, :3, 3] += lift
    gaps = shape.field.sample(centres + lift[:, None])[0] - HAND.radii_m
    cost = (gaps.clip(None, 0) ** 2).sum(1) ** 0.5 / 3 + np.clip(-sunk - 0.015, 0, None)
    cost += 0.03 * np.linalg.norm(centres.mean(1) - shape.centre_of_mass, axis=1)
    # Fingers that already lie along the surface will wrap it.
    cost -= 0.012 * (np.abs(gaps) < 0.008).mean(1)
    rows = rows[np.argsort(cost + rng.uniform(0, 0.006, len(rows)))]
    # Each group gets its share, or the easiest kind of grasp would take all the fits.
    standing = earlier_alike(groups[rows]) / np.bincount(groups[rows])[groups[rows]]
    rows = rows[np.argsort(standing + 0.2 * np.linspace(0, 1, len(rows)))[:fits]]
    grips = grips.take(rows)
    hands = fit_hands(
        Surfaces(shape.field, plane.astype(float)), wrists[rows],
        grips.closed_by(START_CLOSURE), grips.closed_by(END_CLOSURE),
        press_m=PRESS_M, kinds=grips.kinds,
        palm_reach_m=np.where(grips.kinds == POWER, 0.02, 0.004),
    )  # fmt: skip
    rating = rate(hands, grips.angles, shape.centre_of_mass, table_from_mesh)
    touching = rating.contacts.touching
    touched = cdist(rating.contacts.points[touching], shape.points).argmin(1)
    off_limits, on_slender = (
        np.bincount(touching.nonzero()[0], marks[touched], len(touching))
        for marks in (~shape.may_grip, shape.slender)
    )
    slender = 2 * on_slender >= touching.sum(1)
    kept = np.flatnonzero(rating.natural & (off_limits == 0))
    kept = kept[np.argsort(-rating.quality[kept])]
    sure = rating.square & (rating.balanced | slender)
    groups = _groups(rating.kinds, slender)
    return Candidates(hands.take(kept), groups[kept], rating.quality[kept], sure[kept])
