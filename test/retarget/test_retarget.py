"""Retargeted grasps, against the true meshes and in the lift test."""

from dataclasses import replace

import numpy as np
import pytest
import trimesh
from PIL import Image
from s2hgrasp_ros.training.evaluation.lift import LiftTest
from s2hgrasp_ros.training.evaluation.metrics import Solid
from s2hgrasp_ros.training.evaluation.physics import convex_parts
from s2hgrasp_ros.training.simulation.bodies import block
from scipy.spatial import KDTree
from staging import stage, to_table
from toy_hand import write_toy_hand
from typer.testing import CliRunner

from s2hgrasp_ros import GraspOptions, GraspResult, InputError, Status
from s2hgrasp_ros.cli.main import app
from s2hgrasp_ros.geometry.poses import invert_pose, make_pose, transform_points, unit
from s2hgrasp_ros.render.demo import CAMERA_FROM_TABLE, demo_cloud, demo_meshes
from s2hgrasp_ros.render.picture import PAGE_PX
from s2hgrasp_ros.retarget import Retargeter
from s2hgrasp_ros.retarget.motion import gripping
from s2hgrasp_ros.retarget.retargeter import targets_of

TABLE_FROM_CAMERA = invert_pose(CAMERA_FROM_TABLE)


@pytest.fixture(scope="module")
def toy(tmp_path_factory):
    return write_toy_hand(tmp_path_factory.mktemp("toy"))


@pytest.fixture(scope="module")
def apple(pipeline):
    return pipeline(demo_cloud(["apple"]))


@pytest.fixture(scope="module")
def hull(tmp_path_factory):
    mesh = trimesh.Trimesh(*demo_meshes()["apple"]).convex_hull
    return convex_parts(mesh, tmp_path_factory.mktemp("convex")), mesh.center_mass


def skin_on_table(robot, base, positions):
    mesh = trimesh.Trimesh(*robot.mesh(TABLE_FROM_CAMERA @ base, positions), process=False)
    return np.vstack([mesh.vertices, trimesh.sample.sample_surface(mesh, 3000, seed=0)[0]])


def lifts(urdf, found, hull, squeezed=True):
    with LiftTest(urdf) as test:
        test.set_object(*hull)
        squeezes = found.squeeze_positions if squeezed else found.pregrasp_positions
        rows = zip(found.base_poses[:3], found.joint_positions, squeezes, strict=False)
        return [
            test(np.eye(4), TABLE_FROM_CAMERA @ base, found.joint_names, *positions).fault
            for base, *positions in rows
        ]


@pytest.mark.parametrize(
    ("name", "side"), [("allegro", "right"), ("leap", "right"), ("leap", "left")]
)
def test_allegro_and_leap_lift_an_apple(shared_data, pipeline, hull, name, side):
    urdf = shared_data / "robots" / f"{name}_hand_{side}.urdf"
    found = Retargeter(urdf)(pipeline(demo_cloud(["apple"]), options=GraspOptions(side)))
    assert lifts(urdf, found, hull).count("") >= 2


def test_a_hand_with_mimic_joints_lifts_and_an_open_one_drops(toy, apple, hull):
    found = Retargeter(*toy)(apple)
    assert lifts(toy[0], found, hull).count("") >= 2
    assert set(lifts(toy[0], found, hull, squeezed=False)) == {"dropped"}
    sunk = replace(
        found, base_poses=make_pose(np.eye(3), -0.06 * CAMERA_FROM_TABLE[:3, 2]) @ found.base_poses
    )
    assert set(lifts(toy[0], sunk, hull)) <= {"in the table", "in the object"}


def test_hands_touch_their_object_and_come_in_clear(toy, pipeline):
    result, retargeter = pipeline(demo_cloud()), Retargeter(*toy)
    found, solids = retargeter(result), [Solid(*mesh) for mesh in demo_meshes().values()]
    assert len(set(found.object_ids)) >= 2
    assert (np.diff(found.scores) <= 0).all() and 0 < found.scores[-1] < found.scores[0] < 1
    assert len(set(found.grasp_ids)) == len(found.scores)
    for positions in (found.pregrasp_positions, found.joint_positions, found.squeeze_positions):
        np.testing.assert_allclose(positions[:, 2::3], 0.5 * positions[:, 1::3] + 0.05)
        assert (
            positions.reshape(-1, 3).clip([-0.8, -0.1, 0], [0.9, 1.4, 0.7 + 1e-9])
            == positions.reshape(-1, 3)
        ).all()
    gaps = []
    for n in range(len(found.scores)):
        ends = (
            (found.base_poses[n], found.joint_positions[n]),
            (found.pregrasp_base_poses[n], found.pregrasp_positions[n]),
        )
        skins = [skin_on_table(retargeter.robot, *end) for end in ends]
        assert min(skin[:, 2].min() for skin in skins) > 0
        gaps.append([min(solid.signed_distances(skin).min() for solid in solids) for skin in skins])
    at_grasp, before = np.array(gaps).T
    assert np.abs(np.median(at_grasp)) < 0.004 and np.percentile(at_grasp, 10) > -0.008
    assert before.min() > 0
    np.testing.assert_array_equal(retargeter(result).base_poses, found.base_poses)


def test_obstacles_are_avoided_or_named(toy, apple):
    retargeter, centre = Retargeter(*toy), demo_meshes()["apple"][0].mean(0)

    def beside(points):
        points = transform_points(CAMERA_FROM_TABLE, points + centre * (1, 1, 0))
        labels = np.append(apple.scene_labels, np.full(len(points), -1))
        return replace(
            apple, scene_points=np.vstack([apple.scene_points, points]), scene_labels=labels
        )

    found = retargeter(beside(np.mgrid[0.055:0.056, -0.2:0.2:0.005, 0:0.3:0.005].reshape(3, -1).T))
    assert len(found.scores)
    for pose in zip(found.base_poses, found.joint_positions, strict=True):
        assert skin_on_table(retargeter.robot, *pose)[:, 0].max() < centre[0] + 0.055
    roofed = retargeter(
        beside(np.mgrid[-0.3:0.3:0.005, -0.3:0.3:0.005, 0.03:0.1:0.03].reshape(3, -1).T)
    )
    assert (roofed.status, roofed.joint_positions.shape) == (Status.NO_GRASP, (0, 9))
    assert f"object {apple.shapes[0].id}: " in roofed.message


def test_the_command_writes_bases_and_flanges(toy, apple, pipeline, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    apple.save("apple.npz")
    pipeline.refuse(Status.NO_TABLE, "only a wall").save("none.npz")

    def run(line):
        return CliRunner().invoke(app, ["retarget", "--robot", str(toy[0]), *line.split()])

    assert (
        run(f"apple.npz --out a.npz --fingertips {toy[1]} --mount 0 0 0.05 0 0 -1.5708").exit_code
        == 0
    )
    assert Image.open("a_grasps.png").size == PAGE_PX
    with np.load("a.npz") as saved:
        assert saved["squeeze_positions"].shape == (len(saved["scores"]), len(saved["joint_names"]))
        mounts = invert_pose(saved["flange_poses"]) @ saved["base_poses"]
        np.testing.assert_allclose(
            mounts[0, :3], [[0, 1, 0, 0], [-1, 0, 0, 0], [0, 0, 1, 0.05]], atol=1e-4
        )
    assert "NO_TABLE: 0 robot grasps (only a wall)" in run("none.npz --out b.npz").output
    assert "is an input too" in run("apple.npz --out ./apple.npz").output
    assert "not a s2hgrasp result" in run("a.npz --out c.npz").output
    with pytest.raises(InputError, match="roll, pitch, yaw"):
        Retargeter(*toy, mount=(0, 0, 0))


def test_robot_grasps_keep_the_cone_and_the_arms_side_through_a_file(toy, pipeline, tmp_path):
    toward = np.array([0, 1.0, 0])
    shoulder = transform_points(CAMERA_FROM_TABLE, np.array([[0.1, 0.8, 0.3]]))[0]
    options = GraspOptions(approach_angle_rad=0.3, arm_base=tuple(shoulder))
    pipeline(demo_cloud(["apple"]), options=options).save(tmp_path / "apple.npz")
    found = Retargeter(*toy)(GraspResult.load(tmp_path / "apple.npz"))
    bases, starts = (TABLE_FROM_CAMERA @ p for p in (found.base_poses, found.pregrasp_base_poses))
    travel = unit((bases - starts)[:, :3, 3])
    assert len(travel) >= 4 and (-travel[:, 2]).min() > np.cos(0.31)
    assert (travel @ toward).max() < 0.03 and (-bases[:, :3, 2] @ toward).min() > -0.03


def test_the_arms_last_link_stays_clear(toy, apple):
    centre = demo_meshes()["apple"][0].mean(0) * (1, 1, 0)
    shelf = np.mgrid[0.03:0.3:0.005, -0.3:0.3:0.005, 0.27:0.271].reshape(3, -1).T + centre
    scene = replace(
        apple,
        scene_points=np.vstack([apple.scene_points, transform_points(CAMERA_FROM_TABLE, shelf)]),
        scene_labels=np.append(apple.scene_labels, np.full(len(shelf), -1)),
    )

    def gaps_m(found):
        flanges = TABLE_FROM_CAMERA @ found.pregrasp_flange_poses
        axes = transform_points(flanges, np.linspace((0, 0, -0.06), (0, 0, -0.12), 5))
        return KDTree(shelf).query(axes)[0].min(1) - 0.045

    assert gaps_m(Retargeter(*toy, arm=(0, 0))(scene)).min() < 0
    assert gaps_m(Retargeter(*toy)(scene)).min() > 0


def test_no_fit_slides_from_a_knifes_handle_onto_its_blade(pipeline, toy):
    # The handle ends at x = 0. The wide blade draws the centre of mass, and so the grip, its way.
    handle, blade = block(0.09, 0.022, 0.024).moved((-0.045, 0, 0)), block(0.16, 0.05, 0.01)
    result = pipeline(stage(handle.join([handle, blade.moved((0.08, 0, 0))])).cloud)
    ((shape, target),) = targets_of(result)

    def farthest_m(target):
        hands = Retargeter(*toy).candidates(result, shape, target)[1]
        points = transform_points(shape.input_from_object, hands.contact_points[gripping(hands)])
        return to_table(points)[:, 0].max()

    assert farthest_m(target) < 0.01 < farthest_m(replace(target, blade=None))
