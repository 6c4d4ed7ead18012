"""Searches a scene's targets together: one pass of the network, then rounds of sampling."""

import math
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import repeat
from typing import Any

import numpy as np

from ..model.network import Perception
from ..model.parameters import SIZE
from ..model.runner import Runner
from ..model.view import view_object
from ..scene import Scene, SceneObject
from .neighbours import Perceived, bystanders, obstacle_points
from .options import GraspOptions, Sampling
from .refine import refine
from .search import Search
from .site import make_site

OBJECTS_AT_ONCE = 12
CROWD = 4
"""Past this many objects, a round's samples are shared out, down to half for each."""


@dataclass(frozen=True)
class Request:
    scene: Scene
    grasps: int
    options: GraspOptions
    rng: np.random.Generator


class Searcher:
    site = staticmethod(make_site)

    def __init__(self, runner: Runner, sampling: Sampling, threads: int) -> None:
        self.runner, self.sampling, self.threads = runner, sampling, threads

    def __call__(self, scene: Scene, grasps: int, seed: int, options: GraspOptions) -> list[Search]:
        things = [thing for thing in scene.objects if thing.id in scene.targets]
        request, searches = Request(scene, grasps, options, np.random.default_rng(seed)), []
        # Targets come first, so that a batch's rows of the network's output start with its own.
        everything = things + bystanders(scene)
        batches = [
            self._perceive(request, everything[first : first + OBJECTS_AT_ONCE])
            for first in range(0, len(everything), OBJECTS_AT_ONCE)
        ]
        others = obstacle_points(scene, [each for _, perceived in batches for each in perceived])
        for seen, perceived in batches[: math.ceil(len(things) / OBJECTS_AT_ONCE)]:
            targets = [each for each in perceived if each.thing.id in scene.targets]
            sites = self._each(self.site, targets, repeat(others))
            batch = [Search(site, options.min_score) for site in sites]
            rows = list(range(len(batch)))
            for _ in range(self.sampling.rounds):
                self._round(request, seen, rows, [batch[row] for row in rows])
                # In a crowd, only an object with nothing at all is worth more time.
                enough = grasps if len(things) <= CROWD else 1
                if not (rows := [row for row in rows if len(batch[row].best) < enough]):
                    break
            searches += batch
        return searches

    def _each(
        self, work: Callable[..., Any], first: Sequence[Any], *rest: Iterable[Any]
    ) -> list[Any]:
        """Objects are worked on side by side: the compiled loops let go of the interpreter."""
        if min(len(first), self.threads) == 1:
            return list(map(work, first, *rest))
        with ThreadPoolExecutor(self.threads) as pool:
            return list(pool.map(work, first, *rest))

    def _perceive(
        self, request: Request, things: list[SceneObject]
    ) -> tuple[Perception, list[Perceived]]:
        scene, mirrored = request.scene, request.options.side == "left"
        frames, views = zip(
            *(
                view_object(t.points, scene.points, t.support, scene.sensor_position, mirrored)
                for t in things
            ),
            strict=True,
        )
        seen, completions = self.runner.perceive(views)
        return seen, list(map(Perceived, things, frames, views, completions))

    def _round(
        self, request: Request, seen: Perception, rows: list[int], searches: list[Search]
    ) -> None:
        sampling = self.sampling
        share = np.clip(CROWD / len(request.scene.targets), 0.5, 1)
        shape = (
            sampling.steps,
            len(rows),
            max(int(sampling.samples * share), 2 * request.grasps),
            SIZE,
        )
        wrists, angles = self.runner.sample(
            seen, rows, request.rng.standard_normal(shape, np.float32), sampling.eta
        )
        proposals = self._each(
            lambda search, poses, joints: refine(
                search.site, request.scene, poses, joints, request.options, search.faults
            ),
            searches,
            wrists,
            angles,
        )
        chances = self.runner.chances(
            np.concatenate([hands.bone_features for hands in proposals]),
            np.concatenate([hands.hand_features for hands in proposals]),
        )
        ends = np.cumsum([len(hands.angles) for hands in proposals])
        for search, hands, own in zip(
            searches, proposals, np.split(chances, ends[:-1]), strict=True
        ):
            search.add(hands, own)
