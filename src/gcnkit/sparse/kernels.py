"""The CPU kernels of a training step: the sparse product, dropout, the loss and Adam.

Dense arrays are C-contiguous and shaped (runs, rows, width); a leading 1 is shared by all runs.
Each kernel handles rows `start` to `stop`, so that threads can divide one call.
"""

from functools import partial
from typing import Any, TypeAlias

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils

from gcnkit.arrays import Array
from gcnkit.sparse.compiler import intrinsic, kernel
from gcnkit.sparse.vectors import I32, I64, LANES, Vectors, loop, unpack

_EDGES_AHEAD = 24
_CACHED_FLOATS = 1 << 19
COLUMN_STRIDE = 0x9E3779B9

Draw: TypeAlias = tuple[Array, Array, int]
"""Each run's seed, an array that holds the step's number, and the site's number."""


@intrinsic
def _product_tile(_: Any, lanes: Any, arrays: Any, row: Any, column: Any) -> Any:
    """Sum `lanes` columns of one output row in registers. Lanes 0 means fewer than 8."""
    if not isinstance(lanes, types.IntegerLiteral):
        return None

    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> None:
        indices, values, x, base, out, scale, base_scale, *sizes = unpack(
            context, builder, arrays, arguments[1]
        )
        width, n_heads, head_width, last_prefetch, out_end = sizes
        first_edge, end_edge, out_row, head = unpack(context, builder, row, arguments[2])
        vectors = Vectors(builder, scale.type, lanes.literal_value or LANES)
        mask = None if lanes.literal_value else vectors.first(head_width)

        def source(edge: Any) -> Any:
            node = builder.zext(builder.load(builder.gep(indices, [edge])), I64)
            return builder.add(builder.mul(node, width), arguments[3])

        def add_edge(edge: Any, into: Any, counts: Any = cgutils.true_bit) -> None:
            place = builder.add(builder.mul(edge, n_heads), head)
            value = builder.select(
                counts, builder.load(builder.gep(values, [place])), scale.type(0)
            )
            term = vectors.load(x, source(edge), mask)
            builder.store(vectors.add_times(builder.load(into), value, term), into)

        total, odd = (cgutils.alloca_once_value(builder, vectors.zero) for _ in range(2))
        with builder.if_else(builder.icmp_signed("<", end_edge, last_prefetch)) as (far, near):
            with far, loop(builder, first_edge, end_edge) as edge:
                vectors.prefetch(x, source(builder.add(edge, I64(_EDGES_AHEAD))))
                add_edge(edge, total)
            # From the cache, one sum of a narrow tile would wait on its own last addition.
            with near, loop(builder, first_edge, end_edge, 1 + (vectors.lanes <= 32)) as edge:
                add_edge(edge, total)
                if vectors.lanes <= 32:
                    following = builder.add(edge, I64(1))
                    exists = builder.icmp_signed("<", following, end_edge)
                    add_edge(builder.select(exists, following, edge), odd, exists)
        builder.store(builder.fadd(builder.load(total), builder.load(odd)), total)

        offset = builder.add(builder.mul(out_row, width), arguments[3])
        builder.store(vectors.times(scale, builder.load(total)), total)
        with builder.if_then(builder.fcmp_ordered("!=", base_scale, base_scale.type(0))):
            term = vectors.load(base, offset, mask)
            builder.store(vectors.add_times(builder.load(total), base_scale, term), total)
        # A masked store is slow, and until the slice's end the next rows overwrite any excess.
        has_room = builder.icmp_signed("<=", builder.add(offset, I64(LANES)), out_end)
        with builder.if_else(cgutils.true_bit if mask is None else has_room) as (plain, masked):
            with plain:
                vectors.store(builder.load(total), out, offset)
            with masked:
                vectors.store(builder.load(total), out, offset, mask)

    return types.void(lanes, arrays, row, types.int64), emit


@kernel
def _without_zeros(
    indptr: Array, indices: Array, values: Array, start: int, stop: int
) -> tuple[Array, Array, Array]:
    """Return these rows' non-zero entries, with an indptr that starts at row `start`."""
    size = indptr[stop] - indptr[start] + 1
    kept_indices, kept_values = np.empty(size, indices.dtype), np.empty((size, 1), values.dtype)
    kept_indptr, kept = np.zeros(stop - start + 1, indptr.dtype), np.uint64(0)
    for i in range(start, stop):
        # Unsigned counters spare Numba's test for negative indices.
        for edge in range(np.uint64(indptr[i]), np.uint64(indptr[i + 1])):
            value = values[edge, 0]
            kept_indices[kept], kept_values[kept, 0] = indices[edge], value
            kept += np.uint64(value != 0)
        kept_indptr[i - start + 1] = kept
    return kept_indptr, kept_indices[:kept], kept_values[:kept]


@kernel
def product(
    matrix: tuple[Array, Array, Array], x: Array, base: Array, out: Array,
    scale: float, base_scale: float, skip_zeros: bool, start: int, stop: int,
) -> None:  # fmt: skip
    """Set out = scale · A x + base_scale · base, for a CSR matrix A.

    Its values are (runs, entries, heads), and each head weighs its own share of the columns.
    """
    width, n_heads = x.shape[2], matrix[2].shape[2]
    size = width // n_heads
    for run in range(len(out)):
        indptr, indices, values = matrix[0][start:], matrix[1], matrix[2][run % len(matrix[2])]
        if skip_zeros:
            indptr, indices, values = _without_zeros(matrix[0], indices, values, start, stop)
        # Prefetching pays only once x has outgrown the cache.
        last_prefetch = len(indices) - _EDGES_AHEAD if x[0].size > _CACHED_FLOATS else 0
        arrays = (
            indices, values, x[run % len(x)], base[run % len(base)], out[run],
            out.dtype.type(scale), out.dtype.type(base_scale),
            width, n_heads, size, last_prefetch, stop * width,
        )  # fmt: skip
        for i in range(start, stop):
            for head in range(n_heads):
                row = (np.int64(indptr[i - start]), np.int64(indptr[i - start + 1]), i, head)
                column, end = head * size, head * size + size
                if size < 8:
                    _product_tile(0, arrays, row, column)
                    continue
                # A last tile that would overhang moves left, and writes some columns twice.
                while column < end:
                    if end - column > 48 and size >= 64:
                        _product_tile(64, arrays, row, min(column, end - 64))
                        column += 64
                    elif end - column > 16 and size >= 32:
                        _product_tile(32, arrays, row, min(column, end - 32))
                        column += 32
                    elif end - column > 8 and size >= 16:
                        _product_tile(16, arrays, row, min(column, end - 16))
                        column += 16
                    else:
                        _product_tile(8, arrays, row, min(column, end - 8))
                        column += 8


def _emit_mix(builder: Any, bits: Any) -> Any:
    """Emit MurmurHash3's finaliser, for one 32-bit integer or a vector of them."""

    def constant(number: int) -> Any:
        is_vector = isinstance(bits.type, ir.VectorType)
        return ir.Constant(bits.type, [number] * bits.type.count if is_vector else number)

    for shift, factor in ((16, 0x85EBCA6B), (13, 0xC2B2AE35)):
        bits = builder.mul(builder.xor(bits, builder.lshr(bits, constant(shift))), constant(factor))
    return builder.xor(bits, builder.lshr(bits, constant(16)))


@intrinsic
def _mix(_: Any, bits: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        return _emit_mix(builder, arguments[0])

    return types.uint32(types.uint32), emit


@intrinsic
def _drop_row(_: Any, arrays: Any, row: Any, counter: Any) -> Any:
    """Write one row of `drop`."""

    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> None:
        x, gate, out, gated, key, stride, threshold, scale, width = unpack(
            context, builder, arrays, arguments[0]
        )
        vectors = Vectors(builder, scale.type, LANES)

        def step(column: Any, mask: Any, hashed: bool) -> None:
            offset = builder.add(builder.mul(arguments[1], width), column)
            shut = builder.fcmp_ordered("<=", vectors.load(gate, offset, mask), vectors.zero)
            dropped = builder.and_(shut, vectors.splat(gated))
            if hashed:
                first = vectors.splat(builder.trunc(column, I32))
                places = builder.mul(
                    builder.add(first, vectors.lane_numbers), vectors.splat(stride)
                )
                counters = builder.add(places, vectors.splat(arguments[2]))
                draws = _emit_mix(builder, builder.xor(counters, vectors.splat(key)))
                struck = builder.icmp_unsigned("<", draws, vectors.splat(threshold))
                dropped = builder.or_(dropped, struck)
            kept = vectors.times(scale, vectors.load(x, offset, mask))
            vectors.store(builder.select(dropped, vectors.zero, kept), out, offset, mask)

        with builder.if_else(builder.icmp_unsigned("!=", threshold, I32(0))) as branches:
            for branch, hashed in zip(branches, (True, False), strict=True):
                with branch:
                    vectors.along(width, partial(step, hashed=hashed))

    return types.void(arrays, types.int64, types.uint32), emit


@kernel
def _key(draw: Draw, run: int) -> np.uint32:
    """Return the 32 bits that stand for one run, step and place in the network."""
    seeds, step, site = draw
    seed = seeds[run % len(seeds)]
    key = _mix(np.uint32(_mix(np.uint32(seed + COLUMN_STRIDE)) + (seed >> 32)))
    return np.uint32(_mix(np.uint32(_mix(np.uint32(key + step[0])) + site)))


@kernel
def drop(
    x: Array, gate: Array, out: Array, gated: bool, nodes: Array, draw: Draw,
    stride: int, threshold: int, scale: float, start: int, stop: int,
) -> None:  # fmt: skip
    """Set out = scale · x, but zero where dropout strikes or, if `gated`, where gate ≤ 0.

    Dropout strikes where hash(key, node, column · stride) < threshold. `out` may be `x`.
    """
    for run in range(len(out)):
        arrays = (
            x[run % len(x)], gate[run % len(gate)], out[run], gated, _key(draw, run),
            np.uint32(stride), np.uint32(threshold), out.dtype.type(scale), x.shape[2],
        )  # fmt: skip
        for i in range(start, stop):
            _drop_row(arrays, i, _mix(np.uint32(nodes[i] if threshold else 0)))


@kernel
def entry_counters(nodes: Array, columns: Array) -> Array:
    """Return the part of the dropout hash that stays fixed for each stored entry."""
    counters = np.empty(len(nodes), np.uint32)
    for entry in range(len(nodes)):
        counters[entry] = _mix(np.uint32(nodes[entry])) + columns[entry] * COLUMN_STRIDE
    return counters


@kernel
def drop_entries(values: Array, counters: Array, draw: Draw, threshold: int, out: Array) -> None:
    """Copy the values to each run's row of `out`, with zeros just where `drop` would strike."""
    limit = np.uint32(threshold)
    for run in range(len(out)):
        key, kept = _key(draw, run), out[run]
        for entry in range(len(values)):
            value = values[entry]
            kept[entry] = value if _mix(counters[entry] ^ key) >= limit else out.dtype.type(0)


@kernel
def cross_entropy(
    outputs: Array, truth: Array, losses: Array, slopes: Array, start: int, stop: int
) -> None:
    """Set each node's softmax loss, and the slopes of the nodes' mean loss."""
    n_runs, n_nodes, n_classes = outputs.shape
    for run in range(n_runs):
        for i in range(start, stop):
            top, total = outputs[run, i, 0], outputs.dtype.type(0)
            for k in range(n_classes):
                top = max(top, outputs[run, i, k])
            for k in range(n_classes):
                # The floor keeps denormal numbers out of the backward pass.
                slopes[run, i, k] = np.exp(max(outputs[run, i, k] - top, outputs.dtype.type(-40)))
                total += slopes[run, i, k]
            losses[run, i] = np.log(total) + (top - outputs[run, i, truth[i]])
            slopes[run, i, truth[i]] -= total
            scale = outputs.dtype.type(1 / (total * n_nodes))
            for k in range(n_classes):
                slopes[run, i, k] *= scale


@kernel
def adam(
    weights: Array, gradient: Array, mean: Array, square: Array,
    rate: Array, decay: float, clock: Array, start: int, stop: int,
) -> None:  # fmt: skip
    """Take PyTorch's Adam step on flat float32 arrays, with `decay` added to the gradient."""
    single, step = np.float32, float(clock[0] + 1)
    step_size, penalty = single(rate[0] / (1 - 0.9**step)), single(decay)
    correction = single(1 / np.sqrt(1 - 0.999**step))
    # Unused weights decay towards denormal numbers, which many processors handle very slowly.
    tiny, zero = single(1e-15), single(0)
    for k in range(np.uint64(start), np.uint64(stop)):
        slope = gradient[k] + penalty * weights[k]
        slope = slope if abs(slope) > tiny else zero
        first = single(0.9) * mean[k] + single(0.1) * slope
        first = first if abs(first) > tiny else zero
        second = single(0.999) * square[k] + single(0.001) * slope * slope
        mean[k], square[k] = first, second
        weights[k] -= step_size * first / (np.sqrt(second) * correction + single(1e-8))
