"""Feeds a result's best grasp to dex-retargeting, whose 21 keypoints are ours.

    pip install dex-retargeting six    # needs numpy 2, so use a Python without a sourced ROS
    python examples/keypoints_to_dex.py out/scene.npz allegro allegro_hand_right.urdf

This copies the hand's shape and knows nothing of the object: `s2hgrasp retarget` does.
"""

import sys
from pathlib import Path

import numpy as np
from dex_retargeting.constants import HandType, RetargetingType, RobotName, get_default_config_path
from dex_retargeting.retargeting_config import RetargetingConfig
from scipy.spatial.transform import Rotation

REPEATS = 10
"""It is made for a stream, and each call moves only part of the way."""


class DexHand:
    def __init__(self, robot: str, urdf: Path, side: str) -> None:
        self._side = HandType[side]
        config = get_default_config_path(RobotName[robot], RetargetingType.position, self._side)
        override = {"urdf_path": str(urdf.resolve())}
        self._solver = RetargetingConfig.load_from_file(config, override).build()
        # Its first six joints are the free base.
        self.joint_names = self._solver.joint_names[6:]

    def __call__(self, wrist_pose: np.ndarray, keypoints: np.ndarray) -> tuple[np.ndarray, ...]:
        """The root link's pose, and the joints' positions."""
        solver = self._solver
        solver.reset()
        wxyz = np.roll(Rotation.from_matrix(wrist_pose[:3, :3]).as_quat(), 1)
        solver.warm_start(wrist_pose[:3, 3], wxyz, self._side, is_mano_convention=True)
        for _ in range(REPEATS):
            values = solver.retarget(keypoints[solver.optimizer.target_link_human_indices])
        # Its answers may lie a milliradian past a limit.
        values = np.clip(values, *solver.optimizer.robot.joint_limits.T)
        base = np.eye(4)
        base[:3, :3], base[:3, 3] = Rotation.from_euler("XYZ", values[3:6]).as_matrix(), values[:3]
        return base, values[6:]


if __name__ == "__main__":
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    result = np.load(sys.argv[1])
    if not len(result["scores"]):
        sys.exit(f"no grasp: {result['message']}")
    hand = DexHand(sys.argv[2], Path(sys.argv[3]), str(result["side"]))
    base, positions = hand(result["wrist_poses"][0], result["keypoints"][0])
    print(base.round(4))
    for name, position in zip(hand.joint_names, positions, strict=True):
        print(f"{name}: {position:.3f}")
