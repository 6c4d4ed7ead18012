"""What a user may ask of the grasps.

Each field here is also an option of `s2hgrasp infer` and a parameter of the node, under its name
less the unit. The node's requests take those of `GraspOptions`.
"""

import math
from dataclasses import dataclass

from ..kinematics.grasp_types import GRASP_TYPES
from ..plumbing.options import Kind, Option, Vector, check_options, option

MAX_GRASPS = 64
GRASPS = Option(8, "The most grasps for each object", Kind.INTEGER, (1, MAX_GRASPS))
ARM_LINK_M = (0.045, 0.15)
"""The radius and length of a robot arm's last link, as on arms that carry 5 to 10 kg."""
SAMPLES = Option(32, "Hands drawn for each object", Kind.INTEGER, (1, 1024))
RAW_STEPS = 10
"""The paper's. The pipeline needs fewer, since the fit does the fine work."""
RAW_TEMPERATURE = 0.3
"""With no fit to follow, cooler samples sit better on their object, and vary a little less."""
SEED = Option(0, "Seeds the sampler", Kind.INTEGER, (0, 2**63 - 1))


@dataclass(frozen=True)
class GraspOptions:
    """Which grasps are wanted. Points and directions are in the input's frame, in metres."""

    side: str = option("right", "Which hand", choices=("right", "left"))
    min_score: float = option(0.0, "Leave out grasps that score less", limits=(0, 1))
    approach_direction: Vector | None = option(
        None, "The way that the hand travels to the object; by default, down", Kind.DIRECTION
    )
    approach_angle_rad: float = option(
        math.pi, "How far, in radians, an approach may lean from that way", limits=(1e-3, 3.142)
    )
    arm_base: Vector | None = option(
        None, "The shoulder of the robot or person who reaches: hands come from there", Kind.POINT
    )

    grasp_point: Vector | None = option(
        None, "Grip at this place, which also chooses the object", Kind.POINT
    )
    grasp_type: str | None = option(None, "Only this kind of grasp", choices=GRASP_TYPES)

    def __post_init__(self) -> None:
        check_options(self)
        # Typed, pi is often rounded up.
        object.__setattr__(self, "approach_angle_rad", min(self.approach_angle_rad, math.pi))


@dataclass(frozen=True)
class Sampling:
    """How hard the diffusion model is sampled."""

    steps: int = option(2, "Denoising steps", limits=(1, 100))
    eta: float = option(1.0, "DDIM's eta: the noise added at each step", limits=(0, 1))
    samples: int = option(
        24,
        "Hands drawn for each object in a round; at least twice the grasps",
        limits=SAMPLES.limits,
    )
    rounds: int = option(3, "The most rounds for an object that is short of grasps", limits=(1, 20))

    def __post_init__(self) -> None:
        check_options(self)
