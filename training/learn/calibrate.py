"""Trains the ranker on the pipeline's own hands, as judged against the true mesh."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from s2hgrasp_ros.errors import InputError
from s2hgrasp_ros.model.checkpoint import load_weights, save_weights
from s2hgrasp_ros.model.ranker import Ranker

from ..config import Config
from ..dataset import LabelledObject, load_objects
from ..parallel import run_jobs
from .judging import UNKNOWN, JudgedHands, judge_hands, judged_folder

BATCH, FEWEST_DROPS, NEIGHBOUR_POOL = 256, 200, 30
PASSES, LEARNING_RATE = 30, 2e-3
"""Over the judged hands. With more, the ranker learns them by heart."""
SCAN_EVERY, SCALE_EVERY = 3, 5
"""One object in three is a scan, while they last. One in five is kept back to scale the scores."""
BEST_OF_VIEW = 3
"""Scores are scaled on each view's best hands: the highest of many estimates errs upward."""


def _loss(logits: Tensor, outcomes: Tensor) -> Tensor:
    """The mean log loss of each of the two outcomes, where it is known."""
    known = outcomes != UNKNOWN
    losses = functional.binary_cross_entropy_with_logits(
        logits, outcomes.clamp(0), reduction="none"
    )
    return ((losses * known).sum(0) / known.sum(0).clamp(1)).sum()


def _stack(parts: Sequence[JudgedHands]) -> list[Tensor]:
    """The features, and the outcomes with room for error: real rigs are never exact."""
    bones, hands, outcomes, soundness, _ = map(np.concatenate, zip(*parts, strict=True))
    outcomes[:, 0] = soundness
    return [torch.from_numpy(column) for column in (bones, hands, outcomes)]


def _best_of_each_view(ranker: Ranker, part: JudgedHands) -> JudgedHands:
    chances = ranker.chance(*_stack([part])[:2]).detach().numpy()
    better = (part.views[:, None] == part.views) & (chances[:, None] < chances)
    return JudgedHands(*(column[better.sum(1) < BEST_OF_VIEW] for column in part))


def fit_ranker(ranker: Ranker, bones: Tensor, hands: Tensor, outcomes: Tensor) -> Ranker:
    """Train a ranker further, in place, on the columns of `JudgedHands`, and return it."""
    optimiser = torch.optim.AdamW(ranker.parameters(), weight_decay=0.7)
    steps = PASSES * len(hands) // BATCH
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, LEARNING_RATE, steps)
    for _ in range(steps):
        rows = torch.randint(len(hands), (BATCH,))
        # The noise stops it from recognising single objects by their size.
        noisy = (part[rows] + 0.12 * torch.randn_like(part[rows]) for part in (bones, hands))
        optimiser.zero_grad()
        _loss(ranker(*noisy), outcomes[rows]).backward()
        optimiser.step()
        schedule.step()
    return ranker


def _rescale(ranker: Ranker, bones: Tensor, hands: Tensor, outcomes: Tensor) -> None:
    """Platt scaling, folded into the last layer."""
    logits = ranker(bones, hands).detach()
    gain, shift = torch.ones(2, requires_grad=True), torch.zeros(2, requires_grad=True)
    optimiser = torch.optim.Adam([gain, shift], 0.02)
    for _ in range(300):
        optimiser.zero_grad()
        _loss(logits * gain + shift, outcomes).backward()
        optimiser.step()
    last: Any = ranker.head[-1]
    last.weight.data *= gain.data[:, None]
    last.bias.data = last.bias.data * gain.data + shift.data


def ranker_objects(config: Config) -> list[LabelledObject]:
    """The objects that `calibrate` judges. No held-out scan is among them."""
    objects = load_objects(config.data.folder)
    scans = [item for item in objects if item.scanned and item.split == "train"]
    models = [item for item in objects if not item.scanned and item.split != "test"]
    models.sort(key=lambda item: item.split != "validation")
    for number, scan in enumerate(scans):
        models.insert(SCAN_EVERY * number, scan)
    return models[: config.ranker.objects]


def calibrate_ranker(config: Config, workers: int | None) -> Path:
    """Tunes the shipped ranker to the run's network, and writes it into the run's weights.

    Judged hands are kept, so a stopped run resumes.
    """
    weights, objects = config.train.weights_file, ranker_objects(config)
    work = partial(judge_hands, config, judged_folder(config), objects[:NEIGHBOUR_POOL])
    parts = [part for part in run_jobs(work, objects, workers, "judging") if len(part.hands)]
    fitting = [part for n, part in enumerate(parts) if n % SCALE_EVERY]
    if sum((part.outcomes[:, 1] != UNKNOWN).sum() for part in fitting) < FEWEST_DROPS:
        raise InputError(
            f"fewer than {FEWEST_DROPS} hands could be simulated, too few to fit a ranker; "
            "the weights keep the one that they have"
        )
    torch.manual_seed(config.seed)
    ranker = fit_ranker(load_weights()[1], *_stack(fitting))
    kept_back = [_best_of_each_view(ranker, part) for part in parts[::SCALE_EVERY]]
    _rescale(ranker, *_stack(kept_back))
    save_weights(weights, load_weights(weights)[0], ranker)
    return weights
