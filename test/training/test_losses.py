"""The geometric losses, for hands that are placed so that their values are known."""

from pathlib import Path

import numpy as np
import pytest
import torch
from s2hgrasp_ros.training.config import TrainConfig
from s2hgrasp_ros.training.learn import losses
from s2hgrasp_ros.training.learn.batches import Examples
from torch.utils.data import default_collate

from s2hgrasp_ros.kinematics.hand import LIMITS_RAD, default_hand
from s2hgrasp_ros.model.checkpoint import load_weights

RELEASED = Path(__file__).parents[1] / "released"
SPHERES = default_hand().spheres.astype(float)
"""(S, 4) at rest, with the wrist at the origin."""
FAR = (9.0, 9.0, 9.0)


@pytest.fixture
def terms(monkeypatch):
    """The losses when the network answers with a hand at rest, at a given place."""
    assert (LIMITS_RAD[:, 0] <= 0).all() and (LIMITS_RAD[:, 1] >= 0).all()
    network = load_weights(RELEASED / "weights.safetensors")[0]
    example = default_collate([Examples(RELEASED / "dataset", "train", 1, 0)[0]])
    monkeypatch.setattr(losses, "completed_points", lambda *_: torch.empty(1, 0, 3))

    def wrist(place):
        pose = torch.eye(4)
        pose[:3, 3] = torch.tensor(place)
        return pose[None, None]

    def run(place, label_place, points, labelled=1.0, settings=losses.DEFAULT_SETTINGS):
        batch = example._replace(
            seen_points=torch.tensor(np.array([points]), dtype=torch.float32),
            wrist_poses=wrist(label_place),
            angles=torch.zeros(1, 1, 20),
            has_grasps=torch.tensor([labelled]),
        )
        answer = network.denoiser.coding.normalise(wrist(place), batch.angles, batch.context[:, :3])
        with network.denoiser.register_forward_hook(lambda *_: answer):
            return {k: term.item() for k, term in losses.Losses(network, settings)(batch).items()}

    return run


@pytest.mark.parametrize(("height_m", "loss"), [(-0.02, 2.0), (-0.003, 0.3), (0.01, 0.0)])
def test_the_plane_loss_is_the_depth_under_the_table_in_cm(terms, height_m, loss):
    place = (0, 0, height_m - (SPHERES[:, 2] - SPHERES[:, 3]).min())
    assert terms(place, (0, 0, 1), [FAR])["plane"] == pytest.approx(loss, abs=1e-3)
    assert terms(place, (0, 0, 1), [FAR], labelled=0.0)["plane"] == 0


def test_the_penetration_loss_is_the_deepest_point_in_cm(terms):
    *centre, radius_m = SPHERES[SPHERES[:, 3].argmax()]
    found = terms((0, 0, 0), (0, 0, 1), [centre, FAR])["penetration"]
    assert found == pytest.approx(100 * radius_m, abs=1e-3) and found > 0.5
    assert terms((0, 0, 1), (0, 0, 0), [centre, FAR])["penetration"] == 0


def test_the_grip_loss_is_for_a_loose_bone_and_for_a_sunk_one():
    label_m = torch.full((1, 1, 16, 2), 0.02)
    label_m[..., [3, 15], 0] = 0.0

    def loss(bone, gap_m):
        gaps_m = label_m - losses.SQUEEZE_M
        gaps_m[..., bone, 0] = gap_m
        return losses.grip_loss(gaps_m, label_m).item()

    assert loss(3, -0.001) == loss(7, 0.005) == 0
    assert loss(3, 0.01 - losses.SQUEEZE_M) == pytest.approx(0.5)
    assert loss(7, -0.01 - losses.GIVE_M) == pytest.approx(1.0)


def test_completed_points_count_unless_only_visible_ones_are_asked_for(terms, monkeypatch):
    inside = torch.tensor(SPHERES[None, :1, :3], dtype=torch.float32)
    monkeypatch.setattr(losses, "completed_points", lambda *_: inside)
    hands = (0, 0, 0), (0, 0, 1), [FAR]
    assert terms(*hands)["penetration"] > 0.3
    assert terms(*hands, settings=TrainConfig(object_points="visible"))["penetration"] == 0


def test_the_contact_map_loss_compares_what_the_two_hands_touch(terms):
    x, y, z, radius_m = SPHERES[(SPHERES[:, 2] + SPHERES[:, 3]).argmax()]
    # One point is touched, one is 5 mm off, and one is far from both hands.
    points = [(x, y, z + radius_m), (x, y, z + radius_m + 0.005), FAR]
    for places in [((0, 0, 0), (0, 0, 1)), ((0, 0, 1), (0, 0, 0))]:
        assert terms(*places, points)["contact_map"] == pytest.approx((1 + 1 / np.e) / 3, abs=1e-3)
    assert terms((0, 0, 0), (0, 0, 0), points)["contact_map"] == pytest.approx(0, abs=1e-4)
