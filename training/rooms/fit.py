"""Train segmentation's networks: `python -m s2hgrasp_ros.training.rooms.fit`.

The grouping network's own merges decide which pairs it meets later, so it learns in stages: first
from the pairs that a teacher who knows the truth leaves, then from those that it leaves itself.
"""

from collections.abc import Iterable
from contextlib import ExitStack
from itertools import islice
from pathlib import Path
from typing import Annotated, NamedTuple

import numpy as np
import torch
import typer
from numpy.random import Generator
from safetensors.numpy import load_file, save
from torch.nn import functional
from tqdm import tqdm

from s2hgrasp_ros.plumbing.file_kinds import SAFETENSORS
from s2hgrasp_ros.plumbing.files import atomic_write, is_other_kind
from s2hgrasp_ros.scene.grouping import PairScorer, group_patches
from s2hgrasp_ros.scene.network import CONTEXT, LAYERS, PairNetwork, forward

from ..simulation.cells import mixed_cells
from ..simulation.stock import Stock
from .classifiers import fit_objects, fit_supports
from .examples import Example, examples_of
from .optimise import Weights, initial_weights, optimise

WEIGHT_DECAY = 0.03
STAGES, TUNING_STAGES = (
    ((2, 0.005), (3, 0.005), (4, 0.0025), (8, 0.0017)),
    ((4, 0.003), (5, 0.0015)),
)
"""Each stage's epochs and learning rate: from nothing, and from trained weights."""
SUPPORT_EPOCHS, OBJECT_EPOCHS, ENSEMBLE = 24, 14, 3
GROUPING_NOISES = (0.0, 1.0)
"""On the logits. The object networks also learn from things that are wrongly split or merged."""


class LabelledPairs(NamedTuple):
    """One round of one scene: pairs (E, 2), their features, truth (E,) and weights (E,)."""

    pairs: np.ndarray
    features: np.ndarray
    same: np.ndarray
    weights: np.ndarray


def noisy(network: PairNetwork, spread: float, rng: Generator) -> PairScorer:
    """The network, with noise of this spread on its logits."""
    return lambda *pairs: rng.normal(network.score_pairs(*pairs), spread).astype(np.float32)


def roll_out(example: Example, network: PairNetwork | None, rng: Generator) -> list[LabelledPairs]:
    """The pairs of each round, as the network groups one scene, or as a hesitant teacher does."""
    rounds = []

    def score_pairs(pairs: np.ndarray, features: np.ndarray, groups: np.ndarray) -> np.ndarray:
        same, weights = example.pair_labels(pairs, groups)
        rounds.append(LabelledPairs(pairs, features.astype("f2"), same, weights.astype("f4")))
        if network is None:
            return rng.normal(np.where(same, 1.5, -6), 1.5).astype(np.float32)
        return noisy(network, 0.4, rng)(pairs, features, groups)

    group_patches(example.patches, example.visibility, score_pairs)
    # The first round has most of the pairs, and the easiest.
    return rounds if rng.random() < 0.35 else rounds[1:]


def pair_logits(weights: Weights, features: torch.Tensor, pairs: torch.Tensor) -> torch.Tensor:
    """(E,) as `PairNetwork.score_pairs`, with gradients."""
    ends = pairs.reshape(-1)

    def pool(messages: torch.Tensor) -> torch.Tensor:
        messages = messages.reshape(-1, CONTEXT)
        sums = messages.new_zeros(int(ends.max()) + 1, CONTEXT).index_add(0, ends, messages)
        return (sums.index_select(0, ends) - messages).log1p().reshape(len(pairs), -1)

    logits: torch.Tensor = forward(weights, features, pool)
    return logits


def _pair_loss(weights: Weights, rounds: list[LabelledPairs]) -> torch.Tensor:
    starts = np.cumsum([0, *(item.pairs.max() + 1 for item in rounds)])
    rounds = [r._replace(pairs=r.pairs + start) for r, start in zip(rounds, starts, strict=False)]
    pairs, features, same, matter = (
        torch.from_numpy(np.concatenate(part)) for part in zip(*rounds, strict=True)
    )
    logits = pair_logits(weights, features.float(), pairs)
    return functional.binary_cross_entropy_with_logits(logits, same.float(), matter) / matter.mean()


def fit_pairs(
    examples: list[Example],
    stages: Iterable[tuple[int, float]],
    rng: Generator,
    network: PairNetwork | None = None,
) -> PairNetwork:
    """Train on from `network`; or from nothing, with a teacher on a quarter of the scenes."""
    for epochs, rate in stages:
        chosen = examples if network else examples[::4]
        rounds = [item for example in chosen for item in roll_out(example, network, rng)]
        start = network.weights if network else initial_weights(LAYERS, rng)
        network = PairNetwork(optimise(start, rounds, _pair_loss, epochs, rate, WEIGHT_DECAY, rng))
    assert network is not None
    return network


def main(
    out: Annotated[Path, typer.Argument(dir_okay=False)],
    meshes: Path | None = None,
    scans: Path | None = None,
    classifiers: Annotated[
        Path | None, typer.Option(help="Also write the support and object networks, to this file.")
    ] = None,
    start: Annotated[
        Path | None, typer.Option(exists=True, dir_okay=False, help="Grouping weights to tune.")
    ] = None,
    shots: Annotated[int, typer.Option(min=16)] = 12000,
    seed: int = 0,
) -> None:
    """Write grouping weights to OUT, from generated objects and those in MESHES and SCANS."""
    if meshes and not any(meshes.glob("*.ply")):
        raise typer.BadParameter(f"{meshes} holds no .ply file", param_hint="--meshes")
    paths = [out, *filter(None, [classifiers])]
    if len({path.resolve() for path in paths}) < len(paths):
        raise typer.BadParameter("it is the same file as OUT", param_hint="--classifiers")
    for path in paths:
        if is_other_kind(path, SAFETENSORS):
            raise typer.BadParameter(f"{path} exists, and is another kind of file")
    rng, first = np.random.default_rng(seed), PairNetwork(load_file(start)) if start else None
    torch.manual_seed(seed)
    # Opened first, so that a path that cannot be written wastes no training.
    with ExitStack() as stack:
        streams = [stack.enter_context(atomic_write(path)) for path in paths]
        cells = islice(mixed_cells(Stock(False, 400, meshes, scans), rng), shots)
        views = [
            examples_of(cell, varied)
            for cell in tqdm(cells, total=shots, disable=None)
            for varied in (None, rng)
        ]
        examples = [example for _, example in views if example]
        network = fit_pairs(examples, TUNING_STAGES if first else STAGES, rng, first)
        files = [network.weights]
        if classifiers:
            groups = [
                example.object_labels(noisy(network, spread, rng))
                for example in examples
                for spread in GROUPING_NOISES
            ]
            both = {"supports": fit_supports([f for f, _ in views if f], SUPPORT_EPOCHS, rng)}
            for member in range(ENSEMBLE):
                both[f"objects{member}"] = fit_objects(groups, OBJECT_EPOCHS, rng)
            files += [{f"{p}.{k}": w for p, net in both.items() for k, w in net.weights.items()}]
        for stream, weights in zip(streams, files, strict=True):
            stream.write(save({name: w.astype(np.float16) for name, w in weights.items()}))


if __name__ == "__main__":
    typer.run(main)
