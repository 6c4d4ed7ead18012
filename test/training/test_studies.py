"""Judging other hands than the pipeline's answer, and the studies that are made of that."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
import trimesh
from s2hgrasp_ros.training.cli import app
from s2hgrasp_ros.training.config import load_config
from s2hgrasp_ros.training.dataset import load_objects, object_shard, save_objects
from s2hgrasp_ros.training.evaluation import trial
from s2hgrasp_ros.training.evaluation.exchange import read_hands
from s2hgrasp_ros.training.evaluation.metrics import Verdict
from s2hgrasp_ros.training.evaluation.stages import BorrowingSearcher, UnrankedSearcher
from s2hgrasp_ros.training.evaluation.summary import summarise
from s2hgrasp_ros.training.learn.batches import Examples
from s2hgrasp_ros.training.simulation.shards import render_views
from s2hgrasp_ros.training.studies import rows
from s2hgrasp_ros.training.studies.cvae import CVAELosses, GraspCVAE
from s2hgrasp_ros.training.studies.runs import short_runs
from s2hgrasp_ros.training.studies.table import section
from staging import can, stage
from torch.utils.data import default_collate
from typer.testing import CliRunner

from s2hgrasp_ros.errors import InputError
from s2hgrasp_ros.grasp.options import GraspOptions
from s2hgrasp_ros.model.checkpoint import load_weights, save_weights
from s2hgrasp_ros.model.config import ModelConfig
from s2hgrasp_ros.pipeline import GraspPipeline
from s2hgrasp_ros.scene import find_scene

ROOT = Path(__file__).parents[2]
TINY = """
data: {{folder: {0}}}
model: {{fine_channels: 4, coarse_channels: 8, width: 16, scene_layers: 1, decoder_layers: 1}}
train: {{folder: {0}/runs, steps: 2, views_per_step: 1, grasps_per_view: 4}}
studies: {{views: 1, samples: 1, repeats: 1, sweep: [{{plane: 1}}], steps: [4], neighbours: [1],
          samples_by_steps: 1}}
"""


def command(*arguments):
    line = [*map(str, arguments), "--workers=1"]
    return CliRunner().invoke(app, line, catch_exceptions=False).output


@pytest.fixture(scope="module")
def config(tmp_path_factory):
    """The first release's two objects to train on, and two boxes to test on."""
    folder = shutil.copytree(ROOT / "test/released/dataset", tmp_path_factory.mktemp("s") / "data")
    item, boxes = load_objects(folder)[0], []
    standing = replace(item.labels, table_from_mesh=np.eye(4)[None], chances=np.ones(1))
    for name, height_m in (("low", 0.05), ("tall", 0.14)):
        box = trimesh.creation.box(bounds=[(-0.025, -0.025, 0), (0.025, 0.025, height_m)])
        shape = {"vertices": box.vertices, "faces": box.faces, "labels": standing}
        boxes.append(replace(item, name=name, split="test", **shape))
    save_objects(object_shard(folder, 1), boxes)
    (folder / "c.yaml").write_text(TINY.format(folder))
    render_views(load_config(folder / "c.yaml"), 1)
    return folder / "c.yaml"


def evaluate(config, out, *options):
    text = command("evaluate", config, "--out", out, "--views=1", "--judged=1", *options)
    if not (out / "report.json").exists():
        return text, None
    return text, json.loads((out / "report.json").read_text())


def test_raw_samples_are_all_judged_and_have_no_scores(config, tmp_path):
    text, report = evaluate(config, tmp_path, "--hands=raw", "--judged=2", "--neighbours=1")
    assert "| all samples | 2 |" in text and "top grasp" not in text
    assert [[g["score"] for g in view["grasps"]] for view in report["views"]] == [[None] * 2] * 2
    assert report["overall"]["all"]["contact_percent"]["mean"] >= 50
    assert "score_percent" not in report["overall"]["all"] and not report["calibration"]


def test_unranked_hands_owe_nothing_to_the_ranker(tmp_path):
    network, ranker = load_weights()
    ranker.head[-1].bias.data -= 100
    save_weights(tmp_path / "doubting", network, ranker)
    scene = find_scene(stage(can()).cloud)
    usual, doubting = trial.shared_pipeline(None), GraspPipeline.load(tmp_path / "doubting")
    assert not len(doubting.grasp(scene).scores)
    one, other = (
        GraspPipeline(UnrankedSearcher(p.searcher)).grasp(scene) for p in (usual, doubting)
    )
    assert len(one.scores) > 1
    np.testing.assert_array_equal(one.wrist_poses, other.wrist_poses)


def test_borrowed_samples_are_the_other_objects_own(config):
    objects, usual = load_objects(config.parent)[2:], trial.shared_pipeline(None).searcher
    protocol = trial.Protocol(hands="borrowed")
    low, tall = (trial.stage_view(item, 0, protocol, ())[1] for item in objects)

    def drawn(searcher, scene):
        (batch,) = searcher.begin(scene, GraspOptions(), 0)
        return searcher.sample(batch, [0], 8, 2)[0]

    borrower = trial.borrowing(protocol, objects, objects[0])(usual, 0)
    np.testing.assert_array_equal(drawn(borrower, low), drawn(usual, tall))
    assert not np.allclose(drawn(borrower, low), drawn(usual, low), atol=0.01)
    # The whole search goes through it: borrowing from itself changes nothing, and else it does.
    own, lent, same = (
        GraspPipeline(each).grasp(low).wrist_poses
        for each in (usual, borrower, BorrowingSearcher(usual, low, "right"))
    )
    assert len(own) and np.array_equal(own, same) and not np.array_equal(own, lent)
    with pytest.raises(InputError, match="no object but low"):
        trial.borrowing(protocol, objects[:1], objects[0])(usual, 0)


def test_hands_from_files_get_the_verdicts_that_the_pipeline_gets(config, tmp_path):
    views, hands = tmp_path / "views", tmp_path / "hands"
    ours = evaluate(config, tmp_path / "ours", "--save-views", views)[1]["views"]
    low, tall = sorted(views.iterdir())
    with np.load(low) as view:
        assert view["cloud"].shape == (*view["on_object"].shape, 3)
        seed = trial.sampling_seed(trial.Protocol(views=1), "low", 0)
        trial.shared_pipeline(None)(view["cloud"], seed=seed).save(hands / low.name)
    theirs = evaluate(config, tmp_path / "theirs", "--hands-from", hands)[1]["views"]
    assert theirs[0]["grasps"] == ours[0]["grasps"] != []
    assert theirs[1]["grasps"] == [] and "no file" in theirs[1]["message"]

    # Any closed mesh will do for a hand. This one is far from the object.
    ball = trimesh.creation.icosphere(1, 0.05)
    np.savez(hands / tall.name, vertices=ball.vertices[None], faces=ball.faces)
    (hands / low.name).unlink()
    (grasp,) = evaluate(config, tmp_path / "ball", "--hands-from", hands)[1]["views"][1]["grasps"]
    assert grasp["displacement_m"] == pytest.approx(0.1068, abs=1e-3) and not grasp["contact"]
    assert "no file here" in evaluate(config, tmp_path, "--hands-from", hands, "--seed=1")[0]
    assert "no pipeline" in evaluate(config, tmp_path, "--hands-from", hands, "--hands=raw")[0]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda v, f: {"vertices": v}, "lacks faces"),
        (lambda v, f: {"vertices": v[0], "faces": f}, "shape"),
        (lambda v, f: {"vertices": v * np.nan, "faces": f}, "not finite"),
        (lambda v, f: {"vertices": v * 1000, "faces": f}, "not in metres"),
        (lambda v, f: {"vertices": v, "faces": f + 1}, "do not name"),
        (lambda v, f: {"vertices": v, "faces": f[1:]}, "must be closed"),
        (lambda v, f: {"vertices": v, "faces": f[:, ::-1]}, "face outward"),
        (lambda v, f: {"vertices": v, "faces": f, "scores": [2.0]}, "from 0 to 1"),
    ],
)
def test_a_wrong_file_of_hands_names_its_fault(tmp_path, change, cause):
    ball = trimesh.creation.icosphere(1, 0.05)
    np.savez(tmp_path / "h.npz", **change(ball.vertices[None], ball.faces))
    with pytest.raises(InputError, match=cause):
        read_hands(tmp_path / "h.npz")


def test_quick_verdicts_agree_on_success_and_displacement(config):
    item, figures = load_objects(config.parent)[2], []
    for quick in (False, True):
        for hands, judged in (("raw", 3), ("ranked", 1)):
            protocol = trial.Protocol(views=1, judged=judged, hands=hands, quick=quick)
            (outcome,) = trial.run_object(protocol, (), item)
            figures += [(each.success, each.displacement_m) for each in outcome.verdicts]
    assert len(figures) == 8 and figures[:4] == figures[4:]


def outcome(name, held, **changes):
    verdicts = [Verdict(0, 0, 0, True, True, 0.01, 0.01, 0.01 if h else 0.1) for h in held]
    return trial.Outcome(name, "", 0, "", [], verdicts, False, None, trial.NO_PICTURE, **changes)


def test_an_unanswered_view_fails_every_raw_sample_that_it_owed():
    report = summarise([outcome("a", [True] * 4, owed=4), outcome("b", [], owed=4)])
    assert report["overall"]["all"]["success_percent"]["mean"] == 50


def test_only_a_difference_that_holds_over_objects_is_bold():
    held = {"base": [1, 0] * 10, "shuffled": [0, 1] * 10, "better": [1] * 20}
    outcomes = {k: [outcome(str(n), [h]) for n, h in enumerate(v)] for k, v in held.items()}
    lines = section(outcomes, {"base": "", "shuffled": "base", "better": "base"}).splitlines()
    assert "| 50 (" in lines[3] and "**" not in lines[3]
    assert "| **100** (100 to 100) |" in lines[4] and lines[4].count("**") == 2


def test_the_baseline_learns_hands_that_its_prior_then_draws(config):
    torch.manual_seed(0)
    batch = default_collate([Examples(config.parent, "train", 8, 0)[0]])
    network = GraspCVAE(ModelConfig(4, 8, 16, 1, 1, 1))
    with torch.no_grad():
        seen = network.perceive(batch.voxels, batch.context).condition
    clean = network.denoiser.coding.normalise(batch.wrist_poses, batch.angles, seen.box_size_m)

    def miss_m():
        wrists = network.sample(seen, None, torch.randn(1, 1, 32, 29))[1]
        return torch.cdist(wrists, batch.wrist_poses[0, :, :3, 3]).amin(1).median()

    before_m, optimiser = miss_m(), torch.optim.Adam(network.parameters(), 5e-3)
    for _ in range(200):
        predicted, cost = CVAELosses(network).reconstruct(clean, seen, batch.guidance)
        ((predicted - clean).abs().mean() + cost.mean()).backward()
        optimiser.step()
        optimiser.zero_grad()
    assert miss_m() < 0.5 * before_m


def test_the_shipped_configuration_holds_each_of_the_papers_studies():
    config = load_config(ROOT / "config/training/studies.yaml")
    runs = {run.name: run.config.train for run in short_runs(config)}
    assert len({train.folder for train in runs.values()}) == len(runs) == 9
    assert len({(train.steps, train.views_per_step) for train in runs.values()}) == 1
    assert runs["No GCP"].losses == replace(runs["Full"].losses, classification=0)
    assert runs["No plane loss"].losses == replace(runs["Full"].losses, plane=0)
    assert runs["GraspCVAE"].losses.completion == 0 and runs["GraspCVAE"].object_points == "visible"
    assert {4, 20} <= set(config.studies.steps) and config.data.meshes is config.data.scans is None


def test_the_studies_write_their_table_and_redo_only_what_changed(config, tmp_path, monkeypatch):
    line = ["studies", config, "--data", config.parent, "--out", tmp_path]
    command(*line)
    table = (tmp_path / "table.md").read_text()
    assert table.startswith("2 test objects") and table.count(" to ") == 6 * (7 + 1 + 4)
    for name in ("No GCP", "GraspCVAE", "Weights: plane 1", "4 steps", "Fitted and ranked"):
        assert f"\n| {name} |" in table

    judged, judge_views = [], rows.judge_views
    monkeypatch.setattr(rows, "judge_views", lambda *a: judged.append(a[0]) or judge_views(*a))
    trained = {path: path.stat().st_mtime_ns for path in tmp_path.glob("*/weights.safetensors")}
    min(tmp_path.glob("outcomes/*/*.json")).unlink()
    command(*line)
    assert len(judged) == 1 and (tmp_path / "table.md").read_text() == table
    command(*line, "--weights", tmp_path / "full" / "weights.safetensors")
    assert len(judged) == 1 + 2 * 5
    assert len(trained) == 7 and all(p.stat().st_mtime_ns == t for p, t in trained.items())
    assert "unusable weights" in command(*line, "--weights", config)
