"""Pairs of nodes, as (2, n) arrays of 32-bit positions: edges, non-edges and shared neighbours."""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from gcnkit.arrays import Array
from gcnkit.graph.core import Graph
from gcnkit.sparse.compiler import kernel
from gcnkit.sparse.workers import over_rows

_ATTEMPTS = 16


class Universe(NamedTuple):
    """The pairs that could be edges: one of `firsts` with another node, of `seconds`."""

    firsts: Array
    seconds: Array

    @classmethod
    def of(cls, n_nodes: int, sides: Array | None) -> "Universe":
        """`sides` holds 0 or 1 for each node of a bipartite graph, or -1 where it is not known."""
        if sides is None:
            return cls(nodes := np.arange(n_nodes, dtype=np.int32), nodes)
        return cls(*(np.flatnonzero(sides == side).astype(np.int32) for side in (0, 1)))

    @property
    def is_bipartite(self) -> bool:
        return self.firsts is not self.seconds

    @property
    def size(self) -> int:
        n_firsts, n_seconds = len(self.firsts), len(self.seconds)
        return n_firsts * n_seconds if self.is_bipartite else n_firsts * (n_firsts - 1) // 2

    def draw(self, links: sp.csr_array, generator: np.random.Generator, out: Array) -> Array:
        """Fill `out` with random non-edges, and mark the few places where none was found."""
        return _draw(
            links.indptr,
            links.indices,
            self.firsts,
            self.seconds,
            int(generator.integers(2**63)),
            out,
        )


def pair_keys(pairs: Array) -> Array:
    """Return a number for each pair that is the same whichever end comes first."""
    return np.asarray(pairs.min(0).astype(np.int64) << 32 | pairs.max(0))


def edge_pairs(graph: Graph) -> Array:
    """Return each undirected edge once, with the lower position first, in rising order."""
    links = graph.undirected.adjacency
    rows = np.arange(graph.n_nodes, dtype=np.int32).repeat(np.diff(links.indptr))
    return np.stack([rows[is_upper := rows < links.indices], links.indices[is_upper]])


def without(graph: Graph, pairs: Array) -> Graph:
    """Return the undirected graph, with its nodes' columns, less these edges in both directions."""
    links = graph.undirected.adjacency
    if pairs.size:
        marks = sp.csr_array(
            (np.ones(pairs.size, np.bool_), (pairs.ravel(), pairs[::-1].ravel())), links.shape
        )
        links = (links - links.multiply(marks)).sorted_indices()
    return Graph.from_clean(
        links, ids=graph.ids, nodes=graph.nodes, features=graph.features,
        feature_names=graph.feature_names,
    )  # fmt: skip


def shared_neighbours(links: sp.csr_array, pairs: Array, weights: Array) -> Array:
    """Return, for each pair, the sum of `weights` over the nodes that are next to both."""
    out = np.empty(pairs.shape[1], np.float32)
    arrays = links.indptr, links.indices, np.ascontiguousarray(pairs), weights, out
    over_rows(lambda start, stop: _shared(*arrays, start, stop), len(out), work=1000 * len(out))
    return out


@kernel
def _is_edge(indptr: Array, indices: Array, first: int, second: int) -> bool:
    low, size = np.int64(indptr[first]), np.int64(indptr[first + 1] - indptr[first])
    if not size:
        return False
    while size > 1:
        half = size >> 1
        low += half * (indices[np.uint64(low + half)] <= second)
        size -= half
    return bool(indices[np.uint64(low)] == second)


@kernel
def _draw(
    indptr: Array, indices: Array, firsts: Array, seconds: Array, seed: int, out: Array
) -> Array:
    state, failed, half = np.uint64(seed), np.ones(out.shape[1], np.bool_), np.uint64(32)
    for k in range(out.shape[1]):
        for _ in range(_ATTEMPTS):
            state += np.uint64(0x9E3779B97F4A7C15)  # SplitMix64
            bits = (state ^ state >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
            bits = (bits ^ bits >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
            bits ^= bits >> np.uint64(31)
            out[0, k] = first = firsts[(bits >> half) * np.uint64(len(firsts)) >> half]
            out[1, k] = second = seconds[(bits << half >> half) * np.uint64(len(seconds)) >> half]
            if first != second and not _is_edge(indptr, indices, first, second):
                failed[k] = False
                break
    return failed


@kernel
def _shared(
    indptr: Array, indices: Array, pairs: Array, weights: Array, out: Array, start: int, stop: int
) -> None:
    for k in range(start, stop):
        few, many, total = pairs[0, k], pairs[1, k], 0.0
        if indptr[few + 1] - indptr[few] > indptr[many + 1] - indptr[many]:
            few, many = many, few
        for edge in range(indptr[few], indptr[few + 1]):
            if _is_edge(indptr, indices, many, indices[edge]):
                total += weights[indices[edge]]
        out[k] = total
