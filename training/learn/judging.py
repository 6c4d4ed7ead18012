"""The ranker's examples: the pipeline's own hands, judged against the true mesh."""

import hashlib
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple
from zlib import crc32

import numpy as np

import s2hgrasp_ros
from s2hgrasp_ros.geometry.poses import invert_pose, transform_points, unit
from s2hgrasp_ros.grasp.candidates import Candidates
from s2hgrasp_ros.grasp.options import GraspOptions
from s2hgrasp_ros.kinematics.hand import default_hand
from s2hgrasp_ros.kinematics.posing import pose_hands
from s2hgrasp_ros.model.checkpoint import load_weights
from s2hgrasp_ros.plumbing.files import load_arrays, save_arrays
from s2hgrasp_ros.plumbing.rows import join_rows
from s2hgrasp_ros.scene import Scene

from ..config import Config
from ..dataset import LabelledObject
from ..evaluation.metrics import Judge
from ..evaluation.stages import UnrankedSearcher
from ..evaluation.trial import judge_for, shared_pipeline
from ..objects.distance import mesh_field
from ..simulation.views import simulate_window
from .soundness import soundness
from .state import weights_digest

FORMAT, FORMAT_VERSION = "s2hgrasp judged hands", 3
UNKNOWN = -1.0
CLICKED_SHARE = 0.12
SHIFTS, SHIFT_M, DEPTH_SHIFT_M = 8, 0.0013, 0.002
"""Hands are judged out of place, so that the ranker prefers those with room for error. These are
the spreads of a hand-eye error along each axis, and of a sensor's bias along its rays."""
FIELD_NODES = 200_000
_LIBRARY = Path(s2hgrasp_ros.__file__).parent
DECIDING_CODE = {
    _LIBRARY: ("fitting", "geometry", "grasp", "kinematics", "model", "scene"),
    Path(__file__).parent.parent: ("evaluation", "simulation"),
}
"""The folders whose code decides the hands, their features and their outcomes."""


class JudgedHands(NamedTuple):
    """G hands, as float32 arrays."""

    bones: np.ndarray
    hands: np.ndarray
    """These two are the ranker's inputs."""
    outcomes: np.ndarray
    """(G, 2) how surely each is sound; and whether it holds, or `UNKNOWN` if it was not dropped."""
    views: np.ndarray
    """(G,) the number of the view that each came from."""


def judged_folder(config: Config) -> Path:
    """Named by all that the hands depend on, so that none is reused after a change."""
    network = load_weights(config.train.weights_file)[0]
    settings = replace(config.ranker, objects=0, dropped_objects=0)  # More objects only add files.
    inputs = weights_digest(network), network.config, settings, config.seed
    digest = hashlib.sha256(repr(inputs).encode())
    folders = [root / name for root, names in DECIDING_CODE.items() for name in names]
    own = Path(__file__), Path(__file__).with_name("soundness.py")
    for path in (*own, *(path for folder in folders for path in sorted(folder.glob("*.py")))):
        digest.update(path.read_bytes())
    return config.train.folder / "judged" / digest.hexdigest()[:16]


def _options(scene: Scene, rng: np.random.Generator) -> GraspOptions:
    """Some views get a click high on the object, where its necks, rims and handles are."""
    seen = [each.points for each in scene.objects if each.id in scene.targets]
    if not seen or rng.random() > CLICKED_SHARE:
        return GraspOptions()
    points = seen[0][rng.integers(len(seen[0]), size=4)]
    return GraspOptions(grasp_point=points[(points @ scene.plane[:3]).argmax()])


def _shifts_m(to_sensor: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """(SHIFTS, 3) in opposite pairs."""
    shifts_m = rng.normal(0, SHIFT_M, (SHIFTS // 2, 3))
    shifts_m += rng.normal(0, DEPTH_SHIFT_M, (SHIFTS // 2, 1)) * unit(to_sensor)
    return np.vstack([shifts_m, -shifts_m])


def _drop(judge: Judge, skins: np.ndarray, table_from_mesh: np.ndarray, count: int) -> np.ndarray:
    """(G,) whether the first `count` sound hands hold. Their skins are in the mesh's frame."""
    holds, faces = np.full(len(skins), UNKNOWN), default_hand().faces
    for n, skin in enumerate(transform_points(table_from_mesh, skins[: 3 * count])):
        if (holds != UNKNOWN).sum() < count and judge.touch(skin, faces, table_from_mesh).sound:
            holds[n] = judge.holds(skin, faces, table_from_mesh, hasty=True)
    return holds


def judge_hands(
    config: Config, folder: Path, pool: Sequence[LabelledObject], job: tuple[LabelledObject, int]
) -> JudgedHands:
    """Hands from several views of an object, of which a number in each view are dropped.

    They are kept in `folder`, and read from there.
    """
    item, drops = job
    key = crc32(item.vertices.tobytes(), crc32(item.name.encode()))
    path = folder / f"{key:08x}-{drops}.npz"
    if path.exists():
        arrays = load_arrays(path, FORMAT, FORMAT_VERSION)
        return JudgedHands(*(arrays[name] for name in JudgedHands._fields))
    # The old ranker must not choose what the new one learns from.
    searcher = UnrankedSearcher(shared_pipeline(config.train.weights_file, folder.name).searcher)
    rng = np.random.default_rng([config.seed, key])
    rows: list[tuple] = []
    field = mesh_field(item.vertices, item.faces, FIELD_NODES)
    windows = (simulate_window(item, pool, rng) for _ in range(config.ranker.views))
    with judge_for(item, config.data.folder / "convex") if drops else nullcontext() as judge:
        for view, (_, frame, scene) in enumerate(filter(None, windows)):
            (search,) = searcher(scene, 1, int(rng.integers(2**31)), _options(scene, rng))
            hands = join_rows(Candidates, [hands for hands, _ in search.rounds])
            hands = hands.take(rng.permutation(len(hands.angles))[: config.ranker.hands_per_view])
            if not len(hands.angles):
                continue
            mesh_from_camera = invert_pose(frame.table_from_mesh) @ frame.table_from_camera
            pose = mesh_from_camera @ search.target.input_from_object
            skins = pose_hands(pose @ hands.wrist_poses, hands.angles)[0]
            sound = soundness(
                field, frame.table_from_mesh[2], skins, transform_points(pose, hands.centres_m),
                _shifts_m(mesh_from_camera[:3, 3], rng),
            ).mean(0)  # fmt: skip
            holds = (
                _drop(judge, skins, frame.table_from_mesh, drops) if judge else 0 * sound + UNKNOWN
            )
            outcomes, views = np.c_[sound, holds], np.full(len(sound), view)
            rows += zip(hands.bone_features, hands.hand_features, outcomes, views, strict=True)
    columns = range(len(JudgedHands._fields))
    judged = JudgedHands(*(np.array([row[n] for row in rows], np.float32) for n in columns))
    save_arrays(path, FORMAT, FORMAT_VERSION, judged._asdict())
    return judged
