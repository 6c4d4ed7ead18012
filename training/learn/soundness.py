"""A quick estimate of whether hands sit soundly on the true shape, when a little out of place.

It stands in for `Judge.touch`, which is a hundred times slower.
"""

import numpy as np
from scipy.special import expit

from s2hgrasp_ros.geometry.poses import unit
from s2hgrasp_ros.geometry.sdf import DistanceField
from s2hgrasp_ros.grasp.contacts import Contacts
from s2hgrasp_ros.kinematics.hand_spheres import HAND

from ..evaluation.metrics import DEEPEST_M, GRIP_M, OPPOSED_RAD

SOFTNESS_M = 0.0005
"""The field and the spheres err by about this much."""
SPHERE_EXCESS_M = 0.001
NEAR_M = 0.012
"""No shift brings a farther vertex deep into the object."""


def soundness(
    field: DistanceField,
    table: np.ndarray,
    skins: np.ndarray,
    centres_m: np.ndarray,
    shifts_m: np.ndarray,
) -> np.ndarray:
    """(K, G) from 0 to 1, for hands moved by each of the shifts (K, 3).

    Their vertices (G, V, 3), their spheres (G, S, 3) and the table's plane (4,) are in the field's
    frame.
    """
    near = field.sample(skins)[0] < NEAR_M
    skin_gaps_m = np.full((len(shifts_m), *near.shape), NEAR_M)
    skin_gaps_m[:, near] = field.sample(skins[near] + shifts_m[:, None])[0]
    moved = (centres_m + shifts_m[:, None, None]).reshape(-1, *centres_m.shape[1:])
    distances_m, slopes = field.sample(moved)
    gaps_m = distances_m - HAND.radii_m
    # A thin wall passes between the vertices, but not between the spheres.
    least_m = np.minimum(skin_gaps_m.min(2).ravel(), gaps_m.min(1) + SPHERE_EXCESS_M)
    opposed = Contacts.nearest(moved, gaps_m, unit(slopes)).opposition(GRIP_M) > -np.cos(
        OPPOSED_RAD
    )
    above = (skins @ table[:3] + table[3]).min(1) + (shifts_m @ table[:3])[:, None] > 0
    return (opposed * expit((DEEPEST_M + least_m) / SOFTNESS_M)).reshape(above.shape) * above
