"""How well a segmentation matches the truth."""

from dataclasses import astuple, dataclass

import numpy as np

from s2hgrasp_ros.scene import TABLE, Scene

from ..simulation.cells import Cell
from ..simulation.frames import Frame

LEAST_F = 0.75
LEAST_PIXELS = 200
"""An object that shows fewer pixels need not be found, and finding it is no fault."""
ON_LIMB = 0.25
"""A segment is on a person or a robot if this share of it is."""


@dataclass(frozen=True)
class Tally:
    """Counts over one or more scenes. They add."""

    objects: int = 0
    found: int = 0
    """Objects that one segment matches with an F-measure of 0.75."""
    segments: int = 0
    false: int = 0
    """Segments that match no object so: ripples, furniture, fragments and merged objects."""

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(*(a + b for a, b in zip(astuple(self), astuple(other), strict=True)))

    def __str__(self) -> str:
        return (
            f"{self.found / max(self.objects, 1):.1%} of {self.objects} objects found, "
            f"{self.false / max(self.segments, 1):.1%} of {self.segments} segments false"
        )


def tally(truth: np.ndarray, labels: np.ndarray, least_pixels: int = LEAST_PIXELS) -> Tally:
    """Compare two label images of one shape, in which objects count from 1."""
    truth, labels = np.maximum(truth.ravel(), TABLE), np.maximum(labels.ravel(), TABLE)
    shape = (int(truth.max()) + 1, int(labels.max()) + 1)
    shared = np.bincount(truth * shape[1] + labels, minlength=shape[0] * shape[1]).reshape(shape)
    true_sizes, sizes = shared.sum(1)[1:], shared.sum(0)[1:]
    matches = 2 * shared[1:, 1:] >= LEAST_F * np.maximum(true_sizes[:, None] + sizes, 1)
    due = true_sizes >= least_pixels
    false = (sizes > 0) & ~matches.any(0)
    return Tally(
        int(due.sum()), int(matches[due].any(1).sum()), int((sizes > 0).sum()), int(false.sum())
    )


def support_is_right(shot: Frame, plane: np.ndarray) -> bool:
    """Within 3 degrees, and within 1 cm under the objects (or amid a bare table)."""
    seen = shot.cloud[shot.labels > TABLE if shot.labels.max() > TABLE else shot.labels == TABLE]
    place = np.median(seen, axis=0)
    place -= shot.plane[:3] * (shot.plane[:3] @ place + shot.plane[3])
    level = plane[:3] @ shot.plane[:3] > np.cos(np.radians(3))
    return bool(level and abs(plane[:3] @ place + plane[3]) < 0.01)


def cell_outcomes(cell: Cell, scene: Scene) -> dict[str, list[bool]]:
    """What went right and wrong in one work cell, by name."""
    truth, labels = cell.frame.labels, scene.point_labels
    segments = [labels == thing.id for thing in scene.objects]
    outcomes = {"a segment that is no object": [any((truth[s] > 0).mean() < 0.5 for s in segments)]}
    if (truth >= TABLE).sum() >= LEAST_PIXELS:
        outcomes["the right support"] = [support_is_right(cell.frame, scene.plane)]
    if cell.limbs.any():
        outcomes["a segment on a limb"] = [any(cell.limbs[s].mean() > ON_LIMB for s in segments)]
    uncovered = [truth == number for number in cell.uncovered]
    outcomes["a bin's uncovered contents found"] = [
        bool(tally(mask.astype(int), labels).found)
        for mask in uncovered
        if mask.sum() >= LEAST_PIXELS
    ]
    return outcomes
