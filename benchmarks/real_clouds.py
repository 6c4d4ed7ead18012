"""A folder of real captures, with an `index.csv` whose columns are `file` and `metres_per_unit`."""

import csv
from pathlib import Path

import numpy as np

from s2hgrasp_ros.io.inputs import read_captures


def real_clouds(folder: Path) -> dict[str, np.ndarray]:
    """Each file's first cloud, by its name."""
    clouds = {}
    for row in csv.DictReader((folder / "index.csv").read_text().splitlines()):
        captures = read_captures(folder / row["file"], depth_scale=float(row["metres_per_unit"]))
        clouds[Path(row["file"]).stem] = next(captures)[0].read()
    return clouds
