"""Dividing a graph's nodes among ranks, so that few edges cross."""

from importlib.util import find_spec

import numpy as np

from gcnkit.arrays import Array
from gcnkit.graph.core import Graph
from gcnkit.memory import available_bytes

MOST_METIS_ENTRIES = 100_000_000
_METIS_BYTES_PER_ENTRY = 120


def uses_metis(graph: Graph) -> bool:
    n_entries = graph.undirected.adjacency.nnz
    most = min(MOST_METIS_ENTRIES, available_bytes() / _METIS_BYTES_PER_ENTRY)
    return 0 < n_entries <= most and find_spec("pymetis") is not None


def partition(graph: Graph, n_parts: int) -> Array:
    """Return each node's part: by METIS, or else in ranges of equally many nodes and edges."""
    links, n_nodes = graph.undirected.adjacency, graph.n_nodes
    if uses_metis(graph):
        import pymetis

        structure = pymetis.CSRAdjacency(links.indptr, links.indices)
        parts = np.asarray(pymetis.part_graph(n_parts, structure, recursive=False)[1], np.int32)
        if len(np.unique(parts)) == n_parts:
            return parts
    shares = np.arange(n_nodes) / n_nodes + links.indptr[:-1] / (links.nnz or 1)
    parts = (shares * n_parts / (1 + bool(links.nnz))).astype(np.int32)
    return (
        parts if len(np.unique(parts)) == n_parts else np.arange(n_nodes, dtype=np.int32) % n_parts
    )
