"""The quick estimate of soundness, against the exact judge."""

import numpy as np
import trimesh
from s2hgrasp_ros.training.evaluation.metrics import Judge
from s2hgrasp_ros.training.learn.soundness import soundness
from s2hgrasp_ros.training.objects.distance import mesh_field
from staging import POSE, can, stage

from s2hgrasp_ros.geometry.poses import transform_points
from s2hgrasp_ros.kinematics.hand_spheres import HAND
from s2hgrasp_ros.kinematics.spheres import sphere_centres


def test_it_agrees_with_the_judge_on_hands_out_of_place(pipeline):
    result, body = pipeline(stage(can()).cloud), can()
    skins = transform_points(POSE, result.vertices)
    centres_m = sphere_centres(HAND, POSE @ result.wrist_poses, result.joint_angles)
    shifts_m = np.random.default_rng(0).normal(0, 0.003, (6, 3))
    quick = soundness(mesh_field(*body), np.array([0, 0, 1.0, 0]), skins, centres_m, shifts_m)
    judge = Judge(trimesh.Trimesh(*body))
    exact = np.array(
        [[judge.touch(skin + s, result.faces, np.eye(4)).sound for skin in skins] for s in shifts_m]
    )
    assert 0.1 < exact.mean() < 0.9
    assert ((quick > 0.5) == exact).mean() > 0.85
