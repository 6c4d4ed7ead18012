"""Dataclasses whose every field is an array with one row for each item."""

from collections.abc import Sequence
from dataclasses import fields
from typing import Any, TypeVar

import numpy as np

Record = TypeVar("Record")


def _names(kind: Any) -> list[str]:
    return [field.name for field in fields(kind)]


def take_rows(kind: type[Record], record: Record, rows: np.ndarray) -> Record:
    return kind(*(getattr(record, name)[rows] for name in _names(kind)))


def join_rows(kind: type[Record], parts: Sequence[Record]) -> Record:
    return kind(*(np.concatenate([getattr(part, name) for part in parts]) for name in _names(kind)))
