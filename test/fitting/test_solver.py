"""The one solver and chain, on random trees of hinges and slides."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from numba import njit
from scipy.spatial.transform import Rotation

from s2hgrasp_ros.fitting import residuals, solver
from s2hgrasp_ros.fitting.approach import ApproachLimits
from s2hgrasp_ros.fitting.clearance import count_inside
from s2hgrasp_ros.fitting.solver import StepLimits, make_solver, take_step
from s2hgrasp_ros.geometry.poses import make_pose, transform_points, unit
from s2hgrasp_ros.kinematics.chain import Chain, link_moves, pose_links

# Only compiled code may call the originals.
begin_step, close_gap = njit(solver.begin_step.py_func), njit(residuals.close_gap.py_func)

SEEDS = st.integers(0, 10_000)
LINKS, JOINTS = 7, 4


def random_chain(rng):
    return Chain(
        parents=np.array([-1, *(rng.integers(n) for n in range(1, LINKS))]),
        axes=unit(rng.normal(size=(LINKS, 3))),
        pivots_m=rng.normal(0, 0.05, (LINKS, 3)),
        is_prismatic=np.append(False, rng.random(LINKS - 1) < 0.3),
        drivers=rng.integers(JOINTS, size=LINKS),
        gains=rng.uniform(-1, 1, LINKS),
        offsets=rng.normal(0, 0.1, LINKS),
        limits=np.tile([-1.0, 1.0], (JOINTS, 1)),
    )


def random_base(rng):
    """Half are reflections, as a left hand's are."""
    turn = Rotation.from_rotvec(rng.normal(size=3)).as_matrix() * rng.choice([-1, 1])
    return make_pose(turn, rng.normal(size=3))


@settings(max_examples=25)
@given(SEEDS)
def test_links_move_rigidly_with_any_base(seed):
    rng = np.random.default_rng(seed)
    chain, base, values = random_chain(rng), random_base(rng), rng.uniform(-1, 1, JOINTS)
    at_origin = link_moves(chain, np.eye(4), values)
    points = rng.normal(size=(5, 3))
    np.testing.assert_allclose(
        transform_points(link_moves(chain, base, values), points),
        transform_points(base, transform_points(at_origin, points)),
        atol=1e-9,
    )


@settings(max_examples=25)
@given(SEEDS)
def test_steps_recover_a_pose_from_its_points_and_keep_the_limits(seed):
    rng = np.random.default_rng(seed)
    chain, true_base = random_chain(rng), random_base(rng)
    true_values, rest = rng.uniform(-1.1, 1.1, JOINTS).clip(-1, 1), rng.normal(0, 0.1, (3, 3))
    wanted = transform_points(link_moves(chain, true_base, true_values), rest)
    base = true_base @ make_pose(Rotation.from_rotvec(rng.normal(0, 0.2, 3)).as_matrix(), rest[0])
    values = (true_values + rng.normal(0, 0.2, JOINTS)).clip(-1, 1)
    solver = make_solver(chain, StepLimits(1e-9, 1e-9, 1e-9), StepLimits(2.0, 0.1, 0.3))
    for _ in range(15):
        pose_links(chain, base, values, solver.posed)
        begin_step(solver, tuple(base[:3, 3]))
        points = transform_points(solver.posed.moves, rest)
        for link, n, axis in np.ndindex(points.shape):
            error_m = points[link, n, axis] - wanted[link, n, axis]
            close_gap(solver, link, tuple(points[link, n]), tuple(np.eye(3)[axis]), error_m, 1.0)
        take_step(solver, base, values)
        assert np.abs(values).max() <= 1
    np.testing.assert_allclose(points, wanted, atol=1e-4)


@settings(max_examples=25)
@given(SEEDS)
def test_a_sweep_counts_what_its_steps_would(seed):
    rng = np.random.default_rng(seed)
    centres, radii = rng.normal(0, 0.02, (3, 5, 3)), rng.uniform(0.005, 0.02, 5)
    points, sweeps = rng.normal(0, 0.04, (500, 3)), rng.normal(0, 0.05, (3, 3))
    path = centres[:, None] + np.linspace(0, 1, 200)[:, None, None] * sweeps[:, None, None]
    gaps = (np.linalg.norm(path[..., None, :] - points, axis=4) - radii[:, None]).min((1, 2))
    counts = count_inside(centres, radii, points, sweeps)
    assert ((gaps < -1e-6).sum(1) <= counts).all() and (counts <= (gaps < 1e-4).sum(1)).all()


@given(SEEDS, st.floats(0.01, np.pi))
def test_directions_are_turned_into_a_cone_by_the_least_angle(seed, cone_rad):
    axis, *directions = unit(np.random.default_rng(seed).normal(size=(20, 3)))
    limits, directions = ApproachLimits(axis, cone_rad), np.array(directions)
    turned = limits.nearest_allowed(directions)
    assert limits.allows(turned).all()
    excess_rad = (np.arccos(directions @ axis) - cone_rad).clip(0)
    np.testing.assert_allclose((turned * directions).sum(1), np.cos(excess_rad), atol=1e-9)
