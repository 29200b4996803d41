"""Graclus coarsening (Dhillon et al. 2007), and the binary-tree order for pooling."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse as sp

from gcnkit.arrays import Array
from gcnkit.checks import one_of, whole
from gcnkit.errors import InputError
from gcnkit.graph import Graph
from gcnkit.sparse.compiler import kernel
from gcnkit.spectral.signals import as_signal

MOST_LEVELS = 20
FAKE = -1
_REDUCTIONS = {"max": np.maximum, "min": np.minimum, "mean": np.add}


@dataclass(frozen=True, eq=False)
class Coarsening:
    """Node i of level k belongs to node `parents[k][i]` of level k + 1. Level 0 is the graph."""

    graph: Graph
    parents: list[Array]

    def clusters(self, start: int = 0, stop: int | None = None) -> Array:
        """Return the node of level `stop`, or of the coarsest, that holds each of level `start`."""
        clusters = np.arange(self.graphs[start].n_nodes)
        for parents in self.parents[start:stop]:
            clusters = parents[clusters]
        return clusters

    @cached_property
    def graphs(self) -> list[Graph]:
        """Every level. An edge's weight is the sum of those between two clusters."""
        graphs = [self.graph.undirected]
        for parents in self.parents:
            links = _merged(graphs[-1].adjacency, parents)
            links = sp.triu(links, 1) + sp.triu(links, 1).T
            graphs.append(Graph.from_clean(links.tocsr()))
        return graphs

    @cached_property
    def orders(self) -> list[Array]:
        """Each level's nodes, such that places 2i and 2i + 1 hold the children of place i above.

        -1 is a fake node, which pads a cluster of one.
        """
        orders = [np.arange(self.graphs[-1].n_nodes)]
        for parents in reversed(self.parents):
            children = np.full((parents.max() + 2, 2), FAKE)  # the last row is a fake's
            by_parent = np.argsort(parents, kind="stable")
            is_second = np.diff(parents[by_parent], prepend=-1) == 0
            children[parents[by_parent], is_second.astype(int)] = by_parent
            orders.append(children[orders[-1]].ravel())
        return orders[::-1]

    def pool(self, x: Any, how: str = "max") -> Array:
        """Return the "max", "mean" or "min" of a signal over each node of the coarsest level.

        Fake nodes take no part.
        """
        (rows, shape), clusters = as_signal(self.graph, x), self.clusters()
        sizes, reduction = np.bincount(clusters), _REDUCTIONS[one_of(_REDUCTIONS)("how", how)]
        pooled = reduction.reduceat(rows[np.argsort(clusters)], sizes.cumsum() - sizes)
        if how == "mean":
            pooled /= sizes[:, None]
        return np.asarray(pooled.reshape(-1, *shape[1:]))


def coarsen(graph: Graph, levels: int, random_state: int = 0) -> Coarsening:
    """Halve the graph `levels` times, pairing i with the j of largest W_ij (1/d_i + 1/d_j).

    Nodes choose in random order at first, and later by rising degree. Direction is ignored.
    """
    if whole(0)("levels", levels) > MOST_LEVELS:
        raise InputError(f"`levels` is limited to {MOST_LEVELS}, not {levels}.")
    links, parents = graph.undirected.adjacency.astype(np.float64), []
    visits = np.random.default_rng(random_state).permutation(graph.n_nodes)
    for level in range(levels):
        degrees = links.sum(axis=1)  # with the diagonal: the weight inside a cluster
        visits = np.argsort(degrees, kind="stable") if level else visits
        parents.append(_match(links.indptr, links.indices, links.data, degrees, visits))
        links = _merged(links, parents[-1])
    return Coarsening(graph, parents)


def _merged(links: sp.csr_array, parents: Array) -> sp.csr_array:
    members = sp.csr_array((np.ones(len(parents)), parents, np.arange(len(parents) + 1)))
    return (members.T @ links @ members).tocsr().sorted_indices()


@kernel
def _match(indptr: Array, indices: Array, weights: Array, degrees: Array, visits: Array) -> Array:
    parents, n_clusters = np.full(len(visits), -1), 0
    for i in visits:
        if parents[i] >= 0:
            continue
        parents[i], mate, best = n_clusters, i, 0.0
        for edge in range(indptr[i], indptr[i + 1]):
            j = indices[edge]
            gain = weights[edge] * (1 / degrees[i] + 1 / degrees[j])
            if parents[j] < 0 and gain > best:
                mate, best = j, gain
        parents[mate] = n_clusters
        n_clusters += 1
    return parents
