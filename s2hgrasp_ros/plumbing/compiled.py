"""The decorators that compile loops with numba."""

from collections.abc import Callable
from typing import Any, TypeVar

from numba import njit

from .kernel_cache import cache_on_disk

Function = TypeVar("Function", bound=Callable[..., Any])


def _compiler(**flags: Any) -> Callable[[Function], Function]:
    # Without checks for division by zero nothing can raise, so numba drops its reference counts.
    # Wrappers that nothing calls would only lengthen the first start.
    flags |= {"no_cfunc_wrapper": True}
    return lambda function: cache_on_disk(njit(error_model="numpy", **flags)(function))


# These three assume that every number is finite.
kernel = _compiler(nogil=True, fastmath=True)
# These two cannot allocate. They count no references, so a tuple of arrays costs nothing to unpack.
in_place = _compiler(nogil=True, fastmath=True, _nrt=False)
# Only compiled code may call this one.
inlined = _compiler(fastmath=True, forceinline=True, _nrt=False, no_cpython_wrapper=True)
# For a sensor's raw points: loops still vectorise, but NaN and infinity mean what they do.
nan_safe_kernel = _compiler(nogil=True, fastmath={"arcp", "contract", "nsz", "reassoc"})
# Rounds as written, so that two triangles agree about the edge that they share.
exact_kernel = _compiler(nogil=True)
