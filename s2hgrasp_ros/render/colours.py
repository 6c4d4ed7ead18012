"""The colours that pictures and RViz share, as red, green and blue from 0 to 1."""

import numpy as np

BEST_HAND = np.array([0.98, 0.72, 0.55])
TABLE_TOP = np.array([0.74, 0.80, 0.86])
_OBJECTS = np.array(
    [
        [0.22, 0.52, 0.90],
        [0.20, 0.70, 0.48],
        [0.62, 0.42, 0.86],
        [0.90, 0.33, 0.42],
        [0.15, 0.70, 0.78],
        [0.88, 0.72, 0.16],
        [0.86, 0.44, 0.74],
        [0.54, 0.68, 0.22],
    ]
)


def object_colour(ids: np.ndarray | int) -> np.ndarray:
    return _OBJECTS[(ids - 1) % len(_OBJECTS)]


def score_colour(score: float) -> np.ndarray:
    """Red at 0, through yellow, to green at 1."""
    stops = ((0.86, 0.95, 0.20), (0.22, 0.78, 0.78), (0.20, 0.20, 0.36))
    return np.array([np.interp(score, (0, 0.5, 1), channel) for channel in stops])
