"""The kinds of array that pass between packages, and how the kernels' arrays are allocated."""

import hashlib
import math
import os
import tempfile
import threading
import weakref
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import DTypeLike, NDArray

Array: TypeAlias = NDArray[Any]
Matrix: TypeAlias = Any
"""A 2-D NumPy array or a SciPy CSR array."""

_CACHE_LINE = 64
_SMALL = 1 << 13
_RECYCLED_BYTES, _MOST_SLACK = 1 << 22, 1.5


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


@dataclass(eq=False)
class _Block:
    memory: Array
    loan: Callable[[], Array | None] = lambda: None


class _Recycling(threading.local):
    blocks: list[_Block] | None = None
    peak = 0


_recycling = _Recycling()


@contextmanager
def recycling() -> Iterator[None]:
    """Have `aligned_empty` reuse this thread's large arrays once they are dead.

    The system zeroes every fresh page, which takes an eighth of a large training step.
    """
    before = _recycling.blocks, _recycling.peak
    _recycling.blocks, _recycling.peak = [], 0
    try:
        yield
    finally:
        _recycling.blocks, _recycling.peak = before


def _recycled(blocks: list[_Block], n_bytes: int) -> Array:
    def held() -> int:
        return sum(len(block.memory) for block in blocks)

    idle = sorted((b for b in blocks if b.loan() is None), key=lambda b: len(b.memory))
    block = next((b for b in idle if n_bytes <= len(b.memory) <= _MOST_SLACK * n_bytes), None)
    if block is None:
        blocks.append(block := _Block(np.empty(n_bytes, np.uint8)))
        _recycling.peak = max(_recycling.peak, held() - sum(len(b.memory) for b in idle))
        while held() > _recycling.peak:  # hold no more than was ever in use at once
            blocks.remove(idle.pop(0))
    # Behind a memoryview, this array is the base of all views of it, and lives as long as any.
    loan = np.frombuffer(block.memory.data, np.uint8, n_bytes)
    block.loan = weakref.ref(loan)
    return loan


def aligned_empty(shape: tuple[int, ...], dtype: DTypeLike) -> Array:
    """Return an array that starts on a cache line, so that a gathered row touches no extra one."""
    size = math.prod(shape)
    if size < _SMALL:
        return np.empty(shape, dtype)
    if (n_bytes := (size + _CACHE_LINE) * np.dtype(dtype).itemsize) >= _spilling.least:
        return _on_disk(shape, dtype)
    if n_bytes >= _RECYCLED_BYTES and _recycling.blocks is not None:
        padded = _recycled(_recycling.blocks, n_bytes).view(dtype)
    else:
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
