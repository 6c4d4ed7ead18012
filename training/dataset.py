"""Labelled objects, and their files. Reading them needs numpy and scipy alone."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from s2hgrasp_ros.errors import InputError
from s2hgrasp_ros.geometry.poses import make_pose
from s2hgrasp_ros.kinematics.hand import HAND_NAME
from s2hgrasp_ros.plumbing.files import load_arrays, save_arrays

FORMAT, FORMAT_VERSION = "s2hgrasp objects", 1
VERTEX_STEP_M = 2e-5


@dataclass(frozen=True)
class Labels:
    table_from_mesh: np.ndarray
    """(P, 4, 4) the resting poses."""
    chances: np.ndarray
    pose_of_grasp: np.ndarray
    mesh_from_wrist: np.ndarray
    angles: np.ndarray


@dataclass(frozen=True)
class LabelledObject:
    name: str
    category: str
    split: str
    scanned: bool
    vertices: np.ndarray
    """In metres, within 0.65 m of the origin."""
    faces: np.ndarray
    labels: Labels


def join_ragged(rows: Sequence[Mapping[str, np.ndarray]]) -> dict[str, np.ndarray]:
    """Records whose arrays differ in length, as one array and its lengths for each key."""
    joined = {"records": np.array(len(rows))}
    for key in rows[0] if rows else ():
        joined[key] = np.concatenate([row[key] for row in rows])
        joined[f"{key}_lengths"] = np.array([len(row[key]) for row in rows])
    return joined


def split_ragged(arrays: Mapping[str, np.ndarray]) -> list[dict[str, np.ndarray]]:
    columns = {
        key: np.split(array, arrays[f"{key}_lengths"].cumsum()[:-1])
        for key, array in arrays.items()
        if f"{key}_lengths" in arrays
    }
    return [{key: parts[n] for key, parts in columns.items()} for n in range(arrays["records"])]


def _pack(item: LabelledObject) -> dict[str, np.ndarray]:
    labels, wrists = item.labels, item.labels.mesh_from_wrist
    turns = Rotation.from_matrix(wrists[:, :3, :3]).as_rotvec() if len(wrists) else np.empty((0, 3))
    return {
        "text": np.array(
            [item.name, item.category, item.split, "scan" if item.scanned else "model"]
        ),
        "vertices": np.rint(item.vertices / VERTEX_STEP_M).astype(np.int16),
        "faces": item.faces.astype(np.uint16),
        "poses": labels.table_from_mesh.astype(np.float32),
        "chances": labels.chances.astype(np.float32),
        "pose_of_grasp": labels.pose_of_grasp.astype(np.uint8),
        "grasps": np.hstack([turns, wrists[:, :3, 3], labels.angles]).astype(np.float16),
    }


def _unpack(row: Mapping[str, np.ndarray]) -> LabelledObject:
    name, category, split, kind = map(str, row["text"])
    turns, shifts, angles = np.split(row["grasps"].astype(float), [3, 6], axis=1)
    rotations = Rotation.from_rotvec(turns).as_matrix() if len(turns) else np.empty((0, 3, 3))
    chances = row["chances"].astype(float)
    labels = Labels(
        row["poses"].astype(float), chances / chances.sum(), row["pose_of_grasp"],
        make_pose(rotations, shifts), angles,
    )  # fmt: skip
    vertices, faces = row["vertices"] * VERTEX_STEP_M, row["faces"].astype(np.int32)
    return LabelledObject(name, category, split, kind == "scan", vertices, faces, labels)


def object_shard(folder: Path, number: int) -> Path:
    return folder / "objects" / f"{number:05d}.npz"


def object_shards(folder: Path) -> list[Path]:
    shards = sorted((folder / "objects").glob("[0-9]*.npz"))
    if not shards:
        raise InputError(f"{folder}: no dataset here; make one with `s2hgrasp-train generate`")
    return shards


def save_objects(path: Path, objects: Sequence[LabelledObject]) -> None:
    arrays = join_ragged([_pack(item) for item in objects]) | {"hand": HAND_NAME}
    save_arrays(path, FORMAT, FORMAT_VERSION, arrays, compress=True)


def load_shard(path: Path) -> list[LabelledObject]:
    arrays = load_arrays(path, FORMAT, FORMAT_VERSION)
    if str(arrays["hand"]) != HAND_NAME:
        raise InputError(f"{path}: labelled for the hand {arrays['hand']}, not {HAND_NAME}")
    return [_unpack(row) for row in split_ragged(arrays)]


def load_objects(folder: Path) -> list[LabelledObject]:
    return [item for path in object_shards(folder) for item in load_shard(path)]
