"""Times the pipeline, stage by stage, beside the straightforward one. Every cloud is new.

./run python benchmarks/pipeline.py [--captures FOLDER]

The folder holds real captures, and an `index.csv` with the columns `file` and `metres_per_unit`.
"""

import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import wraps
from pathlib import Path
from typing import Any

import numpy as np
import torch
import typer
from baseline import Baseline
from real_clouds import real_clouds
from s2hgrasp_ros.training.dataset import LabelledObject, Labels
from s2hgrasp_ros.training.objects.families import generate
from s2hgrasp_ros.training.objects.resting import resting_poses
from s2hgrasp_ros.training.simulation.bodies import table_top
from s2hgrasp_ros.training.simulation.frames import UP, capture
from s2hgrasp_ros.training.simulation.sensor import Sensor
from s2hgrasp_ros.training.simulation.simple import SimpleNoise
from s2hgrasp_ros.training.simulation.tabletop import place

import s2hgrasp_ros.pipeline as stages
from s2hgrasp_ros import GraspPipeline
from s2hgrasp_ros.geometry.camera import Pinhole
from s2hgrasp_ros.geometry.poses import look_at
from s2hgrasp_ros.grasp import searcher

SEED = 77
VGA = Pinhole(640, 480, 525, 525, 319.5, 239.5)
HD = Pinhole(1280, 720, 900, 900, 639.5, 359.5)
HUGE = Pinhole(2048, 1536, 1680, 1680, 1023.5, 767.5)
FIRST_ANSWER = """
from s2hgrasp_ros import GraspPipeline
from s2hgrasp_ros.render.demo import demo_cloud
GraspPipeline.load()(demo_cloud())
print(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
"""


def things() -> Iterator[LabelledObject]:
    """Generated objects of every family that fit a 20 cm square."""
    for number in range(10_000):
        category, mesh = generate(SEED, number)
        if mesh.extents.max() < 0.2:
            labels = Labels(*resting_poses(mesh), *[np.empty(0)] * 3)
            yield LabelledObject("", category, "test", False, mesh.vertices, mesh.faces, labels)


def clouds(camera: Pinhole, objects: int, count: int) -> list[np.ndarray]:
    rng, stock, made = np.random.default_rng(SEED), things(), []
    spots = np.array(
        [[0, 0, 0.0]]
        if objects == 1
        else [[x, y, 0] for x in (-0.24, 0, 0.24) for y in (-0.33, -0.11, 0.11, 0.33)]
    )
    for _ in range(count):
        placed = [place(next(stock), rng)[2].moved(spot) for spot in spots[:objects]]
        range_m = rng.uniform(0.5, 0.9) if objects == 1 else 1.05
        eye = range_m * np.array([np.cos(elevation := rng.uniform(0.6, 1.1)), 0, np.sin(elevation)])
        pose, sensor = look_at(eye, np.zeros(3), UP), Sensor(camera, SimpleNoise(), 0)
        made.append(capture(placed, table_top(1.2, 1.2), [], pose, sensor, rng).cloud)
    return made


def times_ms(work: Callable[[np.ndarray], Any], inputs: list[np.ndarray]) -> np.ndarray:
    work(inputs[0])
    spans = []
    for cloud in inputs[1:]:
        start = time.perf_counter()
        work(cloud)
        spans.append(time.perf_counter() - start)
    return 1000 * np.array(spans)


def stage_times_ms(pipeline: GraspPipeline, inputs: list[np.ndarray]) -> dict[str, np.ndarray]:
    """Wraps each stage in a clock, for good: call it last."""
    spans: dict[str, np.ndarray] = defaultdict(lambda: np.zeros(len(inputs)))
    current = 0

    def clock(owner: Any, name: str, stage: str) -> None:
        work = getattr(owner, name)

        @wraps(work)
        def timed(*arguments: Any) -> Any:
            start = time.perf_counter()
            answer = work(*arguments)
            spans[stage][current] += 1000 * (time.perf_counter() - start)
            return answer

        setattr(owner, name, timed)

    clock(stages, "find_scene", "table and objects")
    clock(searcher, "_view", "cropping")
    clock(pipeline.searcher.runner, "perceive", "encoding and completion")
    clock(pipeline.searcher.runner, "sample", "diffusion")
    clock(pipeline.searcher, "make_target", "fitting and checks")
    clock(pipeline.searcher, "_fit", "fitting and checks")
    clock(searcher, "make_candidates", "fitting and checks")
    clock(pipeline.searcher.runner, "chances", "ranking and skinning")
    clock(searcher.Search, "add", "ranking and skinning")
    clock(stages, "export_grasps", "ranking and skinning")
    for current in range(len(inputs)):
        pipeline(inputs[current])
    return spans


def real_rows(pipeline: GraspPipeline, folder: Path) -> dict[str, np.ndarray]:
    """The times of all the captures, three for each, and of groups of them."""
    spans, counts = [], []
    for cloud in real_clouds(folder).values():
        spans.append(times_ms(pipeline, [cloud] * 4))
        counts.append(len(stages.find_scene(cloud).objects))
    groups = {
        "all": (0, np.inf),
        "1 object": (1, 1),
        "2 to 4 objects": (2, 4),
        "5 or more": (5, np.inf),
    }
    chosen = {
        name: [s for s, n in zip(spans, counts, strict=True) if low <= n <= high]
        for name, (low, high) in groups.items()
    }
    return {f"real, {name} ({len(part)})": np.hstack(part) for name, part in chosen.items() if part}


def main(count: int = 60, device: str | None = None, captures: Path | None = None) -> None:
    pipeline, single = GraspPipeline.load(device=device), clouds(VGA, 1, count + 1)
    rows = real_rows(pipeline, captures) if captures else {}
    rows |= {
        "640x480, one object": times_ms(pipeline, single),
        "1280x720, one object": times_ms(pipeline, clouds(HD, 1, count + 1)),
        "2048x1536, one object": times_ms(pipeline, clouds(HUGE, 1, count // 6 + 1)),
        "640x480, ten objects": times_ms(pipeline, clouds(VGA, 10, count // 3 + 1)),
        "straightforward pipeline, 640x480, one object": times_ms(
            Baseline(), single[: count // 3 + 1]
        ),
    }
    rows |= {f"stage: {name}": spans for name, spans in stage_times_ms(pipeline, single).items()}
    usual = np.median(rows["640x480, one object"])
    print("| Work | Median ms | 95% ms | Times one object |\n| --- | --- | --- | --- |")
    for name, spans in rows.items():
        median, slow = np.percentile(spans, [50, 95])
        print(f"| {name} | {median:.1f} | {slow:.1f} | {median / usual:.2f} |")

    start = time.perf_counter()
    peak_kb = subprocess.run(
        [sys.executable, "-c", FIRST_ANSWER], check=True, capture_output=True
    ).stdout
    print(f"\nStart to first answer: {time.perf_counter() - start:.1f} s.")
    print(f"Peak memory: {int(peak_kb) / 1024:.0f} MB.")
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    processor = next((line.split(": ")[1] for line in lines if "model name" in line), "CPU")
    if pipeline.device.type == "cuda":
        processor += f" and {torch.cuda.get_device_name(pipeline.device)}"
    vectors = torch.backends.cpu.get_cpu_capability()
    print(
        f"{processor}, {vectors}, {pipeline.searcher.threads} threads, torch {torch.__version__}."
    )


if __name__ == "__main__":
    typer.run(main)
