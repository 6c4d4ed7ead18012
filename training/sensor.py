"""What a depth sensor does to a true depth image."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

JUMP_M = 0.012


@dataclass(frozen=True)
class SensorNoise:
    """Sizes at 1 m. Depth errors grow with the square of the distance, as in triangulation."""

    speckle_m: float = 0.0012
    ripple_m: float = 0.001
    step_m: float = 0.002
    """The quantisation of depth, before its rounding to millimetres."""
    jitter_px: float = 0.4
    holes: float = 0.02
    """The share of pixels lost in blobs."""
    flying: float = 0.3
    """The share of pixels at a jump in depth that land between its two sides."""
    steepest: float = 8.0
    """The slope, away from facing the sensor, past which a surface returns nothing."""

    @staticmethod
    def random(rng: np.random.Generator) -> "SensorNoise":
        """From a nearly clean sensor to a poor stereo one."""
        level = rng.uniform(0.1, 1.0)
        return SensorNoise(
            speckle_m=level * rng.uniform(0.001, 0.0035),
            ripple_m=level * rng.uniform(0, 0.0035),
            step_m=rng.choice([0.0005, 0.002, 0.003]),
            jitter_px=rng.uniform(0, 0.7),
            holes=rng.choice([0, 0.01, 0.04, 0.12]),
            flying=rng.choice([0, 0.2, 0.6]),
            steepest=rng.uniform(4, 25),
        )


def _blobs(shape: tuple[int, ...], size_px: float, rng: np.random.Generator) -> np.ndarray:
    """Smooth noise with a standard deviation near 1."""
    rows, columns = (np.arange(n, dtype=np.float32)[:, None] / size_px for n in shape)
    coarse = rng.standard_normal((int(rows[-1, 0]) + 2, int(columns[-1, 0]) + 2), np.float32)
    down, across = (
        np.maximum(1 - np.abs(at - np.arange(n, dtype=np.float32)), 0)
        for at, n in zip((rows, columns), coarse.shape, strict=True)
    )
    return 1.5 * down @ coarse @ across.T


def corrupt_depth(
    depth_m: np.ndarray, focal_px: float, noise: SensorNoise, rng: np.random.Generator
) -> np.ndarray:
    """The measured depth, NaN in the holes. `depth_m` is infinite where nothing was hit."""
    shape = depth_m.shape
    rows, columns = (
        np.clip(np.rint(at + noise.jitter_px * _blobs(shape, 2, rng)), 0, n - 1).astype(np.intp)
        for at, n in zip(np.indices(shape, sparse=True), shape, strict=True)
    )
    true = np.minimum(depth_m, 50).astype(np.float32)
    depth = true[rows, columns]
    chance = rng.random(shape, np.float32)
    slope = np.hypot(*np.gradient(true)) * focal_px / true
    mixed = ndimage.uniform_filter(depth, 3)
    flying = (np.abs(mixed - depth) > JUMP_M / 3) & (chance < noise.flying) & (mixed < depth + 0.3)
    lost = (depth >= 50) | (~flying & (slope > noise.steepest * (0.6 + chance)))
    lost |= _blobs(shape, 6, rng) > np.sqrt(-2 * np.log(2.5 * noise.holes + 1e-12)) * 0.8
    depth = np.where(flying, mixed, depth)
    error = noise.speckle_m * rng.standard_normal(shape, np.float32)
    error += noise.ripple_m * _blobs(shape, 9, rng)
    depth = np.maximum(depth + error * np.clip(depth, 0.45, 5) ** 2, 0.01)
    depth = 1 / np.maximum(np.rint(1 / (depth * noise.step_m)) * noise.step_m, 1e-3)
    return np.where(lost, np.nan, depth.round(3)).astype(np.float32)
