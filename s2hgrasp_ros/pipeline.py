"""From a cloud to ranked hands. The node, the command line and evaluation all run this."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from numbers import Integral
from pathlib import Path

import numpy as np
import torch

from .errors import InputError, Status
from .grasp.export import export_grasps, export_shape, hand_faces, no_grasps
from .grasp.options import MAX_GRASPS, GraspOptions
from .grasp.recheck import still_clear
from .grasp.refine import refine
from .grasp.search import Search
from .grasp.site import make_site, obstacle_points
from .hand.model import HAND_NAME
from .model.checkpoint import SHIPPED_WEIGHTS, load_weights
from .model.parameters import SIZE
from .model.runner import Runner
from .model.view import view_object
from .render.demo import demo_cloud
from .result import GraspResult, Grasps, ObjectShape
from .scene import Scene, SceneHints, find_scene
from .scene.hints import NO_HINTS

DEFAULT_OPTIONS = GraspOptions()
MOST_THREADS = 4
"""The network's operations are small, and more threads than this only wait for each other."""
OBJECTS_AT_ONCE = 16


@dataclass(frozen=True)
class Sampling:
    steps: int = 4
    eta: float = 0.0
    samples: int = 32
    """For each object in each round, and at least twice the grasps that are asked for."""
    rounds: int = 3
    """Further rounds are drawn only for objects that are short of grasps."""

    def __post_init__(self) -> None:
        limits = {"steps": (1, 100), "eta": (0, 1), "samples": (1, 1024), "rounds": (1, 20)}
        for name, (low, high) in limits.items():
            if not low <= getattr(self, name) <= high:
                raise InputError(
                    f"{name} is {getattr(self, name)}; it must be from {low} to {high}"
                )


DEFAULT_SAMPLING = Sampling()


def _device(name: str | torch.device | None) -> torch.device:
    if name is None:
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    names = ["cpu", *(["cuda"] * torch.cuda.is_available())]
    names += [f"cuda:{number}" for number in range(torch.cuda.device_count())]
    if str(name) not in names:
        raise InputError(
            f"there is no device {str(name)!r} here; choose from {', '.join(names)}", Status.ERROR
        )
    return torch.device(name)


class GraspPipeline:
    """A call keeps no state: the same cloud and seed give the same hands."""

    def __init__(self, runner: Runner, sampling: Sampling, threads: int) -> None:
        self.runner, self.sampling, self.threads = runner, sampling, threads

    @classmethod
    def load(
        cls,
        weights: str | Path | None = None,
        device: str | torch.device | None = None,
        threads: int | None = None,
        sampling: Sampling = DEFAULT_SAMPLING,
    ) -> "GraspPipeline":
        """By default the shipped weights, on CUDA if there is one. It returns warmed up."""
        runner = Runner(*load_weights(Path(weights or SHIPPED_WEIGHTS)), _device(device))
        pipeline = cls(runner, sampling, threads or min(torch.get_num_threads(), MOST_THREADS))
        scene = find_scene(demo_cloud())
        pipeline.still_clear(
            pipeline.grasp(replace(scene, targets=scene.targets[:1])), scene, "right"
        )
        return pipeline

    @property
    def device(self) -> torch.device:
        return self.runner.device

    def __call__(
        self,
        cloud: np.ndarray,
        grasps: int = 8,
        *,
        seed: int = 0,
        hints: SceneHints = NO_HINTS,
        options: GraspOptions = DEFAULT_OPTIONS,
    ) -> GraspResult:
        """At most `grasps` hands for each object in a cloud (H, W, 3) or (N, 3), in metres."""
        return self.grasp(find_scene(cloud, hints), grasps, seed=seed, options=options)

    def grasp(
        self,
        scene: Scene,
        grasps: int = 8,
        *,
        seed: int = 0,
        options: GraspOptions = DEFAULT_OPTIONS,
    ) -> GraspResult:
        """Hands for the targets of a scene that is already segmented."""
        with self._own_threads():
            searches = self.search(scene, grasps, seed, options)
            hands = export_grasps([search.choose(grasps) for search in searches], options.side)
        shapes = tuple(
            export_shape(search.site, search.reason(), options.side) for search in searches
        )
        if scene.status == Status.OK and not len(hands.scores):
            reasons = "; ".join(f"object {shape.id}: {shape.message}" for shape in shapes)
            scene = replace(scene, status=Status.NO_GRASP, message=reasons)
        return _result(scene, hands, shapes, options.side)

    def refuse(
        self, status: Status, message: str, options: GraspOptions = DEFAULT_OPTIONS
    ) -> GraspResult:
        """The answer for something that never became a cloud."""
        scene = Scene.empty(status, message, (0, 0, 0), np.empty(0, np.int32))
        return _result(scene, no_grasps(), (), options.side)

    still_clear = staticmethod(still_clear)
    site = staticmethod(make_site)

    def search(self, scene: Scene, grasps: int, seed: int, options: GraspOptions) -> list[Search]:
        """Every usable hand of each target, before the best are chosen."""
        if not (isinstance(grasps, Integral) and 1 <= grasps <= MAX_GRASPS):
            raise InputError(
                f"grasps is {grasps}; it must be a whole number from 1 to {MAX_GRASPS}"
            )
        things = [thing for thing in scene.objects if thing.id in scene.targets]
        others = obstacle_points(scene) if things else (scene.points, scene.labels)
        rng, sampling, searches = np.random.default_rng(seed), self.sampling, []
        for first in range(0, len(things), OBJECTS_AT_ONCE):
            batch = things[first : first + OBJECTS_AT_ONCE]
            framed = [
                view_object(
                    thing.points,
                    scene.points,
                    thing.support,
                    scene.sensor_position,
                    options.side == "left",
                )
                for thing in batch
            ]
            seen, distances, errors = self.runner.perceive([view for _, view in framed])
            found = [
                Search(
                    self.site(thing, *framed[n], distances[n], errors[n], others), options.min_score
                )
                for n, thing in enumerate(batch)
            ]
            rows = list(range(len(found)))
            for _ in range(sampling.rounds):
                shape = (sampling.steps, len(rows), max(sampling.samples, 2 * grasps), SIZE)
                noise = rng.standard_normal(shape, np.float32)
                for row, *samples in zip(
                    rows, *self.runner.sample(seen, rows, noise, sampling.eta), strict=True
                ):
                    hands = refine(found[row].site, scene, *samples, options, found[row].faults)
                    found[row].add(
                        hands, self.runner.chances(hands.bone_features, hands.hand_features)
                    )
                # In a crowd, only an object with nothing at all is worth more time.
                enough = grasps if len(things) <= 2 else 1
                if not (rows := [row for row in rows if len(found[row].best) < enough]):
                    break
            searches += found
        return searches

    @contextmanager
    def _own_threads(self) -> Iterator[None]:
        before = torch.get_num_threads()
        torch.set_num_threads(self.threads)
        try:
            yield
        finally:
            torch.set_num_threads(before)


def _result(scene: Scene, hands: Grasps, shapes: tuple[ObjectShape, ...], side: str) -> GraspResult:
    return GraspResult(
        **hands.grasp_arrays(),
        status=scene.status,
        message=scene.message,
        hand_model=HAND_NAME,
        side=side,
        faces=hand_faces(side),
        sensor_position=scene.sensor_position,
        plane=scene.plane,
        table_outline=scene.table_outline,
        point_labels=scene.point_labels,
        scene_points=scene.points,
        scene_labels=scene.labels,
        shapes=shapes,
    )
