"""Fits the default hand to an object: clear it, close each finger, then settle the contacts."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..fitting.residuals import close_gap, keep_out, part_spheres
from ..fitting.solver import Solver, StepLimits, begin_step, make_solver, take_step
from ..fitting.surfaces import (
    FAR_M,
    OBJECT,
    OBSTACLE,
    SUPPORT,
    PosedSpheres,
    Surfaces,
    cull_distances_m,
    empty_spheres,
    height_m,
    measure_gaps,
)
from ..geometry.sdf import lattice_of, sample_field
from ..geometry.vectors import add_scaled, dot, normalised, rotate, row, subtract, transform
from ..kinematics.chain import pose_links, writable
from ..kinematics.grasp_types import ANY_KIND, GRIPPING_BONES
from ..kinematics.hand import (
    ANGLES,
    ANGLES_PER_FINGER,
    BONES,
    FINGERS,
    LIMITS_RAD,
    PALM_CENTRE_M,
    THUMB,
    THUMB_BASE,
    THUMB_TIP,
    default_hand,
)
from ..kinematics.hand_spheres import (
    BONE_OF_SPHERE,
    FIRST_OF_BONE,
    FIRST_VERTEX,
    HAND,
    LINK_OF_BONE,
    colliding_pairs,
    skin_vertex,
)
from ..kinematics.postures import human_postures
from ..kinematics.spheres import SphereModel
from ..plumbing.compiled import in_place, inlined
from ..plumbing.rows import take_rows


class Schedule(NamedTuple):
    """The steps of each phase."""

    clearing: int
    closing: int
    settling: int


FOR_POSTURES, FOR_SAMPLES = Schedule(4, 8, 16), Schedule(3, 6, 9)
"""A diffusion sample is nearer to its grasp than a posture that was only put there."""
SKIN_MEASURED_AT = (5, 2)
"""The skin costs more than the spheres, so it is measured only with this many steps left."""
GIVE_UP_AT = 3
"""With this many steps left, fingertips give up on what is still out of reach."""

SUPPORT_CLEARANCE_M = 0.003
# The fit aims a little beyond the clearances that a returned hand must have.
SUPPORT_AIM_M, OBSTACLE_AIM_M = SUPPORT_CLEARANCE_M + 0.0007, 0.005
TIP_REACH_M = 0.012
SPARE_GAP_M = 0.005
"""Bones that take no part in a grip stay this far from the object."""
SKIN_PROBE_M = 0.004
"""A coarse field misses thin walls at the skin, so it is read this far beneath the skin."""

_DAMPING = StepLimits(joint=0.008**2, shift=0.03, turn=0.012**2)
_LONGEST_STEP = StepLimits(joint=0.2, shift=0.008, turn=0.12)
_OBSTACLE_CULL_M = 0.02
_SURFACE_WEIGHTS = (1.0, 4.0, 1.0)
_SELF_WEIGHT, _TIP_WEIGHT, _BONE_WEIGHT, _SLIDE_WEIGHT = 0.5, 0.3, 0.06, 0.15
_PAIRS, _PAIR_DISTANCES_M = colliding_pairs()
_PAD_NORMALS, _GRIP_M = default_hand().pad_normals, tuple(PALM_CENTRE_M.tolist())
_PLAY_RAD = np.tile(np.radians([0, 10, 10, 6]), FINGERS)
"""Samples start this much more open than they are, and may close this much further."""
_LEVERS_M = np.tile([0.0, 0.085, 0.052, 0.025], FINGERS)
"""A radian at each angle moves the fingertip about this far."""


_POSTURE_STIFFNESS = 0.0013**2 * np.linalg.inv(human_postures().covariance())
"""The cost of leaving a posture. It is least along the ways in which people's postures differ."""


@dataclass(frozen=True)
class FittedHands:
    """G hands of S spheres, in the frame of their surfaces."""

    wrist_poses: np.ndarray
    angles: np.ndarray
    centres_m: np.ndarray
    """(G, S, 3)."""
    gaps_m: np.ndarray
    """(G, 3, S) from the skin around each sphere, to the object, the support and the obstacles."""
    normals: np.ndarray
    """(G, 3, S, 3) of those surfaces."""
    self_overlap_m: np.ndarray

    def take(self, rows: np.ndarray) -> "FittedHands":
        """Some of the hands."""
        return take_rows(FittedHands, self, rows)


class _Fit(NamedTuple):
    """What all the hands of one call share."""

    surfaces: Surfaces
    model: SphereModel
    aims_m: np.ndarray
    """(3, S) the least gaps."""
    cull_m: np.ndarray
    stiffness: np.ndarray
    posture: np.ndarray
    """(20,) the angles that the hand in work is drawn back to."""
    skin_offsets_m: np.ndarray
    """(2, S) what turns its spheres' gaps into its skin's, to the object and the support."""


def fit_hands(
    surfaces: Surfaces,
    wrist_poses: np.ndarray,
    open_angles: np.ndarray,
    closed_angles: np.ndarray,
    *,
    press_m: float,
    kinds: np.ndarray | int = ANY_KIND,
    palm_reach_m: np.ndarray | float = 0.004,
    schedule: Schedule = FOR_POSTURES,
) -> FittedHands:
    """Close G hands, at poses (G, 4, 4), from their open angles toward their closed ones (G, 20).

    The bones that grip in these `kinds` (G,) sink `press_m` into the object, as flesh does. The
    palm and the inner bones are drawn to the object from about `palm_reach_m` away.
    """
    count, spheres = len(wrist_poses), empty_spheres(HAND, len(wrist_poses))
    angles, goals = (writable(a).clip(*LIMITS_RAD.T) for a in (open_angles, closed_angles))
    hands = FittedHands(writable(wrist_poses), angles, *spheres, np.empty(count))
    aims_m = np.outer([0, SUPPORT_AIM_M, OBSTACLE_AIM_M], np.ones_like(HAND.radii_m))
    bone_aims_m = np.where(GRIPPING_BONES[kinds], np.full((count, BONES), -press_m), SPARE_GAP_M)
    cull_m = np.full_like(cull_distances_m(HAND), FAR_M)
    cull_m[OBSTACLE] = _OBSTACLE_CULL_M
    memory = np.empty(ANGLES), np.empty_like(aims_m[:OBSTACLE])
    _fit_all(
        make_solver(HAND.chain, _DAMPING, _LONGEST_STEP),
        _Fit(surfaces, HAND, aims_m, cull_m, _POSTURE_STIFFNESS, *memory),
        hands.wrist_poses, angles, goals, bone_aims_m, np.full(count, palm_reach_m),
        schedule, spheres, hands.self_overlap_m,
    )  # fmt: skip
    return hands


def fit_samples(
    surfaces: Surfaces,
    wrist_poses: np.ndarray,
    angles: np.ndarray,
    kinds: np.ndarray,
    press_m: float,
) -> FittedHands:
    """As `fit_hands`, for diffusion samples: hands that nearly hold the object already."""
    opened, closed = angles - _PLAY_RAD, angles + _PLAY_RAD
    return fit_hands(
        surfaces, wrist_poses, opened, closed, press_m=press_m, kinds=kinds, schedule=FOR_SAMPLES
    )


@in_place
def _measure_skin(fit: _Fit, moves: np.ndarray, spheres: PosedSpheres) -> None:
    grid, lattice = fit.surfaces.object.distances_m, lattice_of(fit.surfaces.object)
    fit.skin_offsets_m[:] = 0.0
    for sphere in range(len(spheres.centres_m)):
        object_m, support_m = spheres.gaps_m[OBJECT, sphere], spheres.gaps_m[SUPPORT, sphere]
        near_object = object_m < 0.008
        if not near_object and support_m > 0.015:
            continue
        # A wall may pass between the vertices, so the sphere still counts, less a little.
        to_object_m, to_support_m = object_m + 0.002, support_m + 0.004
        for number in range(FIRST_VERTEX[sphere], FIRST_VERTEX[sphere + 1]):
            vertex = skin_vertex(moves, number)
            to_support_m = min(to_support_m, height_m(fit.surfaces.support, vertex))
            if near_object:
                inward = normalised(subtract(row(spheres.centres_m, sphere), vertex))
                probed_m = sample_field(grid, lattice, add_scaled(vertex, inward, SKIN_PROBE_M))[0]
                to_object_m = min(to_object_m, probed_m - SKIN_PROBE_M)
        fit.skin_offsets_m[OBJECT, sphere] = (to_object_m - object_m) * near_object
        fit.skin_offsets_m[SUPPORT, sphere] = to_support_m - support_m


@in_place
def _measure(
    solver: Solver,
    fit: _Fit,
    wrist: np.ndarray,
    angles: np.ndarray,
    spheres: PosedSpheres,
    skin: bool | np.bool_,
) -> None:
    pose_links(solver.chain, wrist, angles, solver.posed)
    measure_gaps(fit.surfaces, fit.model, solver.posed.moves, fit.cull_m, spheres)
    if skin:
        _measure_skin(fit, solver.posed.moves, spheres)
    for surface in (OBJECT, SUPPORT):
        for sphere in range(len(spheres.centres_m)):
            spheres.gaps_m[surface, sphere] += fit.skin_offsets_m[surface, sphere]


@inlined
def _keep_posture(solver: Solver, fit: _Fit, angles: np.ndarray) -> None:
    for n in range(ANGLES):
        for m in range(ANGLES):
            solver.system[n, m] += fit.stiffness[n, m]
            solver.system[n, -1] -= fit.stiffness[n, m] * (angles[m] - fit.posture[m])


@in_place
def _begin_step(solver: Solver, fit: _Fit, angles: np.ndarray, spheres: PosedSpheres) -> float:
    """With the residuals that every step has. Returns the deepest overlap of two fingers."""
    begin_step(solver, transform(solver.posed.moves[0], _GRIP_M))
    _keep_posture(solver, fit, angles)
    keep_out(solver, fit.model, spheres, fit.aims_m, _SURFACE_WEIGHTS)
    return part_spheres(
        solver, fit.model, spheres.centres_m, _PAIRS, _PAIR_DISTANCES_M, _SELF_WEIGHT
    )


@inlined
def _nearest_sphere(gaps_m: np.ndarray, bone: int) -> int:
    nearest = FIRST_OF_BONE[bone]
    for sphere in range(nearest + 1, FIRST_OF_BONE[bone + 1]):
        nearest = sphere if gaps_m[sphere] < gaps_m[nearest] else nearest
    return nearest


@inlined
def _slide_off_edge(solver: Solver, spheres: PosedSpheres, bone: int, on_object: int) -> None:
    """On a low object, a fingertip slides off the top edge and down the side."""
    lowest, up = (
        _nearest_sphere(spheres.gaps_m[SUPPORT], bone),
        row(spheres.normals[SUPPORT], on_object),
    )
    above_m = spheres.gaps_m[SUPPORT, lowest] - SUPPORT_AIM_M
    if 0.25 < dot(row(spheres.normals[OBJECT], on_object), up) < 0.95 and 0 < above_m < 0.014:
        close_gap(
            solver, LINK_OF_BONE[bone], row(spheres.centres_m, lowest), up, above_m, _SLIDE_WEIGHT
        )


@in_place
def _touch_object(
    solver: Solver, fit: _Fit, spheres: PosedSpheres, tip_reach_m: float, palm_reach_m: float
) -> None:
    """Draw each bone whose pad faces the object onto it. The pull fades beyond its reach."""
    for bone in range(BONES):
        sphere, link = _nearest_sphere(spheres.gaps_m[OBJECT], bone), LINK_OF_BONE[bone]
        error_m = spheres.gaps_m[OBJECT, sphere] - fit.aims_m[OBJECT, sphere]
        normal, is_tip = row(spheres.normals[OBJECT], sphere), bone > 0 and bone % 3 == 0
        if fit.aims_m[OBJECT, sphere] == SPARE_GAP_M:
            continue
        if (
            error_m > 0
            and dot(rotate(solver.posed.moves[link], row(_PAD_NORMALS, bone)), normal) < 0.15
        ):
            reach_m = tip_reach_m * (2 if bone == THUMB_TIP else 1) if is_tip else palm_reach_m
            weight = (_TIP_WEIGHT if is_tip else _BONE_WEIGHT) / (1 + (error_m / reach_m) ** 2) ** 2
            close_gap(solver, link, row(spheres.centres_m, sphere), normal, error_m, weight)
        if is_tip and error_m < 0.01:
            _slide_off_edge(solver, spheres, bone, sphere)


@in_place
def _close_finger(finger: int, angles: np.ndarray, goal: np.ndarray, gaps_m: np.ndarray) -> None:
    """Flex toward the goal as far as is surely free. Past a bone that touches, joints go on."""
    spread, end = ANGLES_PER_FINGER * finger, ANGLES_PER_FINGER * (finger + 1)
    room_m, first_free = 1.0, spread + 1
    for level in (2, 1, 0):
        bone = 1 + 3 * finger + level
        to_object_m = gaps_m[OBJECT, _nearest_sphere(gaps_m[OBJECT], bone)]
        to_obstacle_m = gaps_m[OBSTACLE, _nearest_sphere(gaps_m[OBSTACLE], bone)]
        gap_m = min(to_object_m, to_obstacle_m - OBSTACLE_AIM_M)
        if gap_m < 0.001 and bone != THUMB_BASE:
            first_free = spread + level + 2
            break
        room_m = min(room_m, max(gap_m, 0.001) * (3 - level))
    travel_m = 1e-9
    for n in range(first_free, end):
        travel_m += abs(goal[n] - angles[n]) * _LEVERS_M[n]
    for n in range(first_free, end):
        angles[n] += (goal[n] - angles[n]) * min((room_m + 0.001) / travel_m, 1.0)
    # The last joint cannot curl far without the one before it.
    most_rad = 0.7 * angles[end - 2] + (0.9 if finger == THUMB else 0.3)
    angles[end - 1] = min(angles[end - 1], most_rad)


@inlined
def _remember_posture(fit: _Fit, angles: np.ndarray) -> None:
    for n in range(ANGLES):
        fit.posture[n] = angles[n]


@in_place
def _fit_all(
    solver: Solver,
    fit: _Fit,
    wrists: np.ndarray,
    all_angles: np.ndarray,
    goals: np.ndarray,
    bone_aims_m: np.ndarray,
    palm_reaches_m: np.ndarray,
    schedule: Schedule,
    out: PosedSpheres,
    overlaps_m: np.ndarray,
) -> None:
    for hand in range(len(wrists)):
        wrist, angles = wrists[hand], all_angles[hand]
        spheres = PosedSpheres(out.centres_m[hand], out.gaps_m[hand], out.normals[hand])
        fit.skin_offsets_m[:] = 0.0
        for sphere, bone in enumerate(BONE_OF_SPHERE):
            fit.aims_m[OBJECT, sphere] = bone_aims_m[hand, bone]
        _remember_posture(fit, angles)
        for step in range(schedule.clearing + schedule.closing):
            _measure(solver, fit, wrist, angles, spheres, np.bool_(False))
            if step < schedule.clearing:
                _begin_step(solver, fit, angles, spheres)
                take_step(solver, wrist, angles)
            else:
                for finger in range(FINGERS):
                    _close_finger(finger, angles, goals[hand], spheres.gaps_m)
        _remember_posture(fit, angles)
        for left in range(schedule.settling, -1, -1):
            _measure(solver, fit, wrist, angles, spheres, left == 0 or left in SKIN_MEASURED_AT)
            overlaps_m[hand] = _begin_step(solver, fit, angles, spheres)
            if left:
                tip_reach_m = TIP_REACH_M * (1.0 if left > GIVE_UP_AT else 0.3)
                _touch_object(
                    solver, fit, spheres, tip_reach_m, min(palm_reaches_m[hand], 0.002 * left)
                )
                take_step(solver, wrist, angles)
