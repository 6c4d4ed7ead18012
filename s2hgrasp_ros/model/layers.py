"""The network's building blocks. Volumes are (B, X, Y, Z, C)."""

import torch
from torch import Tensor, nn
from torch.nn import functional


def fold(volume: Tensor) -> Tensor:
    """Halve each side, moving every 2x2x2 block into the channels."""
    batch, x, y, z, channels = volume.shape
    blocks = volume.reshape(batch, x // 2, 2, y // 2, 2, z // 2, 2 * channels)
    return blocks.permute(0, 1, 3, 5, 2, 4, 6).flatten(4)


def unfold(volume: Tensor) -> Tensor:
    batch, x, y, z, channels = volume.shape
    blocks = volume.reshape(batch, x, y, z, 2, 2, channels // 4).permute(0, 1, 4, 2, 5, 3, 6)
    return blocks.reshape(batch, 2 * x, 2 * y, 2 * z, channels // 8)


def mlp(inputs: int, hidden: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(
        nn.Linear(inputs, hidden), nn.ReLU(inplace=True), nn.Linear(hidden, outputs)
    )


class Convolution(nn.Linear):
    """3x3x3. The weight is a matrix, which is what the Muon optimiser takes."""

    def __init__(self, channels: int) -> None:
        super().__init__(27 * channels, channels)

    def forward(self, volume: Tensor) -> Tensor:
        kernel = self.weight.view(self.out_features, 3, 3, 3, -1).permute(0, 4, 1, 2, 3)
        volume = volume.permute(0, 4, 1, 2, 3)
        if volume.is_cpu and volume.dtype == torch.float32 and torch.backends.mkldnn.is_available():
            # Left to choose, torch takes a far slower way for one small volume.
            ones = (1, 1, 1)
            result = torch.mkldnn_convolution(volume, kernel, self.bias, ones, ones, ones, 1)
        else:
            result = functional.conv3d(volume, kernel, self.bias, padding=1)
        return result.permute(0, 2, 3, 4, 1)


class Residual(nn.Module):
    def __init__(self, channels: int, convolutions: int) -> None:
        super().__init__()
        self.layers = nn.ModuleList(Convolution(channels) for _ in range(convolutions))

    def forward(self, volume: Tensor) -> Tensor:
        change = volume
        for layer in self.layers:
            change = layer(change.relu())
        return volume + change


def _attend(query: Tensor, key: Tensor, value: Tensor) -> Tensor:
    # On sequences this short, torch's fused attention trains several times slower on a CPU.
    return (query @ key.mT * query.shape[-1] ** -0.5).softmax(-1) @ value


class SelfAttention(nn.Module):
    """Attention among the tokens (B, T, C) of each row, then a feed-forward layer."""

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.norm, self.feed_norm = nn.LayerNorm(width), nn.LayerNorm(width)
        self.project, self.merge = nn.Linear(width, 3 * width), nn.Linear(width, width)
        self.feed = mlp(width, 3 * width, width)

    def forward(self, tokens: Tensor) -> Tensor:
        parts = self.project(self.norm(tokens)).unflatten(2, (3, self.heads, -1))
        query, key, value = parts.permute(2, 0, 3, 1, 4).contiguous().unbind()
        read = _attend(query, key, value)
        tokens = tokens + self.merge(read.transpose(1, 2).flatten(2))
        return tokens + self.feed(self.feed_norm(tokens))


class CrossAttention(nn.Module):
    """Hand tokens read scene tokens, whose keys and values are made once for all steps."""

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.norm = nn.LayerNorm(width)
        self.query, self.merge = nn.Linear(width, width), nn.Linear(width, width)
        self.project = nn.Linear(width, 2 * width)

    def remember(self, scene: Tensor) -> Tensor:
        return (
            self.project(scene)
            .unflatten(2, (2, self.heads, -1))
            .permute(2, 0, 3, 1, 4)
            .contiguous()
        )

    def forward(self, tokens: Tensor, memory: Tensor) -> Tensor:
        query = self.query(self.norm(tokens)).view(memory.shape[1], -1, self.heads, memory.shape[4])
        read = _attend(query.transpose(1, 2), memory[0], memory[1])
        return tokens + self.merge(read.transpose(1, 2).reshape(tokens.shape))


def waves(values: Tensor) -> Tensor:
    """Each value with its sine and cosine, which let attention compare places."""
    return torch.cat([values, (2 * values).sin(), (2 * values).cos()], -1)
