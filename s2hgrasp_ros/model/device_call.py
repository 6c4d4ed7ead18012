"""Calls a function of tensors on arrays, with one copy each way, as a recorded graph.

The network is hundreds of small operations. Launched one by one from Python, they leave a GPU idle,
and on a CPU they keep other threads from the interpreter.
"""

import math
import warnings
from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from threading import Lock
from typing import Any

import numpy as np
import torch
from torch import Tensor

Shapes = tuple[tuple[int, ...], ...]
Packed = tuple[Tensor, Shapes, Sequence[Tensor]]
"""The outputs for the host in one vector, their shapes, and the outputs that stay."""
MOST_GRAPHS = 32


def _unpack(vector: Any, shapes: Shapes) -> list[Any]:
    ends = np.cumsum([math.prod(shape) for shape in shapes]).tolist()
    return [
        vector[end - math.prod(s) : end].reshape(s) for end, s in zip(ends, shapes, strict=True)
    ]


class _Trace:
    """One function, recorded on the CPU for inputs of fixed shapes. Threads may share it."""

    def __init__(self, work: Callable[..., Packed], inputs: list[Tensor]) -> None:
        def tensors(*given: Tensor) -> tuple[Tensor, ...]:
            vector, shapes, kept = work(*given)
            self._shapes = tuple(tuple(map(int, shape)) for shape in shapes)
            return vector, *kept

        # The tracer warns that the shapes are now fixed.
        with warnings.catch_warnings(), torch.inference_mode(False), torch.no_grad():
            warnings.simplefilter("ignore")
            plain = tuple(tensor.clone() for tensor in inputs)
            self._traced = torch.jit.trace(tensors, plain, check_trace=False)

    def __call__(self, *inputs: Tensor) -> Packed:
        # Its optimiser would stall two later calls, and gains nothing.
        with torch.jit.optimized_execution(False):
            vector, *kept = self._traced(*inputs)
        return vector, self._shapes, kept


class _Graph:
    """One function, recorded on a GPU for inputs of fixed shapes."""

    def __init__(self, work: Callable[..., Packed], inputs: list[Tensor]) -> None:
        self._inputs, self._graph = inputs, torch.cuda.CUDAGraph()
        stream = torch.cuda.Stream()
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):
            work(*inputs)  # Libraries choose their kernels and allocate on the first call.
        with torch.cuda.graph(self._graph, stream=stream, capture_error_mode="thread_local"):
            self._outputs = work(*inputs)

    def __call__(self, *inputs: Tensor) -> Packed:
        for fixed, given in zip(self._inputs, inputs, strict=True):
            fixed.copy_(given)
        self._graph.replay()
        vector, shapes, kept = self._outputs
        return vector, shapes, [tensor.clone() for tensor in kept]


class DeviceCall:
    """`work` returns two sequences of tensors: those for the host, and those that stay.

    It must never read a tensor's values on the host, since a graph cannot record that.
    """

    def __init__(
        self, work: Callable[..., tuple[Sequence[Tensor], Sequence[Tensor]]], device: torch.device
    ) -> None:
        self._work, self._device = work, device
        self._graph_for, self._lock = lru_cache(MOST_GRAPHS)(self._record), Lock()

    @torch.inference_mode()
    def __call__(
        self, arrays: Sequence[np.ndarray], kept: Sequence[Tensor] = (), constants: tuple = ()
    ) -> tuple[list[np.ndarray], Sequence[Tensor]]:
        """`work` gets the constants, the arrays as float32 tensors, then those kept earlier."""
        shapes = tuple(array.shape for array in arrays)
        inputs = torch.from_numpy(np.concatenate(arrays, None, dtype=np.float32)), *kept
        layouts = tuple((tensor.shape, tensor.dtype) for tensor in inputs)
        with self._lock, torch.cuda.device(self._device if self._device.type == "cuda" else -1):
            graph = self._graph_for(constants, shapes, layouts)
            if isinstance(graph, _Graph):  # It has one set of buffers.
                vector, shapes, kept = graph(*inputs)
                return _unpack(vector.cpu().numpy(), shapes), kept
        vector, shapes, kept = graph(*inputs)
        return _unpack(vector.numpy(), shapes), kept

    def on_device(self, constants: tuple, shapes: Shapes, vector: Tensor, *kept: Tensor) -> Packed:
        """All that a graph records."""
        for_host, staying = self._work(*constants, *_unpack(vector, shapes), *kept)
        packed = torch.cat([tensor.flatten().float() for tensor in for_host])
        return packed, tuple(tensor.shape for tensor in for_host), staying

    def _record(self, constants: tuple, shapes: Shapes, layouts: tuple) -> _Graph | _Trace:
        inputs = [torch.zeros(shape, dtype=kind, device=self._device) for shape, kind in layouts]
        recorder = _Graph if self._device.type == "cuda" else _Trace
        return recorder(partial(self.on_device, constants, shapes), inputs)
