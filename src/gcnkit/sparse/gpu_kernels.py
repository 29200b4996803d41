# mypy: ignore-errors
"""The Triton kernels. Arrays are laid out as in `kernels`, and every sum has a fixed order.

A program takes a tile of rows and columns. The last axis of each grid is the run.
"""

import triton
import triton.language as tl
from triton.language import constexpr, tensor

from gcnkit.sparse import kernels

CHUNK = constexpr(512)
"""A hub's entries are first summed in chunks of this many, each by a program of its own."""
_COLUMN_STRIDE = constexpr(kernels.COLUMN_STRIDE)


@triton.jit
def _tile(size: tensor, COLUMNS: constexpr) -> tuple[tensor, ...]:
    """Return this program's head, its columns, and which of those the head has."""
    tiles = tl.cdiv(size, COLUMNS)
    head, places = (
        tl.program_id(1) // tiles,
        tl.program_id(1) % tiles * COLUMNS + tl.arange(0, COLUMNS),
    )
    return head, head * size + places, places < size


@triton.jit
def _add_entries(
    total: tensor, indices: tensor, values: tensor, x: tensor, start: tensor, length: tensor,
    gap_start: tensor, gap: tensor, n_heads: tensor, width: tensor, columns: tensor, live: tensor,
    AHEAD: constexpr,
) -> tensor:  # fmt: skip
    """Add `length` entries from `start` on to each row of `total`, leaping over a `gap` of them."""
    done, longest = 0, tl.max(length, 0)
    while done < longest:
        steps = done + tl.arange(0, AHEAD)
        exists, entries = steps[None, :] < length[:, None], start[:, None] + steps[None, :]
        entries += tl.where(entries >= gap_start[:, None], gap[:, None], 0)
        nodes = tl.load(indices + entries, exists, 0).to(tl.int64)
        weights = tl.load(values + entries * n_heads, exists, 0)
        places = nodes[:, :, None] * width + columns[None, None, :]
        terms = tl.load(x + places, exists[:, :, None] & live[None, None, :], 0)
        total += tl.sum(terms * weights[:, :, None], 1)
        done += AHEAD
    return total


@triton.jit
def chunk_sums(
    is_inside: tensor, indices: tensor, values: tensor, x: tensor, sums: tensor, n_chunks: tensor,
    values_stride: tensor, x_stride: tensor, n_heads: tensor, size: tensor,
    COLUMNS: constexpr, AHEAD: constexpr,
) -> None:  # fmt: skip
    """Sum each chunk of entries that lies inside one row."""
    run, chunk = tl.program_id(2).to(tl.int64), tl.program_id(0).to(tl.int64) + tl.arange(0, 1)
    head, columns, live = _tile(size, COLUMNS)
    length, width = tl.where(tl.load(is_inside + chunk), CHUNK, 0), n_heads * size
    total = _add_entries(
        tl.zeros((1, COLUMNS), sums.dtype.element_ty), indices, values + run * values_stride + head,
        x + run * x_stride, chunk * CHUNK, length, chunk, 0 * chunk, n_heads, width, columns, live,
        AHEAD,
    )  # fmt: skip
    places = (run * n_chunks + chunk[:, None]) * width + columns[None, :]
    tl.store(sums + places, total, (length[:, None] > 0) & live[None, :])


@triton.jit
def product(
    order: tensor, indptr: tensor, indices: tensor, values: tensor, x: tensor, sums: tensor,
    base: tensor, out: tensor, scales: tensor, n_rows: tensor, n_chunks: tensor,
    values_stride: tensor, x_stride: tensor, base_stride: tensor, n_heads: tensor, size: tensor,
    HAS_BASE: constexpr, ROWS: constexpr, COLUMNS: constexpr, AHEAD: constexpr,
) -> None:  # fmt: skip
    """Set out = scales[0] · A x + scales[1] · base. In `order`, a tile's rows are equally long."""
    run, slots = tl.program_id(2).to(tl.int64), tl.program_id(0) * ROWS + tl.arange(0, ROWS)
    head, columns, live = _tile(size, COLUMNS)
    exists, width = slots < n_rows, n_heads * size
    rows = tl.load(order + slots, exists, 0).to(tl.int64)
    start = tl.load(indptr + rows, exists, 0).to(tl.int64)
    stop = tl.load(indptr + rows + 1, exists, 0).to(tl.int64)
    first = (start + CHUNK - 1) // CHUNK
    n_summed = tl.maximum(stop // CHUNK - first, 0)
    total = _add_entries(
        tl.zeros((ROWS, COLUMNS), out.dtype.element_ty), indices,
        values + run * values_stride + head, x + run * x_stride, start,
        stop - start - n_summed * CHUNK, first * CHUNK, n_summed * CHUNK, n_heads, width, columns,
        live, AHEAD,
    )  # fmt: skip
    done, most = 0, tl.max(n_summed, 0)
    while done < most:
        places = (run * n_chunks + first[:, None] + done) * width + columns[None, :]
        total += tl.load(sums + places, (done < n_summed[:, None]) & live[None, :], 0)
        done += 1

    places, wanted = rows[:, None] * width + columns[None, :], exists[:, None] & live[None, :]
    total *= tl.load(scales)
    if HAS_BASE:
        total += tl.load(scales + 1) * tl.load(base + run * base_stride + places, wanted, 0)
    tl.store(out + run * n_rows * width + places, total, wanted)


@triton.jit
def dots(
    firsts: tensor, seconds: tensor, a: tensor, b: tensor, out: tensor, n_pairs: tensor,
    a_stride: tensor, b_stride: tensor, n_heads: tensor, size: tensor,
    ROWS: constexpr, COLUMNS: constexpr,
) -> None:  # fmt: skip
    """Set out[pair, head] = a[first] · b[second], over that head's share of the width."""
    run, head = tl.program_id(2).to(tl.int64), tl.program_id(1)
    pairs = tl.program_id(0).to(tl.int64) * ROWS + tl.arange(0, ROWS)
    exists = pairs < n_pairs
    a += run * a_stride + (tl.load(firsts + pairs, exists, 0).to(tl.int64) * n_heads + head) * size
    b += run * b_stride + (tl.load(seconds + pairs, exists, 0).to(tl.int64) * n_heads + head) * size
    total, done = tl.zeros((ROWS,), out.dtype.element_ty), 0
    while done < size:
        columns = done + tl.arange(0, COLUMNS)[None, :]
        wanted = exists[:, None] & (columns < size)
        total += tl.sum(
            tl.load(a[:, None] + columns, wanted, 0) * tl.load(b[:, None] + columns, wanted, 0), 1
        )
        done += COLUMNS
    tl.store(out + (run * n_pairs + pairs) * n_heads + head, total, exists)


@triton.jit
def _mix(bits: tensor) -> tensor:
    bits = bits.to(tl.uint32)
    bits = (bits ^ (bits >> 16)) * tl.full((), 0x85EBCA6B, tl.uint32)
    bits = (bits ^ (bits >> 13)) * tl.full((), 0xC2B2AE35, tl.uint32)
    return bits ^ (bits >> 16)


@triton.jit
def _counter(nodes: tensor, columns: tensor) -> tensor:
    return _mix(nodes) + columns.to(tl.uint32) * tl.full((), _COLUMN_STRIDE, tl.uint32)


@triton.jit
def entry_counters(
    nodes: tensor, columns: tensor, out: tensor, size: tensor, BLOCK: constexpr
) -> None:
    places = tl.program_id(0).to(tl.int64) * BLOCK + tl.arange(0, BLOCK)
    exists = places < size
    counters = _counter(tl.load(nodes + places, exists, 0), tl.load(columns + places, exists, 0))
    tl.store(out + places, counters.to(tl.int32, bitcast=True), exists)


@triton.jit(do_not_specialize=["n_seeds", "site", "threshold"])
def drop(
    x: tensor, gate: tensor, out: tensor, nodes: tensor, seeds: tensor, step: tensor,
    scales: tensor, n_seeds: tensor, site: tensor, threshold: tensor, n_rows: tensor,
    width: tensor, x_stride: tensor, gate_stride: tensor,
    GATED: constexpr, HASH: constexpr, ROWS: constexpr, COLUMNS: constexpr,
) -> None:  # fmt: skip
    """ReLU and dropout in one pass, with the CPU's very masks.

    `HASH` is "none", "cells", "rows", or "counters" where `nodes` holds `entry_counters`.
    """
    run = tl.program_id(2).to(tl.int64)
    rows = (tl.program_id(0).to(tl.int64) * ROWS + tl.arange(0, ROWS))[:, None]
    columns = (tl.program_id(1) * COLUMNS + tl.arange(0, COLUMNS))[None, :]
    places, wanted = rows * width + columns, (rows < n_rows) & (columns < width)
    kept = tl.load(x + run * x_stride + places, wanted, 0) * tl.load(scales)
    if GATED:
        kept = tl.where(tl.load(gate + run * gate_stride + places, wanted, 0) <= 0, 0, kept)
    if HASH != "none":
        seed = tl.load(seeds + run % n_seeds)
        key = _mix(_mix(seed + tl.full((), _COLUMN_STRIDE, tl.int64)).to(tl.int64) + (seed >> 32))
        key = _mix(_mix(key.to(tl.int64) + tl.load(step)).to(tl.int64) + site)
        counters = tl.load(nodes + rows, rows < n_rows, 0).to(tl.uint32)
        if HASH == "cells":
            counters = _counter(counters, columns)
        if HASH == "rows":
            counters = _mix(counters)
        kept = tl.where(_mix(counters ^ key).to(tl.int64) < threshold, 0, kept)
    tl.store(out + run * n_rows * width + places, kept, wanted)


@triton.jit
def adam(
    weights: tensor, gradient: tensor, mean: tensor, square: tensor, rate: tensor, clock: tensor,
    decay: tensor, size: tensor, BLOCK: constexpr,
) -> None:  # fmt: skip
    places = tl.program_id(0).to(tl.int64) * BLOCK + tl.arange(0, BLOCK)
    exists, step = places < size, (tl.load(clock) + 1).to(tl.float64)
    step_size = (tl.load(rate) / (1 - tl.exp(step * -0.10536051565782628))).to(tl.float32)  # ln 0.9
    correction = (1 / tl.sqrt(1 - tl.exp(step * -0.0010005003335835344))).to(tl.float32)  # ln 0.999
    old = tl.load(weights + places, exists, 0)
    slope = tl.load(gradient + places, exists, 0) + decay * old
    first = 0.9 * tl.load(mean + places, exists, 0) + 0.1 * slope
    second = 0.999 * tl.load(square + places, exists, 0) + 0.001 * slope * slope
    tl.store(mean + places, first, exists)
    tl.store(square + places, second, exists)
    tl.store(
        weights + places, old - step_size * first / (tl.sqrt(second) * correction + 1e-8), exists
    )
