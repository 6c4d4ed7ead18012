"""What was found in the support's frame, as a `Scene` in the input's."""

from dataclasses import replace

import numpy as np

from ..errors import Status
from ..geometry.poses import unit
from ..geometry.vectors import add, row, set_row
from ..plumbing.compiled import nan_safe_kernel
from .height_map import SUPPORT, HeightMap
from .labels import label_points
from .objects import Detection
from .outline import convex_outline, row_ends
from .prepare import PreparedCloud
from .range_image import Visibility
from .target import choose_targets
from .types import EXCLUDED, OTHER, TABLE, Scene, SceneObject

RIPPLE_SIGMAS = 6
"""What is no object, and lies within this much noise of the support, is labelled as support."""


def assemble(
    prepared: PreparedCloud,
    height_map: HeightMap,
    cell_groups: np.ndarray,
    detections: list[Detection],
) -> Scene:
    """The scene on one support. `cell_groups` (N,) is each raised cell's group, or -1."""
    image, hints, axes = prepared.image, prepared.hints, height_map.support.axes.astype(float)
    origin = prepared.sensor - axes[2] * height_map.support.sensor_height_m

    def to_input(plane: np.ndarray) -> np.ndarray:
        normal = unit(plane[:3] @ axes)
        return np.append(normal, plane[3] - normal @ origin)

    ids = np.full(cell_groups.max(initial=0) + 2, OTHER, np.int8)
    ids[[thing.group for thing in detections]] = np.arange(1, len(detections) + 1)
    raised = ids.take(cell_groups)
    noise_m = height_map.noise_m.take(height_map.cells)
    low = height_map.points[:, 2] < 0.002 + RIPPLE_SIGMAS * noise_m
    raised[(raised == OTHER) & low & (height_map.outside_m < 0.01)] = TABLE
    flat = height_map.kinds == SUPPORT
    cell_labels = flat.view(np.int8) - np.int8(1)
    cell_labels[height_map.cells] = raised

    room_m = height_map.height_m - 2 * height_map.noise_m
    point_labels, clouds = label_points(
        prepared.points, prepared.sensor, image, cell_labels, axes[2], room_m
    )
    if hints.excluded:
        # A cell at the edge of an excluded shape has points on both sides of it.
        on_objects = np.flatnonzero(point_labels > TABLE)
        point_labels[on_objects[hints.excludes(prepared.points[on_objects])]] = OTHER
        clouds = [points[~hints.excludes(points)] for points in clouds]
    objects = tuple(
        SceneObject(
            number, points, to_input(each.support), each.cut_by_edge, each.covered, each.chance,
            each.held,
        )
        for number, (each, points) in enumerate(zip(detections, clouds, strict=True), 1)
        if len(points)
    )  # fmt: skip
    targets, message = choose_targets(hints.target, objects)

    outline = np.empty((0, 3))
    ends = row_ends(flat, image.projection.width).ravel()
    if ends.max() >= 0:
        corners = convex_outline(height_map.support.axes[:2] @ image.points[ends[ends >= 0], :3].T)
        outline = corners @ axes[:2] + origin
    scene = _with_sample(
        prepared, Status.OK if targets else Status.NO_OBJECT, message, point_labels, cell_labels
    )
    plane = to_input(np.array([0, 0, 1.0, 0]))
    return replace(scene, plane=plane, table_outline=outline, objects=objects, targets=targets)


def assemble_unsupported(prepared: PreparedCloud, message: str) -> Scene:
    """A scene with no support, in which all that was seen is an obstacle."""
    point_labels = np.full(len(prepared.points), OTHER, np.int32)
    cell_labels = np.full(len(prepared.range_m), OTHER, np.int8)
    return _with_sample(prepared, Status.NO_TABLE, message, point_labels, cell_labels)


def _with_sample(
    prepared: PreparedCloud,
    status: Status,
    message: str,
    point_labels: np.ndarray,
    cell_labels: np.ndarray,
) -> Scene:
    sensor = prepared.sensor.astype(np.float32)
    points, labels = _sample(prepared.image.points, prepared.range_m, cell_labels, sensor)
    scene = Scene.empty(status, message, prepared.hints.sensor_position, point_labels)
    cell_labels[prepared.excluded_m > 0] = EXCLUDED
    seen_m = prepared.range_m + prepared.excluded_m
    visibility = Visibility(prepared.image.projection, sensor, seen_m, cell_labels)
    return replace(scene, points=points, labels=labels, visibility=visibility)


@nan_safe_kernel
def _sample(
    image: np.ndarray, range_m: np.ndarray, cell_labels: np.ndarray, sensor: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    points, labels = np.empty((len(image), 3), np.float32), np.empty(len(image), np.int32)
    origin, found = (sensor[0], sensor[1], sensor[2]), 0
    for cell in range(len(image)):
        if range_m[cell] > 0 or cell_labels[cell] == TABLE:
            set_row(points, np.uint32(found), add(row(image, cell), origin))
            labels[np.uint32(found)] = cell_labels[cell]
            found += 1
    return points[:found], labels[:found]
