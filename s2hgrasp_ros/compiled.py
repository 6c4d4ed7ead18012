"""How loops over finite numbers are compiled."""

from numba import njit

# Without checks for division by zero nothing can raise, and numba then drops its reference counts.
kernel = njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
inlined = njit(cache=True, fastmath=True, error_model="numpy", forceinline=True)
