"""Which groups of patches are objects, and what each rests on."""

from dataclasses import dataclass

import numpy as np

from . import patches as col
from .cues import Sight, level_gap_m, pair_groups, sum_groups
from .kernel import kernel
from .patches import HIGH, TOP, WAYS, Patches
from .relief import Relief
from .support import TALLEST_M

LONGEST_M = 0.6
SMALLEST_M = 0.015
MAX_OBJECTS = 64


@dataclass(frozen=True)
class Standing:
    """One object, in the support's frame."""

    group: int
    centre: np.ndarray
    support: np.ndarray
    covered: bool
    on_rim: bool


def find_standing(
    patches: Patches, groups: np.ndarray, count: int, relief: Relief, sight: Sight
) -> list[Standing]:
    """The groups that stand on the support or on each other, the nearest to the sensor first."""
    stats = sum_groups(patches.stats, groups, count)
    pairs, borders = pair_groups(patches.pairs, patches.borders, groups, stats, 0)
    centres = stats[:, col.POINT : col.POINT + 3] / stats[:, :1]
    beneath = centres.copy()
    beneath[:, 2] = -stats[:, TOP + 1] / 2
    floats = sight.clearance_m(beneath) > 0.03
    range_m = np.linalg.norm(centres - sight.sensor, axis=1)
    ground = _survey(stats, relief.flat_points)
    kept = _keep(stats, pairs, borders, ground, floats, range_m)
    below, level_m = _stack(stats, patches.stats, groups, kept)

    standing = []
    covered = set(below.tolist())
    for group in sorted(np.flatnonzero(kept).tolist(), key=range_m.__getitem__)[:MAX_OBJECTS]:
        height_m, slope_x, slope_y, _ = ground[group].tolist()
        x, y, _ = centres[group].tolist()
        plane = np.array(
            [-slope_x, -slope_y, 1, slope_x * x + slope_y * y - height_m - level_m[group]]
        )
        plane /= np.sqrt(1 + slope_x**2 + slope_y**2)
        standing.append(
            Standing(group, centres[group], plane, group in covered, stats[group, col.RIM] > 2)
        )
    return standing


@kernel
def _survey(stats: np.ndarray, flat: np.ndarray) -> np.ndarray:
    """(G, 4) the support around each group: its height there, its two slopes, and its roughness."""
    ground = np.zeros((len(stats), 4))
    for g in range(len(stats)):
        if stats[g, col.COUNT] < 8:
            continue
        cx, cy = (
            stats[g, col.POINT] / stats[g, col.COUNT],
            stats[g, col.POINT + 1] / stats[g, col.COUNT],
        )
        reach = np.float32(0.07 + (stats[g, HIGH] + stats[g, HIGH + WAYS // 2]) / 2) ** 2
        n = sx = sy = sz = xx = yy = xy = xz = yz = zz = np.float32(0)
        for i in range(flat.shape[1]):
            x, y, z = flat[0, i] - cx, flat[1, i] - cy, flat[2, i]
            weight = reach / (reach + x * x + y * y)
            weight = weight * weight * weight
            n, sx, sy, sz = n + weight, sx + weight * x, sy + weight * y, sz + weight * z
            xx, yy, xy = xx + weight * x * x, yy + weight * y * y, xy + weight * x * y
            xz, yz, zz = xz + weight * x * z, yz + weight * y * z, zz + weight * z * z
        # With little of the support in view nearby, the overall plane stands.
        total, stiffness = n + 0.5, 0.001 * n + 0.01
        a, b, c = (
            xx - sx * sx / total + stiffness,
            yy - sy * sy / total + stiffness,
            xy - sx * sy / total,
        )
        u, v = xz - sx * sz / total, yz - sy * sz / total
        slope_x, slope_y = (u * b - v * c) / (a * b - c * c), (v * a - u * c) / (a * b - c * c)
        ground[g, 0] = (sz - slope_x * sx - slope_y * sy) / total
        ground[g, 1], ground[g, 2] = slope_x, slope_y
        ground[g, 3] = np.sqrt(max(zz - sz * sz / total - slope_x * u - slope_y * v, 0) / total)
    return ground


@kernel
def _keep(
    stats: np.ndarray,
    pairs: np.ndarray,
    borders: np.ndarray,
    ground: np.ndarray,
    floats: np.ndarray,
    range_m: np.ndarray,
) -> np.ndarray:
    count = len(stats)
    fits, kept, foreign = (
        np.zeros(count, np.bool_),
        np.zeros(count, np.bool_),
        np.zeros(count, np.bool_),
    )
    for g in range(count):
        cells, top_m, bottom_m = stats[g, col.COUNT], stats[g, TOP], -stats[g, TOP + 1]
        side = np.sqrt(cells)
        length_m = 0.0
        for k in range(HIGH, HIGH + WAYS // 2):
            length_m = max(length_m, stats[g, k] + stats[g, k + WAYS // 2])
        inside, has_foot = stats[g, col.INSIDE] / cells, stats[g, col.FOOT] > 0.3 * side
        foreign[g] = (
            top_m > TALLEST_M
            or length_m > LONGEST_M
            or stats[g, col.ATTACHED]
            > max(1.0, 0.1 * side) + side * (inside > 0.7 and has_foot and top_m < 0.3)
            # Far off, whatever runs on up out of sight is the leg of something.
            or (stats[g, col.TOP_HIDDEN] > 0.1 * side and range_m[g] > 1.2 and top_m > 0.05)
        )
        noise_m = max(stats[g, col.NOISE] / cells, ground[g, 3])
        height_m = stats[g, col.POINT + 2] / cells
        # Ripples reach higher, in their mean, the smaller they are.
        clear = height_m > 0.0015 + noise_m * (3.2 + 12 / side)
        large = (
            cells >= 8
            and max(length_m, top_m - bottom_m) > SMALLEST_M
            and stats[g, col.AREA] > 0.012**2
        )
        fits[g] = clear and large and not foreign[g]
        over_table = inside > 0.4 or (has_foot and stats[g, col.ATTACHED] == 0 and range_m[g] < 0.6)
        rests = bottom_m < 0.03 or (
            not floats[g] and bottom_m < 0.35 and side * stats[g, col.SIZE] > 0.2 * bottom_m * cells
        )
        kept[g] = fits[g] and over_table and rests
    for e in range(len(pairs)):
        for end in range(2):
            g, other = pairs[e, end], pairs[e, 1 - end]
            joined = foreign[other] and borders[e, col.JOINED] > 1
            if joined and (
                stats[g, TOP] > 0.3
                or stats[g, col.FOOT] == 0
                or stats[g, col.INSIDE] < 0.7 * stats[g, col.COUNT]
            ):
                fits[g] = kept[g] = False
    # What does not reach the support may lie on an object that does.
    for _ in range(4):
        for g in range(count):
            for other in range(count if fits[g] and not kept[g] else 0):
                carried = (
                    level_gap_m(stats, g, other) < 0.02
                    and -stats[g, TOP + 1] < stats[other, TOP] + 0.1
                )
                if (
                    kept[other]
                    and carried
                    and (stats[g, col.INSIDE] > 0 or stats[g, col.FOOT] == 0)
                ):
                    kept[g] = True
    # A scrap beside something much larger is a part of it, or its flying pixels.
    for g in range(count):
        for other in range(
            count if kept[g] and (stats[g, col.AREA] < 0.022**2 or stats[g, col.COUNT] < 30) else 0
        ):
            if (
                stats[other, col.COUNT] > 6 * stats[g, col.COUNT]
                and level_gap_m(stats, g, other) < 0.04
            ):
                kept[g] = False
    return kept


@kernel
def _stack(
    stats: np.ndarray, patch_stats: np.ndarray, groups: np.ndarray, kept: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The object that each rests on (or -1), and the height at which it does."""
    below, level_m = np.full(len(stats), -1, np.int64), np.zeros(len(stats))
    for g in range(len(stats)):
        bottom_m = -stats[g, TOP + 1]
        for other in range(len(stats) if kept[g] and bottom_m > 0.008 else 0):
            if (
                not kept[other]
                or -stats[other, TOP + 1] > bottom_m - 0.006
                or level_gap_m(stats, g, other) > -0.005
            ):
                continue
            # The lower object's level patches give its top more surely than its highest point.
            cells = total_m = 0.0
            for p in range(len(groups)):
                n = patch_stats[p, col.COUNT]
                height_m = patch_stats[p, col.POINT + 2] / n
                level = (
                    patch_stats[p, col.NORMAL + 2] > 0.9 * n
                    and height_m > stats[other, TOP] - 0.015
                )
                if groups[p] == other and level:
                    cells, total_m = cells + n, total_m + n * height_m
            top_m = total_m / cells if cells > 0 else stats[other, TOP]
            if level_m[g] < top_m < bottom_m + 0.015 + 0.25 * (stats[g, TOP] - bottom_m) or (
                level_m[g] < bottom_m < top_m < stats[g, TOP]
                and level_gap_m(stats, g, other) < -0.04
            ):
                below[g], level_m[g] = other, min(top_m, bottom_m + 0.002)
    return below, level_m
