"""What the node listens to: the camera, and the user's choice of object."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any, TypeAlias

import numpy as np
from geometry_msgs.msg import PointStamped
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import CameraInfo, Image, PointCloud2
from std_msgs.msg import Header

from ..io.camera import decode_depth
from ..io.points import decode_cloud


@dataclass(frozen=True)
class Shot:
    """One cloud or depth image, not yet decoded."""

    header: Header
    read: Callable[[float | None], np.ndarray]
    """From the depth scale to the cloud."""
    arrived_s: float = field(default_factory=time.monotonic)

    @staticmethod
    def of_cloud(message: PointCloud2) -> "Shot":
        return Shot(message.header, partial(decode_cloud, message))

    @property
    def stamp_s(self) -> float:
        return self.header.stamp.sec + 1e-9 * self.header.stamp.nanosec


@dataclass
class Mark:
    """A point or a mask on the chosen object."""

    message: PointStamped | Image
    info: CameraInfo | None = None
    camera_poses: dict[str, np.ndarray] = field(default_factory=dict)
    """Where its camera was at its stamp, by target frame. TF soon forgets."""


Choice: TypeAlias = int | Mark | None


class MatchedSubscription:
    """Holds the newest message only, at the best quality that all its publishers offer.

    A reliable subscriber hears nothing from a best-effort publisher, and a best-effort one loses
    a whole cloud with each lost packet.
    """

    def __init__(self, node: Node, kind: type, name: str, callback: Callable[[Any], None]) -> None:
        self._node = node
        self._subscribe = partial(node.create_subscription, kind, name, callback)
        self._policies = (ReliabilityPolicy.RELIABLE, DurabilityPolicy.VOLATILE)
        self._subscription = self._subscribe(QoSProfile(depth=1))
        self.topic: str = self._subscription.topic_name

    def match(self) -> None:
        offers = [info.qos_profile for info in self._node.get_publishers_info_by_topic(self.topic)]
        lossy = any(offer.reliability == ReliabilityPolicy.BEST_EFFORT for offer in offers)
        latched = all(offer.durability == DurabilityPolicy.TRANSIENT_LOCAL for offer in offers)
        reliability = ReliabilityPolicy.BEST_EFFORT if lossy else ReliabilityPolicy.RELIABLE
        durability = DurabilityPolicy.TRANSIENT_LOCAL if latched else DurabilityPolicy.VOLATILE
        if offers and (reliability, durability) != self._policies:
            self.close()
            self._policies = reliability, durability
            qos = QoSProfile(depth=1, reliability=reliability, durability=durability)
            self._subscription = self._subscribe(qos)
            self._node.get_logger().info(
                f"{self.topic}: matched its publisher's QoS ({reliability.name}, {durability.name})"
            )

    def close(self) -> None:
        self._node.destroy_subscription(self._subscription)


class Inputs:
    def __init__(self, node: Node, on_shot: Callable[[Shot], None]) -> None:
        self.choice: Choice = None
        self._depth_info: CameraInfo | None = None
        self._mask_info: CameraInfo | None = None
        self._node, self._on_shot = node, on_shot
        subscribe = partial(MatchedSubscription, node)
        self._subscriptions = [
            subscribe(CameraInfo, "depth/camera_info", partial(setattr, self, "_depth_info")),
            subscribe(CameraInfo, "~/target_mask/camera_info", self._on_mask_info),
            subscribe(Image, "~/target_mask", self._on_mark),
            subscribe(PointStamped, "~/target_point", self._on_mark),
            depth := subscribe(Image, "depth/image", self._on_depth),
            points := subscribe(PointCloud2, "points", lambda cloud: on_shot(Shot.of_cloud(cloud))),
        ]
        self._depth_topic, self._points_topic = depth.topic, points.topic

    def match(self) -> None:
        for subscription in self._subscriptions:
            subscription.match()

    def close(self) -> None:
        for subscription in self._subscriptions:
            subscription.close()

    def explain_silence(self) -> str:
        node, awaited = self._node, (self._points_topic, self._depth_topic)
        text = f"waiting for clouds on {awaited[0]}, or depth images on {awaited[1]}"
        if live := [topic for topic in awaited if node.count_publishers(topic)]:
            return (
                f"{text}. {live[0]} has a publisher, but nothing arrives: the camera has stopped, "
                "or its messages are too large for its DDS settings (see docs/cameras.md)"
            )
        own = node.resolve_topic_name("~/objects")
        others = [
            topic
            for topic, kinds in node.get_topic_names_and_types()
            if topic != own
            and node.count_publishers(topic)
            and (
                "sensor_msgs/msg/PointCloud2" in kinds
                or ("sensor_msgs/msg/Image" in kinds and "depth" in topic)
            )
        ]
        if not others:
            return f"{text}. No cloud topic exists: is the camera's driver running?"
        return f"{text}. These exist: {', '.join(others)}. Choose with camera:= or points:="

    def _on_depth(self, image: Image) -> None:
        read = partial(decode_depth, image, self._depth_info, self._depth_topic)
        self._on_shot(Shot(image.header, read))

    def _on_mark(self, message: PointStamped | Image) -> None:
        self.choice = Mark(message, self._mask_info)

    def _on_mask_info(self, info: CameraInfo) -> None:
        self._mask_info = info
        if isinstance(self.choice, Mark):
            self.choice.info = info
