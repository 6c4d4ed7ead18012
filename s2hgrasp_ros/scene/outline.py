"""Convex outlines in a plane."""

import numpy as np

from .kernel import kernel

CORNERS = 32
_ANGLES = np.arange(CORNERS) * (2 * np.pi / CORNERS)
_DIRECTIONS = np.array([np.cos(_ANGLES), np.sin(_ANGLES)], np.float32).T


def convex_outline(points_xy: np.ndarray) -> np.ndarray:
    """(K, 2) the farthest of points (2, N) in each of 32 directions, counter-clockwise."""
    farthest = (_DIRECTIONS @ points_xy).argmax(1)
    distinct = farthest != farthest[np.arange(-1, CORNERS - 1)]
    distinct[0] |= not distinct.any()
    return points_xy.T[farthest[distinct]].astype(np.float32, order="C")


@kernel
def distance_outside(outline: np.ndarray, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """How far each point lies beyond the outline's sides; negative inside, and with no outline."""
    distance = np.full(len(x), -1e3, np.float32)
    for k in range(len(outline)):
        x0, y0 = outline[k - 1, 0], outline[k - 1, 1]
        nx, ny = outline[k, 1] - y0, x0 - outline[k, 0]
        gain = np.float32(1 / (np.sqrt(nx * nx + ny * ny) + 1e-12))
        for i in range(len(x)):
            distance[i] = max(distance[i], ((x[i] - x0) * nx + (y[i] - y0) * ny) * gain)
    return distance


@kernel
def row_ends(member: np.ndarray, width: int) -> np.ndarray:
    """(rows, 2) the first and last member of each row of an image, as flat indices; or -1."""
    ends = np.full((len(member) // width, 2), -1, np.int64)
    for row in range(len(ends)):
        first, last = row * width, row * width + width - 1
        while first <= last and not member[first]:
            first += 1
        while first <= last and not member[last]:
            last -= 1
        if first <= last:
            ends[row, 0], ends[row, 1] = first, last
    return ends


def runs_off_view(rim_xy: np.ndarray, labels: np.ndarray, cell: float) -> np.ndarray:
    """Which of a view's outermost cells (2, N), in a pinhole image, lie on its frame.

    The frame's sides are the long straight runs of them. A lone object against the void has
    straight sides too, so a run of one label counts only if it is most of the view's width.
    """
    angles = np.arange(180) * (np.pi / 90)
    reach = np.array([np.cos(angles), np.sin(angles)], np.float32).T @ rim_xy.astype(np.float32)
    on_side = reach > reach.max(1, keepdims=True) - 3.5 * cell
    counts, others = on_side.sum(1), on_side[:, labels <= 0].sum(1)
    return on_side[
        (counts > 0.08 * len(labels)) & ((others > 0.2 * counts) | (counts > 0.15 * len(labels)))
    ].any(0)
