"""What the ranker is told about each fitted hand. Every number is scaled to about 1."""

import numpy as np

from ..fitting.surfaces import OBJECT
from ..kinematics.hand import THUMB_TIP
from ..kinematics.hand_spheres import FIRST_OF_BONE, HAND
from ..model.view import GRID
from .contacts import Contacts
from .fit import FittedHands
from .target import GraspTarget

_STRIDES = np.array([GRID[1] * GRID[2], GRID[2], 1])


def _object_features(target: GraspTarget) -> tuple[np.ndarray, dict[str, float]]:
    """The completed object's centre, and the features that all its hands share."""
    sdf, box = target.sdf, target.view.box
    solid = np.flatnonzero(sdf.distances_m < 0.35 * sdf.cell_m.max())
    nodes = np.array(np.unravel_index(solid if len(solid) else [0], GRID), float).T
    return sdf.origin_m + nodes.mean(0) * sdf.cell_m, {
        "width": np.log(box.size_m[1] / 0.12),
        "height": np.log(box.size_m[2] / 0.12),
        "noise": target.noise_m / 0.001,
        "bulk": (len(nodes) * sdf.cell_m.prod()) ** (1 / 3) / 0.08,
        "spread": float(np.linalg.norm(nodes.std(0) * sdf.cell_m)) / 0.06,
        "thickness": -sdf.distances_m.min() / 0.01,
    }


def _each_bone(reduce: np.ufunc, of_spheres: np.ndarray) -> np.ndarray:
    return reduce.reduceat(of_spheres, FIRST_OF_BONE[:-1], 1)


def describe(
    target: GraspTarget,
    hands: FittedHands,
    contacts: Contacts,
    sampled_wrists: np.ndarray,
    sampled_angles: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Features of each bone (G, 16, 18) and each hand (G, 20), given the samples before the fit."""
    box, (centre, shared) = target.view.box, _object_features(target)
    nodes = np.rint((hands.centres_m - box.origin_m) / box.cell_m).clip(0, np.array(GRID) - 1)
    nodes = (nodes @ _STRIDES).astype(np.intp)
    gaps_m, errors_m = hands.gaps_m[:, OBJECT], target.completion.errors_m.take(nodes)
    # The errors are Laplace, so this is about the chance that a sphere is 4 mm too deep.
    risks = np.exp(-(gaps_m + 0.004).clip(0) / errors_m)
    to_seen_m = (np.sqrt(target.view.offsets[3].take(nodes)) - HAND.radii_m).clip(-0.01, 0.02)
    normals, levers_m = contacts.normals, contacts.points - centre
    touch = 1 / (1 + (contacts.gaps_m.clip(0) / 0.002) ** 2)
    facing, rotations = contacts.facing, hands.wrist_poses[:, :3, :3]
    of_bones = {
        "touch": touch,
        "gap": contacts.gaps_m.clip(-0.005, 0.02) / 0.008,
        "shape_error": np.log(_each_bone(np.add, errors_m) / np.diff(FIRST_OF_BONE) / 0.001),
        "risk": _each_bone(np.maximum, risks) * 4,
        "to_seen_surface": _each_bone(np.minimum, to_seen_m) / 0.01,
        "normal_up": normals[..., 2],
        "normal_to_sensor": normals @ box.sensor / np.linalg.norm(box.sensor),
        "height": contacts.points[..., 2].clip(0, 0.04) / 0.02,
        "best_opposition": (facing * touch[:, None]).max(2),
        "against_thumb": facing[..., THUMB_TIP],
        "total_opposition": (facing * touch[:, None]).sum(2) / 3,
        "lever_along_normal": np.einsum("gbk,gbk->gb", normals, levers_m) / 0.04,
        "normal_in_wrist": normals @ rotations,
        "lever_in_wrist": levers_m @ rotations / 0.05,
    }
    of_hands = {
        "opposition": np.stack([contacts.opposition(gap_m) for gap_m in (0.0005, 0.002, 0.005)], 1),
        "touch": touch.sum(1) / 6,
        "imbalance": np.linalg.norm((normals * touch[..., None]).sum(1), axis=1) / 4,
        "lever": np.linalg.norm(contacts.centre() - centre, axis=1) / 0.04,
        "risk": np.sqrt(risks.sum(1)),
        "least_gap": gaps_m.min(1) / 0.002,
        "self_overlap": hands.self_overlap_m / 0.002,
        "up_in_wrist": rotations[:, 2],
        "fit_shift": np.linalg.norm((hands.wrist_poses - sampled_wrists)[:, :3, 3], axis=1) / 0.02,
        "fit_bend": np.abs(hands.angles - sampled_angles).mean(1) / 0.1,
        "object": np.tile(list(shared.values()), (len(gaps_m), 1)),
    }
    return (
        np.dstack(list(of_bones.values())).astype(np.float32),
        np.column_stack(list(of_hands.values())).clip(-5, 5).astype(np.float32),
    )
