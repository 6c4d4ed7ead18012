"""Objects as the network completes them, and what else stands near enough to matter."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.spatial.distance import cdist

from ..fitting.world import Obstacles
from ..geometry.poses import transform_points, unit
from ..geometry.sdf import DistanceField
from ..model.view import Completion, ObjectView
from ..scene import Scene, SceneObject
from ..scene.types import OTHER

NEIGHBOUR_GAP_M, MOST_NEIGHBOURS = 0.08, 4
UNSEEN_M = 0.006
"""Nearer than this to a seen point, the completion adds nothing."""
ASSUMED_DEPTHS_M = np.array([0.02, 0.04, 0.06, 0.08], np.float32)
STANDING_M, NEAR_OBJECT_M = 0.03, 0.4


@dataclass(frozen=True)
class CompletedObject:
    """One object, with the network's input and output for it in the object's frame."""

    object: SceneObject
    input_from_object: np.ndarray
    """A reflection for the left hand, so that all the rest can treat it as a right hand."""
    view: ObjectView
    completion: Completion

    @property
    def completed(self) -> DistanceField:
        """The completion's signed distance."""
        box = self.view.box
        return DistanceField(self.completion.distances_m, box.origin_m, box.cell_m)

    @cached_property
    def hidden_side(self) -> np.ndarray:
        """(N, 3) points on it, in the input's frame."""
        points = self.completed.surface(self.view.offsets[3] > UNSEEN_M**2)[0][::2]
        return transform_points(self.input_from_object, points).astype(np.float32)


def neighbours_of_targets(scene: Scene) -> list[SceneObject]:
    """The objects that are not targets, but are among a target's nearest neighbours."""
    wanted = np.array([each.id in scene.targets for each in scene.objects])
    if wanted.all() or not wanted.any():
        return []
    samples = [each.points[:: 1 + len(each.points) // 100] for each in scene.objects]
    centres = np.array([points.mean(0) for points in samples])
    radii = np.array([np.linalg.norm(points - points.mean(0), axis=1).max() for points in samples])
    gaps = np.linalg.norm(centres[wanted, None] - centres, axis=2) - radii[wanted, None] - radii
    gaps[:, wanted] = np.inf
    near = (gaps < NEIGHBOUR_GAP_M) & (gaps.argsort(1).argsort(1) < MOST_NEIGHBOURS)
    return [scene.objects[n] for n in np.flatnonzero(near.any(0))]


def seen_obstacles(scene: Scene) -> Obstacles:
    """All that was seen above the table, with a hidden side for what is no object.

    The network completes only objects. A pole, or a thing that is mostly out of view, is taken to
    go on for some centimetres behind its face, where the sensor cannot see.
    """
    seen = Obstacles.of(scene.points, scene.labels, scene.plane)
    if scene.visibility is None or not scene.objects:
        return seen
    faces, plane = (
        seen.points.compress(seen.labels == OTHER, 0)[::5],
        scene.plane.astype(np.float32),
    )
    near = cdist(faces, [each.points[0] for each in scene.objects]).min(1) < NEAR_OBJECT_M
    faces = faces[near & (faces @ plane[:3] + plane[3] > STANDING_M)]
    rays = faces - scene.visibility.sensor
    level = unit(rays - np.outer(rays @ plane[:3], plane[:3]))
    behind = (faces + ASSUMED_DEPTHS_M[:, None, None] * level).reshape(-1, 3)
    hidden = (scene.visibility.clearance_m(behind) < 0) & (
        scene.visibility.labels_toward(behind) == OTHER
    )
    return seen.with_hidden({OTHER: behind[hidden]})
