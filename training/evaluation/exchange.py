"""Files by which any method is judged: the views go out, and its hands come back."""

import hashlib
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import trimesh

from s2hgrasp_ros.errors import InputError
from s2hgrasp_ros.plumbing.files import read_npz, save_arrays
from s2hgrasp_ros.plumbing.layouts import INTEGERS, NUMBERS, Layout, check_layout

from ..simulation.tabletop import PosedView

FORMAT, FORMAT_VERSION = "s2hgrasp evaluation view", 1
LAYOUT: Layout = {
    "vertices": (NUMBERS, ("G", "V", 3)),
    "faces": (INTEGERS, ("F", 3)),
    "scores": (NUMBERS, ("G",)),
}
LONGEST_HAND_M = 1.0
NO_FILE = "there is no file of hands for it"


@dataclass(frozen=True)
class Hands:
    """G hands for one view, in the camera's frame. They come best first, if they have scores."""

    vertices: np.ndarray
    faces: np.ndarray
    message: str = ""
    scores: np.ndarray | None = None
    keypoints: np.ndarray | None = None


def slug(name: str) -> str:
    """Any name, as part of a file's."""
    return re.sub(r"[^a-z0-9.]+", "-", name.lower()).strip("-.")[:120]


def view_file(name: str, frame: PosedView) -> str:
    """It names the very pixels, so that hands are never judged on another view."""
    digest = hashlib.sha256(frame.cloud.tobytes() + frame.on_object.tobytes())
    return f"{slug(name)}-{digest.hexdigest()[:12]}.npz"


def save_view(path: Path, frame: PosedView) -> None:
    """What the camera saw, and which pixels show the object to grasp. The mesh stays unknown."""
    arrays = {"cloud": frame.cloud, "on_object": frame.on_object}
    save_arrays(path, FORMAT, FORMAT_VERSION, arrays, compress=True)


def _check(arrays: dict[str, np.ndarray]) -> None:
    check_layout(arrays, {k: v for k, v in LAYOUT.items() if k != "scores" or k in arrays})
    vertices, faces, scores = arrays["vertices"], arrays["faces"], arrays.get("scores", np.zeros(0))
    if ((scores < 0) | (scores > 1)).any():
        raise InputError("its scores are not from 0 to 1")
    if len(vertices) and not (len(faces) and 0 <= faces.min() <= faces.max() < vertices.shape[1]):
        raise InputError("its faces do not name the hand's vertices")
    for hand in vertices:
        if np.ptp(hand, axis=0).max() > LONGEST_HAND_M:
            raise InputError("its vertices are not in metres")
        # Penetration is measured inside the hand too, so it must have an inside.
        if not trimesh.Trimesh(hand, faces, process=False).is_volume:
            raise InputError("a hand's mesh must be closed, at the wrist too, and face outward")


def read_hands(path: Path) -> Hands:
    """From an `.npz` as `LAYOUT` has it, with or without scores. No file is no answer."""
    if not path.exists():
        return Hands(np.empty((0, 0, 3)), np.empty((0, 3), int), NO_FILE)
    arrays = read_npz(path, "hands")
    try:
        _check(arrays)
    except InputError as error:
        raise InputError(f"{path}: not a file of hands: {error}") from error
    vertices, scores = arrays["vertices"], arrays.get("scores")
    if scores is not None:
        order = np.argsort(-scores, kind="stable")
        vertices, scores = vertices[order], scores[order]
    return Hands(vertices, arrays["faces"], "" if len(vertices) else "its file is empty", scores)
