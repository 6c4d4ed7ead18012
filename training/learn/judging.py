"""The ranker's examples: the pipeline's own hands, judged against the true mesh."""

import hashlib
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple
from zlib import crc32

import numpy as np
from scipy.special import expit

import s2hgrasp_ros
from s2hgrasp_ros.geometry.poses import transform_points, unit
from s2hgrasp_ros.grasp.options import GraspOptions
from s2hgrasp_ros.kinematics.hand import default_hand
from s2hgrasp_ros.kinematics.posing import pose_hands
from s2hgrasp_ros.model.checkpoint import load_weights
from s2hgrasp_ros.plumbing.files import load_arrays, save_arrays
from s2hgrasp_ros.scene import Scene

from ..config import Config
from ..dataset import LabelledObject
from ..evaluation.metrics import Touch
from ..evaluation.trial import Protocol, judge_for, shared_pipeline, stage_view
from .state import weights_digest

FORMAT, FORMAT_VERSION = "s2hgrasp judged hands", 2
UNKNOWN = -1.0
SIMPLE_SHARE, CLUTTER_SHARE, MISPLACED_SHARE = 0.12, 0.35, 0.4
"""The shares of views by the simple sensor, among neighbours, and with a hand-eye error."""
CLICKED_SHARE = 0.15
HAND_EYE_ERRORS_M = (0.001, 0.005)
SHIFTS, SHIFT_M = 2, 0.003
"""Each hand is also judged this far off, so that the ranker prefers those with room for error."""
NEAR_MISS_M, SOFTNESS_M = 0.0045, 0.0008
"""A sound hand that sinks in this far counts half."""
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
    """(G, 2) whether each is sound, and whether it holds, or `UNKNOWN` if it was not dropped."""
    soundness: np.ndarray
    """(G,) from 0 to 1: how surely it is sound, as it lies and when shifted a little."""
    views: np.ndarray
    """(G,) the number of the view that each came from."""


def judged_folder(config: Config) -> Path:
    """Named by all that the hands depend on, so that none is reused after a change."""
    network = load_weights(config.train.weights_file)[0]
    settings = replace(config.ranker, objects=0)  # More objects only add files.
    inputs = weights_digest(network), network.config, settings, config.seed
    digest = hashlib.sha256(repr(inputs).encode())
    folders = [root / name for root, names in DECIDING_CODE.items() for name in names]
    for path in [Path(__file__), *(p for f in folders for p in sorted(f.glob("*.py")))]:
        digest.update(path.read_bytes())
    return config.train.folder / "judged" / digest.hexdigest()[:16]


def _conditions(seed: int, rng: np.random.Generator) -> Protocol:
    return Protocol(
        seed=seed + 1,  # Evaluation's views stay unseen.
        sensor="simple" if rng.random() < SIMPLE_SHARE else "realistic",
        neighbours=int(rng.integers(1, 4)) * (rng.random() < CLUTTER_SHARE),
        calibration_error_m=rng.uniform(*HAND_EYE_ERRORS_M) * (rng.random() < MISPLACED_SHARE),
    )


def _options(scene: Scene, rng: np.random.Generator) -> GraspOptions:
    """Some views get a click high on the object, where its necks, rims and handles are."""
    seen = [each.points for each in scene.objects if each.id in scene.targets]
    if not seen or rng.random() > CLICKED_SHARE:
        return GraspOptions()
    points = seen[0][rng.integers(len(seen[0]), size=4)]
    return GraspOptions(grasp_point=points[(points @ scene.plane[:3]).argmax()])


def _soundness(touch: Touch) -> float:
    depth_m = max(touch.depth_m, touch.reverse_depth_m)
    return touch.sound * float(expit((NEAR_MISS_M - depth_m) / SOFTNESS_M))


def judge_hands(
    config: Config, folder: Path, pool: Sequence[LabelledObject], item: LabelledObject
) -> JudgedHands:
    """Hands from several views of one object. They are kept in `folder`, and read from there."""
    key = crc32(item.vertices.tobytes(), crc32(item.name.encode()))
    path = folder / f"{key:08x}.npz"
    if path.exists():
        arrays = load_arrays(path, FORMAT, FORMAT_VERSION)
        return JudgedHands(*(arrays[name] for name in JudgedHands._fields))
    settings, faces, rows = config.ranker, default_hand().faces, []
    pipeline = shared_pipeline(config.train.weights_file, folder.name)
    rng = np.random.default_rng([config.seed, key])
    with judge_for(item, config.data.folder / "convex") as judge:
        for view in range(settings.views):
            frame, scene = stage_view(item, view, _conditions(config.seed, rng), pool)
            for search in pipeline.search(scene, 1, view, _options(scene, rng)):
                hands = search.choose(len(search.best))[1]
                hands = hands.take(rng.permutation(len(hands.angles))[: settings.hands_per_view])
                table_from_object = frame.table_from_camera @ search.target.input_from_object
                skins = pose_hands(hands.wrist_poses, hands.angles)[0]
                drops = settings.drops_per_view
                for n, skin in enumerate(transform_points(table_from_object, skins)):
                    touch, holds = judge.touch(skin, faces, frame.table_from_mesh), UNKNOWN
                    if touch.sound and (drops := drops - 1) >= 0:
                        holds = judge.holds(skin, faces, frame.table_from_mesh, hasty=True)
                    features = hands.bone_features[n], hands.hand_features[n]
                    shifts_m = SHIFT_M * unit(rng.normal(size=(SHIFTS, 3)))
                    shifted = (
                        judge.touch(skin + s, faces, frame.table_from_mesh) for s in shifts_m
                    )
                    soundness = np.mean([_soundness(each) for each in (touch, *shifted)])
                    rows.append((*features, (touch.sound, holds), soundness, view))
    columns = range(len(JudgedHands._fields))
    judged = JudgedHands(*(np.array([row[n] for row in rows], np.float32) for n in columns))
    save_arrays(path, FORMAT, FORMAT_VERSION, judged._asdict())
    return judged
