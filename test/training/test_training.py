import json
import os
import re
import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch
from s2hgrasp_ros.training.cli import app
from s2hgrasp_ros.training.config import load_config
from s2hgrasp_ros.training.dataset import load_objects, object_shard, save_objects
from s2hgrasp_ros.training.learn import judging, trainer
from s2hgrasp_ros.training.learn.batches import Examples
from s2hgrasp_ros.training.learn.calibrate import fit_ranker
from s2hgrasp_ros.training.learn.judging import UNKNOWN, judge_hands, judged_folder
from s2hgrasp_ros.training.learn.losses import Losses
from s2hgrasp_ros.training.learn.monitor import Monitor
from safetensors import safe_open
from safetensors.torch import load_file, save_file
from torch.utils.data import default_collate
from typer.testing import CliRunner

from s2hgrasp_ros.errors import InputError
from s2hgrasp_ros.model.checkpoint import SHIPPED_WEIGHTS, load_weights, save_weights
from s2hgrasp_ros.model.ranker import Ranker

TINY = """
data: {{folder: {data}, generated_objects: 3, views_per_object: 3, labels: {{grasps: 6}}}}
model: {{fine_channels: 8, coarse_channels: 16, width: 32, scene_layers: 1, decoder_layers: 1}}
train: {{folder: {run}, steps: {steps}, views_per_step: 2, learning_rate: 6e-3, save_every: {save}}}
"""


def write_config(folder, data, steps=4, save=2):
    folder.mkdir(exist_ok=True)
    (folder / "tiny.yaml").write_text(
        TINY.format(data=data, run=folder / "run", steps=steps, save=save)
    )
    return folder / "tiny.yaml"


def command(*arguments):
    return CliRunner().invoke(
        app, [str(argument) for argument in arguments], catch_exceptions=False
    )


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    """Three objects, of which the camera is for validation."""
    folder = tmp_path_factory.mktemp("data")
    config = write_config(folder, folder)
    assert command("generate", config, "--workers", 1).exit_code == 0
    objects = [
        replace(o, split="validation") if o.category == "camera" else o
        for o in load_objects(folder)
    ]
    save_objects(object_shard(folder, 0), objects)
    return folder


def test_training_lowers_the_error_on_a_tiny_set(data, tmp_path):
    examples = Examples(data, "train", 16, 0)
    batch = default_collate([examples[n] for n in range(6)])

    def errors(steps):
        weights = trainer.train(load_config(write_config(tmp_path / str(steps), data, steps, 999)))
        torch.manual_seed(0)
        return {name: term.item() for name, term in Losses(load_weights(weights)[0])(batch).items()}

    before, after = errors(1), errors(80)
    assert len(after) == 7
    assert after["parameters"] < 0.8 * before["parameters"]
    assert after["completion"] < 0.6 * before["completion"]
    assert after["classification"] < 0.5 * before["classification"]


def test_a_stopped_run_resumes_to_the_same_weights(data, tmp_path, monkeypatch):
    whole = trainer.train(load_config(write_config(tmp_path / "whole", data)))
    config = load_config(write_config(tmp_path / "stopped", data))
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(Monitor, "record", lambda _, step, __: 1 / (step - 3))
        trainer.train(config)
    torch.testing.assert_close(
        load_file(trainer.train(config)), load_file(whole), atol=1e-3, rtol=0
    )


def test_a_run_resumes_only_with_the_inputs_that_it_began_with(data, tmp_path):
    config = load_config(write_config(tmp_path, data, steps=1))
    weights = trainer.train(config)
    trained = weights.read_bytes()

    def train(folder=data, **changes):
        dataset, settings = replace(config.data, folder=folder), replace(config.train, **changes)
        return trainer.train(replace(config, data=dataset, train=settings))

    copy = shutil.copytree(data, tmp_path / "copy")
    assert train(copy, save_every=7) == weights
    save_objects(object_shard(copy, 0), load_objects(copy)[::-1])
    with pytest.raises(InputError, match=r"changed: the dataset\)"):
        train(copy)
    with pytest.raises(InputError, match=r"changed: train\.learning_rate\)"):
        train(learning_rate=1e-4)
    with pytest.raises(InputError, match=r"changed: the first weights\)"):
        train(start_from=shutil.copyfile(weights, tmp_path / "other"))
    with pytest.raises(FileExistsError, match="is an input"):
        train(start_from=weights)
    assert weights.read_bytes() == trained

    # The first release's state is the same, less its record of the inputs.
    state = torch.load(tmp_path / "run/state.pt", weights_only=True)
    del state["inputs"]
    torch.save(state, tmp_path / "run/state.pt")
    with pytest.raises(InputError, match="has finished"):
        train()
    assert train(steps=2).read_bytes() != trained


def test_label_and_evaluate_replace_no_other_file(data, tmp_path):
    for name in ("mine.ply", "report.json"):
        (tmp_path / name).write_text("mine")
    mesh = tmp_path / "mine.ply"
    assert "is an input" in command("label", mesh, "--out", mesh).output
    assert "another kind" in command("label", mesh, "--out", tmp_path / "report.json").output
    line = ["evaluate", data / "tiny.yaml", "--split", "validation", "--out", tmp_path]
    assert "another kind" in command(*line).output
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine", "mine"]


def test_torchrun_trains_on_two_processes_without_mesh_libraries(data, tmp_path):
    shutil.copytree(data / "objects", tmp_path / "data" / "objects")
    for name in ("open3d", "trimesh", "pybullet", "manifold3d"):
        (tmp_path / f"{name}.py").write_text("raise ImportError")
    config = write_config(tmp_path, tmp_path / "data")
    path = os.pathsep.join([str(tmp_path), *filter(None, [os.environ.get("PYTHONPATH")])])
    environment = os.environ | {
        "PYTHONPATH": path,
        "CUDA_VISIBLE_DEVICES": "",
        "GLOO_SOCKET_IFNAME": "lo",
    }
    launcher = [
        "-m",
        "torch.distributed.run",
        "--nproc-per-node=2",
        "--master-addr=127.0.0.1",
        f"--master-port={20000 + os.getpid() % 9999}",
    ]
    for start, verb in (([], "render"), (launcher, "train")):
        line = [sys.executable, *start, "-m", "s2hgrasp_ros.training.cli", verb, config]
        subprocess.run(line, env=environment, check=True, timeout=300)
    assert torch.load(tmp_path / "run" / "state.pt", weights_only=True)["step"] == 4
    assert load_weights(tmp_path / "run" / "weights.safetensors")[0].config.width == 32


def test_generating_again_redoes_only_what_is_missing(data, tmp_path):
    shutil.copytree(data, tmp_path / "data")
    config, views = (
        write_config(tmp_path, tmp_path / "data"),
        tmp_path / "data" / "views" / "00000.npz",
    )
    labelled_at = object_shard(tmp_path / "data", 0).stat().st_mtime_ns
    views.unlink()
    assert command("generate", config).exit_code == 0
    assert views.exists() and object_shard(tmp_path / "data", 0).stat().st_mtime_ns == labelled_at
    config.write_text("seed: 1\n" + config.read_text())
    assert "other meshes or settings" in command("generate", config).output


def test_evaluate_reports_and_takes_ratings(data, tmp_path):
    (item,) = [item for item in load_objects(data) if item.split == "validation"]
    save_objects(object_shard(tmp_path, 0), [replace(item, name="<b>camera", split="test")])
    line = [
        "evaluate",
        write_config(tmp_path, tmp_path),
        "--out",
        tmp_path,
        "--views",
        3,
        "--judged",
        1,
    ]
    assert "| top grasp | 3 |" in command(*line).output
    report, page = (
        json.loads((tmp_path / "report.json").read_text()),
        (tmp_path / "gallery.html").read_text(),
    )
    assert report["categories"]["camera"]["top"]["contact_percent"]["mean"] == 100
    assert "perceptual" not in report and "&lt;b&gt;camera" in page and "<b>" not in page
    ratings = dict(
        zip([*re.findall(r'data-id="(\w+)"', page), "another"], [2, 3, 4, 1], strict=True)
    )
    (tmp_path / "r.json").write_text(
        json.dumps({"format": "s2hgrasp ratings", "format_version": 1, "ratings": ratings})
    )
    assert (
        "perceptual score: 3.00, from 3 ratings (1 more"
        in command(*line, "--ratings", tmp_path / "r.json").output
    )


def test_judged_hands_are_reused_until_the_network_or_the_code_changes(data, tmp_path, monkeypatch):
    config = load_config(write_config(tmp_path, data))
    config = replace(config, ranker=replace(config.ranker, views=2, hands_per_view=2))
    (tmp_path / "grasp").mkdir()
    (tmp_path / "grasp" / "fit.py").write_text("PRESS_M = 1")
    monkeypatch.setitem(judging.DECIDING_CODE, tmp_path, ("grasp",))
    network, ranker = load_weights()
    save_weights(config.train.weights_file, network, ranker)
    folder, objects = judged_folder(config), load_objects(data)
    (bottle,) = (item for item in objects if item.category == "bottle")
    judged = judge_hands(config, folder, objects, bottle)
    assert 0 < len(judged.hands) <= 4 and judged.outcomes[:, 0].any()
    monkeypatch.delattr(judging, "judge_for")
    np.testing.assert_equal(judge_hands(config, folder, objects, bottle), judged)

    save_weights(config.train.weights_file, network, Ranker())
    assert judged_folder(config) == folder
    (tmp_path / "grasp" / "fit.py").write_text("PRESS_M = 2")
    refitted = judged_folder(config)
    network.category.bias.data += 1
    save_weights(config.train.weights_file, network, ranker)
    assert len({folder, refitted, judged_folder(config)}) == 3


def test_the_ranker_learns_true_chances():
    torch.manual_seed(0)
    bones, hands = torch.zeros(6000, 16, 18), torch.zeros(6000, 20)
    hands[:, 0] = torch.randn(6000)
    chances = torch.stack([hands[:, 0].sigmoid(), torch.full((6000,), 0.8)], 1)
    outcomes = torch.bernoulli(chances)
    outcomes[outcomes[:, 0] == 0, 1] = UNKNOWN
    scores = fit_ranker(Ranker(), bones, hands, outcomes).chance(bones, hands)
    assert (scores - chances.prod(1)).abs().mean() < 0.04


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("train: {stepz: 3}", "unknown key train.stepz; choose from"),
        ("train: {steps: many}", "train.steps is 'many'"),
        ("train: {views_per_step: 0}", "train.views_per_step is 0"),
        ("data: {labels: {simulate: some}}", "choose from all, flat"),
        ("studies: {steps: 4}", "studies.steps is 4; it must be a list"),
        ("studies: {sweep: [{plain: 1}]}", "unknown key studies.sweep.plain"),
        ("data: 3", "data must hold the keys"),
        ("a: [", "parsing"),
        ("seed: !!python/object/apply:os.getpid []", "constructor"),
    ],
)
def test_a_wrong_config_names_its_fault(tmp_path, text, cause):
    (tmp_path / "c.yaml").write_text(text)
    with pytest.raises(InputError, match=cause):
        load_config(tmp_path / "c.yaml")


def test_damaged_or_foreign_weights_are_refused(tmp_path):
    whole = SHIPPED_WEIGHTS.read_bytes()
    with safe_open(SHIPPED_WEIGHTS, "pt") as file:
        facts = file.metadata()
    (tmp_path / "cut").write_bytes(whole[:-9])
    (tmp_path / "flipped").write_bytes(
        whole[:-9] + bytes(np.invert(np.frombuffer(whole[-9:], np.uint8)))
    )
    save_file(load_file(SHIPPED_WEIGHTS), tmp_path / "hand", facts | {"hand": "mano"})
    save_file(load_file(SHIPPED_WEIGHTS), tmp_path / "newer", facts | {"format_version": "9"})
    causes = {
        "cut": "unusable",
        "flipped": "damaged",
        "hand": "hand mano",
        "newer": "format is 9",
        "gone": "No such",
    }
    for name, cause in causes.items():
        with pytest.raises(InputError, match=cause):
            load_weights(tmp_path / name)
