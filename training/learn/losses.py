"""The six losses of S2HGrasp, and one of ours on the true shape."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from s2hgrasp_ros.grasp.contacts import SPHERES_OF_BONE, TOUCH_M
from s2hgrasp_ros.model.ddim import LAST_TIME, add_noise
from s2hgrasp_ros.model.denoiser import Condition, sample_box
from s2hgrasp_ros.model.devices import has_fast_bfloat16
from s2hgrasp_ros.model.guidance import Guidance
from s2hgrasp_ros.model.network import Perception, S2HGrasp
from s2hgrasp_ros.model.parameters import POSE
from s2hgrasp_ros.model.perception import node_fractions
from s2hgrasp_ros.model.view import FARTHEST_M, GRID, UNIT_M

from ..config import TrainConfig
from .batches import Batch
from .winners import with_winners

DEEPEST_M = -0.01
"""No finger goes deeper, so the distance further inside does not matter."""
BAND_M = 0.016
"""Fingers lie this near the surface, so errors there count in full."""
COMPLETED_POINTS = 64
CONTACT_M = 0.005
"""A point's value in the contact map falls to 1/e at this gap."""
# Geometry is judged on this share of the grasps, the least noised: from heavy noise the best
# guess is a blend of many hands, which rightly touches nothing.
GEOMETRY_SHARE = 4
GRIP_SHARE = 2
SQUEEZE_M, GIVE_M = 0.0007, 0.0025
"""A grip should be this much firmer than its label's, and may sink in this far."""
CENTIMETRE = 0.01
DEFAULT_SETTINGS = TrainConfig()


def completion_loss(predicted_m: Tensor, log_errors: Tensor, true_m: Tensor) -> Tensor:
    """L1 where fingers go, just outside the surface, and a Laplace fit of that error's size."""
    errors = (predicted_m - true_m.clamp(DEEPEST_M, FARTHEST_M)).abs()
    weights = torch.where(torch.minimum(true_m, predicted_m.detach()) < BAND_M, 1.0, 0.2)
    laplace = (errors.detach() + 1e-4) * (-log_errors).exp() + log_errors + 6
    return (weights * (errors / CENTIMETRE + 0.02 * laplace)).mean()


def completed_points(perception: Perception, count: int) -> Tensor:
    """(B, count, 3) drawn from the completed surface."""
    shape, size = perception.condition.shape.flatten(2), perception.condition.box_size_m
    distances = (shape[:, 0] + 1) * UNIT_M
    near = distances.abs() + 0.004 * torch.rand_like(distances)
    chosen = near.topk(count, largest=False, sorted=False).indices
    nodes = node_fractions(GRID).flatten(0, 2).to(size.device)[chosen] * size[:, None]
    slopes = shape[:, 1:].gather(2, chosen[:, None].expand(-1, 3, -1)).mT
    return nodes - distances.gather(1, chosen)[..., None] * functional.normalize(slopes, dim=2)


def contact_map_loss(gaps_m: Tensor, label_gaps_m: Tensor) -> Tensor:
    """(B, K, N) how differently a hand and its label touch each point, from their gaps to it."""
    touched, label_touched = ((-g.relu() / CONTACT_M).exp() for g in (gaps_m, label_gaps_m))
    return (touched - label_touched).abs()


def deepest_cm(gaps_m: Tensor) -> Tensor:
    """(B, K) each hand's deepest overlap, from signed gaps (B, K, N). It is 0 for a clear hand."""
    return (-gaps_m).relu().amax(2) / CENTIMETRE


def grip_loss(gaps_m: Tensor, label_gaps_m: Tensor) -> Tensor:
    """(B, K) how far a hand is from touching with its label's bones, and how far it sinks in.

    Both arguments are the gaps (B, K, 16, N) from each bone's spheres to the true shape.
    """
    bones_m, label_m = gaps_m.amin(3), label_gaps_m.amin(3)
    touching = label_m < TOUCH_M
    loose_m = ((bones_m - label_m + SQUEEZE_M).relu() * touching).sum(2) / touching.sum(2).clamp(1)
    return loose_m / CENTIMETRE + deepest_cm(bones_m + GIVE_M)


class Losses(nn.Module):
    """Runs the network on a batch, with fresh noise, and gives each unweighted loss by name."""

    network_type = S2HGrasp

    bone_spheres: Tensor

    def __init__(self, network: S2HGrasp, settings: TrainConfig = DEFAULT_SETTINGS) -> None:
        super().__init__()
        device = next(network.parameters()).device
        self.register_buffer("bone_spheres", torch.tensor(SPHERES_OF_BONE, device=device), False)
        self.network, self.settings = network, settings

    def reconstruct(
        self, clean: Tensor, condition: Condition, guidance: Guidance
    ) -> tuple[Tensor, Tensor]:
        """The generator's guess at the labels (B, K, 29), and any cost (B,) besides its error."""
        (views, grasps), device = clean.shape[:2], clean.device
        time = (
            torch.rand(views, grasps, 1, device=device)
            + torch.arange(grasps, device=device)[:, None]
        )
        time = 0.05 + (LAST_TIME - 0.05) * time / grasps
        noisy = add_noise(clean, torch.randn_like(clean), time)
        return self.network.denoiser(noisy, time, condition, guidance), clean.new_zeros(views)

    def _centres(self, parameters: Tensor, size: Tensor) -> Tensor:
        """(B, K, S, 3) the spheres of hands (B, K, 29)."""
        denoiser = self.network.denoiser
        centres = denoiser.hand.sphere_centres(*denoiser.pose(parameters, size))
        return centres.unflatten(0, parameters.shape[:2])

    def _true_gaps_m(self, centres: Tensor, batch: Batch) -> Tensor:
        """(B, K, 16, N) from each bone's spheres to the true shape, which goes on past its grid."""
        size = batch.context[:, :3]
        at_border_m = sample_box(batch.distances_m[:, None], size, centres)[..., 0]
        half_m = size[:, None, None] / 2
        from_middle_m = torch.cat([centres[..., :2], centres[..., 2:] - half_m[..., 2:]], 3)
        beyond_m = (from_middle_m.abs() - half_m).relu().norm(dim=3)
        distances_m = torch.hypot(at_border_m, beyond_m + 1e-6) * at_border_m.sign()
        return (distances_m - self.network.denoiser.hand.sphere_radii)[..., self.bone_spheres]

    def _gaps_m(self, centres: Tensor, points: Tensor) -> tuple[Tensor, Tensor]:
        """From each object point to each hand (B, K, N), and from each sphere to the table."""
        hand = self.network.denoiser.hand
        with torch.no_grad():
            nearest = (torch.cdist(points[:, None], centres) - hand.sphere_radii).argmin(3)
        offsets = centres.gather(2, nearest[..., None].expand(-1, -1, -1, 3)) - points[:, None]
        return offsets.norm(dim=3) - hand.sphere_radii[nearest], centres[..., 2] - hand.sphere_radii

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        """A scalar for each field of `LossWeights`. Lengths count in centimetres."""
        network, size, device = self.network, batch.context[:, :3], batch.context.device
        autocast = torch.autocast(device.type, torch.bfloat16, enabled=has_fast_bfloat16(device))
        with autocast:
            perception = network.perceive(batch.voxels, batch.context)
            logits = network.category(perception.tokens).float()
        if winning := self.settings.self_trained_views:
            with autocast:
                batch = with_winners(network, perception.condition, batch, winning)
        clean = network.denoiser.coding.normalise(batch.wrist_poses, batch.angles, size)
        with autocast:
            predicted, cost = self.reconstruct(clean, perception.condition, batch.guidance)

        few, points = max(clean.shape[1] // GEOMETRY_SHARE, 1), batch.seen_points
        if self.settings.object_points == "completed":
            points = torch.cat([points, completed_points(perception, COMPLETED_POINTS)], 1)
        more = max(clean.shape[1] // GRIP_SHARE, 1)
        hands, labels = (self._centres(each[:, :more], size) for each in (predicted, clean))
        gaps, heights = self._gaps_m(hands[:, :few], points)
        label_gaps = self._gaps_m(labels[:, :few], points)[0]
        errors = (predicted - clean).abs()

        def labelled(values: Tensor) -> Tensor:
            return (values.flatten(1).mean(1) * batch.has_grasps).mean()

        categories = batch.category.long()
        return {
            "parameters": labelled(errors[..., :POSE])
            + labelled(errors[..., POSE:])
            + labelled(cost[:, None]),
            "completion": completion_loss(
                perception.distances_m, perception.log_errors, batch.distances_m
            ),
            "classification": functional.cross_entropy(
                logits, categories, ignore_index=-1, reduction="none"
            ).mean(),
            "contact_map": labelled(contact_map_loss(gaps, label_gaps)),
            "penetration": labelled(deepest_cm(gaps)),
            "plane": labelled(deepest_cm(heights)),
            "grip": labelled(grip_loss(*(self._true_gaps_m(c, batch) for c in (hands, labels)))),
        }
