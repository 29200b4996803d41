"""Plans for mini-batches, in time that does not depend on the size of the graph."""

from collections.abc import Sequence
from itertools import pairwise
from queue import Empty, SimpleQueue
from typing import TypeAlias

import numpy as np

from gcnkit.arrays import Array
from gcnkit.sparse.compiler import kernel
from gcnkit.sparse.operator import Operator
from gcnkit.sparse.plan import Plan, Propagation
from gcnkit.sparse.vectors import prefetch

EXACT_ENTRIES = 100_000
"""Unless a fan-out is given, a ring of nodes with no more edges than this is not sampled."""
_SMALL_GRAPH, _AHEAD = 500_000, 32

_Rows: TypeAlias = tuple[Array, Array, Array]


def usual_fan_out(n_nodes: int) -> int:
    """On a small graph the fields overlap, so a larger sample brings in few more nodes."""
    return 30 if n_nodes < _SMALL_GRAPH else 10


class Sampler:
    """A node with more than k neighbours hears k, evenly spaced from a random start.

    Each is then heard with chance k / degree and weighs degree / k, so every sum is unbiased.
    """

    def __init__(self, channels: Sequence[Propagation]) -> None:
        self._channels, self._spare_maps = channels, SimpleQueue[Array]()

    def plan(self, n_hops: int, targets: Array, fan_out: Sequence[int], seed: int) -> Plan:
        """`fan_out` goes outwards from the distinct `targets`, and its last number repeats."""
        try:
            places = self._spare_maps.get_nowait()
        except Empty:  # places count from 1, so that the system's untouched zeros serve
            places = np.zeros(self._channels[0].n_nodes, np.int32)
        rings, size = [targets.astype(np.int32)], len(targets)
        places[targets] = np.arange(1, size + 1)
        growing = [_Growing(channel) for channel in self._channels]
        for hop in range(n_hops):
            found = []
            for rows in growing:
                most, exact = (
                    (fan_out[min(hop, len(fan_out) - 1)], 0)
                    if fan_out
                    else (usual_fan_out(len(places)), EXACT_ENTRIES)
                )
                rows.draw(rings[-1], most, exact, seed)
                found.append(rows.gather(rings[-1], places, size))
                size += len(found[-1])
            rings.append(found[0] if len(found) == 1 else np.concatenate(found))
        places[nodes := np.concatenate(rings)] = 0
        self._spare_maps.put(places)

        sets = tuple(np.cumsum([len(ring) for ring in rings])[::-1].tolist())
        widest = [rows.operator(nodes) for rows in growing if n_hops]
        hops = (
            tuple(o.head(n_rows, n_columns) for o in widest) for n_columns, n_rows in pairwise(sets)
        )
        return Plan(nodes, sets, tuple(hops))


class _Growing:
    """One channel's rows, a ring at a time. They are made in place: fresh pages cost the most."""

    def __init__(self, channel: Propagation) -> None:
        self._channel, self._edges = channel, list[Array]()
        self._rows = np.zeros(1, np.int32), np.empty(0, np.int32), np.empty(0, np.float32)

    def draw(self, ring: Array, most: int, exact: int, seed: int) -> None:
        n_before = len(self._rows[1])
        self._rows = _draw(self._channel.links.indptr, ring, most, exact, seed, self._rows)
        if self._channel.edge_features is not None:
            self._edges.append(self._rows[1][n_before:].copy())

    def gather(self, ring: Array, places: Array, n_known: int) -> Array:
        links, scales = self._channel.links, self._channel.scales
        weights = links.data if self._channel.is_weighted else links.data[:0]
        return _gather(links.indices, weights, scales, ring, self._rows, places, n_known)

    def operator(self, nodes: Array) -> Operator:
        channel, degrees, features = self._channel, None, None
        if channel.degrees is not None:
            degrees = channel.degrees[nodes].astype(np.float32)
        if channel.edge_features is not None:
            edges = np.concatenate(self._edges)
            features = np.zeros((len(edges), channel.edge_features.shape[1]), np.float32)
            features[edges >= 0] = channel.edge_features[edges[edges >= 0]]
        return Operator(*self._rows, len(nodes), False, degrees, features)


@kernel
def _lengthened(array: Array, n_more: int) -> Array:
    longer = np.empty(len(array) + n_more, array.dtype)
    for k in range(len(array)):
        longer[k] = array[k]
    return longer


@kernel
def _draw(links: Array, ring: Array, most: int, exact: int, seed: int, rows: _Rows) -> _Rows:
    """Add a row for each node. For now an entry holds its edge (-1 for the loop) and its boost."""
    starts, degrees = np.empty(len(ring), np.int32), np.empty(len(ring), np.int32)
    n_edges = n_kept = 0
    for i in range(len(ring)):  # loads that do not wait on one another overlap
        starts[i] = links[np.uint32(ring[i])]
        degrees[i] = links[np.uint32(ring[i] + 1)] - starts[i]
        n_edges, n_kept = n_edges + degrees[i], n_kept + min(degrees[i], most)
    if n_edges <= exact:
        most, n_kept = n_edges, n_edges
    indptr, entry = _lengthened(rows[0], len(ring)), np.uint64(len(rows[1]))
    edges = _lengthened(rows[1], n_kept + len(ring))
    boosts = _lengthened(rows[2], n_kept + len(ring))
    for i in range(len(ring)):
        bits = (np.uint64(seed) + np.uint64(ring[i])) * np.uint64(0x9E3779B97F4A7C15)
        bits = (bits ^ bits >> np.uint64(31)) * np.uint64(0xBF58476D1CE4E5B9)
        bits = (bits ^ bits >> np.uint64(29)) * np.uint64(0x94D049BB133111EB)
        size = min(degrees[i], most)
        # In fixed point with 32 bits of fraction.
        stride = np.int64(degrees[i] * 2.0**32 / max(size, 1))
        place = np.int64(stride * (np.int64(bits >> np.uint64(40)) / 2.0**24))
        edges[entry], boost = -1, np.float32(stride / 2.0**32)
        for _ in range(size):
            entry += np.uint64(1)
            edges[entry], boosts[entry] = starts[i] + min(place >> 32, degrees[i] - 1), boost
            place += stride
        entry += np.uint64(1)
        indptr[len(rows[0]) + i] = entry
    return indptr, edges, boosts


@kernel
def _gather(
    neighbours: Array, weights: Array, scales: tuple[Array, ...], ring: Array, rows: _Rows,
    places: Array, n_known: int,
) -> Array:  # fmt: skip
    """Give the rows just drawn their columns and values. Return the nodes that get new `places`."""
    (row_scale, column_scale, diagonal), (indptr, indices, values) = scales, rows
    starts, end = indptr[len(indptr) - len(ring) - 1 :], np.uint64(len(indices))
    one, ahead = np.uint64(1), np.uint64(_AHEAD)
    for i in range(len(ring)):
        prefetch(row_scale, ring[min(i + 8, len(ring) - 1)])
        indices[starts[i]], scale = ring[i], np.float32(row_scale[np.uint32(ring[i])])
        for entry in range(np.uint64(starts[i] + 1), np.uint64(starts[i + 1])):
            coming, edge = indices[min(entry + ahead, end - one)], np.uint32(indices[entry])
            prefetch(neighbours, coming)
            indices[entry], values[entry] = neighbours[edge], values[entry] * scale
            if len(weights):
                prefetch(weights, coming)
                values[entry] *= weights[edge]
    new, n_new = np.empty(len(indices) - starts[0] + 1, np.int32), 0
    for entry in range(np.uint64(starts[0]), end):  # without a branch, which would often miss
        coming, node = indices[min(entry + ahead, end - one)], np.uint32(indices[entry])
        prefetch(places, coming)
        prefetch(column_scale, coming)
        new[np.uint64(n_new)], is_new = node, places[node] == 0
        n_new += is_new
        places[node] += is_new * (n_known + n_new)
        indices[entry], values[entry] = places[node] - 1, values[entry] * column_scale[node]
    for i in range(len(ring)):
        values[starts[i]] = diagonal[np.uint32(ring[i])]
    return new[:n_new]
