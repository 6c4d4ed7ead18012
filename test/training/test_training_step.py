"""One step of training, and what can be checked of it on a GPU without one."""

import os
from pathlib import Path

import pytest
import torch
from s2hgrasp_ros.training.config import LossWeights, TrainConfig
from s2hgrasp_ros.training.learn.batches import Examples
from s2hgrasp_ros.training.learn.losses import Losses
from s2hgrasp_ros.training.learn.trainer import loader_workers, make_optimisers, take_step
from s2hgrasp_ros.training.studies.cvae import CVAELosses
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves
from torch.utils.data import default_collate

from s2hgrasp_ros.model.config import ModelConfig

DATASET = Path(__file__).parents[1] / "released" / "dataset"
aten = torch.ops.aten


class OneDevice(TorchDispatchMode):
    """Holds the meta device to a GPU's rule: only a scalar of the host's may meet its tensors."""

    def __init__(self):
        super().__init__()
        self.on_device = self.waits = 0

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        tensors = [each for each in tree_leaves((args, kwargs)) if torch.is_tensor(each)]
        if any(each.is_meta for each in tensors):
            self.on_device += 1
            assert all(each.is_meta or not each.ndim for each in tensors), f"{operation} mixes"
            if operation is aten._local_scalar_dense.default:
                self.waits += 1
                return False
        return operation(*args, **(kwargs or {}))


@pytest.fixture
def meta(monkeypatch):
    """torch has neither autocast nor fused loops for the meta device, so it is let off those."""
    autocast, clip = torch.autocast, torch.nn.utils.clip_grad_norm_
    monkeypatch.setattr(torch, "autocast", lambda *_, **__: autocast("cpu", enabled=False))
    monkeypatch.setattr(
        torch.nn.utils, "clip_grad_norm_", lambda *a, **k: clip(*a, **k | {"foreach": False})
    )
    batch = default_collate([Examples(DATASET, "train", 4, 0)[n] for n in range(2)])

    def step(losses):
        optimisers = make_optimisers(losses)
        optimisers[1].param_groups[0]["fused"] = False
        with OneDevice() as rule:
            return take_step(losses, optimisers, batch, TrainConfig(), 1), optimisers, rule

    return step


def on_meta(objective):
    return objective(objective.network_type(ModelConfig(8, 16, 32, 2, 1, 1))).to("meta")


@pytest.mark.parametrize("objective", [Losses, CVAELosses])
def test_a_training_step_mixes_no_devices_and_waits_only_for_its_check(meta, objective):
    losses = on_meta(objective)
    terms, optimisers, rule = meta(losses)
    assert len(terms) == 7 and all(term.is_meta for term in terms.values())
    assert sum(len(each.state) for each in optimisers) == len(list(losses.parameters()))
    assert rule.on_device > 1000 and rule.waits == 1


def test_a_tensor_left_on_the_host_is_caught(meta):
    losses = on_meta(Losses)
    losses.network.denoiser.coding.grip = torch.zeros(3)
    with pytest.raises(AssertionError, match="mixes"):
        meta(losses)


def test_a_loss_without_weight_may_overflow():
    losses = Losses(Losses.network_type(ModelConfig(4, 8, 16, 1, 1, 1)))
    losses.network.shape.head[-1].bias.data[16:] = -200
    batch = default_collate([Examples(DATASET, "train", 4, 0)[0]])
    settings = TrainConfig(losses=LossWeights(completion=0))
    assert take_step(losses, make_optimisers(losses), batch, settings, 1)["completion"].isinf()
    assert all(weight.isfinite().all() for weight in losses.parameters())


def test_loader_workers_feed_a_gpu_unless_told_otherwise(monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(16))
    monkeypatch.setenv("LOCAL_WORLD_SIZE", "2")
    cpu, cuda = torch.device("cpu"), torch.device("cuda")
    assert [loader_workers(TrainConfig(), each) for each in (cpu, cuda)] == [0, 7]
    assert loader_workers(TrainConfig(loader_workers=0), cuda) == 0
    assert loader_workers(TrainConfig(loader_workers=3), cpu) == 3
