"""MANO, for users who have its files."""

from .fit import ManoHands, fit_mano
from .model import Mano

__all__ = ["Mano", "ManoHands", "fit_mano"]
