"""The kinds of array that pass between packages, and how the kernels' arrays are allocated."""

import math
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import DTypeLike, NDArray

Array: TypeAlias = NDArray[Any]
Matrix: TypeAlias = Any
"""A 2-D NumPy array or a SciPy CSR array."""

_CACHE_LINE = 64
_SMALL = 1 << 13


def aligned_empty(shape: tuple[int, ...], dtype: DTypeLike) -> Array:
    """Return an array that starts on a cache line, so that a gathered row touches no extra one."""
    size = math.prod(shape)
    if size < _SMALL:
        return np.empty(shape, dtype)
    padded = np.empty(size + _CACHE_LINE, dtype)
    start = -padded.ctypes.data % _CACHE_LINE // padded.itemsize
    return padded[start : start + size].reshape(shape)
