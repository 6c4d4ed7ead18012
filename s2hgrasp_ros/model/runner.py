"""Runs the network for inference: arrays in and out, on any device, in its fastest precision."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from ..geometry.poses import make_pose
from .denoiser import Condition
from .device_call import DeviceCall
from .devices import has_fast_bfloat16
from .guidance import Guidance
from .network import S2HGrasp
from .ranker import Ranker
from .view import Completion, ObjectView

LEAST_ERROR_M, MOST_ERROR_M = 0.001, 0.005
"""Errors that grow the completion. Below them it is left exact; above, hollows would fill."""
GPU_BATCH, GPU_BATCH_STEP = 12, 4
"""On a GPU, the most views in a batch. It is padded to a multiple of the second, so that a few
graphs serve every scene. On a CPU a batch saves no work, so each view is its own."""

Encoded = Sequence[Tensor]
"""What the sampler needs of a batch of views. It stays on the device."""


class Runner:
    """The network on one device, and the ranker on the CPU."""

    def __init__(self, network: S2HGrasp, ranker: Ranker, device: torch.device) -> None:
        self.device, on_cpu = device, device.type == "cpu"
        self.batch_size, self.batch_step = (1, 1) if on_cpu else (GPU_BATCH, GPU_BATCH_STEP)
        self._network, self._ranker = network.to(device).requires_grad_(False), ranker
        if has_fast_bfloat16(device):
            # Only the learnt weights: the buffers hold geometry, which needs its precision.
            for weight in network.parameters():
                weight.data = weight.data.bfloat16()
        self.encoder, self.sampler = (
            DeviceCall(self._encode, device),
            DeviceCall(self._sample, device),
        )

    def perceive(self, views: Sequence[ObjectView]) -> tuple[Encoded, list[Completion]]:
        """What sampling needs, and each view's completion."""
        padded = [views[n] for n in self._padded(len(views))]
        arrays = np.stack([v.voxels for v in padded]), np.stack([v.context() for v in padded])
        parts, encoded = self.encoder(arrays)
        return encoded, list(map(Completion, *parts))[: len(views)]

    def sample(
        self,
        encoded: Encoded,
        rows: Sequence[int],
        guidance: Sequence[Sequence[np.ndarray]],
        noise: np.ndarray,
        eta: float,
    ) -> tuple[np.ndarray, np.ndarray]:
        """Wrist poses (B, K, 4, 4) and angles (B, K, 20) for B of the encoded views.

        `guidance` has the fields of `Guidance`, and `noise` is (steps, B, K, 29).
        """
        padded = self._padded(len(rows))
        arrays = [np.array(part)[padded] for part in (rows, *guidance)]
        hands = self.sampler([noise[:, padded], *arrays], encoded, (eta,))[0]
        rotations, positions, angles = (part[: len(rows)].astype(float) for part in hands)
        return make_pose(rotations, positions), angles

    @torch.inference_mode()
    def chances(self, bone_features: np.ndarray, hand_features: np.ndarray) -> np.ndarray:
        """(G,) the ranker's chance of success for each hand, from what `describe` gives."""
        return self._ranker.chance(
            torch.from_numpy(bone_features), torch.from_numpy(hand_features)
        ).numpy()

    def _padded(self, count: int) -> np.ndarray:
        return np.arange(count + -count % self.batch_step) % count

    def _encode(self, voxels: Tensor, context: Tensor) -> tuple[list[Tensor], Encoded]:
        seen = self._network.perceive(voxels, context)
        categories = self._network.category(seen.tokens).float().softmax(1)
        errors_m = seen.log_errors.exp()
        unsure_m = errors_m.clamp(LEAST_ERROR_M, MOST_ERROR_M) - LEAST_ERROR_M
        growth_m = self._network.config.growth * unsure_m
        return [seen.distances_m - growth_m, errors_m, categories, growth_m], [
            *seen.condition[:-1],
            *seen.condition.memories,
        ]

    def _sample(
        self, eta: float, noise: Tensor, rows: Tensor, *rest: Tensor
    ) -> tuple[list[Tensor], Encoded]:
        kinds, places, heights_m, box_size_m, summary, shape, *memories = rest
        condition = Condition(box_size_m, summary, shape, memories).take(rows.long())
        hands = self._network.sample(condition, Guidance(kinds, places, heights_m), noise, eta)
        return [part.unflatten(0, noise.shape[1:3]) for part in hands], ()
