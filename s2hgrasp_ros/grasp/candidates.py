"""From one object's diffusion samples to fitted hands that collide with nothing."""

from collections import Counter
from dataclasses import dataclass
from enum import Enum

import numpy as np

from ..fitting.clearance import count_inside
from ..fitting.surfaces import OBJECT, SUPPORT
from ..geometry.poses import transform_points
from ..kinematics.grasp_types import ANY_KIND, classify
from ..kinematics.hand_spheres import FOREARM_SPHERES, HAND, HAND_WITH_FOREARM
from ..model.config import CATEGORIES
from ..plumbing.rows import take_rows
from ..scene import Scene
from .blade import find_blade
from .contacts import Contacts
from .features import describe
from .fit import SUPPORT_CLEARANCE_M, FittedHands, fit_samples
from .footprint import Footprints
from .goal import Goal
from .pregrasp import plan_pregrasps
from .target import GraspTarget
from .unseen import unseen_space_factors

PRESS_M, FLAT_PRESS_M, BOX_PRESS_M = 0.0002, 0.0008, 0.0013
"""How far the pads sink in. Fingers cage a round object; a flat one or a box can slide out."""
FLAT_M = 0.03
DEEPEST_M = 0.003
"""Into the object, or into another finger: about as far as flesh gives."""
OBSTACLE_CLEARANCE_M, TABLE_CLEARANCE_M = 0.002, 0.0005
HOLDER_CLEARANCE_M = 0.015
"""Around a thing that someone holds out. It hides some of their fingers."""
OPPOSED, OPPOSED_AT_EDGES, EDGE_GRIP_M = 0.5, -0.2, 0.015
"""A grip this low pinches a flat object's upper edges, whose normals lean together."""
_FOREARM_M = HAND_WITH_FOREARM.centres_m[:FOREARM_SPHERES]
_FOREARM_RADII_M = HAND_WITH_FOREARM.radii_m[:FOREARM_SPHERES]


class Rejection(Enum):
    """Why a sample is dropped, in the order of the tests, as a user is told it."""

    NO_HOLD = "it is too large or too flat for the fingers to hold"
    OFF_PLACE = "the fingers find no grip there"
    OTHER_KIND = "its shape does not suit that kind"
    ON_BLADE = "it looks like a knife, and no hand holds it by the handle alone"
    IN_OBJECT = "it is too large or too awkward for a hand to fit around"
    OUT_OF_LINE = "no hand holds it from the side of the arm's base"
    IN_TABLE = "the hand or forearm would meet the table"
    IN_OBSTACLE = "it is hemmed in by other things"
    NO_APPROACH = "no approach is clear"
    OUTSIDE_CONE = "no approach is clear within the given cone"


@dataclass(frozen=True)
class Candidates:
    """G hands that may be returned, in the object's frame."""

    wrist_poses: np.ndarray
    angles: np.ndarray
    centres_m: np.ndarray
    travel: np.ndarray
    """(G, 3) the direction of the approach."""
    open_angles: np.ndarray
    contact_mask: np.ndarray
    contact_points: np.ndarray
    contact_normals: np.ndarray
    bone_features: np.ndarray
    hand_features: np.ndarray
    score_factors: np.ndarray

    def take(self, rows: np.ndarray) -> "Candidates":
        """Some of the hands."""
        return take_rows(Candidates, self, rows)

    def off_m(self, place: np.ndarray) -> np.ndarray:
        """(G,) from the mean of each hand's contacts to a point (3,)."""
        shares = self.contact_mask / self.contact_mask.sum(1, keepdims=True).clip(1)
        return np.linalg.norm((shares[..., None] * self.contact_points).sum(1) - place, axis=1)

    def footprints(self, target: GraspTarget) -> Footprints:
        """The space that they take up."""
        return Footprints.of(target, self.wrist_poses, self.angles, self.open_angles, self.travel)


def fit_to_target(
    target: GraspTarget, wrist_poses: np.ndarray, angles: np.ndarray, kinds: np.ndarray
) -> FittedHands:
    """Samples, (K, 4, 4) and (K, 20) in the target's frame, closed on it as these kinds (K,)."""
    press_m = FLAT_PRESS_M if target.view.points[:, 2].max() < FLAT_M else PRESS_M
    boxy = float(target.completion.categories[CATEGORIES.index("box")])
    press_m += boxy * (BOX_PRESS_M - press_m)
    return fit_samples(target.collision_world.surfaces, wrist_poses, angles, kinds, press_m)


def _checks(
    target: GraspTarget, hands: FittedHands, contacts: Contacts, goal: Goal
) -> dict[Rejection, np.ndarray]:
    """Which hands (G,) pass each test of the grasp itself."""
    world, seen, least_m = target.collision_world, target.view.points, hands.gaps_m.min(2)
    wrists, everywhere = hands.wrist_poses, np.ones(len(least_m), bool)
    kinds = classify(contacts.touching, contacts.normals, wrists)
    forearms = transform_points(wrists, _FOREARM_M)
    noise_m = DEEPEST_M + 0.001 + 2 * target.noise_m
    opposed = np.where(contacts.centre()[:, 2] < EDGE_GRIP_M, OPPOSED_AT_EDGES, OPPOSED)
    clearance_m = HOLDER_CLEARANCE_M if target.object.held else OBSTACLE_CLEARANCE_M
    blade = find_blade(seen) if goal.place is None else None
    return {
        Rejection.NO_HOLD: contacts.opposition(0.004) > opposed,
        Rejection.OFF_PLACE: everywhere if goal.place is None else contacts.grip_at(goal.place),
        Rejection.OTHER_KIND: (kinds == goal.kind) | (goal.kind == ANY_KIND),
        Rejection.ON_BLADE: everywhere if blade is None else ~contacts.touch_beyond(blade),
        Rejection.IN_OBJECT: (least_m[:, OBJECT] > -DEEPEST_M)
        & (hands.self_overlap_m < DEEPEST_M)
        & (count_inside(hands.centres_m, HAND.radii_m - noise_m, seen) <= 1)
        & (count_inside(forearms, _FOREARM_RADII_M, seen) <= 1),
        Rejection.OUT_OF_LINE: goal.limits.forearm_excess(wrists[:, :3, 3], wrists[:, :3, 0]) == 0,
        Rejection.IN_TABLE: (least_m[:, SUPPORT] >= SUPPORT_CLEARANCE_M)
        & (forearms[:, -1, 2] > _FOREARM_RADII_M[-1])
        & (world.table_gaps_m(hands.centres_m, hands.gaps_m[:, SUPPORT]) > TABLE_CLEARANCE_M),
        Rejection.IN_OBSTACLE: world.clear_of_obstacles(hands.centres_m, HAND.radii_m + clearance_m)
        & world.clear_of_obstacles(forearms, _FOREARM_RADII_M),
    }


def make_candidates(
    target: GraspTarget,
    scene: Scene,
    hands: FittedHands,
    wrist_poses: np.ndarray,
    angles: np.ndarray,
    goal: Goal,
    rejections: Counter[Rejection],
) -> Candidates:
    """Check the hands that these samples were fitted to, counting each under its first fault."""
    world, limits = target.collision_world, goal.limits
    contacts, rows = Contacts.of(hands), np.arange(len(angles))
    for rejection, passed in _checks(target, hands, contacts, goal).items():
        rejections[rejection] += int((~passed[rows]).sum())
        rows = rows[passed[rows]]
    found, travel, open_angles = plan_pregrasps(world, hands.take(rows), limits)
    blocked = Rejection.OUTSIDE_CONE if limits.cone_rad < np.pi else Rejection.NO_APPROACH
    rejections[blocked] += int((~found).sum())
    rows, travel, open_angles = rows[found], travel[found], open_angles[found]
    hands, contacts = hands.take(rows), contacts.take(rows)
    footprints = Footprints.of(target, hands.wrist_poses, hands.angles, open_angles, travel)
    factors = unseen_space_factors(scene, target.object.id, footprints)
    return Candidates(
        hands.wrist_poses, hands.angles, hands.centres_m, travel, open_angles,
        contacts.touching, contacts.points, contacts.normals,
        *describe(target, hands, contacts, wrist_poses[rows], angles[rows]),
        target.score_factor * factors,
    )  # fmt: skip
