"""How likely a fitted robot hand is to lift its object."""

import numpy as np

from ..geometry import unit
from .fit import Fitted
from .motion import gripping
from .proposals import UP, dot


def describe(
    hands: Fitted, centre_of_mass: np.ndarray, scores: np.ndarray, departures: np.ndarray
) -> dict[str, np.ndarray]:
    grips = gripping(hands)
    points, normals = hands.contacts[..., :3], hands.contacts[..., 3:6]
    weights = grips[:, 1:] / np.maximum(grips[:, 1:].sum(1, keepdims=True), 1)
    far = np.einsum("nf,nfd->nd", weights, hands.pads[:, 1:, :3])
    far_normal = unit(np.einsum("nf,nfd->nd", weights, normals[:, 1:]))
    width_m = np.linalg.norm(far - hands.pads[:, 0, :3], axis=1)
    way = unit(far - hands.pads[:, 0, :3])
    middle = (far + hands.pads[:, 0, :3]) / 2
    offsets = np.cross(hands.pads[:, 1:, :3] - far[:, None], way[:, None])
    spread_m = np.sqrt((weights * dot(offsets, offsets)).sum(1))
    torque = np.cross(centre_of_mass - middle, UP)
    twist_m = np.abs(dot(torque, way))
    angles = np.arccos(np.stack([-dot(normals[:, 0], way), dot(far_normal, way)]).clip(-1, 1))
    wedge = normals[:, 0] + far_normal
    each = np.arccos(dot(normals[:, 1:], way[:, None]).clip(-1, 1))
    facing = -dot(normals, hands.pads[..., 3:])
    return {
        "slant": angles.max(0),
        "worst_finger": (each * grips[:, 1:]).max(1),
        "wedge": np.linalg.norm(wedge, axis=1),
        "wedge_up": wedge[:, 2],
        "single": 1.0 * (grips[:, 1:].sum(1) < 2),
        "triple": 1.0 * (grips[:, 1:].sum(1) > 2),
        "twist": twist_m / (spread_m + 0.015),
        "tip": np.linalg.norm(np.cross(torque, way), axis=1) / 0.04,
        "above": ((middle - centre_of_mass)[:, 2] / 0.03).clip(-2, 2),
        "wide": (width_m - 0.09).clip(0) / 0.03,
        "thin": (0.045 - width_m).clip(0) / 0.02,
        "low": (0.015 - np.where(grips, points[..., 2], 1).min(1)).clip(0) / 0.01,
        "facing": np.where(grips, facing, 1).min(1),
        "steep": np.abs(way[:, 2]),
        "human": scores,
        "departure": departures,
    }


WEIGHTS = dict(
    slant=-2.5,
    worst_finger=-0.5,
    wedge=-1,
    wedge_up=-1,
    single=-1,
    triple=0.3,
    twist=-1.5,
    tip=-0.7,
    above=0.2,
    wide=-0.5,
    thin=-0.3,
    low=-0.5,
    facing=1,
    steep=-1,
    human=1,
    departure=-0.3,
)
BIAS = 2.5


def lift_chances(features: dict[str, np.ndarray]) -> np.ndarray:
    return 1 / (
        1 + np.exp(-BIAS - sum(weight * features[name] for name, weight in WEIGHTS.items()))
    )
