"""Human grasps to robot hands that hold the same object. Needs the `retarget` extra."""

from .result import RobotGrasps
from .retargeter import Retargeter

__all__ = ["Retargeter", "RobotGrasps"]
