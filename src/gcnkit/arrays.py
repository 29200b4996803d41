"""The kinds of array that pass between packages, and how the kernels' arrays are allocated."""

import hashlib
import math
import os
import tempfile
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import DTypeLike, NDArray

Array: TypeAlias = NDArray[Any]
Matrix: TypeAlias = Any
"""A 2-D NumPy array or a SciPy CSR array."""

_CACHE_LINE = 64
_SMALL = 1 << 13


class _Spilling(threading.local):
    least = math.inf
    folder: Path | None = None


_spilling = _Spilling()


@contextmanager
def spilling(least_bytes: float, folder: Path | None) -> Iterator[None]:
    """Have `aligned_empty` put this thread's large arrays in files, in `folder` or TMPDIR."""
    before = _spilling.least, _spilling.folder
    _spilling.least, _spilling.folder = least_bytes, folder
    try:
        yield
    finally:
        _spilling.least, _spilling.folder = before


def _on_disk(shape: tuple[int, ...], dtype: DTypeLike) -> Array:
    """The file has no name, so its space returns with the array, however the process ends."""
    with tempfile.TemporaryFile(dir=_spilling.folder) as file:
        if hasattr(os, "posix_fallocate"):  # or a full disk would kill the process at a write
            os.posix_fallocate(file.fileno(), 0, math.prod(shape) * np.dtype(dtype).itemsize)
        return np.asarray(np.memmap(file, dtype, "r+", shape=shape))


def aligned_empty(shape: tuple[int, ...], dtype: DTypeLike) -> Array:
    """Return an array that starts on a cache line, so that a gathered row touches no extra one."""
    size = math.prod(shape)
    if size < _SMALL:
        return np.empty(shape, dtype)
    if size * np.dtype(dtype).itemsize >= _spilling.least:
        return _on_disk(shape, dtype)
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
