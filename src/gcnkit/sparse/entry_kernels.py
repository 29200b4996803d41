"""CPU kernels that yield a value for each edge or pair, and the maximum over a row's entries.

None makes an array of edges by width. Arrays are laid out as in `kernels`.
"""

from typing import Any

import numpy as np
from numba import types
from numba.core import cgutils

from gcnkit.arrays import Array
from gcnkit.sparse.compiler import intrinsic, kernel
from gcnkit.sparse.vectors import LANES, Vectors, unpack


@intrinsic
def _dot(_: Any, arrays: Any, places: Any) -> Any:
    """Return a[i : i + size] · b[j : j + size], given (a, b) and the flat places (i, j, size)."""

    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        a, b = unpack(context, builder, arrays, arguments[0])
        i, j, size = unpack(context, builder, places, arguments[1])
        vectors = Vectors(builder, context.get_value_type(arrays[0].dtype), LANES)
        total = cgutils.alloca_once_value(builder, vectors.zero)

        def step(column: Any, mask: Any) -> None:
            left = vectors.load(a, builder.add(i, column), mask)
            right = vectors.load(b, builder.add(j, column), mask)
            term = builder.fmul(left, right, flags=["contract"])
            builder.store(builder.fadd(builder.load(total), term, flags=["contract"]), total)

        vectors.along(size, step)
        return vectors.total(builder.load(total))

    return arrays[0].dtype(arrays, places), emit


@intrinsic
def _add_scaled(_: Any, arrays: Any, places: Any, factor: Any) -> Any:
    """Add factor · b[j : j + size] to a[i : i + size]. The arguments are as for `_dot`."""

    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> None:
        a, b = unpack(context, builder, arrays, arguments[0])
        i, j, size = unpack(context, builder, places, arguments[1])
        vectors = Vectors(builder, arguments[2].type, LANES)

        def step(column: Any, mask: Any) -> None:
            place, term = builder.add(i, column), vectors.load(b, builder.add(j, column), mask)
            total = vectors.add_times(vectors.load(a, place, mask), arguments[2], term)
            vectors.store(total, a, place, mask)

        vectors.along(size, step)

    return types.void(arrays, places, arrays[0].dtype), emit


@kernel
def entry_dots(
    indptr: Array, indices: Array, a: Array, b: Array, out: Array, start: int, stop: int
) -> None:
    """Set out[entry, head] = a[row] · b[column], over that head's share of the width."""
    width, n_heads = a.shape[2], out.shape[2]
    size = width // n_heads
    for run in range(len(out)):
        arrays = a[run % len(a)], b[run % len(b)]
        for i in range(start, stop):
            for entry in range(np.uint64(indptr[i]), np.uint64(indptr[i + 1])):
                for head in range(n_heads):
                    places = i * width + head * size, indices[entry] * width + head * size, size
                    out[run, entry, head] = _dot(arrays, places)


@kernel
def pair_dots(z: Array, pairs: Array, out: Array, start: int, stop: int) -> None:
    """Set out[k] = z[pairs[0, k]] · z[pairs[1, k]]."""
    width = z.shape[2]
    for run in range(len(out)):
        arrays = z[run], z[run]
        for k in range(start, stop):
            out[run, k, 0] = _dot(arrays, (pairs[0, k] * width, pairs[1, k] * width, width))


@kernel
def pair_dots_gradient(z: Array, pairs: Array, slopes: Array, out: Array) -> None:
    width = z.shape[2]
    out[:] = 0
    for run in range(len(out)):
        arrays = out[run], z[run]
        for k in range(pairs.shape[1]):
            first, second = pairs[0, k] * width, pairs[1, k] * width
            _add_scaled(arrays, (first, second, width), slopes[run, k, 0])
            _add_scaled(arrays, (second, first, width), slopes[run, k, 0])


@kernel
def attention(
    indptr: Array, indices: Array, own: Array, sent: Array, leak: float, out: Array,
    start: int, stop: int,
) -> None:  # fmt: skip
    """Set each row's entries to the softmax of LeakyReLU(own[row] + sent[column]), per head."""
    number = out.dtype.type
    for run in range(len(out)):
        for i in range(start, stop):
            entries = range(np.uint64(indptr[i]), np.uint64(indptr[i + 1]))
            for head in range(out.shape[2]):
                top, total = number(-np.inf), number(0)
                for entry in entries:
                    score = own[run, i, head] + sent[run, np.uint32(indices[entry]), head]
                    out[run, entry, head] = score = score * number(1 if score > 0 else leak)
                    top = max(top, score)
                for entry in entries:
                    # The floor keeps denormal numbers out of the products.
                    out[run, entry, head] = np.exp(max(out[run, entry, head] - top, number(-40)))
                    total += out[run, entry, head]
                for entry in entries:
                    out[run, entry, head] /= total


@kernel
def attention_gradient(
    indptr: Array, indices: Array, own: Array, sent: Array, leak: float, shares: Array,
    slopes: Array, to_own: Array, to_sent: Array,
) -> None:  # fmt: skip
    number = shares.dtype.type
    to_sent[:] = 0
    for run in range(len(shares)):
        for i in range(len(indptr) - 1):
            entries = range(np.uint64(indptr[i]), np.uint64(indptr[i + 1]))
            for head in range(shares.shape[2]):
                mean = total = number(0)
                for entry in entries:
                    mean += shares[run, entry, head] * slopes[run, entry, head]
                for entry in entries:
                    j = np.uint32(indices[entry])
                    bend = number(1 if own[run, i, head] + sent[run, j, head] > 0 else leak)
                    slope = shares[run, entry, head] * (slopes[run, entry, head] - mean) * bend
                    to_sent[run, j, head] += slope
                    total += slope
                to_own[run, i, head] = total


@kernel
def largest(
    indptr: Array, indices: Array, x: Array, out: Array, winners: Array, start: int, stop: int
) -> None:
    """Set each row to the maximum over its entries' rows of x, and note whose that was.

    A row without entries gets zeros, and the winner -1.
    """
    width = x.shape[2]
    for run in range(len(out)):
        for i in range(start, stop):
            best, who = out[run, i], winners[run, i]
            for column in range(width):
                best[column], who[column] = 0, -1
            for entry in range(indptr[i], indptr[i + 1]):
                j, is_first = indices[entry], entry == indptr[i]
                row = x[run, j]
                for column in range(width):
                    wins = is_first | (row[column] > best[column])
                    best[column] = row[column] if wins else best[column]
                    who[column] = j if wins else who[column]


@kernel
def largest_gradient(
    indptr: Array, indices: Array, winners: Array, slopes: Array, out: Array, start: int, stop: int
) -> None:
    """Give each row of `out` the slopes of the maxima that it won. The matrix is transposed."""
    width, zero = out.shape[2], out.dtype.type(0)
    for run in range(len(out)):
        for j in range(start, stop):
            row = out[run, j]
            for column in range(width):
                row[column] = 0
            for entry in range(indptr[j], indptr[j + 1]):
                who, slope = winners[run, indices[entry]], slopes[run, indices[entry]]
                for column in range(width):
                    row[column] += slope[column] if who[column] == j else zero
