"""Which groups of patches are objects, and what each rests on."""

from dataclasses import dataclass

import numpy as np

from .graph_network import GraphNetwork
from .grouping import Grouping
from .limits import LIMITS
from .object_features import Proposals
from .patches import HALF_TURN, Patches

OBJECT, FIXED, LIMB, ARTEFACT = range(4)
"""The object network's classes. FIXED is also what is held, or lies mostly out of view. LIMB is a
person or a robot. An ARTEFACT is a ripple, a table's edge, or a small fragment of an object."""


@dataclass(frozen=True)
class Detection:
    """One object, in the support's frame."""

    group: int
    support: np.ndarray
    """(4,) the plane that it rests on."""
    covered: bool = False
    cut_by_edge: bool = False
    chance: float = 1.0
    held: bool = False


def classify(found: Proposals, ensemble: tuple[GraphNetwork, ...], chosen: int) -> np.ndarray:
    """(G, 2) each proposal's chance of being an object, and the FIXED chance of the group that the
    user has `chosen`. Both are 0 for a possible limb, and for what fits no hand."""
    logits = np.array([network(found.graph) for network in ensemble])
    odds = np.exp(logits - logits.max(2, keepdims=True))
    chances = (odds / odds.sum(2, keepdims=True)).mean(0)
    chances[found.groups != chosen, FIXED] = 0
    most = np.where(found.groups == chosen, LIMITS.chosen_limb_chance, LIMITS.limb_chance)
    allowed = (chances[:, LIMB] < most) & _fits_a_hand(found.shapes)
    return np.asarray(chances[:, [OBJECT, FIXED]] * allowed[:, None])


def _fits_a_hand(shapes: np.ndarray) -> np.ndarray:
    large = np.maximum(shapes["length_m"], shapes["height_m"]) > LIMITS.smallest_m
    return large & (shapes["length_m"] <= LIMITS.longest_m) & (shapes["top_m"] <= LIMITS.tallest_m)


def detections(
    found: Proposals, rows: np.ndarray, chances: np.ndarray, patches: Patches, grouping: Grouping
) -> list[Detection]:
    """These rows of the proposals, each with what it rests on and whether another rests on it."""
    stats, groups = found.stats[rows], found.groups[rows]
    level_m, covered = _stack(stats, patches.stats, grouping.of_patch == groups[:, None])
    # What is held out, or hangs, rests on nothing. It is taken to be as deep as it is narrow.
    shapes, (loose, fixed) = found.shapes[rows], chances[rows].T
    held = (fixed > loose) & (level_m == 0) & (shapes["bottom_m"] > LIMITS.held_above_m)
    level_m[held] = np.minimum(shapes["bottom_m"], shapes["top_m"] - shapes["width_m"]).clip(0)[
        held
    ]
    planes = found.ground[rows]
    planes[:, 3] -= level_m
    planes /= np.linalg.norm(planes[:, :3], axis=1, keepdims=True)
    facts = covered, stats["view_edge"] > 2, loose + fixed, held
    return list(map(Detection, groups.tolist(), planes, *(each.tolist() for each in facts)))


def _stack(
    stats: np.ndarray, patches: np.ndarray, members: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The height at which each of G objects rests, and whether another rests on it.

    `members` (G, P) says which patches are each one's. In matrices, the row is the upper object.
    """
    bottom_m, top_m = -stats["down_m"][:, None], stats["top_m"][:, None]
    ahead_m, back_m = stats["reach_m"].T[:HALF_TURN], stats["reach_m"].T[HALF_TURN:]
    overlap_m = (ahead_m[:, :, None] + back_m[:, None]).min(0)
    overlap_m = np.minimum(overlap_m, overlap_m.T)
    over = (overlap_m > 0.005) & (bottom_m > bottom_m.T + 0.006)
    if not over.any():
        return np.zeros(len(stats)), over.any(0)
    # An object's level patches give its top more surely than its highest point.
    cells, heights_m = patches["cells"], patches["point"][:, 2]
    lids = members & (patches["normal"][:, 2] > 0.9 * cells) & (heights_m / cells > top_m - 0.015)
    lid_m = (lids @ heights_m + 1e-3 * stats["top_m"]) / (lids @ cells + 1e-3)
    on_top = lid_m < bottom_m + 0.015 + 0.25 * (top_m - bottom_m)
    within = (lid_m < top_m) & (overlap_m > 0.04)
    over &= on_top | within
    return (np.minimum(lid_m, bottom_m + 0.002) * over).max(1), over.any(0)
