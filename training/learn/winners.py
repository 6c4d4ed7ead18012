"""Self-training: the network's own samples, fitted to the true shape and verified, as labels."""

import numpy as np
import torch

from s2hgrasp_ros.fitting.surfaces import Surfaces
from s2hgrasp_ros.fitting.world import SUPPORT_PLANE
from s2hgrasp_ros.geometry.poses import make_pose
from s2hgrasp_ros.geometry.sdf import DistanceField
from s2hgrasp_ros.grasp.fit import fit_samples
from s2hgrasp_ros.grasp.options import Sampling
from s2hgrasp_ros.kinematics.grasp_types import ANY_KIND
from s2hgrasp_ros.model.config import CATEGORIES
from s2hgrasp_ros.model.denoiser import Condition
from s2hgrasp_ros.model.guidance import Guidance
from s2hgrasp_ros.model.network import S2HGrasp
from s2hgrasp_ros.model.parameters import SIZE
from s2hgrasp_ros.model.view import ViewBox

from ..labels.parts import HELD_BY_HANDLE
from ..labels.rating import PRESS_M, rate
from .batches import Batch
from .requests import approach_spheres, meet_obstacles

EVERY = 3
"""One hand in this many is sampled, so that winners are learnt at every level of noise."""
_BY_HANDLE = [CATEGORIES.index(name) for name in HELD_BY_HANDLE]


@torch.no_grad()
def with_winners(network: S2HGrasp, condition: Condition, batch: Batch, views: int) -> Batch:
    """The batch, with winners in place of some labels of its first `views`.

    A winner passes the planner's tests, does what its label was asked to, and clears the obstacles.
    """
    asked = Guidance(
        batch.kinds[:views, ::EVERY], batch.places[:views, ::EVERY], batch.heights_m[:views]
    )
    noise = torch.randn(Sampling().steps, *asked.kinds.shape[:2], SIZE, device=asked.kinds.device)
    rows = torch.arange(len(asked.kinds), device=noise.device)
    samples = network.sample(condition.take(rows), asked, noise)
    rotations, positions, angles = (
        part.float().unflatten(0, noise.shape[1:3]).cpu().numpy() for part in samples
    )
    host = Batch(*(part.cpu() for part in batch))
    all_wrists, all_angles = host.wrist_poses.clone(), host.angles.clone()
    for view, wrists in enumerate(make_pose(rotations, positions)):
        grid, facts = host.distances_m[view].numpy(), host.context[view].numpy().astype(float)
        if host.category[view] in _BY_HANDLE or not host.has_grasps[view] or grid.min() > 0:
            continue
        box = ViewBox(facts[:3], facts[3:])
        kinds, places = (part[view, ::EVERY].numpy() for part in (host.kinds, host.places))
        kinds = np.where(kinds.any(1), kinds.argmax(1), ANY_KIND)
        surfaces = Surfaces(DistanceField(grid, box.origin_m, box.cell_m), SUPPORT_PLANE)
        hands = fit_samples(surfaces, wrists, angles[view], kinds, PRESS_M)
        centre_m = box.origin_m + np.argwhere(grid <= 0).mean(0) * box.cell_m
        rating, by_place = rate(hands, angles[view], centre_m, np.eye(4)), places[:, 3] > 0
        won = rating.natural & rating.square & ((kinds == ANY_KIND) | (kinds == rating.kinds))
        won &= np.where(by_place, rating.contacts.grip_at(places[:, :3]), rating.balanced)
        spheres = approach_spheres(hands.wrist_poses, hands.angles)
        won &= ~meet_obstacles(spheres, host.heights_m[view].numpy())
        slots = EVERY * np.flatnonzero(won)
        all_wrists[view, slots] = torch.from_numpy(hands.wrist_poses[won]).float()
        all_angles[view, slots] = torch.from_numpy(hands.angles[won]).float()
    device = batch.angles.device
    return batch._replace(wrist_poses=all_wrists.to(device), angles=all_angles.to(device))
