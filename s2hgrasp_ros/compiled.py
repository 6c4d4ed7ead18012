"""How loops are compiled."""

from numba import njit

# Without checks for division by zero nothing can raise, and numba then drops its reference counts.
# These two assume that every number is finite.
kernel = njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
inlined = njit(cache=True, fastmath=True, error_model="numpy", forceinline=True)
# For a sensor's raw points: loops still vectorise, but NaN and infinity mean what they do.
nan_safe_kernel = njit(
    cache=True, nogil=True, fastmath={"arcp", "contract", "nsz", "reassoc"}, error_model="numpy"
)
