"""The search with one stage taken away, to see what that stage is worth."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from s2hgrasp_ros.grasp.candidates import Candidates
from s2hgrasp_ros.grasp.options import GraspOptions
from s2hgrasp_ros.grasp.search import Search
from s2hgrasp_ros.grasp.searcher import Batch, Searcher
from s2hgrasp_ros.scene import Scene


class VariedSearcher(Searcher):
    """Searches as another does, but for what a subclass overrides."""

    def __init__(self, usual: Searcher) -> None:
        vars(self).update(vars(usual))
        self.usual = usual

    def begin(self, scene: Scene, options: GraspOptions, seed: int) -> list[Batch]:
        return self.usual.begin(scene, options, seed)


class _UnrankedSearch(Search):
    def add(self, candidates: Candidates, chances: np.ndarray) -> None:
        alike = np.ones_like(chances)
        super().add(replace(candidates, score_factors=alike), alike)


class UnrankedSearcher(VariedSearcher):
    """Every fitted hand that passes the checks scores alike, so they come as they were drawn."""

    def begin(self, scene: Scene, options: GraspOptions, seed: int) -> list[Batch]:
        return [
            (encoded, [_UnrankedSearch(**vars(search)) for search in searches])
            for encoded, searches in super().begin(scene, options, seed)
        ]


class BorrowingSearcher(VariedSearcher):
    """Fits and ranks samples that were drawn for the target of another scene.

    They keep their place in the object's frame, so they stand on the support and face the sensor
    as they did.
    """

    def __init__(self, usual: Searcher, scene: Scene, side: str) -> None:
        super().__init__(usual)
        (self._lent,) = usual.begin(scene, GraspOptions(side), 0)

    def sample(
        self, batch: Batch, rows: Sequence[int], count: int, steps: int
    ) -> tuple[np.ndarray, np.ndarray]:
        encoded, (lent,) = self._lent
        borrower = replace(lent, rng=batch[1][0].rng)
        return self.usual.sample((encoded, [borrower]), [0] * len(rows), count, steps)
