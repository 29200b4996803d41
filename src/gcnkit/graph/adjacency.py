"""The rules for edges, applied in one place whatever the input's format.

An edge counts once however often it is listed, unless it has weights, which add. When the graph
is undirected, the larger of the two directions wins. Self-loops and zero weights are dropped.
"""

from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from gcnkit.arrays import Array
from gcnkit.errors import InputError, count
from gcnkit.sparse.compiler import kernel
from gcnkit.sparse.workers import over_rows, parallel_map

MOST_ENTRIES = 2**31 - 1
LARGEST_WEIGHT = float(np.finfo(np.float32).max)
_BUCKET = 1 << 16


class Findings(NamedTuple):
    """What the rules met among the listed edges. Those of a graph's parts add up."""

    loops: int = 0
    zeros: int = 0
    repeats: int = 0
    both_ways: int = 0
    """Entries, of which an undirected edge has two."""

    @classmethod
    def of_list(cls, source: Array, target: Array, weight: Array | None) -> "Findings":
        is_loop = source == target
        zeros = 0 if weight is None else np.count_nonzero((weight == 0) & ~is_loop)
        return cls(int(np.count_nonzero(is_loop)), int(zeros))

    def plus(self, other: "Findings") -> "Findings":
        return Findings(*(a + b for a, b in zip(self, other, strict=True)))

    def repairs(self, n_entries: int, *, weighted: bool) -> list[str]:
        notes = []
        if self.loops:
            notes.append(f"Dropped {count(self.loops, 'self-loop')}: every node gets exactly one.")
        if self.zeros:
            notes.append(f"Dropped {count(self.zeros, 'edge')} of weight zero.")
        if self.repeats:
            how = "their weights were added" if weighted else "each counts once"
            notes.append(f"Merged {count(self.repeats, 'repeated edge')}: {how}.")
        if 0 < self.both_ways < n_entries:
            how = "the larger weight counts" if weighted else "each counts once"
            edges = count(self.both_ways // 2, "edge")
            notes.append(f"Merged {edges} listed in both directions: {how}.")
        return notes


def build_adjacency(
    source: Array, target: Array, weight: Array | None, n_nodes: int, *, directed: bool
) -> tuple[sp.csr_array, list[str]]:
    """Return the clean adjacency of edges given as node positions, and the repairs made."""
    require_size(len(source) * (1 if directed else 2) + n_nodes)
    if len(source) and all((rows[1:] >= rows[:-1]).all() for rows in (source[:99], source)):
        # A matrix's entries come in order, and usually need no repair.
        data = np.ones(len(source), np.float32) if weight is None else weight.astype(np.float32)
        indptr = np.searchsorted(source, np.arange(n_nodes + 1, dtype=source.dtype))
        links = read_only((data, target.astype(np.int32), indptr.astype(np.int32)), n_nodes)
        if is_clean(links, directed=directed):
            return links, []
    parts, found = merged_rows(source, target, weight, range(n_nodes), directed)
    found = found.plus(Findings.of_list(source, target, weight))
    return read_only(parts, n_nodes), found.repairs(len(parts[0]), weighted=weight is not None)


def merged_rows(
    source: Array, target: Array, weight: Array | None, rows: range, directed: bool
) -> tuple[tuple[Array, ...], Findings]:
    """Return the data, indices and indptr of some of the adjacency's rows.

    Entries are dealt into buckets of rows, which are then sorted in the cache, side by side.
    """
    source, target = (np.require(end, np.int32, ["C", "W"]) for end in (source, target))
    weights, n_nodes = (
        np.require(() if weight is None else weight, np.float64, ["C", "W"]),
        len(rows),
    )
    copies = 1 if directed else 2
    size = copies * len(source)
    shift = max(0, n_nodes.bit_length() - min((size // _BUCKET).bit_length(), 10))
    n_buckets = (n_nodes >> shift) + 1
    keys, values = np.empty(size, np.int64), np.empty(size if len(weights) else 0)
    indptr = np.zeros(n_nodes + 1, np.int32)

    def deal(start: int, stop: int) -> Array:
        edges = source[start:stop], target[start:stop], weights[start:stop]
        return _deal(
            *edges, rows.start, n_nodes, copies, shift, n_buckets, copies * start, keys, values
        )

    def merge(bucket: int) -> tuple[Array, Array, int, int]:
        pieces = [slice(ends[bucket], ends[bucket + 1]) for ends in dealt]
        entries, sizes = (np.concatenate([a[piece] for piece in pieces]) for a in (keys, values))
        if len(sizes):
            order = entries.argsort()
            return _merge_sorted(entries[order], sizes[order], indptr[1:])
        entries.sort()
        return _merge_sorted(entries, sizes, indptr[1:])

    dealt = over_rows(deal, len(source), work=2 * size)
    indices, data, repeats, both_ways = zip(*parallel_map(merge, range(n_buckets)), strict=True)
    parts = *parallel_map(np.concatenate, [data, indices], size), indptr.cumsum(dtype=np.int32)
    if np.isinf(parts[0].max(initial=0)):
        raise InputError(f"A repeated edge's weights add up to more than {LARGEST_WEIGHT:.1e}.")
    return parts, Findings(repeats=sum(repeats), both_ways=sum(both_ways))


@kernel
def _deal(
    source: Array, target: Array, weights: Array, low: int, n_rows: int, copies: int, shift: int,
    n_buckets: int, first: int, keys: Array, values: Array,
) -> Array:  # fmt: skip
    """Write keys of (row, column, is mirrored) from `first` on, and return the buckets' bounds."""
    places = np.zeros(n_buckets + 1, np.int64)
    for is_counting in (True, False):
        for edge in range(len(source)):
            row, column = np.int64(source[edge]), np.int64(target[edge])
            if row == column or (len(weights) and weights[edge] == 0):
                continue
            for mirrored in range(copies):
                if 0 <= row - low < n_rows:
                    bucket = np.uint64((row - low >> shift) + is_counting)
                    place = np.uint64(places[bucket])
                    places[bucket] += 1
                    if not is_counting:
                        keys[place] = row - low << 32 | column << 1 | mirrored
                        if len(weights):
                            values[place] = weights[edge]
                row, column = column, row
        if is_counting:
            places = np.cumsum(places) + first
            bounds = places.copy()
    return bounds


@kernel
def _merge_sorted(keys: Array, weights: Array, row_sizes: Array) -> tuple[Array, Array, int, int]:
    """Add the weights of equal keys, and keep the larger of an entry and its mirror image."""
    indices, data = np.empty(len(keys), np.int32), np.empty(len(keys), np.float32)
    size, repeats, both_ways, previous, total = 0, 0, 0, -2, 0.0
    for entry, key in enumerate(keys):
        weight = weights[entry] if len(weights) else 1.0
        if key >> 1 != previous >> 1:
            row_sizes[key >> 32] += 1
            indices[size], data[size], total = key >> 1 & MOST_ENTRIES, weight, weight
            size += 1
        else:
            repeats += key == previous and not key & 1
            both_ways += key != previous
            total = total + weight if key == previous and len(weights) else weight
            data[size - 1] = max(data[size - 1], total)
        previous = key
    return indices[:size], data[:size], repeats, both_ways


def require_size(entries: int) -> None:
    if entries > MOST_ENTRIES:
        raise InputError(
            f"This graph needs {entries:,} matrix entries (one a node, two an undirected edge), "
            f"and the limit is {MOST_ENTRIES:,}."
        )


def frozen(matrix: Any) -> sp.csr_array:
    """Return a read-only float32 copy of a CSR matrix, with 32-bit indices."""
    parts = (
        matrix.data.astype(np.float32),
        matrix.indices.astype(np.int32),
        matrix.indptr.astype(np.int32),
    )
    return read_only(parts, matrix.shape[0])


def read_only(parts: tuple[Array, ...], n_nodes: int) -> sp.csr_array:
    result = sp.csr_array(parts, shape=(n_nodes, n_nodes))
    for part in (result.data, result.indices, result.indptr):
        part.flags.writeable = False
    return result


def row_sums(links: sp.csr_array) -> Array:
    """Return float64 sums, without the float64 copy that SciPy would make."""
    sums, rows = np.zeros(links.shape[0]), np.flatnonzero(np.diff(links.indptr))
    for part in np.array_split(rows, 1 + links.nnz // (1 << 24)):
        if len(part):
            starts, end = links.indptr[part], links.indptr[part[-1] + 1]
            sums[part] = np.add.reduceat(
                links.data[starts[0] : end], starts - starts[0], dtype="f8"
            )
    return sums


def components(links: sp.csr_array) -> Array:
    """Return the lowest node of each node's component, for a symmetric matrix of any size."""
    return _components(links.indptr, links.indices)


def twin_components(links: sp.csr_array) -> tuple[Array, Array]:
    """Return the `components` of two copies of the nodes, with each edge leading to the other copy.

    Only an odd cycle joins a node to its twin.
    """
    n_nodes = links.shape[0]
    roots = _components(np.pad(links.indptr, (n_nodes, 0)), links.indices)
    return roots[:n_nodes], roots[n_nodes:]


@kernel
def _components(indptr: Array, indices: Array) -> Array:
    roots = np.arange(len(indptr) - 1).astype(np.int32)
    for node in range(len(roots)):
        for edge in range(indptr[node], indptr[node + 1]):
            first, second = node, indices[edge]
            if second > node:
                break
            while roots[first] != roots[second]:  # Rem's algorithm
                if roots[first] < roots[second]:
                    first, second = second, first
                parent, roots[first] = roots[first], roots[second]
                first = parent
    for node in range(len(roots)):
        roots[node] = roots[roots[node]]
    return roots


def is_clean(links: sp.csr_array, *, directed: bool) -> bool:
    """Tell, in one sequential pass, whether a `frozen` matrix already follows every rule."""
    weight_bits = links.data.view(np.uint32)
    findings = over_rows(
        lambda start, stop: _survey(links.indptr, links.indices, weight_bits, start, stop),
        links.shape[0],
        work=16 * links.nnz,
    )
    symmetric = sum(imbalance for _, imbalance in findings) % 2**64 == 0
    return all(tidy for tidy, _ in findings) and (directed or symmetric)


@kernel
def _survey(
    indptr: Array, indices: Array, weight_bits: Array, start: int, stop: int
) -> tuple[bool, int]:
    """Return whether these rows are tidy, and a sum of hashes in which mirrored entries cancel.

    An asymmetric matrix passes with odds of 2^-64, and no transpose has to be built.
    """
    tidy, imbalance = True, np.int64(0)
    for row in range(start, stop):
        previous = -1
        for edge in range(indptr[row], indptr[row + 1]):
            column, weight = np.int64(indices[edge]), np.int64(weight_bits[edge])
            positive_and_finite = 0 < weight < 0x7F800000
            tidy &= positive_and_finite & (previous < column < len(indptr) - 1) & (column != row)
            previous = int(column)
            bits = np.uint64((min(row, previous) << 32 | max(row, previous)) * 0x2545F4914F6CDD1D)
            bits = (bits ^ bits >> np.uint64(29) ^ np.uint64(weight)) * np.uint64(
                0x5851F42D4C957F2D
            )
            bits = (bits ^ bits >> np.uint64(32)) * np.uint64(0x14057B7EF767814F)
            mixed = np.int64(bits ^ bits >> np.uint64(29))
            imbalance += mixed if row < column else -mixed
    return tidy, int(imbalance)
