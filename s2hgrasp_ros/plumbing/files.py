"""Files that are whole or absent, say which kind they are, and replace no other kind."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from ..errors import InputError
from .file_kinds import file_kind

ASSETS = Path(__file__).parents[1] / "assets"


def is_other_kind(path: Path, kind: str | None) -> bool:
    """Whether `path` holds something that a file of this kind must not replace."""
    return file_kind(path) not in (None, kind)


def require_replaceable(path: Path, kind: str | None, *inputs: Path) -> None:
    """Raise `FileExistsError` if `path` is one of the inputs, or a file of another kind.

    Every write checks the kind. A command calls this too, so as to fail before its work.
    """
    if path.exists() and any(each.exists() and path.samefile(each) for each in inputs):
        raise FileExistsError(f"{path} is an input too; write to another path")
    if is_other_kind(path, kind):
        raise FileExistsError(
            f"{path} exists, and is another kind of file; write to another path, or remove it"
        )


@contextmanager
def atomic_write(path: Path) -> Iterator[BinaryIO]:
    """Open a file that takes the place of `path` once it is complete, if they are of one kind."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{os.getpid()}.{path.name[-100:]}.partial")
    try:
        with partial.open("wb") as stream:
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        require_replaceable(path, file_kind(partial))
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def save_arrays(
    path: Path, kind: str, version: int, arrays: Mapping[str, Any], *, compress: bool = False
) -> None:
    """Write an `.npz` file that records its kind and format version."""
    save: Any = np.savez_compressed if compress else np.savez
    with atomic_write(path) as stream:
        save(stream, format=kind, format_version=version, **arrays)


def read_npz(path: Path, kind: str) -> dict[str, np.ndarray]:
    """Any `.npz` file's arrays. `kind` names it in the error."""
    try:
        with path.open("rb") as stream, np.lib.npyio.NpzFile(stream) as archive:
            return {name: np.asarray(array) for name, array in archive.items()}
    except Exception as error:  # Damaged archives raise errors of every kind.
        raise InputError(f"{path}: cannot be read as a {kind} file: {error}") from error


def load_arrays(path: Path, kind: str, version: int) -> dict[str, np.ndarray]:
    """Read what `save_arrays` wrote, refusing another kind of file or another version."""
    arrays = read_npz(path, kind)
    if str(arrays.pop("format", "")) != kind:
        raise InputError(f"{path}: not a {kind} file")
    found = str(arrays.pop("format_version", 0))
    if found != str(version):
        raise InputError(f"{path}: {kind} format {found}, but this release reads format {version}")
    return arrays
