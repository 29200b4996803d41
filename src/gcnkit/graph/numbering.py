"""Numbering the distinct values of a column, which is most of the cost of reading text ids.

Arrow's hash table waits for memory once a cell. This one looks a block of cells up at a time, and
tells texts apart by a 96-bit hash alone: a billion ids collide with odds of 1 in 10^11.
"""

import numpy as np
import pandas as pd
import pyarrow as pa

from gcnkit.arrays import Array
from gcnkit.sparse.compiler import kernel
from gcnkit.sparse.workers import parallel_map

_MANY = 50_000
_BLOCK = 128
_STEP = 1 << 16
_LOW_BITS = np.uint64(0xFFFFFFFF)


def factorize(column: pd.Series | pd.Index) -> tuple[Array, pd.Index]:
    """Return codes and distinct values in order of first use. The code -1 is a blank."""
    if column.dtype != "str" or column.hasnans:
        return column.factorize()  # type: ignore[no-any-return]
    codes, values = number_texts(pa.chunked_array(pa.array(column)))
    return codes, pd.Index(values.to_pandas())


def number_texts(cells: pa.ChunkedArray) -> tuple[Array, pa.Array]:
    """Return `factorize` of Arrow text that has no nulls."""
    if len(cells) < _MANY:
        coded = cells.dictionary_encode().combine_chunks()
        return coded.indices.to_numpy(), coded.dictionary
    codes, distinct = np.empty(len(cells), np.int32), []
    table, n_known, done = np.zeros((8 * _STEP, 2), np.uint64), 0, 0
    kind = np.int32 if cells.type == pa.string() else np.int64
    for chunk in cells.chunks:
        for part in (chunk.slice(start, _STEP) for start in range(0, len(chunk), _STEP)):
            if 3 * (n_known + len(part)) > 2 * len(table):
                table = _moved(table, np.zeros((4 * len(table), 2), np.uint64))
            _, ends, letters = part.buffers()
            offsets = np.frombuffer(ends, kind)[part.offset :][: len(part) + 1].astype(np.int64)
            text = np.frombuffer(memoryview(letters).toreadonly(), np.uint8)
            firsts = _look_up(offsets, text, table, n_known, codes[done : done + len(part)])
            distinct.append(part.take(firsts))
            n_known, done = n_known + len(firsts), done + len(part)
    return codes, pa.concat_arrays(distinct)


def sorting_order(ids: pd.Index) -> Array:
    """Return the argsort of distinct ids. Long text is halved until each part fits the cache."""
    if ids.dtype != "str" or len(ids) < 2 * _STEP:
        return np.asarray((ids.astype(str) if ids.dtype == object else ids).argsort())
    sample = ids[:: len(ids) // 100].sort_values()
    is_low = ids < sample[len(sample) // 2]
    halves = np.flatnonzero(is_low), np.flatnonzero(~is_low)
    return np.concatenate(parallel_map(lambda rows: rows[sorting_order(ids[rows])], halves))


@kernel
def _mix(bits: np.uint64) -> np.uint64:
    bits = (bits ^ bits >> np.uint64(32)) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ bits >> np.uint64(29)) * np.uint64(0xBF58476D1CE4E5B9)
    return bits ^ bits >> np.uint64(32)


@kernel
def _hash(text: Array, start: int, stop: int) -> tuple[np.uint64, np.uint64]:
    first = second = np.uint64(stop - start)
    for place in range(start, stop, 8):
        word = np.uint64(0)
        for letter in range(np.uint64(place), np.uint64(min(place + 8, stop))):
            word = word << np.uint64(8) | np.uint64(text[letter])
        first = _mix(first + np.uint64(0x2545F4914F6CDD1D)) ^ word
        second = _mix(second + first)
    return _mix(first) ^ second, second & ~_LOW_BITS


@kernel
def _slot(table: Array, first: np.uint64, second: np.uint64) -> np.uint64:
    """Return the row that holds this hash, or the empty one where it belongs."""
    mask = np.uint64(len(table) - 1)
    slot = first & mask
    while table[slot, 1] and (table[slot, 0] != first or table[slot, 1] & ~_LOW_BITS != second):
        slot = slot + np.uint64(1) & mask
    return slot


@kernel
def _look_up(offsets: Array, text: Array, table: Array, n_known: int, codes: Array) -> Array:
    """Set each cell's code, and return the cells that are new. A row holds a hash and code + 1."""
    firsts, n_new = np.empty(len(codes), np.int32), 0
    hashes, mask = np.empty((_BLOCK, 3), np.uint64), np.uint64(len(table) - 1)
    for start in range(0, len(codes), _BLOCK):
        size = min(_BLOCK, len(codes) - start)
        for k in range(size):
            hashes[k, 0], hashes[k, 1] = _hash(text, offsets[start + k], offsets[start + k + 1])
        for k in range(size):  # these loads overlap, and leave the rows in the cache
            hashes[k, 2] = table[hashes[k, 0] & mask, 1]
        for k in range(size):
            slot = _slot(table, hashes[k, 0], hashes[k, 1])
            if not table[slot, 1]:
                firsts[n_new], n_new = start + k, n_new + 1
                table[slot, 0] = hashes[k, 0]
                table[slot, 1] = hashes[k, 1] | np.uint64(n_known + n_new)
            codes[start + k] = (table[slot, 1] & _LOW_BITS) - np.uint64(1)
    return firsts[:n_new]


@kernel
def _moved(table: Array, larger: Array) -> Array:
    for row in range(len(table)):
        if table[row, 1]:
            slot = _slot(larger, table[row, 0], table[row, 1] & ~_LOW_BITS)
            larger[slot, 0], larger[slot, 1] = table[row, 0], table[row, 1]
    return larger
