"""The paper's baseline, GraspCVAE: a conditional variational autoencoder of the hand."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file
from torch import Tensor, nn

from s2hgrasp_ros.geometry.poses import make_pose
from s2hgrasp_ros.grasp.searcher import Batch, Searcher
from s2hgrasp_ros.model.config import ModelConfig
from s2hgrasp_ros.model.denoiser import Condition
from s2hgrasp_ros.model.guidance import Guidance
from s2hgrasp_ros.model.layers import mlp
from s2hgrasp_ros.model.network import S2HGrasp
from s2hgrasp_ros.model.parameters import SIZE

from ..evaluation.stages import VariedSearcher
from ..learn.losses import Losses

LATENT = 16
KL_WEIGHT = 0.03
"""With it the loss is the evidence bound for Laplace errors of about 0.3 in the wrist's numbers."""


def _perceptron(inputs: int, hidden: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(nn.Linear(inputs, hidden), nn.ReLU(), mlp(hidden, hidden, outputs))


class GraspCVAE(S2HGrasp):
    """Our scene encoder, pooled to one vector, and perceptrons in place of the denoiser."""

    def __init__(self, config: ModelConfig) -> None:
        super().__init__(replace(config, decoder_layers=0))
        # What is left of the denoiser pools the scene, and codes and poses hands.
        del self.denoiser.encoder, self.denoiser.head
        self.posterior = _perceptron(SIZE + config.width, 3 * config.width, 2 * LATENT)
        self.decoder = _perceptron(LATENT + config.width, 3 * config.width, SIZE)

    @classmethod
    def load(cls, path: Path, config: ModelConfig) -> "GraspCVAE":
        """From the file that its training wrote, which the pipeline does not take."""
        both = nn.ModuleDict({"network": (network := cls(config))})
        both.load_state_dict({k: v for k, v in load_file(path).items() if k.startswith("network")})
        return network

    def sample(
        self, condition: Condition, guidance: Guidance | None, noise: Tensor, eta: float = 0.0
    ) -> tuple[Tensor, Tensor, Tensor]:
        """In one pass, from the first noise. It takes no guidance."""
        clean = self.decoder(_with_scene(noise[0, ..., :LATENT], condition))
        return self.denoiser.coding.denormalise(clean, condition.box_size_m)


def _with_scene(hands: Tensor, condition: Condition) -> Tensor:
    return torch.cat([hands, condition.summary.float().expand(-1, hands.shape[1], -1)], 2)


class CVAELosses(Losses):
    """The same six losses. That of the parameters includes the posterior's KL divergence."""

    network_type = GraspCVAE
    network: GraspCVAE

    def reconstruct(
        self, clean: Tensor, condition: Condition, guidance: Guidance
    ) -> tuple[Tensor, Tensor]:
        mean, log_spread = self.network.posterior(_with_scene(clean, condition)).float().chunk(2, 2)
        latent = mean + log_spread.exp() * torch.randn_like(mean)
        divergence = ((mean**2 + (2 * log_spread).exp() - 1) / 2 - log_spread).sum(2)
        predicted = self.network.decoder(_with_scene(latent, condition)).float()
        return predicted, KL_WEIGHT * divergence.mean(1)


class CVAESearcher(VariedSearcher):
    """Draws its samples from the baseline."""

    def __init__(self, usual: Searcher, network: GraspCVAE) -> None:
        super().__init__(usual)
        self._baseline = network

    @torch.inference_mode()
    def sample(
        self, batch: Batch, rows: Sequence[int], count: int, steps: int
    ) -> tuple[np.ndarray, np.ndarray]:
        views = [batch[1][row].target.view for row in rows]
        voxels = torch.from_numpy(np.stack([view.voxels for view in views]))
        context = torch.from_numpy(np.stack([view.context() for view in views]))
        rng = batch[1][0].rng
        noise = torch.from_numpy(rng.standard_normal((1, len(rows), count, LATENT), np.float32))
        hands = self._baseline.sample(
            self._baseline.perceive(voxels, context).condition, None, noise
        )
        rotations, positions, angles = (part.unflatten(0, (-1, count)).numpy() for part in hands)
        return make_pose(rotations, positions).astype(float), angles.astype(float)
