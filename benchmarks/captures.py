"""Grasps on real captures. Where an object's mesh is known, it is registered and they are judged.

./run python benchmarks/captures.py [DATA]
"""

import csv
from pathlib import Path

import numpy as np
import trimesh
import typer
from s2hgrasp_ros.training.evaluation.metrics import Judge
from s2hgrasp_ros.training.objects.distance import mesh_field
from s2hgrasp_ros.training.objects.resting import resting_poses
from s2hgrasp_ros.training.views.stage import turn_about_up
from scipy.optimize import least_squares
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from s2hgrasp_ros import GraspPipeline
from s2hgrasp_ros.geometry import axes_about, invert_pose, make_pose, transform_points
from s2hgrasp_ros.io.inputs import read_captures

KNOWN = {
    "graspnet6dof_mustard.png": "ycb_mustard_bottle.ply",
    "graspnet6dof_cheezit.png": "ycb_cracker_box.ply",
}
SEEDS = 5


def register(
    mesh: trimesh.Trimesh, points: np.ndarray, sensor: np.ndarray
) -> tuple[np.ndarray, float]:
    """`table_from_mesh` that fits the points best, over resting poses and turns, and its error."""
    field, points = mesh_field(mesh.vertices, mesh.faces), points[:: 1 + len(points) // 1500]
    centre, fits = points.mean(0) * (1, 1, 0), []

    def moved(change: np.ndarray, start: np.ndarray) -> np.ndarray:
        return start @ make_pose(Rotation.from_rotvec(change[:3]).as_matrix(), change[3:])

    def errors(change: np.ndarray, start: np.ndarray) -> np.ndarray:
        mesh_from_table = invert_pose(moved(change, start))
        seen = transform_points(mesh_from_table, points)
        distances, normals = field.sample(seen)
        # A point on a side that faces away from the sensor is no match.
        facing = (normals * (transform_points(mesh_from_table, sensor[None]) - seen)).sum(1)
        return np.abs(distances) + 0.02 * (-facing).clip(0)

    for resting in resting_poses(mesh)[0]:
        for turn in np.linspace(0, 2 * np.pi, 12, endpoint=False):
            start = turn_about_up(turn, centre) @ resting
            fit = least_squares(
                lambda change, start=start: errors(change - 1, start),
                np.ones(6), diff_step=2e-4, loss="soft_l1", f_scale=0.002, max_nfev=30,
            )  # fmt: skip
            fits.append((moved(fit.x - 1, start), float(fit.fun.mean())))
    return min(fits, key=lambda fit: fit[1])


def judge_capture(pipeline: GraspPipeline, cloud: np.ndarray, mesh_file: Path) -> str:
    results = [pipeline(cloud, seed=seed) for seed in range(SEEDS)]
    plane, mesh = results[0].plane, trimesh.load_mesh(mesh_file)
    table_from_input = invert_pose(
        make_pose(axes_about(plane[:3], np.eye(3)[0]), -plane[3] * plane[:3])
    )
    points = transform_points(
        table_from_input, cloud[results[0].point_labels == results[0].object_ids[0]]
    )
    pose, error_m = register(mesh, points, table_from_input[:3, 3])
    with Judge(mesh) as judge:
        verdicts = [
            [
                judge.verdict(hand, result.faces, pose)
                for hand in transform_points(table_from_input, result.vertices)
            ]
            for result in results
        ]
    tops, every = [row[0] for row in verdicts], [verdict for row in verdicts for verdict in row]
    return (
        f"{mesh_file.stem}: registered to {1000 * error_m:.1f} mm; "
        f"top {sum(v.success for v in tops)} of {len(tops)} succeed, "
        f"depth {100 * np.mean([v.depth_m for v in tops]):.2f} cm, "
        f"volume {1e6 * np.mean([v.volume_m3 for v in tops]):.1f} cm3; "
        f"all {sum(v.success for v in every)} of {len(every)}"
    )


def main(data: Path = Path("../shared/data")) -> None:
    pipeline, reached = GraspPipeline.load(), []
    for row in csv.DictReader((data / "captures" / "index.csv").read_text().splitlines()):
        path = data / "captures" / row["file"]
        cloud = next(read_captures(path, depth_scale=float(row["metres_per_unit"])))[0].read()
        result = pipeline(cloud)
        line = f"{path.name}: {result.status}"
        if len(result.scores):
            hand, points = result.vertices[0], cloud[result.point_labels == result.object_ids[0]]
            gap_m = KDTree(points).query(hand)[0].min()
            height_m = (hand @ result.plane[:3] + result.plane[3]).min()
            line += f", score {result.scores[0]:.2f}, gap {1000 * gap_m:.1f} mm, {1000 * height_m:.0f} mm up"
            reached.append(gap_m < 0.01 and height_m > 0)
        print(line)
        if path.name in KNOWN:
            print("   ", judge_capture(pipeline, cloud, data / "meshes" / KNOWN[path.name]))
    print(f"{sum(reached)} best hands are within 1 cm of their object and above the support")


if __name__ == "__main__":
    typer.run(main)
