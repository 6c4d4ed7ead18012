"""Threads that work side by side: torch and the compiled loops let go of the interpreter."""

import threading
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import torch


class Workers:
    """Work that is itself a share of a job is not shared out again."""

    def __init__(self, threads: int) -> None:
        self._threads, self._own = threads, threading.local()
        self._pool = ThreadPoolExecutor(threads, "searching", self._start)

    def _start(self) -> None:
        self._own.is_worker = True
        torch.get_num_threads()  # A thread's first use of torch resets its number.
        torch.set_num_threads(1)

    @property
    def free(self) -> int:
        """How many threads the caller may use."""
        return 1 if vars(self._own) else self._threads

    def each(self, work: Callable[..., Any], first: Sequence[Any], *rest: Iterable[Any]) -> list:
        """As `map`."""
        alone = min(len(first), self.free) <= 1
        return list(map(work, first, *rest) if alone else self._pool.map(work, first, *rest))
