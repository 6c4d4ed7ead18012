"""One cloud from a file."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Capture:
    read: Callable[[], np.ndarray]
    """Gives the cloud in metres, or raises `InputError`. One bad message does not end a bag."""
    stamp_s: float = 0.0
    frame_id: str = ""
    sensor_position: tuple[float, float, float] = (0.0, 0.0, 0.0)
