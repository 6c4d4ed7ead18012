"""How well, and how fast, `find_scene` works, beside Open3D's RANSAC and DBSCAN.

python benchmarks/segmentation.py accuracy [--data ../shared/data]
python benchmarks/segmentation.py cells [--data ../shared/data]
python benchmarks/segmentation.py speed [--data ../shared/data]
"""

import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import open3d as o3d
import typer
from PIL import Image
from real_clouds import real_clouds
from s2hgrasp_ros.training.rooms.scoring import Tally, cell_outcomes, support_is_right, tally
from s2hgrasp_ros.training.simulation.bodies import block
from s2hgrasp_ros.training.simulation.cells import CELL_KINDS, CellKind, cell_frame
from s2hgrasp_ros.training.simulation.frames import Frame, aim, capture
from s2hgrasp_ros.training.simulation.heaps import pile_up
from s2hgrasp_ros.training.simulation.rooms import heap_frames, lone_frame, room_frame
from s2hgrasp_ros.training.simulation.sensor import KINECT, Sensor
from s2hgrasp_ros.training.simulation.stock import Stock
from scipy.spatial import KDTree

from s2hgrasp_ros import GraspPipeline
from s2hgrasp_ros.geometry.camera import Pinhole
from s2hgrasp_ros.scene import find_scene

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
VOXEL_M = 0.005
app = typer.Typer(help=__doc__)


def open3d_segments(cloud: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The usual recipe: a voxel grid, the largest plane, and clusters above it.

    Returns the plane, and the voxels' points and labels.
    """
    points = cloud.reshape(-1, 3)
    valid = o3d.utility.Vector3dVector(points[points[:, 2] > 0].astype(float))
    voxels = o3d.geometry.PointCloud(valid).voxel_down_sample(VOXEL_M)
    plane = np.array(voxels.segment_plane(0.01, 3, 200)[0])
    plane *= np.sign(plane[3])
    points = np.asarray(voxels.points)
    above = np.flatnonzero(points @ plane[:3] + plane[3] > 0.01)
    labels = np.zeros(len(points), int)
    clusters = np.array(voxels.select_by_index(above).cluster_dbscan(0.015, 10), int) + 1
    labels[above] = clusters * (np.bincount(clusters)[clusters] >= 30)
    return plane, points, labels


def open3d_labels(cloud: np.ndarray) -> np.ndarray:
    _, points, labels = open3d_segments(cloud)
    valid, out = cloud[..., 2] > 0, np.zeros(cloud.shape[:-1], int)
    out[valid] = labels[KDTree(points).query(cloud[valid])[1]]
    return out


def labelled(data: Path) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    for path in sorted((data / "labelled").glob("*_labels.png")):
        depth_mm = np.array(Image.open(path.with_name(path.name.replace("_labels", ""))))
        yield (
            KINECT.unproject(depth_mm / np.float32(1000)),
            np.array(Image.open(path), int) - 1,
        )


def share(results: Iterable[bool]) -> str:
    outcomes = list(results)
    return f"{np.mean(outcomes):.1%} of {len(outcomes)}"


def shuffled_labels(cloud: np.ndarray) -> np.ndarray:
    """The labels when the valid points come in any order, with x forward."""
    valid = np.random.default_rng(0).permutation(np.flatnonzero(cloud[..., 2] > 0))
    labels = np.full(cloud.shape[:-1], -1)
    labels.flat[valid] = find_scene(cloud.reshape(-1, 3)[valid][:, [2, 0, 1]]).point_labels
    return labels


@app.command()
def accuracy(data: Path = DATA, size: float = 1.0, seed: int = 100) -> None:
    """SIZE scales the number of simulated scenes. Their objects were not trained on."""
    o3d.utility.random.seed(seed)
    methods: dict[str, Callable[[np.ndarray], np.ndarray]] = {
        "organised": lambda cloud: find_scene(cloud).point_labels,
        "shuffled": shuffled_labels,
        "Open3D": open3d_labels,
    }
    if data.is_dir():
        for name, method in methods.items():
            total = sum(
                (tally(truth, method(cloud), 1) for cloud, truth in labelled(data)), Tally()
            )
            print(f"labelled scenes, {name}: {total}", flush=True)
    stock = Stock(testing=True, generated=200, meshes=data / "meshes")
    rng = np.random.default_rng(seed)

    totals = dict.fromkeys(methods, Tally())
    for _ in range(int(50 * size)):
        (shot,) = heap_frames(stock, rng.integers(13, 19), 1, rng, Sensor())
        totals = {
            name: totals[name] + tally(shot.labels, methods[name](shot.cloud)) for name in totals
        }
    for name, total in totals.items():
        print(f"heaps of 13 to 18, {name}: {total}", flush=True)

    def one_piece(shot: Frame) -> bool:
        scene = find_scene(shot.cloud)
        whole = len(scene.objects) == 1 and not tally(shot.labels, scene.point_labels).false
        return whole and support_is_right(shot, scene.plane)

    lone = (lone_frame(stock, rng) for _ in range(int(500 * size)))
    print(
        f"lone objects in one piece, on the right plane: {share(map(one_piece, lone))}", flush=True
    )

    rooms = (room_frame(stock, rng.integers(1, 6), rng) for _ in range(int(250 * size)))
    right = (support_is_right(shot, find_scene(shot.cloud).plane) for shot in rooms)
    print(f"rooms with the right support: {share(right)}", flush=True)
    bare = (room_frame(stock, 0, rng) for _ in range(int(100 * size)))
    print(f"bare rooms with no object: {share(not find_scene(s.cloud).objects for s in bare)}")


@app.command()
def cells(data: Path = DATA, size: float = 1.0, seed: int = 200) -> None:
    """Work cells in stereo depth: 200 with people, 60 bins, and 20 of each other kind."""
    folders = [data / name if data.is_dir() else None for name in ("meshes", "scans")]
    stock, rng = Stock(True, 100, *folders), np.random.default_rng(seed)
    counts: dict[CellKind, int] = dict.fromkeys(CELL_KINDS, 20) | {"person": 200, "bin": 60}
    results, pipeline = defaultdict(list), GraspPipeline.load()
    for kind, count in counts.items():
        for _ in range(int(count * size)):
            cell = cell_frame(kind, stock, rng, Sensor.random(rng, "stereo"))
            scene = find_scene(cell.frame.cloud)
            by_name = cell_outcomes(cell, scene)
            if any(any(outcomes) for name, outcomes in by_name.items() if "segment" in name):
                grasped = set(pipeline.grasp(scene).object_ids)
                scene = replace(scene, objects=[o for o in scene.objects if o.id in grasped])
            for name, outcomes in cell_outcomes(cell, scene).items():
                by_name |= {f"{name}, with a hand": outcomes} if "segment" in name else {}
            for name, outcomes in by_name.items():
                results[name, kind] += outcomes
                results[name, "any"] += outcomes
    for (name, where), outcomes in sorted(results.items()):
        if outcomes:
            print(f"{name}, {where}: {share(outcomes)}")


def milliseconds(work: Callable[[np.ndarray], object], clouds: list[np.ndarray], runs: int) -> str:
    work(clouds[0])
    times = []
    for run in range(runs):
        start = time.perf_counter()
        work(clouds[run % len(clouds)])
        times.append(1000 * (time.perf_counter() - start))
    return f"{np.median(times):.1f} / {np.percentile(times, 95):.1f}"


@app.command()
def speed(data: Path = DATA, seed: int = 100) -> None:
    """Print a table of milliseconds: median / 95th percentile."""
    stock, rng = Stock(testing=True, generated=40), np.random.default_rng(seed)
    table = block(1.6, 1.6, 0.03).moved((0, 0, -0.03))

    def views(objects: int, width: int, height: int, count: int = 8) -> list[np.ndarray]:
        focal_px = 0.82 * width
        sensor = Sensor(Pinhole(width, height, focal_px, focal_px, width / 2, height / 2))
        return [
            capture(
                pile_up(stock, objects, rng, 0.5, 0.3, 0.05),
                table,
                [],
                aim(np.zeros(3), 0.8, 45, 0, rng),
                sensor,
                rng,
            ).cloud
            for _ in range(count)
        ]

    one = views(1, 640, 480)
    cases = {
        "640x480, one object": one,
        "640x480, one object, shuffled": [rng.permutation(cloud.reshape(-1, 3)) for cloud in one],
        "640x480, heap of 15": views(15, 640, 480),
        "640x480, room": [room_frame(stock, 3, rng).cloud for _ in range(8)],
        "1280x720, one object": views(1, 1280, 720),
        "2048x1536, one object": views(1, 2048, 1536, 3),
    }
    if data.is_dir():
        cases["640x480, labelled scenes"] = [cloud for cloud, _ in labelled(data)]
        cases["The 19 captures"] = list(real_clouds(data / "captures").values())
    print("| Cloud | find_scene, ms | Open3D, ms |\n| --- | --- | --- |")
    for name, clouds in cases.items():
        ours = milliseconds(find_scene, clouds, 10 * len(clouds))
        print(
            f"| {name} | {ours} | {milliseconds(open3d_segments, clouds, len(clouds))} |",
            flush=True,
        )


if __name__ == "__main__":
    app()
