"""Target frames, clouds in a base frame, and regions on frames."""

import numpy as np
import pytest
from geometry_msgs.msg import TransformStamped
from rig import cloud_message, status, xyz
from samples import assert_holds, bottle, pack, place_of
from std_msgs.msg import Header

from s2hgrasp_ros.geometry import invert_pose, make_pose, transform_points
from s2hgrasp_ros.io.poses import move_cloud
from s2hgrasp_ros.node.messages import poses
from s2hgrasp_ros.render.demo import CAMERA_FROM_TABLE, demo_cloud

TABLE_FROM_CAMERA = invert_pose(CAMERA_FROM_TABLE)


def assert_holds_in_table_frame(answer):
    assert status(answer) == "OK", answer.message
    assert answer.header.frame_id == "table"
    np.testing.assert_allclose(answer.plane, [0, 0, 1, 0], atol=0.005)
    assert_holds(transform_points(CAMERA_FROM_TABLE, xyz(answer.grasps[0].keypoints)), "bottle")


def transform(parent, child, pose, stamp):
    message = TransformStamped(header=Header(frame_id=parent, stamp=stamp), child_frame_id=child)
    (pose,), shift = poses(pose[None]), message.transform.translation
    shift.x, shift.y, shift.z = pose.position.x, pose.position.y, pose.position.z
    message.transform.rotation = pose.orientation
    return message


@pytest.fixture
def ask_with_tf(rig):
    """Sends a cloud with transforms at its stamp, again until TF has been discovered."""
    messages = pytest.importorskip("tf2_msgs.msg", reason="the ROS wheels have no tf2")

    def ask(packed, frame, links, second=None):
        def attempt():
            cloud = cloud_message(packed, frame)
            stamp = cloud.header.stamp
            stamp.sec = second or stamp.sec
            sent = [transform(*link, stamp) for link in links]
            rig.publish("/tf", messages.TFMessage(transforms=sent))
            answer = rig.ask(cloud)
            return answer if status(answer) != "NO_TRANSFORM" else None

        return rig.wait(attempt)

    return ask


def test_a_missing_transform_is_a_status(rig):
    rig.set(target_frame="nowhere", transform_timeout=0.0)
    answer = rig.ask(cloud_message(pack(bottle())))
    assert (status(answer), list(answer.grasps)) == ("NO_TRANSFORM", [])
    assert "from 'camera' to 'nowhere'" in answer.message
    rig.set(target_frame="", excluded=["sphere 0 0 0 0.1 tool0"])
    assert status(rig.ask(cloud_message(pack(bottle())))) == "NO_TRANSFORM"


def test_a_cloud_in_a_base_frame_with_a_stated_sensor(rig):
    rig.set(target_frame="table", sensor_position=TABLE_FROM_CAMERA[:3, 3].tolist())
    moved = pack(move_cloud(TABLE_FROM_CAMERA, bottle()))
    assert_holds_in_table_frame(rig.ask(cloud_message(moved, "table")))


def test_a_cloud_in_a_base_frame_with_the_sensor_from_tf(rig, ask_with_tf):
    rig.set(sensor_frame="camera")
    moved = pack(move_cloud(TABLE_FROM_CAMERA, bottle()))
    assert_holds_in_table_frame(
        ask_with_tf(moved, "table", [("table", "camera", TABLE_FROM_CAMERA)])
    )


def test_the_target_frame_at_the_stamp_through_a_looping_bag(rig, ask_with_tf):
    rig.set(target_frame="table", tracking=True)
    packed, links = pack(np.nan_to_num(bottle())), [("table", "camera", TABLE_FROM_CAMERA)]
    for second in (3000, 20):
        assert_holds_in_table_frame(ask_with_tf(packed, "camera", links, second))
    later = cloud_message(packed)
    assert status(rig.ask(later)) == "NO_TRANSFORM", "the latest transform is not this cloud's"


def test_regions_on_frames_and_the_best_wrist_as_a_frame(rig, ask_with_tf):
    from tf2_msgs.msg import TFMessage

    rig.set(excluded=["sphere 0 0 0 0.1 tool"], wrist_frame="wrist")
    heard = rig.listen(TFMessage, "/tf")
    packed = pack(demo_cloud(["bottle", "mug"]))
    links = [("camera", "tool", make_pose(np.eye(3), place_of("mug")))]

    def wrists():
        answer = ask_with_tf(packed, "camera", links)
        assert len(answer.objects) == 1
        return [t for m in heard for t in m.transforms if t.child_frame_id == "wrist"]

    wrist = rig.wait(wrists)[0]
    best = rig.wait(lambda: rig.answer_to(wrist)).grasps[0]
    assert_holds(xyz(best.keypoints), "bottle")
    assert wrist.transform.rotation == best.wrist.orientation
    np.testing.assert_allclose(xyz([wrist.transform.translation]), xyz([best.wrist.position]))
