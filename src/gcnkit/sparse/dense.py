"""Dense products on (runs, rows, width) arrays, divided among the worker threads."""

from functools import partial

import numpy as np

from gcnkit.arrays import Array, aligned_empty
from gcnkit.sparse.tape import launch, launch_rows
from gcnkit.sparse.workers import WORK_PER_SLICE, count_slices, over_rows

# BLAS does a multiply-add about this many times faster than the sparse product.
BLAS_SPEEDUP = 4
_LEAST_ROWS = 512


def matmul(x: Array, weight: Array) -> Array:
    """Return x @ weight for each run."""
    out = aligned_empty((max(len(x), len(weight)), x.shape[1], weight.shape[2]), x.dtype)

    def fill_rows(start: int, stop: int) -> None:
        np.matmul(x[:, start:stop], weight, out=out[:, start:stop])

    def fill_columns(start: int, stop: int) -> None:
        np.matmul(x, weight[:, :, start:stop], out=out[:, :, start:stop])

    # Every slice reads all of the other factor, so the longer side is the one to cut.
    fill = fill_rows if out.shape[1] >= out.shape[2] else fill_columns
    # BLAS also repacks that factor for each slice, which only a few hundred rows repay.
    size, work = max(out.shape[1:]), out.size * x.shape[2] / BLAS_SPEEDUP
    launch_rows(fill, size, min(work, max(2, size // _LEAST_ROWS) * WORK_PER_SLICE))
    return out


def transposed_matmul(x: Array, y: Array) -> Array:
    """Return xᵀ @ y for each run."""
    if x.shape[1] < max(x.shape[2], y.shape[2]):
        return matmul(x.mT, y)
    out = np.empty((max(len(x), len(y)), x.shape[2], y.shape[2]), x.dtype)
    # Every slice yields a whole result, so each has to span more rows than that has.
    block = max(1, min(x.shape[2], y.shape[2]) // 16)
    n_blocks, work = -(-x.shape[1] // block), y.size * x.shape[2] / BLAS_SPEEDUP

    def part(start: int, stop: int) -> Array:
        rows = slice(start * block, stop * block)
        return np.asarray(x[:, rows].mT @ y[:, rows])

    def add_parts() -> None:
        out[:], *others = over_rows(part, n_blocks, work)
        for other in others:
            np.add(out, other, out=out)

    launch(add_parts if count_slices(n_blocks, work) > 1 else partial(np.matmul, x.mT, y, out))
    return out
