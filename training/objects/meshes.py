"""Reads a user's mesh as a closed solid in metres, or refuses it by name."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import trimesh

from s2hgrasp_ros.errors import InputError

SUFFIXES = (".glb", ".obj", ".off", ".ply", ".stl")
SMALLEST_M, LARGEST_M = 0.01, 0.6
SURELY_MILLIMETRES = 40
LARGEST_HOLES = 0.25
MAX_BYTES = 500 * 2**20


def _metres_per_unit(size: float) -> float:
    if size <= LARGEST_M:
        return 1.0
    if size >= SURELY_MILLIMETRES:
        return 0.001
    raise ValueError(
        f"it is {size:.3g} units long, which could be centimetres, inches or millimetres; "
        "state metres_per_unit"
    )


def _loops(edges: np.ndarray) -> Iterator[list[int]]:
    """The open edges as simple loops of vertices. Holes that meet at a vertex stay two."""
    onward = defaultdict(list)
    for start, end in edges.tolist():
        onward[start].append(end)
    for first in list(onward):
        path, places = [first], {first: 0}
        while onward[path[-1]]:
            vertex = onward[path[-1]].pop()
            if vertex in places and path[places[vertex] : places[vertex] + 1] == [vertex]:
                yield path[places[vertex] :]
                del path[places[vertex] :]
            places[vertex] = len(path)
            path.append(vertex)


def _close_holes(mesh: trimesh.Trimesh) -> trimesh.Trimesh:
    """Cap each loop of open edges with a fan about its middle."""
    edges = mesh.edges[trimesh.grouping.group_rows(mesh.edges_sorted, require_count=1)]
    loops = list(_loops(edges))
    fans = [
        np.column_stack([np.roll(loop, -1), loop, np.full(len(loop), middle)])
        for middle, loop in enumerate(loops, len(mesh.vertices))
    ]
    closed = trimesh.Trimesh(
        np.vstack([mesh.vertices, *(mesh.vertices[loop].mean(0) for loop in loops)]),
        np.vstack([mesh.faces, *fans]),
        process=False,
    )
    if (share := 1 - mesh.area / closed.area) > LARGEST_HOLES:
        raise ValueError(f"it is open: holes make up {share:.0%} of its surface")
    return closed


def _decimate(mesh: trimesh.Trimesh, faces: int) -> trimesh.Trimesh:
    import open3d

    whole = open3d.geometry.TriangleMesh(
        open3d.utility.Vector3dVector(np.array(mesh.vertices)),
        open3d.utility.Vector3iVector(np.array(mesh.faces)),
    )
    fewer = whole.simplify_quadric_decimation(faces)
    return trimesh.Trimesh(np.array(fewer.vertices), np.array(fewer.triangles))


def _read(path: Path, metres_per_unit: float | None, max_faces: int) -> trimesh.Trimesh:
    if path.stat().st_size > MAX_BYTES:
        raise ValueError(f"it is larger than {MAX_BYTES >> 20} MB")
    loaded = trimesh.load_mesh(path, skip_materials=True)
    # Texture seams split vertices; without them the pieces join up again.
    mesh = trimesh.Trimesh(loaded.vertices, loaded.faces)
    if len(mesh.faces) < 4:
        raise ValueError("it has no surface")
    mesh.apply_scale(metres_per_unit or _metres_per_unit(mesh.extents.max()))
    if not SMALLEST_M <= mesh.extents.max() <= LARGEST_M:
        raise ValueError(
            f"it is {mesh.extents.max():.3g} m long, outside {SMALLEST_M} to {LARGEST_M} m"
        )
    if len(mesh.faces) > max_faces:
        mesh = _decimate(mesh, max_faces)
    if not mesh.is_winding_consistent:
        trimesh.repair.fix_winding(mesh)
    mesh = _close_holes(mesh)
    if mesh.volume < 0:
        mesh.invert()
    if mesh.volume < 1e-4 * mesh.area:
        raise ValueError("it encloses no volume")
    return mesh


def load_mesh(
    path: Path, metres_per_unit: float | None = None, max_faces: int = 20_000
) -> trimesh.Trimesh:
    """Millimetres, small holes and flipped faces are repaired. Overlapping parts may stay."""
    try:
        return _read(path, metres_per_unit, max_faces)
    except Exception as error:  # trimesh's parsers raise errors of every kind
        raise InputError(f"{path}: not a usable mesh: {error}") from error
