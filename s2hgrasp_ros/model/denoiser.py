"""DiffuGrasp: a hand encoder, and a decoder that predicts the clean hand from a noisy one."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from ..kinematics.hand_layer import HandLayer
from .config import ModelConfig
from .ddim import signal_and_noise
from .guidance import Guidance, GuidanceEncoder
from .layers import CrossAttention, SelfAttention, mlp, waves
from .parameters import POSE, SIZE, HandParameters
from .perception import PLACE_M
from .view import GRID, UNIT_M

# Four points for the palm, then four for each finger, as rows of `SkinningLayer.skeleton`.
TOKEN_POINTS = (
    0,
    1,
    7,
    13,
    *(n for f in range(5) for n in (3 * f + 1, 3 * f + 2, 3 * f + 3, 16 + f)),
)


class Condition(NamedTuple):
    """What the denoiser reads of B views. It is made once for all steps."""

    box_size_m: Tensor
    summary: Tensor
    shape: Tensor
    """(B, 4, X, Y, Z) the completed distance and its gradient."""
    memories: list[Tensor]

    def take(self, rows: Tensor) -> "Condition":
        """That of some of the views."""
        size, summary, shape = (part.index_select(0, rows) for part in self[:3])
        return Condition(size, summary, shape, [m.index_select(1, rows) for m in self.memories])


def sample_box(volumes: Tensor, box_size_m: Tensor, points: Tensor) -> Tensor:
    """(B, K, N, C) from grids (B, C, X, Y, Z) over views' boxes, at points (B, K, N, 3)."""
    x, y, z = (2 * points / box_size_m[:, None, None]).unbind(3)
    grid = torch.stack([z - 1, y, x], 3)[:, :, :, None]
    values = functional.grid_sample(volumes, grid, padding_mode="border", align_corners=False)
    return values[..., 0].permute(0, 2, 3, 1)


class HandEncoder(nn.Module):
    """Six tokens from the posed hand, and from the completed shape at its joints."""

    points: Tensor

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.register_buffer("points", torch.tensor(TOKEN_POINTS), persistent=False)
        self.part = nn.Linear(4 * (9 + 4), config.width)
        self.whole = mlp(SIZE + 2, 2 * config.width, config.width)
        self.role = nn.Parameter(0.3 * torch.randn(6, config.width))
        self.guidance = GuidanceEncoder(config.width)

    def forward(
        self,
        posed: tuple[Tensor, Tensor],
        noisy: Tensor,
        levels: Tensor,
        condition: Condition,
        guidance: Guidance,
    ) -> Tensor:
        """(B * K, 6, C), from what `Denoiser.pose` gives for the noisy hands (B, K, 29)."""
        rotations, joints = (part.unflatten(0, noisy.shape[:2]) for part in posed)
        points = joints[:, :, self.points]
        probes = torch.cat([points, guidance.places[:, :, None, :3]], 2)
        felt = sample_box(condition.shape, condition.box_size_m, probes)
        parts = torch.cat([waves(points / PLACE_M), felt[:, :, :-1]], 3)
        whole = self.whole(torch.cat([noisy, levels], 2).to(self.role.dtype)) + condition.summary
        tokens = self.part(parts.view(len(posed[1]), 6, -1).to(self.role.dtype))
        guided = self.guidance(guidance, felt[:, :, -1], noisy, points, rotations[:, :, 0, :, 0])
        return tokens + self.role + whole.flatten(0, 1)[:, None] + guided


class Denoiser(nn.Module):
    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        width, layers = config.width, range(config.decoder_layers)
        self.hand, self.coding, self.encoder = HandLayer(), HandParameters(), HandEncoder(config)
        self.summarise = nn.Linear(width, width)
        self.reading = nn.ModuleList(CrossAttention(width, config.heads) for _ in layers)
        self.mixing = nn.ModuleList(SelfAttention(width, config.heads) for _ in layers)
        self.head = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, POSE + 4))

    def condition(self, tokens: Tensor, distances_m: Tensor, box_size_m: Tensor) -> Condition:
        slopes = torch.gradient(distances_m, dim=(1, 2, 3))
        per_cell = [slopes[n] * (GRID[n] / box_size_m[:, n, None, None, None]) for n in range(3)]
        return Condition(
            box_size_m,
            self.summarise(tokens.mean(1, keepdim=True)),
            torch.stack([distances_m / UNIT_M - 1, *per_cell], 1),
            [layer.remember(tokens) for layer in self.reading],  # type: ignore[operator]
        )

    def pose(self, parameters: Tensor, box_size_m: Tensor) -> tuple[Tensor, Tensor]:
        """Bone rotations and joints of B * K hands. Geometry stays in full precision."""
        with torch.autocast(parameters.device.type, enabled=False):
            rotations, positions, angles = self.coding.denormalise(parameters, box_size_m)
            return self.hand.skeleton(rotations, positions, self.hand.joint_rotations(angles))

    def forward(
        self, noisy: Tensor, time: Tensor, condition: Condition, guidance: Guidance
    ) -> Tensor:
        """The clean parameters (B, K, 29) of K noisy hands for each view, at times (B, K, 1)."""
        signal, spread = signal_and_noise(time)
        posed, levels = self.pose(noisy, condition.box_size_m), torch.cat([signal, spread], 2)
        tokens = self.encoder(posed, noisy, 3 * levels - 2, condition, guidance)
        for read, mix, memory in zip(self.reading, self.mixing, condition.memories, strict=True):
            tokens = mix(read(tokens, memory))
        outputs = self.head(tokens).float()
        change = torch.cat([outputs[:, 0, :POSE], outputs[:, 1:, POSE:].flatten(1)], 1)
        return signal * noisy + spread * change.view(noisy.shape)
