"""A factor in [0, 1] on all of an object's scores, for risks that the ranker knows nothing of."""

import numpy as np
from scipy import ndimage

from ..geometry.sdf import DistanceField
from ..model.view import ObjectView
from ..scene import SceneObject

CUT_FACTOR, COVERED_FACTOR, FLOATING_FACTOR = 0.7, 0.5, 0.3
ENOUGH_POINTS, SURE_CHANCE = 150, 0.75
GROUNDED_M = 0.015
_CUBE = np.ones((3, 3, 3), bool)


def object_factor(thing: SceneObject, view: ObjectView, sdf: DistanceField) -> float:
    """Lower for an object that is doubtful, fragmented, floating, cropped or covered."""
    cell_m = 2 * sdf.cell_m
    pieces = ndimage.label(sdf.distances_m[::2, ::2, ::2] < 0.7 * cell_m.max(), _CUBE)[0]
    nodes = np.rint((view.points[::3] - sdf.origin_m) / cell_m).astype(int)
    seen = np.bincount(pieces[tuple(nodes.clip(0, np.array(pieces.shape) - 1).T)])
    grounded = (pieces[..., : 1 + int(GROUNDED_M / cell_m[2])] == seen.argmax()).any()
    return float(
        seen.max() / seen.sum()
        * min(len(thing.points) / ENOUGH_POINTS, 1) ** 0.5
        * min(thing.chance / SURE_CHANCE, 1)
        * FLOATING_FACTOR ** (not grounded)
        * CUT_FACTOR**thing.cut_by_edge
        * COVERED_FACTOR**thing.covered
    )  # fmt: skip
