"""The real node as a process, fed over DDS by a 30 Hz camera on the same cores.

./run python benchmarks/node.py                    rates, latency, services, start-up and memory
./run python benchmarks/node.py --captures FOLDER  with real captures too
./run python benchmarks/node.py --soak 20          twenty minutes with bad clouds mixed in
"""

import os
import struct
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import psutil
import rclpy
import typer
from rcl_interfaces.srv import SetParameters
from rclpy.executors import SingleThreadedExecutor
from rclpy.parameter import Parameter
from rclpy.serialization import serialize_message
from real_clouds import real_clouds
from s2hgrasp.msg import HandGraspArray
from s2hgrasp.srv import GenerateGrasps, GenerateRobotGrasps
from sensor_msgs.msg import PointCloud2
from std_msgs.msg import Header
from visualization_msgs.msg import MarkerArray

from s2hgrasp_ros import Status
from s2hgrasp_ros.geometry.camera import Pinhole
from s2hgrasp_ros.node.messages import xyz_cloud
from s2hgrasp_ros.node.process import prepare, running, start_ros
from s2hgrasp_ros.render.demo import CAMERA, demo_cloud

CAMERA_HZ, PATIENCE_S = 30, 300
ROBOT_HAND = Path(__file__).resolve().parents[1] / "examples" / "three_finger_hand.urdf"
HEADER = Header(frame_id="camera")
STATUS_NAMES = {getattr(HandGraspArray, status.name): status.name for status in Status}


def view(things: Sequence[str], seed: int = 0, zoom: float = 1) -> PointCloud2:
    width, height = round(zoom * CAMERA.width), round(zoom * CAMERA.height)
    camera = Pinhole(width, height, zoom * CAMERA.fx, zoom * CAMERA.fy, width / 2, height / 2)
    return xyz_cloud(HEADER, demo_cloud(things, camera, seed))


def bad_clouds() -> list[PointCloud2]:
    good = demo_cloud()
    noise = np.random.default_rng(0).uniform(-1, 1, good.shape)
    values = (good[:0], good * np.nan, good * 0, good * 1000, good * 1e30, noise)
    cut, nameless, lying = (xyz_cloud(HEADER, good) for _ in range(3))
    cut.data, nameless.fields, lying.width = cut.data[:-999], [], 2**31
    return [*(xyz_cloud(HEADER, cloud) for cloud in values), cut, nameless, lying]


class Camera:
    """Publishes clouds, and notes how long after its stamp each answer comes."""

    def __init__(self, namespace: str, rate_hz: float) -> None:
        self._rate_hz = rate_hz
        self.node = rclpy.create_node("benchmark", namespace=namespace)
        self._executor = SingleThreadedExecutor()
        self._executor.add_node(self.node)
        self._publisher = self.node.create_publisher(PointCloud2, "points", 1)
        self.node.create_subscription(HandGraspArray, "s2hgrasp/grasps", self._heard, 50, raw=True)
        self._setter = self.node.create_client(SetParameters, "s2hgrasp/set_parameters")
        self.service = self.node.create_client(GenerateGrasps, "s2hgrasp/generate")
        self.sent = 0
        self.latencies_s: list[float] = []
        self.statuses: Counter[str] = Counter()

    def _heard(self, data: bytes) -> None:
        # Only the header and the status are read, so that this process takes little of the cores.
        seconds, nanoseconds, frame_size = struct.unpack_from("=iII", data, 4)
        self.latencies_s.append(time.time() - seconds - 1e-9 * nanoseconds)
        self.statuses[STATUS_NAMES[data[16 + frame_size]]] += 1

    def stream(self, clouds: Sequence[bytes], done: Callable[[], Any], most_s: float) -> None:
        self.latencies_s.clear()
        start = time.monotonic()
        while True:
            cloud = clouds[self.sent % len(clouds)]
            self.sent += 1
            stamp = struct.pack("=iI", *divmod(time.time_ns(), 10**9))
            self._publisher.publish(b"".join([cloud[:4], stamp, memoryview(cloud)[12:]]))
            due = start + (int((time.monotonic() - start) * self._rate_hz) + 1) / self._rate_hz
            while (left_s := due - time.monotonic()) > 0:
                self._executor.spin_once(left_s)
            if done() or time.monotonic() - start > most_s:
                return

    def measure(self, clouds: Sequence[bytes], seconds: float) -> tuple[float, float, float]:
        """Answers a second, and the median and 95th percentile of their latency in ms."""
        self.stream(clouds, lambda: False, seconds)
        median, slow = 1000 * np.percentile(self.latencies_s or [np.nan], [50, 95])
        return len(self.latencies_s) / seconds, median, slow

    def call(self, client: Any, request: Any, clouds: Sequence[bytes] = ()) -> float:
        """Milliseconds to the response, while `clouds` are streamed."""
        client.wait_for_service(PATIENCE_S)
        start, ends = time.monotonic(), []
        call = client.call_async(request)
        call.add_done_callback(lambda _: ends.append(time.monotonic()))
        if clouds:
            self.stream(clouds, lambda: ends, PATIENCE_S)
        while not ends and time.monotonic() < start + PATIENCE_S:
            self._executor.spin_once(0.1)
        return 1000 * (ends[0] - start)

    def set(self, **values: Any) -> None:
        parameters = [Parameter(name, value=v).to_parameter_msg() for name, v in values.items()]
        self.call(self._setter, SetParameters.Request(parameters=parameters))


def serialised(messages: Sequence[PointCloud2]) -> list[bytes]:
    return [serialize_message(message) for message in messages]


def megabytes(process: subprocess.Popen) -> float:
    return psutil.Process(process.pid).memory_info().rss / 1e6


def rates(camera: Camera, one: list[bytes], real: list[PointCloud2], seconds: float) -> None:
    three = serialised([view(["bottle", "mug", "apple"], seed) for seed in range(6)])
    print("\n| 640x480 at 30 Hz | Answers a second | Median latency, ms | 95%, ms |")
    print("| --- | --- | --- | --- |")
    for label, clouds, tracking, markers in (
        ("Real captures, a different one in each cloud", serialised(real), False, False),
        ("One of them, still and tracked (the default)", serialised(real[:1]), True, False),
        ("One object, new grasps for each cloud", one, False, False),
        ("The same, with markers", one, False, True),
        ("Three objects, new grasps for each cloud", three, False, False),
        ("Three still objects, tracked (the default)", three, True, False),
        ("The same, with markers", three, True, True),
    ):
        if not clouds:
            continue
        camera.set(tracking=tracking)
        viewer = markers and camera.node.create_subscription(
            MarkerArray, "s2hgrasp/markers", lambda _: None, 1, raw=True
        )
        camera.measure(clouds, 1)
        print("| {} | {:.1f} | {:.0f} | {:.0f} |".format(label, *camera.measure(clouds, seconds)))
        if viewer:
            camera.node.destroy_subscription(viewer)


def services(camera: Camera, one: list[bytes], real: list[PointCloud2], *ros_args: str) -> None:
    camera.set(mode="on_request", tracking=False)
    robot = camera.node.create_client(GenerateRobotGrasps, "s2hgrasp_retarget/generate")
    print("\n| A request | Human hands: median, ms | Robot grasps |\n| --- | --- | --- |")
    with running("retarget_node", *ros_args, "-p", f"robot:={ROBOT_HAND}"):
        for label, clouds, stream in (
            ("With a real capture", real, []),
            ("For the camera's next cloud, of one object", [PointCloud2()] * 15, one),
            ("With a 640x480 cloud of one object", [view(["bottle"])] * 15, []),
            ("With 3 million points", [view(["bottle"], zoom=3.125)] * 3, []),
        ):
            times_ms = [
                [
                    camera.call(c, c.srv_type.Request(cloud=cloud, timeout=60.0), stream)
                    for c in (camera.service, robot)
                ]
                for cloud in clouds
            ]
            if clouds:
                print("| {} | {:.0f} | {:.0f} |".format(label, *np.median(times_ms, 0)))


def soak(camera: Camera, process: subprocess.Popen, minutes: float) -> None:
    """Objects come and go, the resolution changes, and about one cloud in eight is bad."""
    camera.node.create_subscription(MarkerArray, "s2hgrasp/markers", lambda _: None, 1, raw=True)
    scenes = (["bottle"], ["bottle", "mug", "apple"], ["mug", "apple"])
    clouds = []
    for number, bad in enumerate(serialised(bad_clouds())):
        good = view(scenes[number % 3], number, 0.75 if number == 4 else 1)
        clouds += [*serialised([good]) * 7, bad]
    print("\n| Minute | Answers so far | Median latency, ms | 95%, ms | Shared MB | Private MB |")
    print("| --- | --- | --- | --- | --- | --- |")
    rows, sent = [], camera.sent
    for part in range(1, 11):
        _, *latencies_ms = camera.measure(clouds, 6 * minutes)
        if process.poll() is not None:
            sys.exit("the node has exited")
        # Libraries and DDS's segments are of a fixed size, but become resident as they are used.
        used = psutil.Process(process.pid).memory_info()
        split_mb = used.shared / 1e6, (used.rss - used.shared) / 1e6
        rows.append((part * minutes / 10, camera.statuses.total(), *latencies_ms, *split_mb))
        print("| {:g} | {} | {:.0f} | {:.0f} | {:.1f} | {:.1f} |".format(*rows[-1]), flush=True)
    memory = [row[-1] for row in rows]
    rise, fall = max(memory) / memory[0] - 1, 1 - min(memory) / memory[0]
    print(f"\nFrom the first row, private memory rose by {rise:.1%} and fell by {fall:.1%}.")
    print(f"The camera sent {(camera.sent - sent) / (60 * minutes):.1f} clouds a second.")
    print(f"Statuses: {dict(camera.statuses)}")


def main(
    seconds: float = typer.Option(7.0, help="For each row."),
    soak_minutes: float = typer.Option(
        0.0, "--soak", help="Run a soak test for this many minutes."
    ),
    soak_rate: float = typer.Option(CAMERA_HZ, help="Clouds a second in the soak."),
    captures: Path | None = None,
) -> None:
    os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
    prepare()
    start_ros([])
    namespace = f"/benchmark_{os.getpid()}"
    camera = Camera(namespace, soak_rate if soak_minutes else CAMERA_HZ)
    one = serialised([view(["bottle"], seed) for seed in range(6)])
    real = [
        xyz_cloud(HEADER, cloud) for cloud in (real_clouds(captures) if captures else {}).values()
    ]
    ros_args = ("--ros-args", "-r", f"__ns:={namespace}", "--log-level", "error")
    for first_run in (True, False):
        camera.stream(one, lambda: False, 0.5)  # The last process's answers drain.
        start = time.monotonic()
        with running("grasp_node", *ros_args) as process:
            camera.stream(one, lambda: camera.latencies_s or process.poll(), PATIENCE_S)
            if first_run:  # It may have had to compile.
                continue
            cores = len(os.sched_getaffinity(0))
            print(f"Start to first answer, on {cores} cores: {time.monotonic() - start:.1f} s")
            if soak_minutes:
                soak(camera, process, soak_minutes)
            else:
                rates(camera, one, real, seconds)
                print(f"\nResident memory: {megabytes(process):.0f} MB")
                services(camera, one, real, *ros_args)
                print(f"\nResident memory: {megabytes(process):.0f} MB. {dict(camera.statuses)}")
    camera.node.destroy_node()
    rclpy.shutdown()


if __name__ == "__main__":
    typer.run(main)
