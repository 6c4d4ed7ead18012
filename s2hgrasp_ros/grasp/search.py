"""The search for one object's grasps, over one or more rounds of sampling."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from ..kinematics.grasp_types import classify
from ..kinematics.postures import human_postures
from ..model.parameters import SIZE
from ..plumbing.rows import join_rows
from .candidates import Candidates, Rejection
from .goal import Goal
from .target import GraspTarget
from .variety import distinct_order, earlier_alike

APART_M = 0.015
KIND_PENALTY, STRANGENESS_PENALTY = 0.05, 0.08
"""After the best, a hand is chosen as if it scored this much less for each better one of its kind,
and for each standard deviation from people's postures."""
HOPELESS_SHARE = 0.7
"""Of the samples. If so many do not hold or score too little, an object with none is given up."""
NEAR_PLACE_M = 0.028
"""If hands grip this near to a chosen point, those around the body beneath it are not meant."""
LEAST_SCORE = 0.15
"""Below this, a hand is no grasp. Most are sunk in something large, or reach into unseen space."""


@dataclass
class Search:
    """The candidates that one target has had so far, and why the other samples were dropped."""

    target: GraspTarget
    goal: Goal
    min_score: float
    rng: np.random.Generator
    temperature: float = 1.0
    """A factor on the noise that each later step of the sampler adds."""
    rejections: Counter[Rejection] = field(default_factory=Counter)
    rounds: list[tuple[Candidates, np.ndarray]] = field(default_factory=list)
    best: np.ndarray = field(default_factory=lambda: np.empty(0, int))
    """The rows of all rounds' candidates that are good enough and differ, best first."""
    gained: int = 0
    """How many of those the last round added."""

    def noise(self, steps: int, count: int) -> np.ndarray:
        """(steps, count, 29) for the sampler, steered toward the goal."""
        noise = self.rng.standard_normal((steps, count, SIZE), np.float32)
        noise[1:] *= self.temperature
        self.goal.steer(noise[0], self.target.view.box)
        return noise

    def add(self, candidates: Candidates, chances: np.ndarray) -> None:
        """One round's G candidates, with the ranker's chances (G,)."""
        hopeful = chances >= LEAST_SCORE
        self.rejections[Rejection.NO_HOLD] += int((~hopeful).sum())
        self.rounds.append(
            (candidates.take(hopeful), (chances * candidates.score_factors)[hopeful])
        )
        scores = self._scores()
        rows = np.argsort(-scores, kind="stable")[
            : (scores >= max(self.min_score, LEAST_SCORE)).sum()
        ]
        if self.goal.place is not None and len(rows):
            off_m = np.concatenate([hands.off_m(self.goal.place) for hands, _ in self.rounds])[rows]
            rows = rows[off_m < (NEAR_PLACE_M if off_m.min() < NEAR_PLACE_M else np.inf)]
        centres = np.concatenate([hands.centres_m[:, ::7] for hands, _ in self.rounds])
        best = rows[distinct_order(centres[rows], APART_M)]
        self.best, self.gained = best, len(best) - len(self.best)

    def wants_more(self, count: int) -> bool:
        """Whether another round is needed for `count` hands, and has some hope of finding one."""
        if not self.rounds:
            return True
        if self.target.score_factor < max(self.min_score, LEAST_SCORE):
            return False
        if len(self.best):
            return len(self.best) < count and (self.gained > 1 or len(self.rounds) == 1)
        # More samples get past an obstacle, but do not make a thing easier to hold.
        unheld = self.rejections[Rejection.NO_HOLD] + len(self._scores())
        is_chosen = self.goal.place is not None or self.min_score > LEAST_SCORE
        return is_chosen or unheld < HOPELESS_SHARE * (
            self.rejections.total() + len(self._scores())
        )

    def _scores(self) -> np.ndarray:
        return np.concatenate([scores for _, scores in self.rounds])

    def choose(self, count: int) -> tuple[GraspTarget, Candidates, np.ndarray]:
        """The target, `count` candidates or fewer of varied kinds, and their scores, best first."""
        hands = join_rows(Candidates, [c for c, _ in self.rounds]).take(self.best)
        kinds = classify(hands.contact_mask, hands.contact_normals, hands.wrist_poses)
        scores = self._scores()[self.best]
        costs = KIND_PENALTY * earlier_alike(kinds) - scores
        costs += STRANGENESS_PENALTY * human_postures().strangeness(hands.angles)
        costs[:1] = -np.inf
        rows = np.sort(costs.argsort()[:count])
        return self.target, hands.take(rows), scores[rows]

    def reason(self) -> str:
        """Why there is no grasp, or nothing if there is one."""
        return "" if len(self.best) else self.goal.describe() + self._cause()

    def _cause(self) -> str:
        if len(scores := self._scores()):
            limit = f"{self.min_score:g} asked for"
            if self.min_score < LEAST_SCORE:
                limit = f"least, {LEAST_SCORE}: too little is seen of it, or of the space around it"
            return f"its best score is {scores.max():.2f}, under the {limit}"
        # Name the last test that a fair share of the samples reached.
        common = max(self.rejections.values()) / 4
        return [why.value for why in Rejection if self.rejections[why] >= common][-1]
