"""Features that describe a node's place in the graph, rather than what it says."""

import numpy as np

from gcnkit.arrays import Array
from gcnkit.graph import Graph
from gcnkit.sparse.operator import Operator

_NAMES = ("degree", "neighbours' degree", "second neighbours' degree", "spread of nearby degrees")
_DIRECTED_NAMES = ("out-degree", "in-degree")
_SIZE_NAMES = ("number of words", "neighbours' number of words")


def profile_names(*, directed: bool, sized: bool) -> list[str]:
    return [f"({name})" for name in _NAMES + _DIRECTED_NAMES * directed + _SIZE_NAMES * sized]


def degree_profile(graph: Graph, sizes: Array | None, *, directed: bool) -> Array:
    """Return statistics of the log degrees around each node, and of the `sizes` of their bags.

    Scaling hides both from a network, and where neighbours' labels differ they often tell most.
    """
    links = graph.undirected.adjacency
    counts = np.diff(links.indptr)
    shares = np.repeat(1 / np.maximum(counts, 1), counts)
    operator = Operator(np.array(links.indptr), np.array(links.indices), shares, graph.n_nodes)

    def mean(values: Array) -> Array:
        return operator.apply(values.reshape(1, -1, 1))[0, :, 0]

    own = np.log1p(counts)
    near = mean(own)
    columns = [own, near, mean(near), np.sqrt(np.maximum(mean(own * own) - near * near - 1e-9, 0))]
    if directed:
        columns += [np.log1p(np.diff(side.adjacency.indptr)) for side in (graph, graph.reversed)]
    if sizes is not None:
        columns += [np.log1p(sizes), mean(np.log1p(sizes))]
    return np.column_stack(columns).astype(np.float32)
