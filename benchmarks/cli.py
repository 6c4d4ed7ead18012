"""What users of `s2hgrasp` wait for, as whole processes.

./run python benchmarks/cli.py [--captures FOLDER]
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import psutil
import typer
from real_clouds import real_clouds
from rosbags.rosbag2 import StoragePlugin, Writer
from rosbags.typesys import Stores, get_typestore

from s2hgrasp_ros.geometry.camera import Pinhole
from s2hgrasp_ros.render.demo import demo_cloud

COMMAND = str(Path(sys.executable).with_name("s2hgrasp"))
ROBOT_HAND = str(Path(__file__).resolve().parents[1] / "examples" / "three_finger_hand.urdf")


def write_bag(path: Path, count: int, clouds: list[np.ndarray]) -> None:
    store = get_typestore(Stores.ROS2_HUMBLE)
    types, kind = store.types, "sensor_msgs/msg/PointCloud2"
    fields = [types["sensor_msgs/msg/PointField"](a, 4 * n, 7, 1) for n, a in enumerate("xyz")]
    with Writer(path, version=9, storage_plugin=StoragePlugin.MCAP) as bag:
        connection = bag.add_connection("/points", kind, typestore=store)
        for number in range(count):
            time_ns = 10**9 + number * 10**9 // 30
            stamp = types["builtin_interfaces/msg/Time"](*divmod(time_ns, 10**9))
            header = types["std_msgs/msg/Header"](stamp, "camera")
            cloud = np.ascontiguousarray(clouds[number % len(clouds)], np.float32)
            cloud = cloud.reshape(-1, *cloud.shape[-2:])  # An unorganised cloud is one row.
            layout = *cloud.shape[:2], fields, False, 12, 12 * cloud.shape[1]
            message = types[kind](header, *layout, cloud.view(np.uint8).ravel(), False)
            bag.write(connection, time_ns, store.serialize_cdr(message, kind))


def run(command: list[str], folder: Path) -> tuple[float, float]:
    """Seconds, and the peak resident megabytes."""
    start = time.monotonic()
    process = subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL)
    # Sampled, because the kernel's own figure would start from this process's size.
    watched, peak = psutil.Process(process.pid), 0
    while process.poll() is None:
        peak = max(peak, watched.memory_info().rss)
        time.sleep(0.01)
    if process.returncode:
        sys.exit(f"{command} failed")
    return time.monotonic() - start, peak / 1e6


def main(
    clouds: int = typer.Option(300, help="In the long bag."), captures: Path | None = None
) -> None:
    scenes = [demo_cloud(["bottle"], seed=seed) for seed in range(6)]
    if captures:
        scenes = list(real_clouds(captures).values())
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        np.save(folder / "one.npy", scenes[0])
        large = Pinhole(2000, 1500, 1875.0, 1875.0, 1000.0, 750.0)
        np.save(folder / "large.npy", demo_cloud(["bottle"], large))
        write_bag(folder / "short", clouds // 10, scenes)
        write_bag(folder / "long", clouds, scenes)
        infer = [COMMAND, "infer", "--out", "out"]
        retarget = [COMMAND, "retarget", "out/one.npz", "--robot", ROBOT_HAND, "--out", "robot.npz"]
        os.environ["NUMBA_CACHE_DIR"] = name  # So that the first runs compile.

        print(
            f"| On {len(os.sched_getaffinity(0))} cores | Seconds | Peak MB |\n| --- | --- | --- |"
        )
        for label, command, repeats in (
            ("`--help`", [COMMAND, "--help"], 5),
            ("Baseline: `import torch` alone", [sys.executable, "-c", "import torch"], 3),
            ("`infer`, the first time on a machine", [*infer, "one.npy"], 1),
            ("`retarget`, likewise", retarget, 1),
            ("`infer`, one 640x480 cloud", [*infer, "one.npy"], 3),
            ("The same, with no picture", [*infer, "one.npy", "--pictures", "none"], 3),
            ("`retarget`, its hands", retarget, 3),
            ("`export`, to GLB", [COMMAND, "export", "out/one.npz", "--out", "one.glb"], 3),
            ("`infer`, 3 million points", [*infer, "large.npy"], 1),
            (f"`infer`, a bag of {clouds // 10} clouds", [*infer, "short"], 1),
            (f"`infer`, a bag of {clouds} clouds", [*infer, "long"], 1),
        ):
            seconds, megabytes = zip(*(run(command, folder) for _ in range(repeats)), strict=True)
            print(f"| {label} | {statistics.median(seconds):.2f} | {max(megabytes):.0f} |")


if __name__ == "__main__":
    typer.run(main)
