"""Grasps on real captures. Where an object's mesh is known, it is registered and they are judged.

./run python benchmarks/captures.py [--data ../shared/data]
"""

from dataclasses import replace
from pathlib import Path

import numpy as np
import trimesh
import typer
from real_clouds import real_clouds
from s2hgrasp_ros.training.evaluation.metrics import Judge, Verdict
from s2hgrasp_ros.training.objects.distance import mesh_field
from s2hgrasp_ros.training.objects.resting import resting_poses
from s2hgrasp_ros.training.simulation.tabletop import turn_about_up
from scipy.optimize import least_squares
from scipy.spatial import KDTree

from s2hgrasp_ros import GraspPipeline
from s2hgrasp_ros.geometry.poses import axes_about, invert_pose, make_pose, transform_points
from s2hgrasp_ros.scene import Scene, SceneObject, find_scene

# Each known object's mesh, and a pixel (row, column) of it, model-labelled from the photos.
KNOWN = {
    "graspnet6dof_mustard": {"mustard_bottle": (230, 410)},
    "graspnet6dof_cheezit": {"cracker_box": (180, 400)},
    "ycbvideo_000001": {
        "mustard_bottle": (347, 367), "cracker_box": (187, 427), "banana": (427, 187),
        "power_drill": (287, 200), "tomato_soup_can": (320, 433),
    },
    "ycbvideo_000003": {
        "tomato_soup_can": (387, 227), "potted_meat_can": (250, 220), "bowl": (327, 440),
    },
    "ycbvideo_000004": {
        "mustard_bottle": (360, 387), "tuna_fish_can": (373, 273), "pitcher_base": (227, 327),
    },
}  # fmt: skip
# This capture shows a smaller pack than was scanned, with three faces in view to measure it by.
RESIZED = "graspnet6dof_cheezit"
SEEDS = 4


def register(
    mesh: trimesh.Trimesh, points: np.ndarray, sensor: np.ndarray
) -> tuple[np.ndarray, float]:
    """The resting pose `table_from_mesh` that fits the points best, and their mean distance."""
    field, points = mesh_field(mesh.vertices, mesh.faces), points[:: 1 + len(points) // 500]
    fits = []

    def pose(change: np.ndarray, resting: np.ndarray) -> np.ndarray:
        return turn_about_up(10 * change[0], np.append(change[1:], 0)) @ resting

    def errors(change: np.ndarray, resting: np.ndarray) -> np.ndarray:
        mesh_from_table = invert_pose(pose(change - 1, resting))
        seen = transform_points(mesh_from_table, points)
        distances, normals = field.sample(seen)
        # A point on a side that faces away from the sensor is no match.
        facing = (normals * (transform_points(mesh_from_table, sensor[None]) - seen)).sum(1)
        return np.abs(distances) + 0.02 * (-facing).clip(0)

    for resting in resting_poses(mesh)[0]:
        for turn in np.linspace(0, 2 * np.pi, 12, endpoint=False):
            start = 1 + np.array([turn / 10, *points.mean(0)[:2]])
            fit = least_squares(
                errors,
                start,
                args=(resting,),
                diff_step=2e-4,
                loss="soft_l1",
                f_scale=0.002,
                max_nfev=25,
            )
            fits.append((pose(fit.x - 1, resting), float(fit.fun.mean())))
    return min(fits, key=lambda fit: fit[1])


def judge_object(
    pipeline: GraspPipeline, scene: Scene, thing: SceneObject, mesh: trimesh.Trimesh
) -> tuple[list[Verdict], str]:
    """The top grasp of each seed."""
    up, offset = thing.support[:3], thing.support[3]
    table_from_input = invert_pose(make_pose(axes_about(up, np.eye(3)[0]), -offset * up))
    pose, error_m = register(
        mesh, transform_points(table_from_input, thing.points), table_from_input[:3, 3]
    )
    results = [
        pipeline.grasp(replace(scene, targets=(thing.id,)), seed=seed) for seed in range(SEEDS)
    ]
    with Judge(mesh) as judge:
        tops = [
            judge.verdict(
                transform_points(table_from_input, result.vertices[0]), result.faces, pose
            )
            for result in results
            if len(result.scores)
        ]
    held = sum(top.success for top in tops)
    line = f"registered to {1000 * error_m:.1f} mm; {held} of {SEEDS} succeed"
    if tops:
        line += f", score {np.mean([score for r in results for score in r.scores[:1]]):.2f}"
        line += f", depth {100 * np.mean([top.depth_m for top in tops]):.2f} cm"
    return tops, line


def main(data: Path = Path("../shared/data"), weights: Path | None = None) -> None:
    pipeline, reached, verdicts = GraspPipeline.load(weights), 0, []
    for capture, cloud in real_clouds(data / "captures").items():
        scene = find_scene(cloud)
        result = pipeline.grasp(scene)
        print(f"{capture}: {result.status}, {len(result.scores)} grasps")
        if len(result.scores):
            hand, points = result.vertices[0], cloud[result.point_labels == result.object_ids[0]]
            above = (hand @ result.plane[:3] + result.plane[3]).min() > 0
            reached += above and KDTree(points).query(hand)[0].min() < 0.01
        for name, pixel in KNOWN.get(capture, {}).items():
            thing = min(
                scene.objects,
                key=lambda t: np.linalg.norm(
                    np.argwhere(scene.point_labels == t.id) - pixel, axis=1
                ).min(),
            )
            mesh = trimesh.load_mesh(data / "meshes" / f"ycb_{name}.ply")
            if capture == RESIZED:
                mesh.apply_scale(
                    np.sort(thing.box.size_m)[mesh.extents.argsort().argsort()] / mesh.extents
                )
            tops, line = judge_object(pipeline, scene, thing, mesh)
            verdicts += tops
            print(f"    {name}: {line}")
    print(f"{reached} best hands are within 1 cm of their object and above the support")
    tried = SEEDS * sum(map(len, KNOWN.values()))
    print(f"{sum(v.success for v in verdicts)} of {tried} top grasps of known objects succeed")


if __name__ == "__main__":
    typer.run(main)
