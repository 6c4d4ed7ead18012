"""The scene encoder, and Global Perception: heads that complete and classify the object."""

import torch
from torch import Tensor, nn

from .config import CATEGORIES, ModelConfig
from .layers import Residual, SelfAttention, fold, mlp, unfold, waves
from .view import CHANNELS, GRID, SEEN_DISTANCE, UNIT_M

PLACE_M = 0.05


def node_fractions(shape: tuple[int, ...]) -> Tensor:
    """(X, Y, Z, 3) the nodes of a grid over the view's box, as fractions of its size."""
    axes = [(torch.arange(n) + 0.5) / n for n in shape]
    return torch.stack(torch.meshgrid(*axes, indexing="ij"), -1) - torch.tensor([0.5, 0.5, 0])


class SceneEncoder(nn.Module):
    """Convolutions down to a few dozen tokens, then attention among them."""

    places: Tensor

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.sizes = [config.fine_channels, config.coarse_channels, config.width]
        fine, coarse, width = self.sizes
        self.register_buffer(
            "places", node_fractions(tuple(n // 8 for n in GRID)), persistent=False
        )
        self.context = mlp(5, width, sum(self.sizes))
        self.stem, self.fine = nn.Linear(8 * CHANNELS, fine), Residual(fine, 1)
        self.to_coarse, self.coarse = nn.Linear(8 * fine, coarse), Residual(coarse, 2)
        self.to_tokens, self.place = nn.Linear(8 * coarse, width), nn.Linear(9, width)
        self.position = nn.Parameter(0.1 * torch.randn(*self.places.shape[:3], width))
        self.attention = nn.Sequential(
            *(SelfAttention(width, config.heads) for _ in range(config.scene_layers)),
            nn.LayerNorm(width),
        )

    def forward(self, voxels: Tensor, context: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """The fine and coarse volumes, the tokens (B, T, C), and their places' embedding."""
        size, sensor = context[:, :3], context[:, 3:]
        distance = sensor.norm(dim=1, keepdim=True)
        facts = torch.cat(
            [
                2 * (size[:, 1:] / 0.14).log(),
                2 * sensor[:, ::2] / distance,
                distance.clamp(max=1.6),
            ],
            1,
        )
        shifts = self.context(facts.to(voxels.dtype))[:, None, None, None].split(self.sizes, -1)
        fine = self.fine(self.stem(voxels) + shifts[0])
        coarse = self.coarse(self.to_coarse(fold(fine)) + shifts[1])
        places = waves(self.places * size[:, None, None, None] / PLACE_M).to(voxels.dtype)
        where = self.place(places) + self.position
        tokens = self.attention((self.to_tokens(fold(coarse)) + shifts[2] + where).flatten(1, 3))
        return fine, coarse, tokens, where.flatten(1, 3)


class ShapePerception(nn.Module):
    """GSP: the whole object's signed distance at each node, and its expected error."""

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        fine, coarse = config.fine_channels, config.coarse_channels
        self.from_tokens, self.coarse = nn.Linear(config.width, 8 * coarse), Residual(coarse, 2)
        self.from_coarse, self.fine = nn.Linear(coarse, 8 * fine), Residual(fine, 1)
        self.head = mlp(fine, 2 * fine, 8 * 3)

    def forward(
        self, voxels: Tensor, fine: Tensor, coarse: Tensor, tokens: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Distances (B, X, Y, Z) in metres, and the log of their errors in metres."""
        tokens = tokens.unflatten(1, [n // 8 for n in GRID])
        coarse = self.coarse(coarse + unfold(self.from_tokens(tokens)))
        fine = self.fine(fine + unfold(self.from_coarse(coarse)))
        guess, trust, doubt = self.head(fine).float().chunk(3, -1)
        # Where the nearest surface was seen, the distance to it is simply copied.
        distances = UNIT_M * (0.5 * guess + trust.sigmoid() * voxels[..., SEEN_DISTANCE::CHANNELS])
        return unfold(distances)[..., 0], unfold(doubt - 6)[..., 0]


class CategoryPerception(nn.Linear):
    """GCP: the logits of the object's category."""

    def __init__(self, config: ModelConfig) -> None:
        super().__init__(config.width, len(CATEGORIES))

    def forward(self, tokens: Tensor) -> Tensor:
        return super().forward(tokens.mean(1))
