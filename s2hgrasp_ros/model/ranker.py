"""Turns what is known of a fitted hand into its chance of success."""

import torch
from torch import Tensor, nn

from .layers import mlp

BONE_FEATURES, HAND_FEATURES = 18, 20


class Ranker(nn.Module):
    """Two logits: the hand sits soundly on the true object, and, if so, it holds it."""

    def __init__(self) -> None:
        super().__init__()
        self.bone = nn.Linear(BONE_FEATURES, 48)
        self.role = nn.Parameter(torch.zeros(16, 48))
        self.mix = nn.Linear(48, 32)
        self.head = mlp(2 * 32 + HAND_FEATURES, 64, 2)

    def forward(self, bones: Tensor, hands: Tensor) -> Tensor:
        described = self.mix((self.bone(bones) + self.role).relu()).relu()
        return self.head(torch.cat([described.mean(1), described.amax(1), hands], 1))

    def chance(self, bones: Tensor, hands: Tensor) -> Tensor:
        return self(bones, hands).sigmoid().prod(1)
