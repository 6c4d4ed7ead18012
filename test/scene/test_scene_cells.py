"""Work cells: what is no object, bins, walls, small parts and tables seen edge-on."""

import numpy as np
import pytest
from s2hgrasp_ros.training.evaluation.metrics import Solid
from s2hgrasp_ros.training.rooms.scoring import Tally, cell_outcomes, support_is_right, tally
from s2hgrasp_ros.training.simulation.bodies import block
from s2hgrasp_ros.training.simulation.cells import CELL_KINDS, cell_frame
from s2hgrasp_ros.training.simulation.fixtures import open_box
from s2hgrasp_ros.training.simulation.limbs import person, robot
from s2hgrasp_ros.training.simulation.sensor import Sensor
from s2hgrasp_ros.training.simulation.stock import Stock
from staging import TABLE_TOP, WALL, can, carton, stage, to_camera, to_table

from s2hgrasp_ros.errors import Status
from s2hgrasp_ros.geometry.poses import look_at, transform_points
from s2hgrasp_ros.scene import OTHER, SceneHints, find_scene

UP = np.array([0, 0, 1.0])
OVERHEAD = look_at(np.array([0.03, -0.2, 0.75]), np.zeros(3), UP)


def sunk_in(body, hands):
    """By more than flesh gives."""
    return Solid(*body).signed_distances(hands.reshape(-1, 3)).min() < -0.003


def only_the_objects(view):
    scene, count = find_scene(view.cloud), max(view.labels.max(), 0)
    assert tally(view.labels, scene.point_labels) == Tally(count, count, count, 0)
    assert support_is_right(view, scene.plane)
    return scene


@pytest.mark.parametrize("seed", range(4))
def test_a_persons_arm_is_an_obstacle_even_if_chosen(seed):
    arm, _ = person(np.array([0.15, 0, 0]), 0.4 * seed - 0.5, False, np.random.default_rng(seed))
    view = stage(can(-0.2), rest=[arm])
    scene = only_the_objects(view)
    obstacles = to_table(scene.points[scene.labels == OTHER])
    wrist = obstacles[np.linalg.norm(obstacles[:, :2] - (0.15, 0), axis=1) < 0.02]
    assert len(wrist) > 10
    assert not find_scene(view.cloud, SceneHints(target=tuple(to_camera(*wrist[0])))).targets


def test_a_robots_arm_is_no_object():
    only_the_objects(
        stage(can(-0.15), rest=[robot(0.1 * np.eye(3)[0], 0, np.random.default_rng(0))])
    )


def test_a_held_thing_is_no_object_unless_it_is_chosen(pipeline):
    arm, grip = person(np.array([0.1, 0, 0]), 0, True, np.random.default_rng(2))
    held = can().moved(grip - (0.02, 0, 0.08))
    view = stage(held, rest=[arm])
    assert find_scene(view.cloud).status == Status.NO_OBJECT
    click = np.median(view.cloud[view.labels == 1], axis=0)
    result = pipeline(view.cloud, hints=SceneHints(target=tuple(click)))
    assert (view.labels[result.point_labels == 1] == 1).mean() > 0.9 and len(result.scores)
    assert not sunk_in(arm, to_table(result.vertices))


@pytest.mark.parametrize(("slope", "floor_m"), [(0, 0.004), (0.5, 0.004), (0.1, 0.025)])
def test_a_bins_floor_is_the_support_and_its_walls_no_objects(slope, floor_m):
    tote = open_box(np.array([0.42, 0.3, 0.15]), slope, floor_m, np.random.default_rng(1))
    contents = can(-0.12), carton(0.03, 0.05, (0.08, 0.05, 0.04)), can(0.14, -0.02)
    table = TABLE_TOP.moved((0, 0, -floor_m))
    only_the_objects(stage(*contents, rest=[tote], support=table, pose=OVERHEAD))


@pytest.mark.parametrize("slope", [0, 0.4])
def test_hands_fit_between_a_bins_walls(pipeline, slope):
    tote = open_box(np.array([0.36, 0.26, 0.16]), slope, 0.004, np.random.default_rng(1))
    contents = can(-0.11, 0.04), carton(0.09, -0.03, (0.08, 0.05, 0.04))
    view = stage(*contents, rest=[tote], support=TABLE_TOP.moved((0, 0, -0.004)), pose=OVERHEAD)
    result = pipeline(view.cloud)
    assert len(set(result.object_ids)) == 2
    assert not sunk_in(tote, transform_points(OVERHEAD, result.vertices))


def test_an_open_box_alone_is_an_object():
    box = open_box(np.array([0.18, 0.12, 0.07]), 0, 0.004, np.random.default_rng(1))
    assert len(find_scene(stage(box.moved((0, 0, 0.004))).cloud).objects) == 1


def test_a_socket_does_not_make_its_wall_the_support():
    socket = block(0.08, 0.012, 0.08).moved((0.1, 0.345, 0.15))
    pose = look_at(np.array([0, -0.55, 0.45]), np.array([0, 0.25, 0.1]), UP)
    only_the_objects(stage(rest=[WALL.moved((0, -0.8, 0)), socket], pose=pose))


@pytest.mark.parametrize("gap_m", [0.02, 0.035, 0.05])
def test_small_cubes_are_one_object_each(gap_m):
    only_the_objects(stage(*(carton(k * (0.03 + gap_m), 0, (0.03,) * 3, 0) for k in (-1, 0, 1))))


def test_a_pole_that_runs_out_of_view_is_no_object():
    only_the_objects(stage(can(-0.1), rest=[block(0.03, 0.03, 1.2, True).moved((0.15, 0.1, 0))]))


@pytest.mark.parametrize("seed", range(3))
def test_a_tables_edge_in_stereo_depth_is_no_object(seed):
    sensor = Sensor.random(np.random.default_rng(seed), "stereo")
    pose = look_at(np.array([0.3, -0.8, 0.5]), np.zeros(3), UP)
    only_the_objects(stage(can(), pose=pose, sensor=sensor, seed=seed))


def test_things_on_a_table_seen_almost_edge_on():
    pose = look_at(np.array([0, -0.7, 0.1]), np.array([0, 0, 0.05]), UP)
    only_the_objects(stage(can(-0.1), carton(0.1), pose=pose))


def test_every_kind_of_cell_has_a_consistent_truth():
    stock, rng = Stock(testing=True, generated=12), np.random.default_rng(0)
    right = []
    for kind in CELL_KINDS:
        cell = cell_frame(kind, stock, rng, Sensor())
        assert (cell.frame.labels[cell.limbs | (cell.fixtures > 0)] == OTHER).all()
        right += cell_outcomes(cell, find_scene(cell.frame.cloud)).get("the right support", [])
    assert sum(right) >= len(CELL_KINDS) - 1
