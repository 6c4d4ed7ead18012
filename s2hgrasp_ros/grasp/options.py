"""What a user may ask of the grasps."""

import math
from dataclasses import dataclass

from ..errors import InputError

MAX_GRASPS = 64
SIDES = ("right", "left")


@dataclass(frozen=True)
class GraspOptions:
    side: str = "right"
    min_score: float = 0.0
    approach_direction: tuple[float, float, float] | None = None
    """The way that the hand travels to the object, in the input's frame. None means downward."""
    approach_angle_rad: float = math.pi
    """How far an approach may lean from that direction. The default allows any."""

    def __post_init__(self) -> None:
        if self.side not in SIDES:
            raise InputError(f"side is {self.side!r}; choose from {', '.join(SIDES)}")
        if not 0 <= self.min_score <= 1:
            raise InputError(f"min_score is {self.min_score}; it must be from 0 to 1")
        if not 0 < self.approach_angle_rad <= math.pi + 1e-3:
            raise InputError(
                f"the approach angle is {self.approach_angle_rad} rad; "
                "it must be above 0 and at most pi"
            )
        direction = self.approach_direction
        if direction is not None and not (
            len(direction) == 3 and 0 < math.hypot(*direction) < math.inf
        ):
            raise InputError(f"the approach direction {direction} is not a non-zero x, y, z vector")


@dataclass(frozen=True)
class Sampling:
    """How hard the diffusion model is sampled."""

    steps: int = 3
    eta: float = 0.0
    samples: int = 32
    """For each object in each round, and at least twice the grasps that are asked for."""
    rounds: int = 3
    """Further rounds are drawn only for objects that are short of grasps."""

    def __post_init__(self) -> None:
        limits = {"steps": (1, 100), "eta": (0, 1), "samples": (1, 1024), "rounds": (1, 20)}
        for name, (low, high) in limits.items():
            if not low <= getattr(self, name) <= high:
                raise InputError(
                    f"{name} is {getattr(self, name)}; it must be from {low} to {high}"
                )
