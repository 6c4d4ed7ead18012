"""From a cloud to its support and objects."""

from dataclasses import replace

import numpy as np

from ..errors import InputError, Status
from ..geometry.poses import unit
from .assemble import assemble, assemble_unsupported
from .checks import NEAREST_M, ScaleError, as_points, require_cloud
from .grouping import group_patches
from .height_map import HeightMap
from .hints import NO_HINTS, SceneHints
from .limits import LIMITS
from .network import Networks, shipped_networks
from .object_features import propose
from .objects import Detection, classify, detections
from .outliers import find_outliers
from .patches import Patches
from .planes import PlanarRegion
from .prepare import PreparedCloud
from .support import Candidate, given_support, rank_supports
from .target import pointed_at
from .types import OTHER, Scene
from .viewpoint import check_viewpoint, is_suspect, resect

FARTHEST_PLAUSIBLE_M = 6.0
"""A cloud that begins farther off than this cannot be in metres."""
LEAST_SENSOR_HEIGHT_M = 0.005
SAME_PLACE_M = 0.02
"""A viewpoint this near to the given one confirms it."""


def find_scene(
    cloud: np.ndarray, hints: SceneHints = NO_HINTS, networks: Networks | None = None
) -> Scene:
    """Segment a float cloud, (H, W, 3) or (N, 3), taken from one viewpoint.

    A cloud with nothing to grasp gives a `Scene` whose status says why. `networks` replace the
    shipped ones, in training.
    """
    cloud = np.asarray(cloud)
    require_cloud(cloud)
    try:
        scene = _segment(cloud, hints, networks or shipped_networks())
    except InputError as error:
        labels = np.broadcast_to(np.int32(OTHER), cloud.shape[:-1])
        return Scene.empty(error.status, str(error), hints.sensor_position, labels)
    return replace(scene, point_labels=scene.point_labels.reshape(cloud.shape[:-1]))


def _segment(cloud: np.ndarray, hints: SceneHints, networks: Networks) -> Scene:
    points, sensor = as_points(cloud), np.array(hints.sensor_position, float)

    def seen_from(place: np.ndarray) -> Scene:
        told = replace(hints, sensor_position=tuple(place.tolist()))
        return _find(PreparedCloud.of(points, told), networks)

    def resected() -> np.ndarray | None:
        place = resect(cloud) if cloud.ndim == 3 else None
        return None if place is None or np.linalg.norm(place - sensor) < SAME_PLACE_M else place

    try:
        prepared = PreparedCloud.of(points, hints)
    except ScaleError as error:
        if (place := resected()) is not None:
            return seen_from(place)
        check_viewpoint(points, sensor, None)
        if 1 < error.near_m < FARTHEST_PLAUSIBLE_M:
            raise _far_or_misscaled(points, hints, error) from None
        raise
    suspect = is_suspect(prepared.sample, prepared.image)
    if suspect and (place := resected()) is not None:
        return seen_from(place)
    scene = _find(prepared, networks)
    if suspect and (place := check_viewpoint(points, sensor, scene)) is not None:
        return seen_from(place)
    if scene.objects or hints.object_only:
        return scene
    return replace(scene, message=scene.message + _other_cause(prepared.sample, suspect))


def _find(prepared: PreparedCloud, networks: Networks) -> Scene:
    if prepared.hints.plane is not None and _about_sensor(prepared)[3] < LEAST_SENSOR_HEIGHT_M:
        raise InputError(
            "the given plane passes through the sensor, so neither side of it is up; "
            "if the cloud is not in the sensor's frame, give the sensor's position",
            Status.NO_TABLE,
        )
    if prepared.hints.object_only:
        return _take_whole(_without_outliers(prepared))
    return _search(prepared, networks)


def _other_cause(sample: np.ndarray, hides_itself: bool) -> str:
    """What else may be why a cloud, sampled about the sensor, gave no object."""
    if hides_itself:
        return "; if the cloud is not in the sensor's frame, give sensor_position"
    if np.quantile(np.linalg.norm(sample, axis=1), 0.03) > 10 * NEAREST_M:
        return "; if the depth is in tenths of a millimetre, multiply the depth scale by 0.1"
    if np.ptp(np.quantile(sample, (0.02, 0.98), axis=0), axis=0).max() < LIMITS.longest_m:
        return "; if the cloud is one object alone, use the object-only setting"
    return ""


def _far_or_misscaled(points: np.ndarray, hints: SceneHints, error: ScaleError) -> InputError:
    """A camera may really be a few metres off. The scale is to blame if a smaller scene works."""
    sensor = np.array(hints.sensor_position) * error.factor
    smaller = SceneHints(sensor_position=tuple(sensor), object_only=hints.object_only)
    if find_scene(points * np.float32(error.factor), smaller).status == Status.OK:
        return InputError(f"{error}. If it is in metres, move the camera nearer", Status.BAD_SCALE)
    message = f"nearly all of the cloud is over {error.near_m:.2g} m away, too far for a support"
    return InputError(f"{message}; if it is not, check the depth scale", Status.NO_TABLE)


def _about_sensor(prepared: PreparedCloud) -> np.ndarray:
    """The user's plane, with the sensor at the origin and above it."""
    plane = np.array(prepared.hints.plane, float)
    plane[3] += plane[:3] @ prepared.sensor
    return plane / np.copysign(np.linalg.norm(plane[:3]), plane[3])


def _search(prepared: PreparedCloud, networks: Networks) -> Scene:
    hints = prepared.hints
    if hints.plane is not None:
        support = given_support(prepared, _about_sensor(prepared))
        return _on_support(prepared, HeightMap.of(prepared, support), networks)
    for candidate in rank_supports(prepared, networks.supports):
        height_map = HeightMap.of(prepared, candidate.widened(prepared.blocks))
        if height_map.is_smooth:
            return _on_support(prepared, height_map, networks)
    level = "" if hints.gravity is None else " level with gravity"
    inside = "" if hints.workspace is None else " in the workspace"
    return assemble_unsupported(
        prepared, f"no flat support{level}{inside} was found within {prepared.farthest_m:g} m"
    )


def _on_support(prepared: PreparedCloud, height_map: HeightMap, networks: Networks) -> Scene:
    axes, visibility = height_map.support.axes, prepared.visibility(height_map.support)
    patches = Patches.of(prepared, height_map)
    grouping = group_patches(patches, visibility, networks.score_pairs)
    cell_groups, chosen = np.append(grouping.of_patch, -1).take(patches.of_cell), -1
    if prepared.hints.target is not None:
        points = prepared.image.points[height_map.cells, :3] + prepared.sensor
        chosen = pointed_at(prepared.hints.target, points, cell_groups)
    found = propose(patches, grouping, height_map, visibility)
    rays = (found.centres - visibility.sensor) @ axes
    chances = classify(found, networks.objects, chosen)
    rows = np.flatnonzero((chances.sum(1) > LIMITS.object_chance) & prepared.allows(rays))
    rows = rows[np.argsort(np.linalg.norm(rays[rows], axis=1))][: LIMITS.most_objects]
    objects = detections(found, rows, chances, patches, grouping)
    return assemble(prepared, height_map, cell_groups, objects)


def _without_outliers(prepared: PreparedCloud) -> PreparedCloud:
    """Prepared anew, because outliers also coarsen the image. What is excluded is no part of it."""
    rows = np.flatnonzero(prepared.image.point_cells)
    rows = rows[~prepared.hints.excludes(prepared.points.take(rows, 0))]
    if not len(rows):
        return prepared
    rows = rows[~find_outliers(prepared.points.take(rows, 0) - prepared.sensor.astype(np.float32))]
    points = np.full_like(prepared.points, np.nan)
    points[rows] = prepared.points.take(rows, 0)
    return PreparedCloud.of(points, prepared.hints)


def _take_whole(prepared: PreparedCloud) -> Scene:
    """The cloud as one object. With no plane it rests on its lowest point, or on its far side."""
    hints, axes = prepared.hints, prepared.image.projection.axes
    if hints.plane is not None:
        plane = _about_sensor(prepared)
    else:
        points = prepared.image.points[prepared.range_m > 0, :3]
        if not len(points):
            return assemble_unsupported(prepared, "the cloud shows no surface")
        up = -unit(axes[2] if hints.gravity is None else np.array(hints.gravity, float))
        heights_m = points @ up
        level_m = heights_m.min() - 0.003
        if hints.gravity is None:
            # The hidden side is taken to be as deep as the object is narrow.
            level_m = min(level_m, heights_m.max() - np.ptp(points @ axes[1]))
        plane = np.append(up, -level_m)
    support = PlanarRegion.of(prepared.blocks, plane, np.zeros_like(prepared.blocks.rim))
    height_map = HeightMap.of(prepared, Candidate(support))
    patches = Patches.of(prepared, height_map)
    whole = Detection(0, np.array([0, 0, 1.0, 0]))
    return assemble(
        prepared, height_map, np.minimum(patches.of_cell, 0), [whole] if len(patches.stats) else []
    )
