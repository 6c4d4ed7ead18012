"""The grasp node on a camera's topics, with RViz if asked."""

import shlex
from pathlib import Path

import yaml
from ament_index_python import get_package_share_directory
from launch import LaunchContext, LaunchDescription
from launch.actions import DeclareLaunchArgument, OpaqueFunction, Shutdown
from launch_ros.actions import Node

from s2hgrasp_ros.node.process import transport_environment

CONFIG = Path(get_package_share_directory("s2hgrasp"), "config")
CAMERAS = yaml.safe_load((CONFIG / "cameras.yaml").read_text())
ARGUMENTS = {
    "camera": f"A preset for the topics: {', '.join(CAMERAS)}",
    "input": "Which of the preset's topics to take: points (the default) or depth",
    "points": "A PointCloud2 topic, in place of a preset",
    "depth": "A depth Image topic, in place of a preset",
    "camera_info": "The depth image's CameraInfo topic; by default, the one beside it",
    "namespace": "For the node and RViz; give each camera its own",
    "params_file": "A copy of config/params.yaml",
    "python": "The interpreter that has torch; by default, python3 on PATH",
    "rviz": "true starts RViz",
    "rviz_frame": "RViz's fixed frame; by default, the target frame or the preset's",
    "target_frame": "The frame of the results, with z up",
    "side": "right or left",
    "mode": "streaming or on_request",
    "device": "cpu or cuda",
    "weights": "A checkpoint, in place of the shipped one",
    "autostart": "false waits for lifecycle transitions",
    "use_sim_time": "true follows /clock",
}


def _flag(given: dict[str, str], name: str) -> bool:
    value = given.get(name, "false").lower()
    if value not in ("true", "false", "1", "0"):
        raise ValueError(f"{name} is {value!r}; choose from true, false")
    return value in ("true", "1")


def _topics(given: dict[str, str], preset: dict[str, str]) -> list[tuple[str, str]]:
    kind = given.get("input", "depth" if "depth" in given else "points")
    if kind == "points":
        return [("points", given.get("points", preset.get("points", "points")))]
    if kind != "depth":
        raise ValueError(f"input is {kind!r}; choose from points, depth")
    depth = given.get("depth", preset.get("depth", "depth/image"))
    beside = str(Path(depth).with_name("camera_info"))
    return [("depth/image", depth), ("depth/camera_info", given.get("camera_info", beside))]


def _nodes(context: LaunchContext) -> list[Node]:
    given = {name: value for name in ARGUMENTS if (value := context.launch_configurations[name])}
    if "camera" in given and given["camera"] not in CAMERAS:
        raise ValueError(f"camera is {given['camera']!r}; choose from {', '.join(CAMERAS)}")
    preset = CAMERAS.get(given.get("camera"), {})
    # launch_ros would go on without the file, and so without its exclusions and frames.
    params_file = Path(given.get("params_file", CONFIG / "params.yaml")).expanduser()
    if not params_file.is_file():
        raise ValueError(f"the params_file {params_file} does not exist")
    overrides = {
        **{
            n: given[n] for n in ("target_frame", "side", "mode", "device", "weights") if n in given
        },
        **{n: _flag(given, n) for n in ("autostart", "use_sim_time") if n in given},
    }
    python = given.get("python")
    common = {"namespace": given.get("namespace"), "output": "screen"}
    topics = _topics(given, preset)
    nodes = [
        Node(
            **common,
            package="s2hgrasp",
            executable="grasp_node",
            prefix=python and shlex.quote(str(Path(python).expanduser())),
            parameters=[str(params_file), *([overrides] if overrides else [])],
            remappings=[*topics, ("~/target_point", "clicked_point")],
            on_exit=Shutdown(),
        )
    ]
    if _flag(given, "rviz"):
        frame = given.get("rviz_frame") or given.get("target_frame") or preset.get("rviz_frame")
        rviz = Node(
            **common,
            package="rviz2",
            executable="rviz2",
            arguments=["-d", str(CONFIG / "s2hgrasp.rviz"), *(["-f", frame] if frame else [])],
            parameters=[{"use_sim_time": _flag(given, "use_sim_time")}],
            remappings=topics,
            additional_env=transport_environment(),
        )
        nodes.append(rviz)
    return nodes


def generate_launch_description() -> LaunchDescription:
    arguments = [
        DeclareLaunchArgument(name, default_value="", description=text)
        for name, text in ARGUMENTS.items()
    ]
    return LaunchDescription([*arguments, OpaqueFunction(function=_nodes)])
