"""The whole pick: examples/clear_table.py on held-out scans, in scenes of five.

    python benchmarks/pick.py HAND.urdf [--mount X Y Z ROLL PITCH YAW] [--data FOLDER]

The camera is a simulated stereo sensor, 3 mm from where the robot believes. Each object gets one
try, and is then taken away. One that gets no grasp counts against every rate.
"""

import re
import sys
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np
import trimesh
import typer
from s2hgrasp_ros.training.dataset import LabelledObject, load_objects
from s2hgrasp_ros.training.evaluation.lift import outermost, simulated_urdf
from s2hgrasp_ros.training.evaluation.physics import bullet, convex_parts, silenced
from s2hgrasp_ros.training.simulation.bodies import table_top
from s2hgrasp_ros.training.simulation.frames import capture
from s2hgrasp_ros.training.simulation.sensor import Sensor
from s2hgrasp_ros.training.simulation.tabletop import WIDEST_GAP_M, place, slide_in, turn_about_up
from scipy.spatial import ConvexHull
from scipy.spatial.transform import Rotation
from tqdm import tqdm

from s2hgrasp_ros import GraspPipeline
from s2hgrasp_ros.geometry.meshes import Mesh
from s2hgrasp_ros.geometry.poses import make_pose, unit
from s2hgrasp_ros.retarget import Retargeter

ROOT = Path(__file__).resolve().parents[1]
sys.path.append(str(ROOT / "examples"))
from clear_table import look, pick, plan  # noqa: E402
from simulated_cell import ARM_LINK_M, MASS_KG, MIDDLE_M, OBJECT_FRICTION, Cell  # noqa: E402

IN_SCENE, HAND_EYE_ERROR_M, MOVED_M = 5, 0.003, 0.01
LOOKS = 3
"""Frames that may be tried, while they give no grasp at all."""
LIFTED_M, HOLD_S = 0.07, 0.5
"""The hand rises 10 cm and waits. The object must have risen this far, and be off the table."""


def tight_parts(mesh: trimesh.Trimesh, cache: Path) -> str:
    """An OBJ of convex parts, each shrunk onto the surface that it holds.

    The decomposition stands up to 2 cm off a mesh, and a hand would hit what no camera could see.
    """
    points = np.vstack([mesh.vertices, trimesh.sample.sample_surface(mesh, 4000, seed=0)[0]])
    parts = re.split("^o ", convex_parts(mesh, cache).read_text(), flags=re.M)[1:]
    corners = (np.loadtxt(re.findall("^v (.*)", part, re.M)) for part in parts)
    planes = (ConvexHull(each).equations for each in corners)
    gaps_m = np.array([(points @ each[:, :3].T + each[:, 3]).max(1) for each in planes])
    held = gaps_m <= gaps_m.min(0).clip(0)
    return trimesh.Scene([outermost(points[rows]) for rows in held if rows.sum() > 9]).export(
        file_type="obj"
    )


class ScanCell(Cell):
    """The example's cell, with scans on its table and the project's stereo sensor."""

    def lay_scans(self, items: list[LabelledObject], cache: Path, rng: np.random.Generator) -> None:
        """Each slides in until it is 0 to 6 cm from the others, and then they settle."""
        self._rng, self._sensor, self._meshes = rng, Sensor.random(rng, "stereo"), {}
        self._true_camera = self.cell_from_camera.copy()
        self._true_camera[:3, 3] += HAND_EYE_ERROR_M * unit(rng.normal(size=3))
        poses, placed, self.names = [], [], {}
        for item in items:
            _, pose, body = place(item, rng)
            bearing_rad, gap_m = rng.uniform(0, 2 * np.pi), rng.uniform(0, WIDEST_GAP_M)
            placed.append(slide_in(body, placed, bearing_rad, gap_m))
            poses.append(make_pose(np.eye(3), placed[-1].centre - body.centre) @ pose)
        # The heap's long side lies across the arm, which reaches only a band 40 cm deep.
        centres = np.array([body.centre for body in placed]) * (1, 1, 0)
        x, y = np.linalg.eigh(np.cov(centres[:, :2].T, bias=True))[1][:, 0]
        layout = turn_about_up(-np.arctan2(y, x), np.zeros(3))
        centres = centres @ layout[:3, :3].T
        layout[:3, 3] = MIDDLE_M - (centres.min(0) + centres.max(0)) / 2 + (0, 0, 0.001)
        for item, pose in zip(items, layout @ poses, strict=True):
            mesh = trimesh.Trimesh(item.vertices, item.faces, process=False)
            with tempfile.TemporaryDirectory() as folder:
                (parts := Path(folder, "parts.obj")).write_text(tight_parts(mesh, cache))
                shape = self.sim.createCollisionShape(bullet().GEOM_MESH, fileName=str(parts))
                body = self.sim.createMultiBody(
                    MASS_KG, shape, -1, pose[:3, 3], Rotation.from_matrix(pose[:3, :3]).as_quat(),
                    mesh.center_mass,
                )  # fmt: skip
            self.sim.changeDynamics(body, -1, lateralFriction=OBJECT_FRICTION)
            self.objects.append(body)
            self._meshes[body] = item.vertices - mesh.center_mass, item.faces
            self.names[body] = item.name
        self.wait(1.0)

    def mesh(self, body: int) -> Mesh:
        position, quaternion = self.sim.getBasePositionAndOrientation(body)
        vertices, faces = self._meshes[body]
        return Rotation.from_quat(quaternion).apply(vertices) + position, faces

    def centres(self) -> np.ndarray:
        return np.array([self.sim.getBasePositionAndOrientation(b)[0] for b in self.objects])

    def cloud(self) -> np.ndarray:
        """The arm is out of view."""
        meshes, table = list(map(self.mesh, self.objects)), table_top(1.4, 1).moved((0.5, 0, 0))
        return capture(meshes, table, [], self._true_camera, self._sensor, self._rng).cloud

    def follow(self, path: np.ndarray, seconds: float = 0.6) -> None:
        """Also notes where the objects are after each move."""
        super().follow(path, seconds)
        self.after_moves.append(self.centres())


def clear(cell: ScanCell, pipeline: GraspPipeline, retargeter: Retargeter) -> list[dict]:
    """What became of each try."""
    tries = []
    while cell.objects:
        for _ in range(LOOKS):
            found = look(cell, pipeline, retargeter)
            if len(found.scores):
                break
        n, path = plan(cell, found)
        if path is None:
            fault = "out of reach" if len(found.scores) else "no grasp"
            return tries + [{"name": cell.names[body], "fault": fault} for body in cell.objects]
        # The grasp is for the object that is nearest to the middle of its fingertips.
        base = cell.cell_from_camera @ found.base_poses[n]
        grip = base @ np.linalg.inv(retargeter.robot.pinch.grip_from_base)[:, 3]
        gaps_m = [np.linalg.norm(cell.mesh(b)[0] - grip[:3], axis=1).min() for b in cell.objects]
        row, before, cell.after_moves = int(np.argmin(gaps_m)), cell.centres(), []
        pick(cell, found, n, path)
        cell.wait(HOLD_S)
        body, moves_m = cell.objects[row], np.linalg.norm(cell.after_moves[0] - before, axis=1)
        risen_m = cell.centres()[row, 2] - before[row, 2]
        lifted = risen_m > LIFTED_M and not cell.sim.getContactPoints(body, cell.table)
        tries.append(
            {
                "name": cell.names[body],
                "fault": "" if lifted else "dropped",
                "first": n == 0,
                "score": float(found.scores[n]),
                "moved_m": float(moves_m.max()),
                "own_m": float(moves_m[row]),
            }
        )
        cell.remove(body)
        cell.park()
        cell.wait(0.3)
    return tries


def main(
    hand: Path,
    mount: tuple[float, float, float, float, float, float] = (0, 0, 0, 0, 0, 0),
    data: Path = ROOT / "data" / "default",
    weights: Path | None = None,
    split: str = "test",
    rounds: int = typer.Option(1, help="How often each scan is used."),
    seed: int = 0,
) -> None:
    pipeline, retargeter = GraspPipeline.load(weights), Retargeter(hand, None, mount, ARM_LINK_M)
    scans = [item for item in load_objects(data) if item.split == split and item.scanned]
    rng = np.random.default_rng(seed)
    order = np.concatenate([rng.permutation(len(scans)) for _ in range(rounds)])
    scenes = np.resize(order, (-(-len(order) // IN_SCENE), IN_SCENE))
    tries = []
    with tempfile.TemporaryDirectory() as folder:
        (urdf := Path(folder, "hand.urdf")).write_bytes(simulated_urdf(hand, Path(folder)))
        for numbers, own_rng in zip(
            tqdm(scenes, disable=None), rng.spawn(len(scenes)), strict=True
        ):
            with silenced(), ScanCell(urdf, mount) as cell:
                cell.lay_scans([scans[n] for n in numbers], data / "convex", own_rng)
                tries += clear(cell, pipeline, retargeter)

    made = [each for each in tries if "score" in each]
    for each in tries:
        if each["fault"] or each["moved_m"] >= MOVED_M or not each["first"]:
            print({k: round(v, 3) if isinstance(v, float) else v for k, v in each.items()})
    faults = Counter(each["fault"] for each in tries)
    print(f"Objects: {len(tries)}, of which {faults['no grasp']} got no grasp")
    print(f"First grasp plannable: {sum(each['first'] for each in made) / len(tries):.0%}")
    print(f"Lifted: {faults[''] / len(tries):.0%}, and {faults['']} of {len(made)} picks")
    print(f"Mean score of the picks: {np.mean([each['score'] for each in made]):.2f}")
    moved = sum(each["moved_m"] >= MOVED_M for each in made)
    print(f"Approaches that moved something by 1 cm: {moved} of {len(made)}")


if __name__ == "__main__":
    typer.run(main)
