"""Building blocks of the generated objects. Sizes are in centimetres."""

from collections.abc import Sequence

import numpy as np
from manifold3d import CrossSection, Manifold, OpType
from numpy.typing import ArrayLike
from scipy.interpolate import PchipInterpolator

SEGMENTS = 28


def union(*parts: Manifold) -> Manifold:
    return Manifold.batch_boolean(list(parts), OpType.Add)


def curve(knots: ArrayLike, count: int = 10) -> np.ndarray:
    """A smooth line through the knots that never overshoots them."""
    knots = np.asarray(knots, float)
    along = np.linspace(0, len(knots) - 1, count)
    return PchipInterpolator(np.arange(len(knots)), knots)(along)


def lathe(profile: ArrayLike, squareness: float = 2.0) -> Manifold:
    """The solid inside (radius, height) points that run upward. Squareness 2 is round."""
    profile = np.asarray(profile, float)
    outline = np.concatenate([[[0, profile[0, 1]]], profile, [[0, profile[-1, 1]]]])
    solid = Manifold.revolve(CrossSection([outline]), SEGMENTS + 4 * (squareness != 2))

    def square_up(points: np.ndarray) -> np.ndarray:
        flat = np.abs(points[:, :2]) + 1e-9
        gain = np.linalg.norm(flat, axis=1) / np.linalg.norm(flat, squareness, axis=1)
        return points * np.stack([gain, gain, np.ones_like(gain)], 1)

    return solid.warp_batch(square_up)


def vessel(profile: ArrayLike, wall: float, squareness: float = 2.0) -> Manifold:
    """A lathed solid, hollowed from above."""
    profile = np.asarray(profile, float)
    radius, height = np.gradient(profile, axis=0).T
    inward = np.stack([-height, radius], 1) / np.hypot(radius, height)[:, None]
    inner = profile + wall * inward
    inner[:, 0] = np.maximum(inner[:, 0], 0.05)
    inner[:, 1] = np.maximum.accumulate(np.maximum(inner[:, 1], profile[0, 1] + 1.3 * wall))
    inner = np.concatenate([inner, [[inner[-1, 0], profile[-1, 1] + 1]]])
    return lathe(profile, squareness) - lathe(inner, squareness)


def ball(radii: ArrayLike, at: Sequence[float] = (0, 0, 0), segments: int = 16) -> Manifold:
    return Manifold.sphere(1, segments).scale(tuple(np.broadcast_to(radii, 3))).translate(tuple(at))


def block(size: ArrayLike, at: Sequence[float] = (0, 0, 0), rounding: float = 0.1) -> Manifold:
    """A box with rounded edges, centred on `at`."""
    half = np.asarray(size, float) / 2
    rounding = min(rounding, 0.95 * half.min())
    corners = (np.indices((2, 2, 2)).reshape(3, -1).T * 2 - 1) * (half - rounding)
    skin = np.asarray(
        Manifold.sphere(rounding, 12 if rounding > 0.2 else 4).to_mesh().vert_properties
    )
    return Manifold.hull_points((corners[:, None] + skin).reshape(-1, 3)).translate(tuple(at))


def rod(radius: float, length: float, at: Sequence[float] = (0, 0, 0), axis: int = 2) -> Manifold:
    """A cylinder that starts at `at` and runs along an axis."""
    turn = ((0, 90, 0), (-90, 0, 0), (0, 0, 0))[axis]
    solid = Manifold.cylinder(length, radius, radius, SEGMENTS if radius > 1.5 else 12)
    return solid.rotate(turn).translate(tuple(at))


def sweep(path: ArrayLike, radii: ArrayLike, segments: int = 8) -> Manifold:
    """A limb through the points of `path`. `radii` broadcasts to one ellipsoid for each."""
    path = np.asarray(path, float)
    beads = [
        ball(size, tuple(at), segments)
        for at, size in zip(path, np.broadcast_to(radii, path.shape), strict=True)
    ]
    return union(*(Manifold.batch_hull(beads[i : i + 2]) for i in range(len(beads) - 1)))


def plate(outline: ArrayLike, thickness: float) -> Manifold:
    """A flat piece about z = 0, from an anticlockwise outline."""
    section = CrossSection([np.asarray(outline, float)])
    return Manifold.extrude(section, thickness).translate((0, 0, -thickness / 2))
