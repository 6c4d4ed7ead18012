"""What a depth sensor does to a true depth image."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage

JUMP_M = 0.012
NOTHING_M = 50.0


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
    smoothing: int = 0
    """Passes of the blur by which matching windows round off corners."""
    edge_px: int = 0
    """How far outlines are fattened, or, if negative, eaten away."""
    glare: float = 0.0
    """The share of pixels lost in large patches, as on shiny things."""
    swell_m: float = 0.0
    """Broad waves in depth, as stereo matching makes."""
    wobble_px: float = 0.0
    """How far outlines wander."""
    baseline_m: float = 0.0
    """To the projector or second camera, along the rows. What that cannot see is lost."""

    def with_artefacts(self, rng: np.random.Generator) -> "SensorNoise":
        """Adds faults that bend the shape, and so do not average out."""
        return replace(
            self,
            speckle_m=self.speckle_m / 2,
            smoothing=int(rng.integers(1, 9)),
            edge_px=int(rng.choice([-2, -1, -1, 0, 1, 1, 2])),
            glare=rng.choice([0, 0, 0.1, 0.25]),
            swell_m=rng.uniform(0, 0.004),
            wobble_px=rng.uniform(0, 1.2),
        ).with_shadows(rng)

    def with_shadows(self, rng: np.random.Generator) -> "SensorNoise":
        return replace(self, baseline_m=rng.uniform(0.02, 0.08))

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


def _patches(
    shape: tuple[int, ...], size_px: float, share: float, rng: np.random.Generator
) -> np.ndarray:
    """A mask of blobs that cover about this share of the image."""
    return _blobs(shape, size_px, rng) > np.sqrt(-2 * np.log(2.5 * share + 1e-12)) * 0.8


def _distort(depth: np.ndarray, noise: SensorNoise, rng: np.random.Generator) -> np.ndarray:
    window = 2 * abs(noise.edge_px) + 1
    if noise.edge_px > 0:
        nearest = ndimage.minimum_filter(depth, window)
        depth = np.where(depth - nearest > 2 * JUMP_M, nearest + JUMP_M / 4, depth)
    for _ in range(noise.smoothing):
        change = ndimage.uniform_filter(depth, 3) - depth
        depth = depth + change * (np.abs(change) < JUMP_M / 3)
    if noise.edge_px < 0:
        depth = np.where(
            ndimage.maximum_filter(depth, window) - depth > 2 * JUMP_M, NOTHING_M, depth
        )
    return (
        np.where(_patches(depth.shape, 16, noise.glare, rng), NOTHING_M, depth)
        if noise.glare
        else depth
    )


def shadowed(depth_m: np.ndarray, focal_px: float, baseline_m: float) -> np.ndarray:
    """The pixels that a nearer one hides from a second viewpoint, to the right."""
    columns = np.arange(depth_m.shape[1]) - focal_px * baseline_m / depth_m
    return np.asarray(np.minimum.accumulate(columns[:, ::-1], 1)[:, ::-1] < columns - 0.5)


def corrupt_depth(
    depth_m: np.ndarray, focal_px: float, noise: SensorNoise, rng: np.random.Generator
) -> np.ndarray:
    """The measured depth, NaN in the holes. `depth_m` is infinite where nothing was hit."""
    shape = depth_m.shape

    def waves(height: float, size_px: float) -> np.ndarray | float:
        return height and height * _blobs(shape, size_px, rng)

    rows, columns = (
        np.rint(at + noise.jitter_px * _blobs(shape, 2, rng) + waves(noise.wobble_px, 10))
        .clip(0, n - 1)
        .astype(np.intp)
        for at, n in ((np.arange(shape[0])[:, None], shape[0]), (np.arange(shape[1]), shape[1]))
    )
    true = _distort(np.minimum(depth_m, NOTHING_M).astype(np.float32), noise, rng)
    depth = true[rows, columns]
    chance = rng.random(shape, np.float32)
    slope = np.hypot(*np.gradient(true)) * focal_px / true
    mixed = ndimage.uniform_filter(depth, 3)
    flying = (np.abs(mixed - depth) > JUMP_M / 3) & (chance < noise.flying) & (mixed < depth + 0.3)
    lost = (depth >= NOTHING_M) | (~flying & (slope > noise.steepest * (0.6 + chance)))
    lost |= _patches(shape, 6, noise.holes, rng) | shadowed(depth, focal_px, noise.baseline_m)
    depth = np.where(flying, mixed, depth)
    error = noise.speckle_m * rng.standard_normal(shape, np.float32)
    error += noise.ripple_m * _blobs(shape, 9, rng) + waves(noise.swell_m, 28)
    depth = np.maximum(depth + error * np.clip(depth, 0.45, 5) ** 2, 0.01)
    depth = 1 / np.maximum(np.rint(1 / (depth * noise.step_m)) * noise.step_m, 1e-3)
    return np.where(lost, np.nan, depth.round(3)).astype(np.float32)
