"""Plans for mini-batches, in time that does not depend on the size of the graph."""

from collections.abc import Sequence
from itertools import pairwise
from queue import Empty, SimpleQueue

import numpy as np

from gcnkit.arrays import Array
from gcnkit.sparse.compiler import kernel
from gcnkit.sparse.operator import Operator
from gcnkit.sparse.plan import Plan, Propagation

EXACT_ENTRIES = 100_000
"""Unless a fan-out is given, a ring of nodes with no more edges than this is not sampled."""
_ALL, _SMALL_GRAPH = 2**31 - 1, 500_000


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
        parts = [list[tuple[Array, ...]]() for _ in self._channels]
        for hop in range(n_hops):
            ring, first, found = rings[-1], size - len(rings[-1]), []
            for channel, rows in zip(self._channels, parts, strict=True):
                links = channel.links
                most, exact = (
                    (fan_out[min(hop, len(fan_out) - 1)], 0)
                    if fan_out
                    else (usual_fan_out(channel.n_nodes), EXACT_ENTRIES)
                )
                sizes, edges, boosts = _draw(links.indptr, ring, most, exact, seed)
                indices, values, new = _gather(
                    links.indices, links.data, channel.scales, ring, first, sizes, edges, boosts,
                    places, size,
                )  # fmt: skip
                rows.append((sizes, indices, values, edges))
                found.append(new)
                size += len(new)
            rings.append(np.concatenate(found))
        places[nodes := np.concatenate(rings)] = 0
        self._spare_maps.put(places)

        sets = tuple(np.cumsum([len(ring) for ring in rings])[::-1].tolist())
        widest = [
            _operator(c, rows, nodes) for c, rows in zip(self._channels, parts, strict=True) if rows
        ]
        hops = (
            tuple(o.head(n_rows, n_columns) for o in widest) for n_columns, n_rows in pairwise(sets)
        )
        return Plan(nodes, sets, tuple(hops))


def _operator(channel: Propagation, rings: list[tuple[Array, ...]], nodes: Array) -> Operator:
    sizes, indices, values = (np.concatenate([ring[k] for ring in rings]) for k in range(3))
    indptr, degrees, features = np.zeros(len(sizes) + 1, np.int32), None, None
    np.cumsum(sizes, out=indptr[1:])
    if channel.degrees is not None:
        degrees = channel.degrees[nodes].astype(values.dtype)
    if channel.edge_features is not None:
        edges = np.concatenate([ring[3] for ring in rings])
        features = np.zeros((len(edges), channel.edge_features.shape[1]), values.dtype)
        features[edges >= 0] = channel.edge_features[edges[edges >= 0]]
    return Operator(indptr, indices, values, len(nodes), False, degrees, features)


@kernel
def _draw(indptr: Array, ring: Array, most: int, exact: int, seed: int) -> tuple[Array, ...]:
    """Return each node's number of entries, their edges (-1 for its loop), and its boost."""
    starts, degrees = np.empty(len(ring), np.int32), np.empty(len(ring), np.int32)
    for i in range(len(ring)):  # loads that do not wait on one another overlap
        starts[i] = indptr[np.uint32(ring[i])]
        degrees[i] = indptr[np.uint32(ring[i] + 1)] - starts[i]
    sizes = np.minimum(degrees, _ALL if degrees.sum() <= exact else most).astype(np.int32)
    edges, boosts = np.empty(sizes.sum() + len(ring), np.int32), np.ones(len(ring), np.float32)
    entry = 0
    for i in range(len(ring)):
        place, stride = 0.0, 1.0
        if sizes[i] < degrees[i]:
            bits = (np.uint64(seed) + np.uint64(ring[i])) * np.uint64(0x9E3779B97F4A7C15)
            bits = (bits ^ bits >> np.uint64(31)) * np.uint64(0xBF58476D1CE4E5B9)
            bits = (bits ^ bits >> np.uint64(29)) * np.uint64(0x94D049BB133111EB)
            boosts[i] = stride = degrees[i] / sizes[i]
            place = stride * (bits >> np.uint64(32)) / 2.0**32
        edges[entry] = -1
        for k in range(sizes[i]):
            edges[np.uint64(entry + 1 + k)] = starts[i] + min(
                int(place + k * stride), degrees[i] - 1
            )
        sizes[i] += 1
        entry += sizes[i]
    return sizes, edges, boosts


@kernel
def _gather(
    neighbours: Array, weights: Array, scales: tuple[Array, ...], ring: Array, first: int,
    sizes: Array, edges: Array, boosts: Array, places: Array, n_known: int,
) -> tuple[Array, Array, Array]:  # fmt: skip
    """Return the entries' columns and values, and the nodes that are new, which get `places`."""
    row_scale, column_scale, diagonal = scales
    indices, values = np.empty(len(edges), np.int32), np.empty(len(edges), np.float32)
    for entry in range(len(edges) if len(neighbours) else 0):
        edge = np.uint32(max(edges[entry], 0))
        indices[entry], values[entry] = neighbours[edge], weights[edge]
    known = np.empty(len(edges), np.int32)
    for entry in range(len(edges) if len(neighbours) else 0):
        values[entry] *= column_scale[np.uint32(indices[entry])]
        known[entry] = places[np.uint32(indices[entry])]  # which also brings it into the cache
    new, n_new, start = np.empty(len(edges) + 1, np.int32), 0, 0
    for i in range(len(ring)):
        indices[start], values[start] = first + i, diagonal[np.uint32(ring[i])]
        scale = np.float32(row_scale[np.uint32(ring[i])] * boosts[i])
        for entry in range(np.uint64(start + 1), np.uint64(start + sizes[i])):
            node = np.uint32(indices[entry])
            place = known[entry] if known[entry] else places[node]
            new[n_new] = node
            n_new += place == 0
            places[node] = place = place if place else n_known + n_new
            indices[entry] = place - 1
            values[entry] *= scale
        start += sizes[i]
    return indices, values, new[:n_new]
