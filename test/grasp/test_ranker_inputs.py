"""The shipped ranker was fitted to this fit and these features, and is wrong for any others.

After changing either, run `s2hgrasp-train calibrate`, ship its weights, and then write the new
numbers: `./run python test/grasp/test_ranker_inputs.py`.
"""

import json
from collections import Counter
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from s2hgrasp_ros.fitting.approach import ApproachLimits
from s2hgrasp_ros.fitting.world import SUPPORT_PLANE, Obstacles
from s2hgrasp_ros.geometry.poses import make_pose, unit
from s2hgrasp_ros.grasp.candidates import fit_to_target, make_candidates
from s2hgrasp_ros.grasp.goal import Goal
from s2hgrasp_ros.grasp.neighbours import CompletedObject
from s2hgrasp_ros.grasp.target import make_target
from s2hgrasp_ros.kinematics.grasp_types import ANY_KIND
from s2hgrasp_ros.kinematics.hand import PALM_CENTRE_M
from s2hgrasp_ros.model.config import CATEGORIES
from s2hgrasp_ros.model.view import GRID, Completion, view_object
from s2hgrasp_ros.scene import Scene, SceneObject

PINNED = Path(__file__).with_suffix(".json")
CENTRE, RADIUS_M, SENSOR, COUNT = np.array([0, 0, 0.03]), 0.03, np.array([0.5, 0, 0.5]), 96
PALM_DOWN = Rotation.from_euler("xy", [90, -30], degrees=True).as_matrix()
HALF_CLOSED = np.radians([*[0, 25, 35, 18] * 4, 58, -24, -2, 12])


def mean_features():
    """Of hands that are fitted to half a seen ball, with its true shape as the completion."""
    rng = np.random.default_rng(0)
    normals = unit(rng.normal(size=(6000, 3)))
    points = (CENTRE + RADIUS_M * normals[normals @ SENSOR > 0]).astype(np.float32)
    pose, view = view_object(points, points, np.zeros(len(points), bool), SUPPORT_PLANE, SENSOR)
    centre = (CENTRE - pose[:3, 3]) @ pose[:3, :3]
    nodes = view.box.origin_m + np.moveaxis(np.indices(GRID), 0, 3) * view.box.cell_m
    distances_m = (np.linalg.norm(nodes - centre, axis=3) - RADIUS_M).astype(np.float32)
    errors_m = (0.0005 + 0.1 * np.sqrt(view.offsets[3])).astype(np.float32)
    completion = Completion(distances_m, errors_m, np.full(len(CATEGORIES), 1 / len(CATEGORIES)))
    completed = CompletedObject(SceneObject(1, points, SUPPORT_PLANE), pose, view, completion)
    target = make_target(completed, SUPPORT_PLANE, Obstacles(points[:0], np.empty(0, np.int32)))

    grips = centre + rng.normal(0, 0.004, (COUNT, 3)) - PALM_DOWN @ (PALM_CENTRE_M * (1.2, 1.3, 1))
    wrists = make_pose(np.tile(PALM_DOWN, (COUNT, 1, 1)), grips)
    angles = HALF_CLOSED + rng.normal(0, 0.05, (COUNT, 20))
    scene, limits = Scene.empty("OK", "", SENSOR, None), ApproachLimits(-SUPPORT_PLANE[:3])
    fitted = fit_to_target(target, wrists, angles, np.full(COUNT, ANY_KIND))
    hands = make_candidates(target, scene, fitted, wrists, angles, Goal(limits), Counter())
    assert len(hands.angles) > COUNT / 2
    return np.append(hands.bone_features.mean((0, 1)), hands.hand_features.mean(0))


def test_the_ranker_is_told_what_it_was_fitted_to():
    np.testing.assert_allclose(mean_features(), json.loads(PINNED.read_bytes()), atol=0.02)


if __name__ == "__main__":
    PINNED.write_text(json.dumps(mean_features().astype(float).round(3).tolist()) + "\n")
