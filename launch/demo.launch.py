"""The rendered demo scene, or a file of your own, played into the node, with RViz."""

import shlex
from pathlib import Path

from ament_index_python import get_package_prefix
from launch import LaunchContext, LaunchDescription
from launch.actions import DeclareLaunchArgument, IncludeLaunchDescription, OpaqueFunction, Shutdown
from launch.launch_description_sources import PythonLaunchDescriptionSource
from launch_ros.actions import Node

FRAME = "camera_depth_optical_frame"


def _has_rviz() -> bool:
    try:
        return bool(get_package_prefix("rviz2"))
    except KeyError:
        return False


def _camera(context: LaunchContext) -> list[Node]:
    given = context.launch_configurations
    python, file = given["python"], given["file"]
    nodes = [
        Node(
            package="s2hgrasp",
            executable="replay_camera",
            namespace=given["namespace"] or None,
            prefix=shlex.quote(str(Path(python).expanduser())) if python else None,
            arguments=["--frame-id", FRAME, *([str(Path(file).expanduser())] if file else [])],
            output="screen",
            on_exit=Shutdown(),
        )
    ]
    if given["rviz"].lower() in ("true", "1"):
        # RViz's view takes z for up, and an optical frame has z forward.
        mount = f"--roll -1.5708 --yaw -1.5708 --frame-id camera_link --child-frame-id {FRAME}"
        nodes.append(
            Node(
                package="tf2_ros", executable="static_transform_publisher", arguments=mount.split()
            )
        )
    return nodes


def generate_launch_description() -> LaunchDescription:
    node = PythonLaunchDescriptionSource(str(Path(__file__).with_name("s2hgrasp.launch.py")))
    return LaunchDescription(
        [
            DeclareLaunchArgument("file", default_value="", description="Any input of `infer`"),
            DeclareLaunchArgument(
                "rviz", default_value=str(_has_rviz()).lower(), description="true starts RViz"
            ),
            IncludeLaunchDescription(node),
            OpaqueFunction(function=_camera),
        ]
    )
