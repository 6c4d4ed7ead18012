"""One training view: a window around an object, as a sensor and the segmenter make it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator

from s2hgrasp_ros.geometry.camera import Pinhole
from s2hgrasp_ros.geometry.poses import invert_pose, transform_points, unit
from s2hgrasp_ros.model.view import ObjectView, view_object
from s2hgrasp_ros.scene import SceneHints, find_scene

from ..dataset import LabelledObject
from .bodies import RigidBody, table_top
from .frames import UP, aim, capture
from .sensor import Sensor, SensorKind
from .tabletop import largest_segment, place, slide_in, turn_about_up

KINDS: dict[SensorKind, float] = {"realistic": 0.78, "simple": 0.14, "artefacts": 0.08}
NEIGHBOUR_CHANCES = (0.55, 0.25, 0.12, 0.08)
"""Of none, one, two and three."""
ZOOMS = (0.6, 1, 1, 1, 1, 1, 1.5)
"""The focal lengths of 320 to 1280 pixel wide cameras, as shares of a 640 pixel one's."""
MARGIN_M, MOST_PIXELS = 0.045, 36_000
CUT_SHARE, FLOOR_SHARE = 0.07, 0.7
TILT_RAD, OFFSET_M = 0.006, 0.0015
"""The spread of the errors in the support's plane."""
FEWEST_POINTS, LEAST_PURITY = 25, 0.6
"""A crop with a smaller share of its points on the object is really of another."""
FLOOR = table_top(14, 14).moved((0, 0, -0.75))


@dataclass(frozen=True)
class TrainingView:
    """What the network is shown, and where the mesh truly is in it."""

    pose_number: int
    object_from_mesh: np.ndarray
    view: ObjectView


def _window(body: RigidBody, table_from_camera: np.ndarray, focal_px: float) -> Pinhole:
    """The part of an image that shows the body and a margin, coarsened if it is too large."""
    points = transform_points(invert_pose(table_from_camera), body.vertices)
    rays, margin = points[:, :2] / points[:, 2:], MARGIN_M / points[:, 2].mean()
    low, size = rays.min(0) - margin, np.ptp(rays, axis=0) + 2 * margin
    focal_px = float(min(focal_px, np.sqrt(MOST_PIXELS / size.prod())))
    width, height = (size * focal_px).astype(int).clip(24).tolist()
    return Pinhole(width, height, focal_px, focal_px, *(-low * focal_px).tolist())


def _viewpoint(body: RigidBody, rng: Generator) -> np.ndarray:
    radius_m = float(np.linalg.norm(body.vertices - body.centre, axis=1).max())
    range_m = max(rng.triangular(0.2, 0.7, 1.4), radius_m + 0.15)
    elevation_deg = rng.uniform(5, 89) if rng.random() < 0.45 else rng.uniform(15, 60)
    roll_rad = rng.uniform(-np.pi, np.pi) if rng.random() < 0.3 else 0
    pose = aim(body.centre, range_m, elevation_deg, 0, rng, stray=0)
    return pose @ turn_about_up(roll_rad, np.zeros(3))


def simulate_view(
    item: LabelledObject, neighbours: Sequence[LabelledObject], rng: Generator
) -> TrainingView | None:
    """A view among some of the neighbours, or None when the segmenter does not find the object."""
    pose_number, table_from_mesh, body = place(item, rng)
    pose, bodies = _viewpoint(body, rng), [body]
    for _ in range(rng.choice(len(NEIGHBOUR_CHANCES), p=NEIGHBOUR_CHANCES)):
        other = place(neighbours[int(rng.integers(len(neighbours)))], rng)[2]
        bearing_rad = np.arctan2(pose[1, 3], pose[0, 3]) + rng.normal(0, 1.6)
        bodies.append(slide_in(other, bodies, bearing_rad, rng.uniform(0, 0.05)))
    sensor = Sensor.random(rng, list(KINDS)[rng.choice(len(KINDS), p=list(KINDS.values()))])
    sensor = replace(sensor, camera=_window(body, pose, sensor.camera.fx * rng.choice(ZOOMS)))
    table = table_top(*rng.uniform(0.45, 2, 2)).turned((0, 0, rng.uniform(0, np.pi)))
    frame = capture(bodies, table, [FLOOR] * (rng.random() < FLOOR_SHARE), pose, sensor, rng)
    if rng.random() < CUT_SHARE:  # The object is partly out of the image, on any side.
        turned = np.rot90(frame.cloud, int(rng.integers(4)))
        turned[: int(len(turned) * rng.uniform(0.25, 0.55))] = np.nan

    # A window shows too little of the table to find it by, so the segmenter is told its plane.
    plane = np.append(unit(UP + rng.normal(0, TILT_RAD, 3)), rng.normal(0, OFFSET_M)) @ pose
    scene = find_scene(frame.cloud, SceneHints(plane=tuple(plane)))
    found = largest_segment(scene.point_labels[frame.labels == 1])
    owners = frame.labels[scene.point_labels == found]
    if not found or len(owners) < FEWEST_POINTS or (owners == 1).mean() < LEAST_PURITY:
        return None
    (thing,) = (thing for thing in scene.objects if thing.id == found)
    camera_from_object, view = view_object(
        thing.points, scene.points, scene.labels != found, thing.support, scene.sensor_position
    )
    return TrainingView(pose_number, invert_pose(pose @ camera_from_object) @ table_from_mesh, view)
