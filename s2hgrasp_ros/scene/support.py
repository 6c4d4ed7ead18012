"""Which flat region is the support. A network scores them all together."""

from dataclasses import dataclass
from numbers import Integral

import numpy as np
from scipy.special import expit

from ..geometry.poses import unit
from .graph_network import Graph, GraphNetwork
from .limits import LIMITS
from .outline import distance_outside
from .planes import Blocks, PlanarRegion, find_regions, grow_region
from .prepare import PreparedCloud
from .range_image import RANGE
from .support_features import support_graph
from .target import locate_target

WORKSPACE_SLACK_M = 0.05
"""A workspace that begins just above the table still finds it."""
TARGET_SURROUNDINGS_M = 0.35
"""Where the user chose an object, its support is sought this near to it."""
NEAREST_PLANE_M = 0.03
"""A plane that passes nearer to the sensor is a sheet of flying pixels."""
FEWEST_BLOCKS = 30
"""Fewer do not show a given plane's edges, or a target's surroundings."""


@dataclass(frozen=True)
class Candidate:
    """A flat region that may be the support."""

    support: PlanarRegion
    walls: tuple[PlanarRegion, ...] = ()
    """Large surfaces that cross it. They are no objects, and must not swallow those they touch."""

    def widened(self, blocks: Blocks) -> "Candidate":
        """With all that a sensor's warp has bent away from the plane."""
        plane, weights = self.support.plane, self.support.blocks.astype(np.float32)
        member = grow_region(blocks, plane, 2.5, blocks.points[RANGE] > 0, weights)
        return Candidate(PlanarRegion.of(blocks, plane, member), self.walls)


def list_candidates(prepared: PreparedCloud) -> tuple[list[Candidate], Graph | None]:
    """Every flat region where the user would look; and, if there is one, their features."""
    blocks, wanted = prepared.blocks, _wanted(prepared)
    flats = find_regions(blocks, _weights(blocks, wanted))
    large = [flat for flat in flats if _is_large(flat, blocks)]
    found = [Candidate(flat, _crossing(large, flat)) for flat in flats]
    return found, support_graph(blocks, flats, [c.walls for c in found], wanted) if found else None


def rank_supports(prepared: PreparedCloud, network: GraphNetwork) -> list[Candidate]:
    """The candidates that can be the support, the likeliest first."""
    found, graph = list_candidates(prepared)
    if graph is None:
        return []
    logits, gravity = network(graph)[:, 0], prepared.hints.gravity
    chosen = not isinstance(prepared.hints.target, Integral | None) or prepared.hints.workspace
    least = LIMITS.chosen_support_chance if chosen else LIMITS.support_chance

    def can_be(flat: PlanarRegion, logit: float) -> bool:
        level = gravity is None or -flat.axes[2] @ unit(np.array(gravity)) > LIMITS.level_cosine
        if not level or flat.sensor_height_m < NEAREST_PLANE_M:
            return False
        return bool(expit(logit) > least or _is_large(flat, prepared.blocks))

    ranked = [found[n] for n in np.argsort(-logits) if can_be(found[n].support, logits[n])]
    if not chosen:
        return ranked
    # What lies under the user's choice comes first.
    positions = prepared.blocks.points[:3].T[_wanted(prepared)] + prepared.sensor
    place = locate_target(prepared.hints.target, positions)
    place = (np.median(positions, axis=0) if place is None else place) - prepared.sensor
    return sorted(ranked, key=lambda candidate: not _is_under(candidate.support, place))


def _is_under(flat: PlanarRegion, place: np.ndarray) -> bool:
    x, y, z = (flat.axes @ place).astype(np.float32)[:, None]
    over = distance_outside(flat.outline, x, y)[0] < LIMITS.overhang_m
    return bool(over and -LIMITS.pointing_m < z[0] + flat.sensor_height_m < LIMITS.tallest_m)


def given_support(prepared: PreparedCloud, plane: np.ndarray) -> Candidate:
    """The user's plane (4,), about the sensor, with its edges if enough of it is in view."""
    blocks, wanted = prepared.blocks, _wanted(prepared)
    weights = _weights(blocks, wanted)
    seen = grow_region(blocks, plane, 3.0, (blocks.points[RANGE] > 0) & wanted.any(), weights)
    support = PlanarRegion.of(blocks, plane, seen & (np.count_nonzero(seen) >= FEWEST_BLOCKS))
    large = [flat for flat in find_regions(blocks, weights) if _is_large(flat, blocks)]
    return Candidate(support, _crossing(large, support))


def _wanted(prepared: PreparedCloud) -> np.ndarray:
    """(blocks,) within the user's range and workspace, and around the target if there is one."""
    positions, target = prepared.blocks.points[:3].T, prepared.hints.target
    wanted = prepared.allows(positions, WORKSPACE_SLACK_M)
    place = None if target is None else locate_target(target, positions[wanted] + prepared.sensor)
    if place is None:
        return wanted
    near = np.linalg.norm(positions + prepared.sensor - place, axis=1) < TARGET_SURROUNDINGS_M
    return wanted & near if np.count_nonzero(wanted & near) > FEWEST_BLOCKS else wanted


def _weights(blocks: Blocks, wanted: np.ndarray) -> np.ndarray:
    return wanted / np.maximum(blocks.points[RANGE], np.float32(0.3))


def _is_large(flat: PlanarRegion, blocks: Blocks) -> bool:
    cropped = np.count_nonzero(flat.blocks & blocks.rim) > 20
    return flat.length_m > (LIMITS.cropped_wall_m if cropped else LIMITS.wall_m)


def _crossing(flats: list[PlanarRegion], support: PlanarRegion) -> tuple[PlanarRegion, ...]:
    return tuple(flat for flat in flats if abs(flat.axes[2] @ support.axes[2]) < 0.5)
