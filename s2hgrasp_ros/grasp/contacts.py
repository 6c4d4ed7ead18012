"""Where fitted hands touch their object."""

from dataclasses import dataclass

import numpy as np

from ..fitting.surfaces import OBJECT
from ..kinematics.hand import BONES
from ..kinematics.hand_spheres import FIRST_OF_BONE, HAND
from ..plumbing.rows import take_rows
from .fit import FittedHands

TOUCH_M = 0.0025
AT_PLACE_M = 0.022
# Each bone's spheres, padded by repeating its last.
SPHERES_OF_BONE = np.minimum(
    FIRST_OF_BONE[:-1, None] + np.arange(np.diff(FIRST_OF_BONE).max()), FIRST_OF_BONE[1:, None] - 1
)


@dataclass(frozen=True)
class Contacts:
    """For each of G hands and its 16 bones: the object's nearest point, and the gap to it."""

    gaps_m: np.ndarray
    points: np.ndarray
    normals: np.ndarray

    @staticmethod
    def of(hands: FittedHands) -> "Contacts":
        """In the hands' own frame."""
        return Contacts.nearest(hands.centres_m, hands.gaps_m[:, OBJECT], hands.normals[:, OBJECT])

    @staticmethod
    def nearest(centres_m: np.ndarray, gaps_m: np.ndarray, normals: np.ndarray) -> "Contacts":
        """From the spheres' centres (G, S, 3), and the object's gaps (G, S) and normals at each."""
        rows = np.arange(len(gaps_m))[:, None]
        nearest = SPHERES_OF_BONE[np.arange(BONES), gaps_m[:, SPHERES_OF_BONE].argmin(2)]
        gaps_m, normals = gaps_m[rows, nearest], normals[rows, nearest]
        reach_m = (gaps_m + HAND.radii_m[nearest])[..., None]
        return Contacts(gaps_m, centres_m[rows, nearest] - normals * reach_m, normals)

    def take(self, rows: np.ndarray) -> "Contacts":
        """Those of some of the hands."""
        return take_rows(Contacts, self, rows)

    @property
    def touching(self) -> np.ndarray:
        """(G, 16) the bones that touch."""
        return self.gaps_m < TOUCH_M

    @property
    def facing(self) -> np.ndarray:
        """(G, 16, 16) for each two bones, 1 where the surface's normals at them are opposite."""
        return -self.normals @ self.normals.swapaxes(1, 2)

    def opposition(self, within_m: float = TOUCH_M) -> np.ndarray:
        """(G,) 1 when two contacts face each other squarely, down to -1 when there is one."""
        near = self.gaps_m < within_m
        return np.where(near[:, None] & near[:, :, None], self.facing, -1).max((1, 2))

    def centre(self) -> np.ndarray:
        """(G, 3) the middle of each grip."""
        weights = 1 / (1 + (self.gaps_m.clip(0) / TOUCH_M) ** 2)[..., None]
        return (weights * self.points).sum(1) / weights.sum(1)

    def grip_at(self, places: np.ndarray) -> np.ndarray:
        """(G,) whether each hand grips at a point of the surface, (3,) or (G, 3).

        The middle of its opposing contacts lies beneath the surface, by half their span.
        """
        pairs = (self.facing + 1) ** 8 * (self.touching[:, None] & self.touching[:, :, None])
        weights = pairs.sum(2) / (pairs.sum((1, 2))[:, None] + 1e-9)
        middles = (weights[..., None] * self.points).sum(1)
        depths_m = (weights * ((self.points - middles[:, None]) * self.normals).sum(2)).sum(1)
        off_m = np.linalg.norm(np.stack([middles, self.centre()]) - places, axis=2).max(0)
        return off_m < np.hypot(AT_PLACE_M, depths_m)

    def touch_beyond(self, plane: np.ndarray) -> np.ndarray:
        """(G,) whether each hand touches the object on the positive side of a plane (4,)."""
        return (self.touching & (self.points @ plane[:3] + plane[3] > 0)).any(1)
