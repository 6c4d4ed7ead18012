"""From a cloud to ranked hands. The node, the command line and evaluation all run this."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from .errors import Status
from .grasp.export import export_grasps, export_samples, export_shape, no_grasps
from .grasp.goal import approach_limits
from .grasp.options import GRASPS, RAW_STEPS, RAW_TEMPERATURE, SAMPLES, SEED, GraspOptions, Sampling
from .grasp.search import Search
from .grasp.searcher import Searcher
from .grasp.target import GraspTarget
from .grasp.warm_up import warm_up_cloud
from .kinematics.hand import HAND_NAME, hand_faces
from .model.checkpoint import SHIPPED_WEIGHTS, load_weights
from .model.devices import Rehearsal, start_on_device
from .model.runner import Runner
from .result import GraspResult, Grasps, HandSamples, ObjectShape
from .scene import Scene, SceneHints, find_scene
from .scene.hints import NO_HINTS
from .scene.target import choose_targets

DEFAULT_OPTIONS = GraspOptions()
MOST_THREADS, MOST_TORCH_THREADS = 16, 4
"""The network's operations are small, so more threads for torch only wait for each other."""

DEFAULT_SAMPLING = Sampling()


class GraspPipeline:
    """A call keeps no state: the same cloud and seed give the same hands."""

    def __init__(self, searcher: Searcher) -> None:
        self.searcher = searcher

    @classmethod
    def load(
        cls,
        weights: str | Path | None = None,
        device: str | torch.device | None = None,
        threads: int | None = None,
        sampling: Sampling = DEFAULT_SAMPLING,
    ) -> "GraspPipeline":
        """By default the shipped weights, on CUDA if that works here. It returns warmed up."""
        file = Path(weights or SHIPPED_WEIGHTS)
        threads = threads or min(torch.get_num_threads(), MOST_THREADS)

        def start(chosen: torch.device) -> "GraspPipeline":
            return cls(Searcher(Runner(*load_weights(file), chosen), sampling, threads))

        return start_on_device(device, start, cls.rehearse)

    def rehearse(self) -> Rehearsal:
        """Answer the warm-up scene. The first time, that compiles and loads all the code."""
        cloud, start_s = warm_up_cloud(), time.perf_counter()
        shapes = self(cloud, grasps=1).shapes
        seconds, sampling = time.perf_counter() - start_s, self.searcher.sampling
        # As many as an object in a crowd gets, so that this graph is recorded too.
        hands = self.sample(cloud, 2 * GRASPS.default, steps=sampling.steps)
        distances_m = np.array([shape.field.distances_m for shape in shapes])
        return Rehearsal(distances_m, hands.wrist_poses[:, :3, 3], seconds)

    @property
    def device(self) -> torch.device:
        """Where the network runs."""
        return self.searcher.runner.device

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
        return self.grasp(
            find_scene(cloud, aimed(hints, options)), grasps, seed=seed, options=options
        )

    def sample(
        self,
        cloud: np.ndarray | Scene,
        count: int = 32,
        seed: int = 0,
        *,
        steps: int = RAW_STEPS,
        hints: SceneHints = NO_HINTS,
        options: GraspOptions = DEFAULT_OPTIONS,
    ) -> HandSamples:
        """`count` diffusion samples for each object. They are not fitted, checked or ranked."""
        count, seed = SAMPLES.check("count", count), SEED.check("seed", seed)
        scene = cloud if isinstance(cloud, Scene) else find_scene(cloud, aimed(hints, options))
        scene, steps = _narrowed(scene, options), Sampling(steps).steps
        drawn: list[tuple[GraspTarget, np.ndarray, np.ndarray]] = []
        with self.own_threads():
            for batch in self.searcher.begin(scene, options, seed):
                for search in batch[1]:
                    search.goal, search.temperature = (
                        replace(search.goal, varied=False),
                        RAW_TEMPERATURE,
                    )
                hands = self.searcher.sample(batch, range(len(batch[1])), count, steps)
                drawn += zip((search.target for search in batch[1]), *hands, strict=True)
            return export_samples(scene, drawn, options.side)

    def grasp(
        self,
        scene: Scene,
        grasps: int = 8,
        *,
        seed: int = 0,
        options: GraspOptions = DEFAULT_OPTIONS,
    ) -> GraspResult:
        """Hands for the targets of a scene that is already segmented."""
        scene = _narrowed(scene, options)
        with self.own_threads():
            searches = self.search(scene, grasps, seed, options)
            hands = export_grasps([search.choose(grasps) for search in searches], options.side)
        shapes = tuple(
            export_shape(search.target, search.reason(), options.side) for search in searches
        )
        if scene.status == Status.OK and not len(hands.scores):
            reasons = "; ".join(f"object {shape.id}: {shape.message}" for shape in shapes)
            scene = replace(scene, status=Status.NO_GRASP, message=reasons)
        return make_result(scene, hands, shapes, options)

    def refuse(
        self, status: Status, message: str, options: GraspOptions = DEFAULT_OPTIONS
    ) -> GraspResult:
        """The answer for something that never became a cloud."""
        scene = Scene.empty(status, message, (0, 0, 0), np.empty(0, np.int32))
        return make_result(scene, no_grasps(), (), options)

    def search(self, scene: Scene, grasps: int, seed: int, options: GraspOptions) -> list[Search]:
        """Every usable hand of each target, before the best are chosen."""
        grasps, seed = GRASPS.check("grasps", grasps), SEED.check("seed", seed)
        return self.searcher(scene, grasps, seed, options)

    @contextmanager
    def own_threads(self) -> Iterator[None]:
        """Within this, torch uses the pipeline's number of threads."""
        before = torch.get_num_threads()
        torch.set_num_threads(min(self.searcher.threads, MOST_TORCH_THREADS))
        try:
            yield
        finally:
            torch.set_num_threads(before)


def aimed(hints: SceneHints, options: GraspOptions) -> SceneHints:
    """The hints, with the point to grip as their target unless they have one."""
    return hints if hints.target is not None else replace(hints, target=options.grasp_point)


def _narrowed(scene: Scene, options: GraspOptions) -> Scene:
    """The scene, with only the target that the point to grip lies on."""
    if options.grasp_point is None or not scene.targets:
        return scene
    wanted = tuple(each for each in scene.objects if each.id in scene.targets)
    targets, message = choose_targets(options.grasp_point, wanted)
    return replace(
        scene, targets=targets, message=message, status=Status.OK if targets else Status.NO_OBJECT
    )


def make_result(
    scene: Scene, hands: Grasps, shapes: tuple[ObjectShape, ...], options: GraspOptions
) -> GraspResult:
    """The answer that holds these hands, and the scene's status."""
    return GraspResult(
        **hands.grasp_arrays(),
        status=scene.status,
        message=scene.message,
        hand_model=HAND_NAME,
        side=options.side,
        faces=hand_faces(options.side),
        sensor_position=scene.sensor_position,
        plane=scene.plane,
        table_outline=scene.table_outline,
        point_labels=scene.point_labels,
        scene_points=scene.points,
        scene_labels=scene.labels,
        shapes=shapes,
        limits=approach_limits(options, scene.plane),
    )
