"""A cloud made ready for the search: its range image, less what the user rules out."""

from dataclasses import dataclass, replace

import numpy as np

from .cues import Sight
from .hints import SceneHints
from .image import Lens, RangeImage, find_flying
from .planes import Blocks, find_rim
from .support import Support

DEFAULT_RANGE_M = 2.5
"""Beyond this, a depth camera cannot show a hand-sized object well enough to grasp it."""
WORKSPACE_SLACK_M = 0.05
"""A workspace that begins just above the table still finds it."""


@dataclass(frozen=True)
class View:
    points: np.ndarray
    sensor: np.ndarray
    hints: SceneHints
    image: RangeImage
    flying: np.ndarray
    range_m: np.ndarray
    """(cells,) 0 where empty or flying."""
    rim: np.ndarray
    blocks: Blocks

    @staticmethod
    def of(points: np.ndarray, sensor: np.ndarray, lens: Lens, hints: SceneHints) -> "View":
        image = RangeImage.of(points, sensor, lens)
        range_m = image.points[:, 3].copy()
        rim = find_rim(range_m, lens.width)
        if hints.excluded:
            positions = image.points[:, :3] + sensor.astype(np.float32)
            robot = np.flatnonzero(hints.excludes(positions))
            image.points[robot] = range_m[robot] = 0
        flying = find_flying(range_m, lens.width, lens.cell_rad)
        range_m *= ~flying
        return View(points, sensor, hints, image, flying, range_m, rim, Blocks.of(image))

    def allows(self, points: np.ndarray, slack_m: float = 0.0) -> np.ndarray:
        """Which points (N, 3), given about the sensor, are in the user's range and workspace."""
        limit_m = self.hints.max_range_m or DEFAULT_RANGE_M
        squared = np.einsum("ij,ij->i", points, points)
        allowed = (squared > 0) & (squared < min(limit_m + slack_m, 1e6) ** 2)
        if self.hints.workspace is not None:
            allowed &= self.hints.workspace.contains(points + self.sensor, slack_m)
        return allowed

    def sight(self, support: Support) -> Sight:
        lens = replace(self.image.lens, axes=self.image.lens.axes @ support.axes.T)
        return Sight(lens, np.array([0, 0, support.sensor_height_m], np.float32), self.range_m)
