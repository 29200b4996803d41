"""Dense products on (runs, rows, width) arrays, divided among the worker threads."""

import numpy as np

from gcnkit.arrays import Array, aligned_empty
from gcnkit.sparse.workers import over_rows

# BLAS does a multiply-add about this many times faster than the sparse product.
BLAS_SPEEDUP = 4


def matmul(x: Array, weight: Array) -> Array:
    """Return x @ weight for each run."""
    out = aligned_empty((max(len(x), len(weight)), x.shape[1], weight.shape[2]), x.dtype)
    over_rows(
        lambda start, stop: np.matmul(x[:, start:stop], weight, out=out[:, start:stop]),
        x.shape[1],
        out.size * x.shape[2] / BLAS_SPEEDUP,
    )
    return out


def transposed_matmul(x: Array, y: Array) -> Array:
    """Return xᵀ @ y for each run."""
    # Every slice yields a whole result, so each has to span more rows than that has.
    block = max(1, min(x.shape[2], y.shape[2]) // 16)

    def partial(start: int, stop: int) -> Array:
        rows = slice(start * block, stop * block)
        return np.asarray(x[:, rows].mT @ y[:, rows])

    total, *others = over_rows(partial, -(-x.shape[1] // block), y.size * x.shape[2] / BLAS_SPEEDUP)
    for part in others:
        total += part
    return total
