"""For each human grasp: propose many like it, fit them, and keep the one most likely to lift."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from ..errors import InputError, Status
from ..fitting.world import Obstacles
from ..geometry.poses import invert_pose, transform_points
from ..grasp.options import ARM_LINK_M
from ..kinematics.hand import THUMB_TIP
from ..kinematics.spheres import sphere_centres
from ..result import GraspResult, ObjectShape
from .arm import arm_link
from .fit import Fitted, Stage, fit
from .human import HumanGrasps
from .motion import approach, arm_has_room, gripping, squeeze
from .proposals import propose
from .quality import lift_chances, lift_features
from .result import RobotGrasps
from .robot import RobotHand
from .target import RobotTarget
from .urdf import pose_from_xyz_rpy

FITS, FINALISTS = 16, 3
"""For each human grasp."""
_SOLID = {"object": 1.0, "world": 1.0, "itself": 1.0}
_GRASPING = (
    Stage(3, facing=0.012**2, attitude=0.03**2),
    Stage(4, 0.3, 0.008**2, **_SOLID, attitude=0.015**2),
    Stage(7, 0.02, 0.004**2, touch=1.0, **_SOLID, posture=0.002**2, attitude=0.005**2, heights=0.1),
)


def _numbers(name: str, values: Sequence[float], meaning: str) -> np.ndarray:
    numbers = np.asarray(values)
    fits = numbers.shape == (meaning.count(",") + 1,) and numbers.dtype.kind in "fi"
    if not (fits and np.isfinite(numbers).all()):
        raise InputError(f"the {name} is {values}; it must be {meaning}")
    return numbers.astype(float)


def targets_of(result: GraspResult | HumanGrasps) -> Iterator[tuple[ObjectShape, RobotTarget]]:
    """Each object that has a human grasp to follow."""
    # A robot grasp cannot be marked as unseen.
    seen = ~result.unseen if isinstance(result, GraspResult) else slice(None)
    completed = {s.id: s.surface_points() for s in result.shapes if len(result.shapes) > 1}
    obstacles = Obstacles.of(result.scene_points, result.scene_labels, result.plane)
    obstacles = obstacles.with_hidden(completed)
    for shape in result.shapes:
        if shape.id in result.object_ids[seen]:
            yield shape, RobotTarget.of(shape, result.plane, obstacles, result.limits)


class Retargeter:
    """A call keeps no state: the same result gives the same robot grasps."""

    def __init__(
        self,
        urdf: Path | str,
        fingertips: Path | str | dict[str, str] | None = None,
        mount: Sequence[float] = (0, 0, 0, 0, 0, 0),
        arm: Sequence[float] = ARM_LINK_M,
    ) -> None:
        """`mount` is the root link on the arm's flange, as x, y, z, roll, pitch and yaw.

        `arm` is the radius and length of the arm's last link, in metres; zeros for none.
        """
        pose = pose_from_xyz_rpy(_numbers("mount", mount, "x, y, z, roll, pitch, yaw"))
        radius_m, length_m = _numbers("arm", arm, "radius, length")
        if not ((0.005 <= radius_m <= 0.5 or radius_m == 0) and 0 <= length_m <= 1):
            raise InputError(
                f"the arm is {arm}; its radius must be 0.005 to 0.5 m, its length at most 1 m"
            )
        self._base_from_flange = invert_pose(pose)
        self.robot = RobotHand.load(urdf, fingertips)
        self._arm = arm_link(
            self.robot.model.spheres, self.robot.pinch, self._base_from_flange, radius_m, length_m
        )

    def __call__(self, result: GraspResult | HumanGrasps) -> RobotGrasps:
        """At most one robot grasp for each of the result's, which may be of either hand."""
        robot, free = self.robot, len(self.robot.model.chain.limits)
        empty = np.empty(0, int), np.empty(0), np.empty((0, 2, 4, 4)), np.empty((0, 3, free))
        parts: list[tuple[np.ndarray, ...]] = [empty]
        reasons = []
        for shape, target in targets_of(result):
            parts.append(self._grasp_object(result, shape, target))
            if not len(parts[-1][0]):
                reasons.append(f"object {shape.id}: the robot hand cannot grip it and stay clear")
        columns = [np.concatenate(column) for column in zip(*parts, strict=True)]
        rows, scores, bases, values = (c[np.argsort(-columns[1], kind="stable")] for c in columns)
        positions, flanges = robot.joint_positions(values), bases @ self._base_from_flange
        failed = result.status == Status.OK and not len(rows)
        return RobotGrasps(
            status=Status.NO_GRASP if failed else result.status,
            message="; ".join(filter(None, [result.message, *reasons])),
            root_link=robot.root_link,
            joint_names=robot.joint_names,
            driven=robot.driven,
            object_ids=result.object_ids[rows],
            grasp_ids=result.grasp_ids[rows],
            scores=scores,
            base_poses=bases[:, 1],
            flange_poses=flanges[:, 1],
            pregrasp_base_poses=bases[:, 0],
            pregrasp_flange_poses=flanges[:, 0],
            pregrasp_positions=positions[:, 0],
            joint_positions=positions[:, 1],
            squeeze_positions=positions[:, 2],
        )

    def in_scene(self, found: RobotGrasps, result: GraspResult) -> GraspResult:
        """For drawing: the result that these grasps follow, with the robot's meshes and scores."""
        rows = [np.flatnonzero(result.grasp_ids == number)[0] for number in found.grasp_ids]
        shown = result.take(np.array(rows, int))
        if meshes := list(map(self.robot.mesh, found.base_poses, found.joint_positions)):
            shown = replace(shown, vertices=np.array([v for v, _ in meshes]), faces=meshes[0][1])
        return replace(shown, scores=found.scores, status=found.status, message=found.message)

    def candidates(
        self, result: GraspResult | HumanGrasps, shape: ObjectShape, target: RobotTarget
    ) -> tuple[np.ndarray, Fitted, np.ndarray]:
        """The fits that grip and are clear: the rows that they follow, the hands, and features."""
        rows = np.flatnonzero(result.object_ids == shape.id)
        object_from_input = invert_pose(shape.input_from_object)
        contacts, keypoints = (
            transform_points(object_from_input, points[rows])
            for points in (result.contact_points, result.keypoints)
        )
        robot = self.robot
        found = propose(robot, self._arm, target, contacts, keypoints, FITS)
        values = np.tile(robot.pinch.values, (len(found.bases), 1))
        hands = fit(
            robot.model,
            target.collision_world.surfaces,
            found.bases,
            values,
            _GRASPING,
            found.targets,
            found.grips,
        )
        grips = gripping(hands)
        forearms = hands.bases[:, :3, :3] @ self._arm.direction
        in_line = target.limits.forearm_excess(hands.bases[:, :3, 3], forearms) == 0
        # A human hand is on a blade only if the user chose that place.
        cuts = (grips & target.on_blade(hands.contact_points)).any(1)
        cuts &= ~target.on_blade(contacts[found.sources, THUMB_TIP])
        good = np.flatnonzero(hands.clear & in_line & ~cuts & grips[:, 0] & grips[:, 1:].any(1))
        rows, hands = rows[found.sources[good]], hands.take(good)
        return rows, hands, lift_features(robot, hands, target, result.scores[rows])

    def _grasp_object(
        self, result: GraspResult | HumanGrasps, shape: ObjectShape, target: RobotTarget
    ) -> tuple[np.ndarray, ...]:
        """Rows of the result, scores, the base's two poses, and the joints' three postures."""
        rows, hands, features = self.candidates(result, shape, target)
        scores = lift_chances(features, result.scores[rows])
        order = np.lexsort((-scores, ~arm_has_room(self.robot, self._arm, target, hands)))
        order = order[np.tril(rows[order, None] == rows[order], -1).sum(1) < FINALISTS]
        rows, scores, hands = rows[order], scores[order], hands.take(order)
        world, model = target.collision_world, self.robot.model.spheres
        clear, starts, opened = approach(self.robot, self._arm, target, hands)
        clear &= world.clear_of_obstacles(
            sphere_centres(model, hands.bases, hands.values), model.radii_m
        )
        kept = np.flatnonzero(clear)[np.argsort(-scores[clear])]
        kept = kept[np.unique(rows[kept], return_index=True)[1]]
        hands = hands.take(kept)
        values = opened[kept], hands.values, squeeze(self.robot, world, hands)
        bases = shape.input_from_object @ np.stack([starts[kept], hands.bases], 1)
        return rows[kept], scores[kept], bases, np.stack(values, 1)
