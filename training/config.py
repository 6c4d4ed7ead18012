"""One YAML file describes a dataset and the training on it."""

from dataclasses import dataclass, field, fields, is_dataclass
from pathlib import Path
from typing import Any, Literal, get_args, get_origin, get_type_hints

import yaml

from s2hgrasp_ros.errors import InputError
from s2hgrasp_ros.model.config import ModelConfig


@dataclass(frozen=True)
class LabelConfig:
    grasps: int = 60
    """For each object, shared among its resting poses."""
    fits_per_grasp: int = 4
    least_fits: int = 60
    simulate: Literal["all", "flat"] = "flat"
    """`flat` trusts firm grips, and simulates only where a thing lying flat has too few."""
    simulations_per_grasp: float = 0.25


@dataclass(frozen=True)
class DataConfig:
    folder: Path = Path("data/default")
    meshes: Path | None = None
    """Its models are trained on, and its scans are held out."""
    scans: Path | None = None
    """Scans to train on, but for one family of look-alikes in eight."""
    metres_per_unit: float | None = None
    mesh_copies: int = 6
    """Each training mesh is used as it is, then stretched at random for the other copies."""
    generated_objects: int = 3800
    views_per_object: int = 56
    labels: LabelConfig = field(default_factory=LabelConfig)


@dataclass(frozen=True)
class LossWeights:
    parameters: float = 1.0
    completion: float = 2.0
    classification: float = 0.02
    contact_map: float = 0.3
    penetration: float = 0.1
    plane: float = 0.1
    grip: float = 0.0
    """Not the paper's: it brings a trained network's samples onto the true shape."""

    def __post_init__(self) -> None:
        if not any(vars(self).values()):
            raise ValueError("the losses' weights are all 0")


@dataclass(frozen=True)
class TrainConfig:
    folder: Path = Path("runs/default")
    start_from: Path | None = None
    """Weights to fine-tune; `shipped` names the package's own."""
    steps: int = 50_000
    views_per_step: int = 16
    """For each process."""
    grasps_per_view: int = 16
    self_trained_views: int = 0
    """Of a step's views, those on which the network's own verified samples join the labels."""
    learning_rate: float = 2e-3
    decay_share: float = 0.84
    """The last part of the run, over which the learning rate falls to nothing."""
    save_every: int = 500
    loader_workers: int | None = None
    """For each process. By default none on a CPU, and a share of the cores to feed a GPU."""
    losses: LossWeights = field(default_factory=LossWeights)
    object_points: Literal["completed", "visible"] = "completed"
    """What the contact-map and penetration losses see. `completed` includes the visible points."""

    @property
    def weights_file(self) -> Path:
        return self.folder / "weights.safetensors"


@dataclass(frozen=True)
class RankerConfig:
    objects: int = 1100
    """Training scans, the generated validation objects, then training objects."""
    views: int = 3
    """For each object."""
    hands_per_view: int = 8
    drops_per_view: int = 7


@dataclass(frozen=True)
class StudiesConfig:
    objects: int = 100
    views: int = 2
    """For each object."""
    samples: int = 4
    """Raw samples judged in each view, for each short run."""
    repeats: int = 2
    """Runs of the full model, each with its own seed: they show what chance alone does."""
    sweep: tuple[LossWeights, ...] = ()
    steps: tuple[int, ...] = (4, 10, 20)
    """Denoising steps to try with the given weights."""
    samples_by_steps: int = 2
    neighbours: tuple[int, ...] = (0,)
    """The stages of the pipeline are judged among each of these numbers of neighbours."""


@dataclass(frozen=True)
class Config:
    seed: int = 0
    data: DataConfig = field(default_factory=DataConfig)
    model: ModelConfig = field(default_factory=ModelConfig)
    train: TrainConfig = field(default_factory=TrainConfig)
    ranker: RankerConfig = field(default_factory=RankerConfig)
    studies: StudiesConfig = field(default_factory=StudiesConfig)


_MAY_BE_ZERO = (
    "seed",
    "data.generated_objects",
    "train.loader_workers",
    "train.self_trained_views",
    "studies.neighbours",
)


def _convert(kind: Any, value: Any, key: str) -> Any:
    if is_dataclass(kind):
        names = [item.name for item in fields(kind)]
        if not isinstance(value, dict | None):
            raise ValueError(f"{key or 'the file'} must hold the keys {', '.join(names)}")
        value, kinds, prefix = value or {}, get_type_hints(kind), f"{key}." * bool(key)
        for name in value.keys() - set(names):
            raise ValueError(f"unknown key {prefix}{name}; choose from {', '.join(names)}")
        return kind(**{n: _convert(kinds[n], v, prefix + n) for n, v in value.items()})  # type: ignore[operator]
    choices = get_args(kind)
    if get_origin(kind) is Literal:
        if value not in choices:
            raise ValueError(f"{key} is {value!r}; choose from {', '.join(choices)}")
        return value
    if get_origin(kind) is tuple:
        if not isinstance(value, list):
            raise ValueError(f"{key} is {value!r}; it must be a list")
        return tuple(_convert(choices[0], each, key) for each in value)
    if choices:
        return None if value is None else _convert(choices[0], value, key)
    if kind is Path and isinstance(value, str):
        return Path(value).expanduser()
    try:
        # YAML reads 1e-3 as text, so numbers go through text.
        converted = kind(str(value))
    except ValueError:
        converted = None
    may_be_zero = kind is float or key in _MAY_BE_ZERO
    if kind is Path or converted is None or not (1 - may_be_zero) <= converted < float("inf"):
        number = f"a {'whole ' * (kind is int)}number, {1 - may_be_zero} or more"
        raise ValueError(f"{key} is {value!r}; it must be {'a path' if kind is Path else number}")
    return converted


def load_config(path: Path) -> Config:
    try:
        config: Config = _convert(Config, yaml.safe_load(path.read_bytes()), "")
    except (OSError, ValueError, yaml.YAMLError) as error:
        raise InputError(f"{path}: {' '.join(str(error).split())}") from error
    return config
