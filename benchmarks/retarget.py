"""The lift test and the time of retargeting, from one noisy view of each held-out scan.

    python benchmarks/retarget.py [--split validation] [--views 3]

Where dex-retargeting is installed, it is measured too. The first run also decomposes each mesh.
"""

import runpy
import time
from collections import Counter, defaultdict
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import trimesh
import typer
from s2hgrasp_ros.training.dataset import load_objects
from s2hgrasp_ros.training.evaluation.lift import LiftTest
from s2hgrasp_ros.training.evaluation.physics import convex_parts
from s2hgrasp_ros.training.evaluation.trial import Protocol, stage_view
from tqdm import tqdm

from s2hgrasp_ros import GraspOptions, GraspPipeline, GraspResult
from s2hgrasp_ros.retarget import Retargeter

ROOT = Path(__file__).resolve().parents[1]
# dex-retargeting gives no squeeze, so every joint but these, which spread or roll, flexes further.
DEX_SQUEEZE_RAD, SPREADING = 0.25, ("0", "4", "8", "12", "13")
Answer = tuple[np.ndarray, list[str], np.ndarray, np.ndarray]
"""The best grasp's base pose, joint names, positions and squeeze positions."""


class Ours:
    def __init__(self, urdf: Path) -> None:
        self._retargeter = Retargeter(urdf)

    def __call__(self, result: GraspResult) -> tuple[Answer | None, int]:
        """Also how many grasps were retargeted."""
        found, count = self._retargeter(result), len(result.scores)
        if not len(found.scores):
            return None, count
        positions = found.joint_positions[0], found.squeeze_positions[0]
        return (found.base_poses[0], found.joint_names, *positions), count


class Plain:
    def __init__(self, robot: str, urdf: Path, side: str) -> None:
        example = runpy.run_path(str(ROOT / "examples" / "keypoints_to_dex.py"))
        self._hand = example["DexHand"](robot, urdf, side)
        numbers = [
            name.removeprefix("joint_").removesuffix(".0") for name in self._hand.joint_names
        ]
        self._squeeze = DEX_SQUEEZE_RAD * ~np.isin(numbers, SPREADING)

    def __call__(self, result: GraspResult) -> tuple[Answer | None, int]:
        base, positions = self._hand(result.wrist_poses[0], result.keypoints[0])
        return (base, self._hand.joint_names, positions, positions + self._squeeze), 1


def main(
    data: Path = ROOT / "data" / "default",
    robots: Path = ROOT.parent / "shared" / "data" / "robots",
    weights: Path | None = None,
    split: str = "test",
    views: int = 2,
    neighbours: int = 0,
    side: str = "right",
    seed: int = 0,
) -> None:
    pipeline, protocol = GraspPipeline.load(weights), Protocol(neighbours=neighbours, seed=seed)
    objects = [item for item in load_objects(data) if item.split == split and item.scanned]
    tests, methods = {}, {}
    for robot in ("allegro", "leap"):
        urdf = robots / f"{robot}_hand_{side}.urdf"
        tests[robot], methods[robot, "s2hgrasp"] = LiftTest(urdf), Ours(urdf)
        if find_spec("dex_retargeting"):
            methods[robot, "dex-retargeting"] = Plain(robot, urdf, side)
    faults, times_ms = defaultdict(Counter), defaultdict(list)
    for item in tqdm(objects, disable=None):
        mesh = trimesh.Trimesh(item.vertices, item.faces, process=False)
        for test in tests.values():
            test.set_object(convex_parts(mesh, data / "convex"), mesh.center_mass)
        for view in range(views):
            frame, scene = stage_view(item, view, protocol, objects)
            result = pipeline.grasp(scene, options=GraspOptions(side))
            for key, method in methods.items():
                if not len(result.scores):
                    faults[key]["no human grasp"] += 1
                    continue
                start = time.perf_counter()
                answer, count = method(result)
                times_ms[key].append(1000 * (time.perf_counter() - start) / count)
                if answer is None:
                    faults[key]["no robot grasp"] += 1
                    continue
                base = frame.table_from_camera @ answer[0]
                faults[key][tests[key[0]](frame.table_from_mesh, base, *answer[1:]).fault] += 1

    print(f"{len(objects)} {split} scans, {views} views each\n")
    print(
        "| Hand | Method | Lifted | ms a grasp: median, 95% | Failures |"
        + "\n"
        + "| --- " * 5
        + "|"
    )
    for key, counts in faults.items():
        share = counts.pop("", 0) / len(objects) / views
        median, slow = np.percentile(times_ms[key], (50, 95))
        causes = ", ".join(f"{count} {cause}" for cause, count in counts.most_common())
        print(f"| {key[0]} | {key[1]} | {share:.1%} | {median:.1f}, {slow:.1f} | {causes} |")


if __name__ == "__main__":
    typer.run(main)
