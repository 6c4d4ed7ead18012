"""From a cloud to its support and objects."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from ..errors import InputError, Status
from ..geometry import unit
from .grouping import Judge, group_patches, judge_by_contact
from .hints import SceneHints
from .image import Lens, sample_cloud
from .labels import label_points
from .objects import Standing, find_standing
from .outline import convex_outline, row_ends, runs_off_view
from .patches import Patches
from .relief import FLAT, Relief
from .support import Candidate, rank_supports
from .target import choose_targets, locate_target
from .types import OTHER, TABLE, Scene, SceneObject
from .view import DEFAULT_RANGE_M, WORKSPACE_SLACK_M, View

MAX_POINTS = 20_000_000
MIN_POINTS = 30
NEAREST_M = 0.11
"""No depth camera works with most of its view nearer than this."""
MAX_TRIES = 3
NO_HINTS = SceneHints()
UNITS = {0.01: "centimetres", 0.001: "millimetres", 0.0001: "tenths of a millimetre"}


@dataclass(frozen=True)
class _Found:
    relief: Relief
    cell_groups: np.ndarray
    """The group of each of the relief's raised cells, or -1."""
    standing: list[Standing]


def find_scene(
    cloud: np.ndarray, hints: SceneHints = NO_HINTS, judge: Judge | None = None
) -> Scene:
    """Segment a float cloud, (H, W, 3) or (N, 3), taken from one viewpoint.

    A cloud with nothing to grasp gives a `Scene` whose status says why. `judge` stands in for the
    shipped grouping network, in training.
    """
    cloud = np.asarray(cloud)
    if cloud.ndim not in (2, 3) or cloud.shape[-1] != 3 or cloud.dtype.kind != "f":
        raise InputError(
            f"the cloud is a {cloud.dtype} array of shape {cloud.shape}; it must hold floats, as (H, W, 3) or (N, 3)"
        )
    try:
        view = open_view(cloud, hints)
    except InputError as error:
        labels = np.broadcast_to(np.int32(OTHER), cloud.shape[:-1])
        return Scene.empty(error.status, str(error), hints.sensor_position, labels)
    scene = _find_alone(view) if hints.object_only and hints.plane is None else _search(view, judge)
    return replace(scene, point_labels=scene.point_labels.reshape(cloud.shape[:-1]))


def open_view(cloud: np.ndarray, hints: SceneHints) -> View:
    """The view of a cloud. Raises `InputError`, with a status, if its size or scale is unusable."""
    if cloud.size > 3 * MAX_POINTS:
        message = f"the cloud has {cloud.size // 3:,} points; the limit is {MAX_POINTS:,}"
        raise InputError(message, Status.TOO_LARGE)
    if cloud.dtype != np.float32 or not cloud.flags.c_contiguous:
        given, cloud = cloud, np.empty(cloud.shape, np.float32)
        with np.errstate(over="ignore", invalid="ignore"):
            # numpy copies a long strided run far faster than many runs of three.
            for part in [...] if given.flags.c_contiguous else [(..., k) for k in range(3)]:
                cloud[part] = given[part]
    points, sensor = cloud.reshape(-1, 3), np.array(hints.sensor_position, float)
    sample, count = sample_cloud(points, sensor)
    if count < MIN_POINTS:
        message = (
            f"the cloud has {count} valid points of {len(points)}; at least {MIN_POINTS} are needed"
        )
        raise InputError(message, Status.EMPTY_CLOUD)
    _check_scale(points, sample, hints)
    return View.of(points, sensor, Lens.fit(sample, count), hints)


def _check_scale(points: np.ndarray, sample: np.ndarray, hints: SceneHints) -> None:
    range_m = np.sort(np.sqrt(np.einsum("ij,ij->i", sample, sample)))
    near_m, middle_m = float(range_m[len(range_m) // 20]), float(range_m[len(range_m) // 2])
    limit_m = np.clip(hints.max_range_m or 0, DEFAULT_RANGE_M, 4.0)
    if middle_m >= NEAREST_M and near_m <= limit_m:
        return
    factor = 10.0 ** np.floor(
        np.log10(DEFAULT_RANGE_M / (near_m if near_m > limit_m else middle_m))
    )
    seen = (
        f"nearly all of the cloud is over {near_m:.3g} m"
        if near_m > limit_m
        else f"half of the cloud is within {middle_m:.2g} m"
    )
    cause = (
        f"in {UNITS[factor]}"
        if factor in UNITS
        else f"{max(factor, 1 / factor):g} times too {'large' if factor < 1 else 'small'}"
    )
    message = f"{seen} from the sensor, so its lengths are probably {cause}: multiply them, or the depth scale, by {factor:g}"
    if limit_m < near_m < 6:
        # So far, a camera may really be: it is the scale only if a smaller scene makes sense.
        with np.errstate(invalid="ignore"):
            smaller = (points - np.array(hints.sensor_position, np.float32)) * np.float32(factor)
        smaller[~points.any(1)] = 0
        if find_scene(smaller).status != Status.OK:
            raise InputError(
                f"no support is within {limit_m:g} m: {seen} from the sensor. If it is not really, check the depth scale",
                Status.NO_TABLE,
            )
        message += ". If the scale is right, move the camera nearer or raise the range"
    raise InputError(message, Status.BAD_SCALE)


def candidates(view: View) -> Iterator[Candidate]:
    """The supports worth a close look, the likeliest first."""
    hints, blocks, forward = view.hints, view.blocks, view.image.lens.axes[2]
    positions = blocks.points[:3].T
    wanted = view.allows(positions, WORKSPACE_SLACK_M)
    if hints.target is not None:
        place = locate_target(hints.target, positions[wanted] + view.sensor)
        if place is not None:
            near = wanted & (np.linalg.norm(positions + view.sensor - place, axis=1) < 0.35)
            wanted = near if np.count_nonzero(near) > 30 else wanted
    up = None if hints.gravity is None else -unit(np.array(hints.gravity, float))
    plane = None
    if hints.plane is not None:
        plane = np.array(hints.plane, float) / np.linalg.norm(hints.plane[:3])
        plane[3] += plane[:3] @ view.sensor
        plane *= np.copysign(1, plane[3])
    ranked = rank_supports(blocks, forward, wanted & (not hints.object_only), up, plane)
    worthy = [c for c in ranked if c.things > 1 or c.score > 0.1 * ranked[0].score]
    for candidate in worthy[:MAX_TRIES]:
        yield (
            candidate
            if plane is not None
            else replace(candidate, support=candidate.support.widened(blocks, forward))
        )


def cut_patches(view: View, candidate: Candidate) -> tuple[Relief, Patches]:
    relief = Relief.of(view.image, view.flying, view.blocks, candidate.support, candidate.walls)
    return relief, Patches.of(view.image, view.range_m, view.rim, relief)


def _search(view: View, judge: Judge | None) -> Scene:
    bare = None
    for candidate in candidates(view):
        relief, patches = cut_patches(view, candidate)
        support = relief.support
        if view.hints.object_only:
            return _assemble(view, _as_one_object(relief, patches))
        sight = view.sight(support)
        groups, count = group_patches(patches, sight, judge or judge_by_contact)
        standing = find_standing(patches, groups, count, relief, sight)
        if standing:
            allowed = view.allows(
                (np.array([s.centre for s in standing]) - sight.sensor) @ support.axes
            )
            standing = [thing for thing, keep in zip(standing, allowed, strict=True) if keep]
        found = _Found(relief, np.append(groups, -1)[patches.of_cell], standing)
        if standing:
            return _assemble(view, found)
        if bare is None and (view.hints.plane is not None or support.length_m > 0.2):
            bare = found
    if bare is not None:
        return _assemble(view, bare)
    limits = "" if view.hints.gravity is None else " level with gravity"
    limits += "" if view.hints.workspace is None else " in the workspace"
    message = (
        f"no flat support{limits} was found within {view.hints.max_range_m or DEFAULT_RANGE_M:g} m; "
        "if the cloud is one object alone, say so with the object-only setting"
    )
    labels = np.full(len(view.points), OTHER, np.int32)
    points = view.image.points[view.range_m > 0, :3] + view.sensor.astype(np.float32)
    scene = Scene.empty(Status.NO_TABLE, message, view.hints.sensor_position, labels)
    return replace(scene, points=points, labels=np.full(len(points), OTHER, np.int32))


def _as_one_object(relief: Relief, patches: Patches) -> _Found:
    cell_groups = np.minimum(patches.of_cell, 0)
    if not len(patches.stats):
        return _Found(relief, cell_groups, [])
    whole = Standing(
        0, relief.points.mean(0), np.array([0, 0, 1.0, 0]), covered=False, on_rim=False
    )
    return _Found(relief, cell_groups, [whole])


def _find_alone(view: View) -> Scene:
    """With no plane, a lone object rests on its lowest point; with no gravity, on its far side."""
    points = view.image.points[view.range_m > 0, :3]
    if not len(points):
        return _search(view, None)
    gravity = view.hints.gravity
    up = -unit(view.image.lens.axes[2] if gravity is None else np.array(gravity, float))
    heights_m = points @ up
    level_m = heights_m.min() - 0.003
    if gravity is None:
        # The hidden side is taken to be as deep as the object is narrow.
        narrow_m = np.ptp(points @ view.image.lens.axes[1])
        level_m = min(level_m, heights_m.max() - narrow_m)
    plane = (*up.tolist(), float(-level_m - up @ view.sensor))
    return _search(replace(view, hints=replace(view.hints, plane=plane)), None)  # type: ignore[arg-type]


def _assemble(view: View, found: _Found) -> Scene:
    relief, image, sensor, hints = found.relief, view.image, view.sensor, view.hints
    support = relief.support
    origin = sensor - support.axes[2] * support.sensor_height_m

    def to_input(plane: np.ndarray) -> np.ndarray:
        normal = unit(plane[:3] @ support.axes)
        return np.array([*normal, plane[3] - normal @ origin])

    flat = relief.kinds == FLAT
    cell_labels = flat.view(np.int8) - np.int8(1)
    ids = np.full(found.cell_groups.max(initial=0) + 2, OTHER, np.int8)
    ids[[thing.group for thing in found.standing]] = np.arange(1, len(found.standing) + 1)
    raised = ids[found.cell_groups]
    # Ripples are the table.
    raised[
        (raised == OTHER)
        & (relief.outside_m < 0.01)
        & (relief.points[:, 2] < 6 * relief.noise_m[relief.cells])
    ] = TABLE
    cell_labels[relief.cells] = raised
    room_m = relief.height_m - 2 * relief.noise_m
    point_labels, clouds = label_points(
        view.points, sensor, image, cell_labels, support.axes[2], room_m
    )
    if hints.excluded:
        on_objects = np.flatnonzero(point_labels > TABLE)
        point_labels[on_objects[hints.excludes(view.points[on_objects])]] = OTHER
        clouds = [points[~hints.excludes(points)] for points in clouds]

    cut = np.zeros(len(ids) + 1, np.bool_)
    if any(thing.on_rim for thing in found.standing):
        rim = np.flatnonzero(view.rim & (view.range_m > 0))
        rays = image.lens.axes @ image.points[rim, :3].T
        on_edge = runs_off_view(
            rays[:2] / np.maximum(rays[2], 1e-3), cell_labels[rim], image.lens.cell_rad
        )
        cut = np.bincount(cell_labels[rim[on_edge]] + 1, minlength=len(cut))[1:] > 2
    objects = tuple(
        SceneObject(number, points, to_input(thing.support), bool(cut[number]), thing.covered)
        for number, (thing, points) in enumerate(zip(found.standing, clouds, strict=True), 1)
        if len(points)
    )

    outline = np.empty((0, 3))
    ends = row_ends(flat, image.lens.width).ravel()
    if ends.max() >= 0:
        outline = (
            convex_outline(support.axes[:2] @ image.points[ends[ends >= 0], :3].T)
            @ support.axes[:2]
            + origin
        )
    kept = np.flatnonzero((view.range_m > 0) | flat)
    points = np.empty((len(kept), 3), np.float32)
    for k in range(3):
        points[:, k] = image.points[:, k].take(kept) + np.float32(sensor[k])

    targets, message = (
        choose_targets(hints.target, objects)
        if objects
        else ((), "nothing graspable stands on the support")
    )
    return Scene(
        status=Status.OK if targets else Status.NO_OBJECT,
        message=message,
        sensor_position=sensor,
        plane=to_input(np.array([0, 0, 1.0, 0])),
        table_outline=outline,
        point_labels=point_labels,
        points=points,
        labels=cell_labels.take(kept).astype(np.int32),
        objects=objects,
        targets=targets,
    )
