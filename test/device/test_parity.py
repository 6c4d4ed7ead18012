"""Every way of running the network gives the CPU's hands. It needs no mesh library or fixture."""

from contextlib import nullcontext

import numpy as np
import pytest
import torch
from scipy.spatial import KDTree
from torch._subclasses import FakeTensorMode
from torch.nn.modules.module import register_module_forward_hook

from s2hgrasp_ros import GraspOptions, GraspPipeline
from s2hgrasp_ros.model import runner
from s2hgrasp_ros.model.checkpoint import load_weights
from s2hgrasp_ros.model.view import CHANNELS, GRID
from s2hgrasp_ros.render.demo import demo_cloud
from s2hgrasp_ros.scene import find_scene


def assert_alike(one, other, things=("bottle", "mug", "apple")):
    scene = find_scene(demo_cloud(things))
    for a, b in zip(*(p.search(scene, 8, 0, GraspOptions()) for p in (one, other)), strict=True):
        assert np.abs(a.target.sdf.distances_m - b.target.sdf.distances_m).mean() < 0.0002
        wrists = [search.rounds[0][0].wrist_poses[:, :3, 3] for search in (a, b)]
        assert np.median(KDTree(wrists[0]).query(wrists[1])[0]) < 0.003


def test_bfloat16_gives_the_same_hands_as_float32(monkeypatch):
    """Both are forced, since a processor with no instructions for bfloat16 emulates it."""

    def load(precision):
        monkeypatch.setattr(runner, "has_fast_bfloat16", lambda _: precision == torch.bfloat16)
        return GraspPipeline.load(device="cpu")

    precisions, used = (torch.bfloat16, torch.float32), set()
    with register_module_forward_hook(lambda _, __, out: used.add(getattr(out, "dtype", None))):
        assert_alike(*map(load, precisions))
    assert used >= set(precisions)


def test_the_number_of_threads_changes_no_hand():
    assert_alike(*(GraspPipeline.load(device="cpu", threads=n) for n in (1, 3)))


def test_padded_batches_give_the_same_hands():
    plain, padded = (GraspPipeline.load(device="cpu") for _ in range(2))
    padded.searcher.runner.batch_size = runner.GPU_BATCH
    padded.searcher.runner.batch_step = runner.GPU_BATCH_STEP
    assert_alike(plain, padded)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")
def test_cuda_gives_the_same_hands_as_the_cpu():
    on_cpu, on_gpu = (GraspPipeline.load(device=name) for name in ("cpu", "cuda"))
    # The same graph is replayed on other inputs.
    for things in (("bottle", "mug", "apple"), ("mug",), ("apple", "bottle")):
        assert_alike(on_cpu, on_gpu, things)


@pytest.mark.parametrize("bfloat16", [False, True])
def test_what_a_graph_records_stays_on_its_device_and_never_waits(monkeypatch, bfloat16):
    """Fake tensors refuse to mix devices, and have no values for the host to wait for."""
    monkeypatch.setattr(runner, "has_fast_bfloat16", lambda _: bfloat16)
    monkeypatch.setattr(torch, "autocast", lambda *_, **__: nullcontext())  # It lacks "meta".
    device = torch.device("meta")
    made = runner.Runner(*load_weights(), device)

    def call(work, constants, shapes, *kept):
        vector = torch.empty(sum(map(np.prod, shapes)), device=device)
        packed, shapes, kept = work.on_device(constants, shapes, vector, *kept)
        assert {tensor.device for tensor in (packed, *kept)} == {device}
        return shapes, kept

    with FakeTensorMode(allow_non_fake_inputs=True), torch.no_grad():
        voxels = (4, *(n // 2 for n in GRID), 8 * CHANNELS)
        shapes, encoded = call(made.encoder, (), (voxels, (4, 6)))
        assert shapes[0] == (4, *GRID)
        inputs = (3, 4, 32, 29), (4,), (4, 32, 5), (4, 32, 4), (4, 24, 24)
        assert call(made.sampler, (0.5,), inputs, *encoded)[0][2] == (4, 32, 20)
