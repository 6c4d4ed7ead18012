"""Batched, differentiable linear blend skinning on MANO's skeleton."""

import torch
from torch import Tensor, nn

# Three joints each for the index, middle, little and ring fingers, then the thumb.
PARENTS = (-1, 0, 1, 2, 0, 4, 5, 0, 7, 8, 0, 10, 11, 0, 13, 14)
# From the 16 joints and the 5 tips (in that finger order) to wrist, thumb, ..., little finger.
KEYPOINT_ORDER = (0, 13, 14, 15, 20, 1, 2, 3, 16, 4, 5, 6, 17, 10, 11, 12, 19, 7, 8, 9, 18)


def rotate(rotations: Tensor, vectors: Tensor) -> Tensor:
    return (rotations @ vectors.unsqueeze(-1)).squeeze(-1)


class SkinningLayer(nn.Module):
    """Poses any hand that has MANO's 16 joints."""

    rest_vertices: Tensor
    rest_joints: Tensor
    weights: Tensor
    bones: Tensor
    keypoint_order: Tensor

    def __init__(
        self, rest_vertices: Tensor, rest_joints: Tensor, weights: Tensor, rest_tips: Tensor
    ) -> None:
        """`rest_tips` (5, 3) follows the joints' finger order."""
        super().__init__()
        chains = torch.cat([rest_joints[1:].view(5, 3, 3), rest_tips[:, None]], 1)
        bones = torch.diff(chains, dim=1, prepend=rest_joints[0].expand(5, 1, 3))
        self.register_buffer("rest_vertices", rest_vertices, persistent=False)
        self.register_buffer("rest_joints", rest_joints, persistent=False)
        self.register_buffer("weights", weights, persistent=False)
        self.register_buffer("bones", bones, persistent=False)
        self.register_buffer("keypoint_order", torch.tensor(KEYPOINT_ORDER), persistent=False)

    def skeleton(
        self, wrist_rotations: Tensor, wrist_positions: Tensor, joint_rotations: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Bone rotations (B, 16, 3, 3), and the joints then the tips (B, 21, 3).

        Takes (B, 3, 3), (B, 3) and (B, 15, 3, 3). The five fingers are posed side by side.
        """
        local = joint_rotations.unflatten(1, (5, 3))
        levels = [wrist_rotations[:, None].expand(-1, 5, 3, 3)]
        for level in range(3):
            levels.append(levels[-1] @ local[:, :, level])
        chains = torch.stack(levels, 2)
        ends = wrist_positions[:, None, None] + rotate(chains, self.bones).cumsum(2)
        return (
            torch.cat([wrist_rotations[:, None], chains[:, :, 1:].flatten(1, 2)], 1),
            torch.cat([wrist_positions[:, None], ends[:, :, :3].flatten(1, 2), ends[:, :, 3]], 1),
        )

    def forward(
        self,
        wrist_rotations: Tensor,
        wrist_positions: Tensor,
        joint_rotations: Tensor,
        rest_offsets: Tensor | None = None,
    ) -> tuple[Tensor, Tensor]:
        """Vertices (B, V, 3) and keypoints (B, 21, 3). `rest_offsets` carries blend shapes."""
        rotations, points = self.skeleton(wrist_rotations, wrist_positions, joint_rotations)
        shifts = points[:, :16] - rotate(rotations, self.rest_joints)
        rest = self.rest_vertices if rest_offsets is None else self.rest_vertices + rest_offsets
        # One product with every bone's transform, which is far quicker than blending them first.
        weighted = (
            self.weights[..., None] * nn.functional.pad(rest, (0, 1), value=1.0)[..., None, :]
        )
        transforms = torch.cat([rotations.mT, shifts[:, :, None]], 2).flatten(1, 2)
        return weighted.flatten(-2) @ transforms, points[:, self.keypoint_order]
