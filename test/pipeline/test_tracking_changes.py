"""A tracked answer is never worse than a fresh one, whatever happens on the table."""

import numpy as np
import pytest
from hands import swept_skins
from s2hgrasp_ros.training.evaluation.metrics import Solid
from s2hgrasp_ros.training.simulation.bodies import block
from staging import POSE, can, carton, stage, to_table

from s2hgrasp_ros.geometry.poses import look_at, transform_points
from s2hgrasp_ros.tracking import GraspTracker

EYE, UP = POSE[:3, 3], np.array([0, 0, 1.0])
FLESH_M = 0.005
"""As in the test of success."""


def gaps_m(points, bodies):
    """(G,) from each hand's points to the nearest of the bodies."""
    gaps = [Solid(*body).signed_distances(points.reshape(-1, 3)) for body in bodies]
    return np.reshape(gaps, (len(bodies), len(points), -1)).min((0, 2), initial=1)


def deepest_m(result, bodies, pose=POSE):
    if not len(result.scores):
        return np.zeros(0)
    return -gaps_m(transform_points(pose, swept_skins(result)), bodies)


def random_body(rng, x, front_y):
    rounded = rng.random() < 0.5
    width, depth = rng.uniform(0.04, 0.075, 2)
    depth = width if rounded else depth
    return block(width, depth, rng.uniform(0.06, 0.16), rounded).moved((x, front_y + depth / 2, 0))


def change(bodies, rng):
    """The bodies after one random change, what hides them, and where the camera looks."""
    bodies, screens, look = list(bodies), [], None
    kind, n = (
        rng.choice(["move", "swap", "add", "remove", "hide", "turn"]),
        rng.integers(len(bodies)),
    )
    x, front_y = bodies[n].centre[0], bodies[n].vertices[:, 1].min()
    if kind == "move":
        bodies[n] = bodies[n].moved((*rng.normal(0, 0.03, 2), 0))
    elif kind == "swap":
        bodies[n] = random_body(rng, x, front_y)
    elif kind == "add":
        bearing = rng.uniform(0, 2 * np.pi)
        bodies.append(
            random_body(rng, x + 0.11 * np.cos(bearing), front_y + 0.11 * np.sin(bearing))
        )
    elif kind == "remove" and len(bodies) > 1:
        del bodies[n]
    elif kind == "hide":
        screens = [block(0.1, 0.02, 0.16).moved(0.4 * bodies[n].centre + 0.6 * EYE - 0.08 * UP)]
    elif kind == "turn":
        look = np.append(rng.normal(0, 0.15, 2), 0.04)
    return bodies, screens, look


def apart(bodies):
    low, high = (
        np.array([f(body.vertices[:, :2], 0) for body in bodies]) for f in (np.min, np.max)
    )
    return ((low[:, None] < high) & (high[:, None] > low)).all(2).sum() == len(bodies)


@pytest.mark.parametrize("seed", range(4))
def test_random_changes_leave_no_stale_or_blocked_hand(pipeline, seed):
    rng, tracker, pose = np.random.default_rng(seed), GraspTracker(pipeline), POSE
    bodies, screens = [random_body(rng, x, rng.normal(0, 0.03)) for x in (-0.12, 0.12)], []
    for step in range(10):
        cloud = stage(*bodies, rest=screens, pose=pose, seed=step).cloud
        result = tracker(cloud, step / 10, grasps=4)
        acted_on = result.take(~result.unseen | (np.arange(len(result.scores)) == 0))
        assert (np.diff(result.unseen.astype(int)) >= 0).all() and (
            np.diff(result.scores) <= 0
        ).all()
        if len(acted_on.scores):
            assert gaps_m(transform_points(pose, acted_on.vertices), bodies + screens).max() < 0.008
        depth_m = deepest_m(acted_on, bodies + screens, pose).max(initial=0)
        if depth_m > FLESH_M:
            fresh = pipeline(cloud, grasps=4)
            assert deepest_m(fresh, bodies + screens, pose).max(initial=0) > FLESH_M, (
                step,
                depth_m,
            )
        while not apart((changed := change(bodies, rng))[0]):
            pass
        bodies, screens, look = changed
        pose = pose if look is None else look_at(EYE, look, UP)


def test_a_bottle_at_the_pregrasp_blocks_the_hand(pipeline):
    tracker = GraspTracker(pipeline)
    first = tracker(stage(can()).cloud, 0)
    starts = to_table(first.pregrasp_wrist_poses[:, :3, 3])
    row = np.hypot(*starts[:, :2].T).argmax()
    bottle = block(0.05, 0.05, starts[row, 2] + 0.02, rounded=True).moved((*starts[row, :2], 0))
    result = tracker(stage(can(), bottle, seed=1).cloud, 0.1)
    assert first.grasp_ids[row] not in result.grasp_ids and 1 in result.object_ids
    assert deepest_m(result.take(result.object_ids == 1), [bottle]).max() < 0.002


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ([can()], [block(0.09, 0.09, 0.12, rounded=True).moved((0, 0.012, 0))]),
        ([block(0.06, 0.04, 0.12)], [block(0.06, 0.075, 0.12).moved((0, 0.0175, 0))]),
        ([block(0.06, 0.04, 0.12)], [block(0.06, 0.04, 0.12).moved((0, y, 0)) for y in (0, 0.043)]),
    ],
    ids=["a wider jar", "a deeper box", "a second box behind"],
)
def test_hands_leave_an_object_that_grows_behind_the_same_front(pipeline, before, after):
    tracker = GraspTracker(pipeline)
    first = tracker(stage(*before).cloud, 0)
    assert deepest_m(first, after).max() > 0.01
    result = tracker(stage(*after, seed=1).cloud, 0.1)
    assert len(result.scores) and deepest_m(result, after).max() < FLESH_M + 0.002


def test_hands_leave_the_hidden_side_of_a_new_pole(pipeline):
    tracker = GraspTracker(pipeline)
    first = tracker(stage(can()).cloud, 0, grasps=24)
    # It runs out of view, so it is no object and is not completed. Its front is clear of the can.
    pole = block(0.04, 0.07, 1.0).moved((0.075, -0.02, 0))
    result = tracker(stage(can(), rest=[pole], seed=1).cloud, 0.1, grasps=24)
    assert deepest_m(first, [pole]).max() > 0.01
    assert len(result.scores) and deepest_m(result, [pole]).max() < FLESH_M


def test_an_object_with_no_depth_in_its_place_has_no_hands(pipeline):
    tracker, frame = GraspTracker(pipeline), stage(can(-0.15), carton(0.15))
    first = tracker(frame.cloud, 0)
    result = tracker(np.where(frame.labels[..., None] == 1, np.nan, frame.cloud), 0.1)
    assert len(result.scores) and to_table(result.contact_points)[..., 0].min() > 0
    assert set(tracker(frame.cloud, 0.2).grasp_ids) == set(first.grasp_ids)


def test_a_remembered_hand_comes_after_every_seen_one(pipeline):
    tracker, things = (
        GraspTracker(pipeline),
        (can(-0.17), block(0.03, 0.1, 0.02).moved((0.2, 0, 0))),
    )
    first = tracker(stage(*things).cloud, 0)
    screen = block(0.14, 0.04, 0.2).moved((-0.05, -0.3, 0.22))
    result = tracker(stage(*things, rest=[screen], seed=1).cloud, 0.1)
    remembered = np.isin(first.grasp_ids, result.grasp_ids[result.unseen])
    assert first.scores[remembered].max() > result.scores[~result.unseen].min()
    assert result.scores[result.unseen].max() < result.scores[~result.unseen].min()


def test_a_camera_that_turns_away_leaves_no_hand(pipeline):
    tracker = GraspTracker(pipeline)
    assert len(tracker(stage(can(-0.2)).cloud, 0).scores)
    turned = look_at(EYE, np.array([0.55, 0, 0.04]), UP)
    assert not len(tracker(stage(can(-0.2), pose=turned).cloud, 0.1).scores)
