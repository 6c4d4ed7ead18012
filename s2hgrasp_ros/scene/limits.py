"""The thresholds that decide what is a support and what is an object."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Limits:
    """Sizes are in metres. The networks decide within these bounds, and were trained with them."""

    tallest_m: float = 0.55
    """No object, or stack of them, is taller."""
    longest_m: float = 0.6
    smallest_m: float = 0.015
    """One hand grips nothing longer, or shorter."""
    thinnest_m: float = 0.003
    fewest_cells: int = 8
    """What is lower, or smaller in the image, cannot be told from noise."""
    most_objects: int = 64
    overhang_m: float = 0.15
    """An object may stick out this far beyond the seen outline of its support."""
    wall_m: float = 0.55
    cropped_wall_m: float = 0.4
    """A flat region this long is no object's face; nor is a shorter one that runs out of view."""
    level_cosine: float = float(np.cos(np.radians(20)))
    """How closely a support's normal must follow gravity, where that is given."""
    support_chance: float = 0.1
    chosen_support_chance: float = 0.01
    """A flat region that could be an object's face is no support if it is less likely. The second
    holds once the user has said where to look."""
    object_chance: float = 0.5
    """Of four classes. A higher bar drops things at the top of heaps and the edge of the view."""
    limb_chance: float = 0.1
    chosen_limb_chance: float = 0.35
    """What is more likely than this to be a person or a robot is no object. The second is for a
    chosen thing, since what someone holds out has fingers on it."""
    held_above_m: float = 0.04
    """A chosen thing that is no free object, and is seen only above this, is off its support."""
    pointing_m: float = 0.02
    """A point this near makes an object of something fixed, held or cropped."""


LIMITS = Limits()
