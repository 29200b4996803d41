"""The kinds of array that pass between packages, and how the kernels' arrays are allocated."""

import hashlib
import math
from collections.abc import Iterable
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


def ranges(starts: Array, stops: Array) -> Array:
    """Return the numbers of several ranges, end to end."""
    sizes = stops - starts
    shifts = (stops - sizes.cumsum()).astype(starts.dtype).repeat(sizes)
    return np.asarray(shifts + np.arange(len(shifts), dtype=shifts.dtype))


def digest(matrices: Iterable[Matrix]) -> str:
    """Return a SHA-256 of the matrices' shapes and numbers."""
    state = hashlib.sha256()
    for matrix in matrices:
        state.update(str(matrix.shape).encode())
        is_sparse = hasattr(matrix, "indptr")
        for part in (matrix.indptr, matrix.indices, matrix.data) if is_sparse else (matrix,):
            state.update(np.ascontiguousarray(part).reshape(-1).view(np.uint8).data)
    return state.hexdigest()
