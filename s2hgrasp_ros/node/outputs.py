"""What the node publishes. A topic that nobody reads costs nothing."""

import numpy as np
from geometry_msgs.msg import PoseArray
from rclpy.node import Node
from s2hgrasp.msg import GraspScene, HandGraspArray
from sensor_msgs.msg import PointCloud2
from std_msgs.msg import Header
from visualization_msgs.msg import MarkerArray

from ..errors import InputError
from ..mano import fit_mano
from ..render.shapes import object_boxes
from ..result import GraspResult
from . import markers, messages
from .frames import Frames
from .scene_message import scene_message
from .settings import Settings


class Outputs:
    def __init__(self, node: Node, frames: Frames) -> None:
        self._node, self._frames = node, frames
        self._grasps = node.create_publisher(HandGraspArray, "~/grasps", 10)
        self._wrists = node.create_publisher(PoseArray, "~/wrist_poses", 1)
        self._objects = node.create_publisher(PointCloud2, "~/objects", 1)
        self._markers = node.create_publisher(MarkerArray, "~/markers", 1)
        self._scene = node.create_publisher(GraspScene, "~/scene", 1)
        self._shown: Header | None = None

    def publish(
        self, header: Header, result: GraspResult, settings: Settings, requested: bool
    ) -> HandGraspArray | None:
        """Returns the answer if it was `requested` by the service, or has a reader."""
        answer = None
        wants_answer = requested or self._grasps.get_subscription_count()
        wants_markers = self._markers.get_subscription_count()
        boxes = object_boxes(result) if wants_answer or wants_markers else {}
        if wants_answer:
            answer = messages.grasp_array(header, result, boxes)
            if settings.mano_model:
                messages.add_mano(answer, fit_mano(result, settings.mano_model))
            self._grasps.publish(answer)
        if self._scene.get_subscription_count():
            self._scene.publish(scene_message(header, result))
        if self._wrists.get_subscription_count():
            self._wrists.publish(PoseArray(header=header, poses=messages.poses(result.wrist_poses)))
        if settings.wrist_frame and len(result.scores):
            try:
                best = messages.poses(result.wrist_poses[:1])[0]
                self._frames.broadcast(header, settings.wrist_frame, best)
            except InputError as error:
                self._node.get_logger().error(f"wrist_frame: {error}", throttle_duration_sec=30.0)
        if self._objects.get_subscription_count():
            self._objects.publish(messages.objects_cloud(header, result))
        if wants_markers:
            drawings = list(markers.draw(result, boxes, settings.marker_hands))
            # In a stream they expire even if this process is killed.
            lifetime_s = settings.cloud_timeout if settings.mode == "streaming" else 0.0
            self._markers.publish(markers.serialise(header, drawings, lifetime_s))
        self._shown = header
        return answer

    def clear(self) -> None:
        """Take the last answer off RViz's screen, with the robot hand that followed it."""
        header, self._shown = self._shown, None
        if header:
            self._markers.publish(markers.serialise(header, []))
            self._wrists.publish(PoseArray(header=header))
            self._objects.publish(messages.packed_cloud(header, np.empty(0, messages.OBJECT_POINT)))
            ended = {"status": HandGraspArray.TIMEOUT, "message": "the answers have stopped"}
            self._scene.publish(GraspScene(header=header, plane=np.full(4, np.nan), **ended))

    def close(self) -> None:
        for publisher in (self._grasps, self._wrists, self._objects, self._markers, self._scene):
            self._node.destroy_publisher(publisher)
