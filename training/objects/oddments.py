"""Generated things of no common category, so that the model learns more than a few shapes."""

import numpy as np
from manifold3d import Manifold
from numpy.random import Generator

from .solids import ball, block, curve, lathe, plate, rod, sweep, union, vessel


def _pair(part: Manifold) -> Manifold:
    return part + part.mirror((0, 1, 0))


def _grounded(solid: Manifold, height: float = 0) -> Manifold:
    return solid.trim_by_plane((0, 0, 1), height)


def shoe(rng: Generator) -> Manifold:
    u = rng.uniform
    length = u(13, 29)
    path = np.array([[-0.35, 0, 0.1], [-0.05, 0, 0.09], [0.2, 0.01, 0.04], [0.39, 0, 0.03]])
    radii = [[0.14, 0.13, u(0.16, 0.36)], [0.15, 0.14, u(0.16, 0.25)], [0.15, 0.17, 0.13]]
    upper = sweep(path * length, np.array([*radii, [0.11, 0.11, 0.09]]) * length, 14)
    opening = np.array([[-0.35, 0, 0.24], [u(-0.2, 0), 0, 0.24]])
    return _grounded(upper) - sweep(opening * length, np.array([0.105, 0.095, 0.19]) * length, 12)


def animal(rng: Generator) -> Manifold:
    u = rng.uniform
    girth, leg = u(1.3, 4), u(1, 5)
    back, level = girth * u(0.6, 1.6), leg + girth
    head = np.array([back + girth * u(0.6, 1.4), 0, level + girth * u(0, 2)])
    hips = [np.array([x, 0.55 * girth, level]) for x in (-back, back)]
    thick, muzzle = girth * u(0.2, 0.45), head + girth * np.array([0.6, 0, -0.2])
    return _grounded(
        union(
            sweep([[-back, 0, level], [back, 0, level]], girth * u(0.85, 1.1, (2, 1)), 14),
            sweep(np.vstack([[back, 0, level], head, muzzle]), girth / 2),
            sweep([[-back, 0, level], [-back - girth * u(1, 3), 0, level * u(0.4, 1.3)]], thick),
            *(_pair(sweep([hip, hip * (1.1, 1.2, 0)], thick)) for hip in hips),
        )
    )


def doll(rng: Generator) -> Manifold:
    u = rng.uniform
    girth, tall = u(1.8, 5.5), u(1, 1.6)
    limbs = [
        [[0, 0.6, 1.3 * tall], [u(0, 1), u(1, 1.7), u(0.7, 2)]],
        [[0, 0.5, 0.35], [u(0.6, 1.6), u(0.5, 1.1), 0.25]],
    ]
    head = u(0.55, 1)
    solid = union(
        ball((u(0.7, 1), 1, tall), (0, 0, 0.75 * tall)),
        ball(head, (0.1, 0, 1.6 * tall + 0.6 * head)),
        _pair(ball(u(0.2, 0.4), (0, 0.7 * head, 1.6 * tall + 1.3 * head), 8)),
        *(_pair(sweep(limb, u(0.25, 0.42))) for limb in limbs),
    )
    return _grounded(solid).scale((girth,) * 3)


def vehicle(rng: Generator) -> Manifold:
    u = rng.uniform
    length = u(7, 22)
    width, height, wheel = length * u(0.35, 0.55), length * u(0.15, 0.3), length * u(0.1, 0.17)
    cabin = (length * u(0.3, 0.7), 0.9 * width, height * u(1.2, 2.4))
    wheels = (rod(wheel, 0.22 * width, (x * length, 0.34 * width, wheel), 1) for x in (-0.3, 0.3))
    return union(
        block((length, width, height), (0, 0, wheel + height / 3), u(0.2, 1)),
        block(cabin, (length * u(-0.15, 0.15), 0, wheel + 0.8 * height), u(0.2, 1.2)),
        *map(_pair, wheels),
    )


def pouch(rng: Generator) -> Manifold:
    u = rng.uniform
    width, height, depth = u(6, 17), u(8, 22), u(2.5, 8)
    seam = block((width, 0.4, 1), (0, 0, height))
    foot = block((width * u(0.85, 1), rng.choice([0.4, depth]), 1), rounding=1.5)
    belly = block((0.85 * width, depth, height * u(0.3, 0.65)), (0, 0, 0.45 * height), 2)
    return Manifold.batch_hull([seam, foot, belly])


def carton(rng: Generator) -> Manifold:
    u = rng.uniform
    side, height = u(4.5, 9.5), u(6, 20)
    depth = side * rng.choice([1, u(0.6, 1)])
    ridge = block((side, 0.3, 1), (0, 0, height / 2 + depth * u(0.2, 0.5)))
    return Manifold.batch_hull([block((side, depth, height), rounding=0.25), ridge])


def ring(rng: Generator) -> Manifold:
    u = rng.uniform
    radius, height = u(2.5, 7), u(1.5, 10)
    return rod(radius, height) - rod(radius * u(0.3, 0.85), height + 2, (0, 0, -1))


def tray(rng: Generator) -> Manifold:
    u = rng.uniform
    radius, height = u(4, 11), u(3, 13)
    profile = curve([[radius * u(0.7, 1), 0], [radius, height]], 3)
    return vessel(profile, u(0.3, 0.8), rng.choice([2, 4, 8])).scale((1, u(0.55, 1), 1))


def prism(rng: Generator) -> Manifold:
    u = rng.uniform
    turns = np.linspace(0, 2 * np.pi, rng.integers(3, 9), endpoint=False)
    reach = u(2.5, 8) * (1 - rng.choice([0, 0.6]) * rng.random(len(turns)))
    return plate(reach[:, None] * np.stack([np.cos(turns), np.sin(turns)], 1), u(1.5, 10))


def spindle(rng: Generator) -> Manifold:
    u = rng.uniform
    count = rng.integers(3, 8)
    knots = np.stack([u(0.3, 1, count) * u(2.5, 7), np.linspace(0, u(5, 24), count)], 1)
    return lathe(curve(knots, 16), rng.choice([2, 2, 3])).scale((1, rng.choice([1, u(0.5, 1)]), 1))


def hull(rng: Generator) -> Manifold:
    """A smooth convex lump, like a stone or a small appliance."""
    size = rng.uniform(1, 4, 3) * (2, 1, 1)
    beads = [ball(rng.uniform(0.8, 2.5), tuple(at * size), 12) for at in rng.uniform(-1, 1, (4, 3))]
    solid = Manifold.batch_hull(beads)
    return Manifold.batch_hull([solid, solid.mirror((0, 1, 0))]) if rng.random() < 0.6 else solid


def other(rng: Generator) -> Manifold:
    kinds = (shoe, animal, doll, vehicle, pouch, carton, ring, tray, prism, spindle, hull)
    return kinds[rng.integers(len(kinds))](rng)
