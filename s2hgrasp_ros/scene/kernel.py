"""How segmentation's loops are compiled."""

from numba import njit

# These flags let loops vectorise, and keep NaN and infinity meaning what they do.
kernel = njit(
    cache=True, nogil=True, error_model="numpy", fastmath={"arcp", "contract", "nsz", "reassoc"}
)
