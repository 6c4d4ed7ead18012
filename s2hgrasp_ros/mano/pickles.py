"""Reads pickles of arrays, chumpy's and scipy's among them, without running anything they name."""

import codecs
import io
import pickle
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import InputError

MAX_BYTES = 64 << 20


class _Record:
    """Takes the place of an object, and only keeps what the file says about it."""

    def __new__(cls, *args: Any) -> "_Record":
        record = super().__new__(cls)
        record.args, record.state = args, None
        return record

    args: tuple
    state: Any

    def __setstate__(self, state: Any) -> None:
        self.state = state

    def value(self) -> Any:
        raise NotImplementedError


class _Dtype(_Record):
    def value(self) -> np.dtype:
        dtype = np.dtype(str(self.args[0]))
        if dtype.kind not in "biuf":
            raise ValueError(f"it holds an array of {dtype}, not of numbers")
        return dtype.newbyteorder(self.state[1])


def _numbers(data: Any, dtype: _Dtype) -> np.ndarray:
    return np.frombuffer(data.encode("latin1") if isinstance(data, str) else data, dtype.value())


class _Array(_Record):
    def value(self) -> np.ndarray:
        if self.state is None:  # Protocol 5
            data, dtype, shape, order = self.args[:4]
            return _numbers(data, dtype).reshape(shape, order=order)
        shape, dtype, fortran, data = self.state[-4:]
        return _numbers(data, dtype).reshape(shape, order="F" if fortran else "C")


class _Ch(_Record):
    def value(self) -> np.ndarray:
        return _array(self.state["x"])


class _Select(_Record):
    def value(self) -> np.ndarray:
        chosen = _array(self.state["a"]).ravel()[_array(self.state["idxs"])]
        return chosen.reshape(self.state.get("preferred_shape", chosen.shape))


class _Csc(_Record):
    def value(self) -> np.ndarray:
        rows, columns = self.state["_shape"]
        if rows * columns > MAX_BYTES // 8:
            raise ValueError("its sparse matrix is too large")
        values, indices, starts = (_array(self.state[key]) for key in ("data", "indices", "indptr"))
        if starts[-1] != len(values):
            raise ValueError("its sparse matrix is damaged")
        dense = np.zeros((rows, columns))
        np.add.at(
            dense, (indices, np.searchsorted(starts, range(len(values)), "right") - 1), values
        )
        return dense


def _array(item: Any) -> np.ndarray:
    return item.value() if isinstance(item, _Record) else np.asarray(item, float)


def _rebuild(kind: type, *_: Any) -> _Record:
    return kind() if kind in _ALLOWED.values() and isinstance(kind, type) else _Record()


# By top-level package and name, since numpy and scipy have both moved these between modules.
_ALLOWED: dict[tuple[str, str], Any] = {
    ("numpy", "dtype"): _Dtype,
    ("numpy", "ndarray"): _Array,
    ("numpy", "_reconstruct"): _Array,
    ("numpy", "_frombuffer"): _Array,
    ("numpy", "scalar"): lambda dtype, data: _numbers(data, dtype).item(),
    ("chumpy", "Ch"): _Ch,
    ("chumpy", "Select"): _Select,
    ("scipy", "csc_matrix"): _Csc,
    ("builtins", "set"): _Record,
    ("builtins", "object"): _Record,
    ("copyreg", "_reconstructor"): _rebuild,
    ("_codecs", "encode"): lambda text, _: codecs.encode(text, "latin1"),
}


class _Reader(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        package = module.partition(".")[0]
        package = {"__builtin__": "builtins", "copy_reg": "copyreg"}.get(package, package)
        if (package, name) not in _ALLOWED:
            raise ValueError(f"it asks for {module}.{name}, and only arrays are read")
        return _ALLOWED[package, name]


def read_arrays(path: Path, keys: tuple[str, ...], kind: str) -> dict[str, np.ndarray]:
    """These entries of a pickled dictionary. `kind` names the file in an error."""
    try:
        if path.stat().st_size > MAX_BYTES:
            raise ValueError(f"it is larger than {MAX_BYTES >> 20} MB")
        content = _Reader(io.BytesIO(path.read_bytes()), encoding="latin1").load()
        if missing := [key for key in keys if not isinstance(content, dict) or key not in content]:
            raise ValueError(f"it lacks {', '.join(missing)}")
        arrays = {key: np.array(_array(content[key])) for key in keys}
        if damaged := [key for key in keys if not np.isfinite(arrays[key]).all()]:
            raise ValueError(f"{', '.join(damaged)} is not finite")
    except Exception as error:  # A damaged pickle raises errors of every kind.
        raise InputError(f"{path}: not a usable {kind} file: {error}") from error
    return arrays
