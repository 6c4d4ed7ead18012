"""A small picture of one hand and one object, on the table z = 0."""

import numpy as np

from s2hgrasp_ros.geometry import invert_pose, look_at, transform_points, unit
from s2hgrasp_ros.hand.model import default_hand
from s2hgrasp_ros.render.raster import Pinhole, rasterise

from .views.stage import TABLE_CORNERS, TABLE_FACES, UP, join_meshes, turn_about_up

SIZE_PX = 220
_COLOURS = np.array([[235, 235, 230], [105, 155, 225], [240, 190, 160], [255, 255, 255]])
_OCTAHEDRON = np.concatenate([np.eye(3), -np.eye(3)])
_OCTAHEDRON_FACES = np.indices((2, 2, 2)).reshape(3, -1).T * 3 + np.arange(3)


def point_blobs(points: np.ndarray, radius_m: float) -> tuple[np.ndarray, np.ndarray]:
    """A mesh with a small solid at each point."""
    faces = 6 * np.arange(len(points))[:, None, None] + _OCTAHEDRON_FACES
    return (points[:, None] + 1.5 * radius_m * _OCTAHEDRON).reshape(-1, 3), faces.reshape(-1, 3)


def portrait(
    vertices: np.ndarray, faces: np.ndarray, hand: np.ndarray | None, bearing_rad: float = 1.0
) -> np.ndarray:
    """RGB, seen from a bearing about the hand's own direction from the object."""
    meshes = [(0.4 * TABLE_CORNERS, TABLE_FACES), (vertices, faces)]
    both, side = vertices, np.array([1.0, 0, 0])
    if hand is not None:
        meshes.append((hand, default_hand().faces))
        both = np.concatenate([vertices, hand])
        side = unit((hand.mean(0) - both.mean(0)) * (1, 1, 0) + 1e-6)
    centre = (both.min(0) + both.max(0)) / 2
    way = turn_about_up(bearing_rad, np.zeros(3))[:3, :3] @ side + 0.45 * UP
    eye = centre + 1.9 * np.linalg.norm(np.ptp(both, axis=0)) * unit(way)
    points, triangles, owners = join_meshes(meshes)
    points = transform_points(invert_pose(look_at(eye, centre, UP)), points)
    camera = Pinhole(SIZE_PX, SIZE_PX, 2 * SIZE_PX, 2 * SIZE_PX, SIZE_PX / 2, SIZE_PX / 2)
    a, b, c = points[triangles].swapaxes(0, 1)
    light = 0.45 + 0.55 * np.abs(unit(np.cross(b - a, c - a)) @ unit(np.array([0.3, 0.7, 1])))
    colours = _COLOURS[owners] * np.append(light, 1)[:, None]
    return colours[rasterise(camera, points, triangles)[1]].astype(np.uint8)
