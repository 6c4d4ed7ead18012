"""Searches a scene's targets together: one pass of the network, then rounds of sampling."""

import math
from collections.abc import Sequence
from itertools import chain, islice, repeat

import numpy as np

from ..model.guidance import obstacle_heights_m, one_hot_kinds
from ..model.runner import Encoded, Runner
from ..model.view import ObjectView, view_object
from ..plumbing.rows import join_rows
from ..scene import Scene, SceneObject
from .candidates import fit_to_target, make_candidates
from .fit import FittedHands
from .goal import Goal
from .neighbours import CompletedObject, neighbours_of_targets, seen_obstacles
from .options import GraspOptions, Sampling
from .search import Search
from .target import make_target
from .workers import Workers

CROWD = 4
"""Past this many objects, each gets half the samples, and more only if it has no hand at all."""

FEWEST_FITS = 6
"""A smaller share of an object's samples is not worth a thread."""

Batch = tuple[Encoded, list[Search]]
"""The network's state for some objects, and the searches of its first rows."""


def _view(thing: SceneObject, scene: Scene, side: str) -> tuple[np.ndarray, ObjectView]:
    frame, view = view_object(
        thing.points, scene.points, scene.labels != thing.id, thing.support, scene.sensor_position,
        side == "left",
    )  # fmt: skip
    _ = view.voxels  # Made here, on this object's thread.
    return frame, view


class Searcher:
    """Runs the network and the fit, on a number of threads."""

    make_target = staticmethod(make_target)

    def __init__(self, runner: Runner, sampling: Sampling, threads: int) -> None:
        self.runner, self.sampling, self.threads = runner, sampling, threads
        self._workers = Workers(threads)

    def __call__(self, scene: Scene, grasps: int, seed: int, options: GraspOptions) -> list[Search]:
        """One finished search for each of the scene's targets."""
        samples, enough = self.sampling.samples, grasps
        if len(scene.targets) > CROWD:
            samples, enough = samples // 2, 1
        samples = max(samples, 2 * grasps)

        def finish(batch: Batch) -> list[Search]:
            searches = batch[1]
            for _ in range(self.sampling.rounds):
                if rows := [row for row, each in enumerate(searches) if each.wants_more(enough)]:
                    hands = self.sample(batch, rows, samples, self.sampling.steps)
                    self._add_round([searches[row] for row in rows], *hands, scene)
            return searches

        return list(chain(*self._workers.each(finish, self.begin(scene, options, seed))))

    def begin(self, scene: Scene, options: GraspOptions, seed: int) -> list[Batch]:
        """A search for each target, completed and among its obstacles, with no hands yet."""
        wanted = [each for each in scene.objects if each.id in scene.targets]
        if not wanted:
            return []
        # Targets come first, so that a batch's rows of the network's output start with its own.
        batches = self.complete(scene, wanted + neighbours_of_targets(scene), options.side)
        completed = [each for _, batch in batches for each in batch]
        hidden = {each.object.id: each.hidden_side for each in completed if len(completed) > 1}
        obstacles = seen_obstacles(scene).with_hidden(hidden)

        def start(each: CompletedObject) -> Search:
            target = self.make_target(each, scene.plane, obstacles)
            goal = Goal.of(options, scene.plane, target.input_from_object)
            # Each has its own noise, so that no answer depends on the number of threads.
            rng = np.random.default_rng([seed, each.object.id])
            return Search(target, goal, options.min_score, rng)

        searches = iter(self._workers.each(start, completed[: len(wanted)]))
        begun = [(encoded, list(islice(searches, len(batch)))) for encoded, batch in batches]
        return [batch for batch in begun if batch[1]]

    def complete(
        self, scene: Scene, objects: Sequence[SceneObject], side: str
    ) -> list[tuple[Encoded, list[CompletedObject]]]:
        """The objects in batches: the network's state for each batch, and its completions."""

        def perceive(batch: Sequence[SceneObject]) -> tuple[Encoded, list[CompletedObject]]:
            viewed = self._workers.each(_view, batch, repeat(scene), repeat(side))
            frames, views = zip(*viewed, strict=True)
            encoded, completions = self.runner.perceive(views)
            return encoded, list(map(CompletedObject, batch, frames, views, completions))

        size = self.runner.batch_size
        batches = [objects[first : first + size] for first in range(0, len(objects), size)]
        return self._workers.each(perceive, batches)

    def sample(
        self, batch: Batch, rows: Sequence[int], count: int, steps: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """Wrist poses (R, count, 4, 4) and angles for R of a batch's searches, in their frames."""
        searches = [batch[1][row] for row in rows]
        noise = np.stack([search.noise(steps, count) for search in searches], 1)
        guidance = (
            [one_hot_kinds(search.goal.kinds(count)) for search in searches],
            [search.goal.places(count) for search in searches],
            [obstacle_heights_m(search.target.collision_world.obstacles) for search in searches],
        )
        return self.runner.sample(batch[0], rows, guidance, noise, self.sampling.eta)

    def _fit(
        self, searches: list[Search], wrist_poses: np.ndarray, angles: np.ndarray
    ) -> list[FittedHands]:
        """Each object's samples are split, so that every thread has as many."""
        # One core is left to torch's helper thread, which spins for a while after its work.
        count, threads = angles.shape[1], max(self._workers.free - 1, 1)
        parts = min(threads // math.gcd(threads, len(searches)), -(-count // FEWEST_FITS))
        jobs = [
            (search.target, wrists[rows], own[rows], search.goal.kinds(count)[rows])
            for search, wrists, own in zip(searches, wrist_poses, angles, strict=True)
            for rows in np.array_split(np.arange(count), parts)
        ]
        done = self._workers.each(fit_to_target, *zip(*jobs, strict=True))
        return [join_rows(FittedHands, done[n : n + parts]) for n in range(0, len(done), parts)]

    def _add_round(
        self, searches: list[Search], wrist_poses: np.ndarray, angles: np.ndarray, scene: Scene
    ) -> None:
        targets, goals, tallies = zip(
            *((s.target, s.goal, s.rejections) for s in searches), strict=True
        )
        fitted = self._fit(searches, wrist_poses, angles)
        found = self._workers.each(
            make_candidates, targets, repeat(scene), fitted, wrist_poses, angles, goals, tallies
        )
        chances = self.runner.chances(
            np.concatenate([hands.bone_features for hands in found]),
            np.concatenate([hands.hand_features for hands in found]),
        )
        ends = np.cumsum([len(hands.angles) for hands in found])
        for search, hands, own in zip(searches, found, np.split(chances, ends[:-1]), strict=True):
            search.add(hands, own)
