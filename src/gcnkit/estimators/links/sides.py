"""The two sides of a bipartite graph, such as users and items."""

import numpy as np
import pandas as pd
import scipy.sparse as sp

from gcnkit.arrays import Array
from gcnkit.errors import InputError, some
from gcnkit.estimators.labels import column_named
from gcnkit.graph import Graph
from gcnkit.graph.adjacency import twin_components
from gcnkit.graph.pairs import edge_pairs

# A tree or a ring can be coloured in two by chance. This many cycles are not all even by chance.
_FEWEST_CYCLES = 10
_GLANCE = 200


def find_sides(graph: Graph, setting: str | bool | None) -> Array | None:
    """Return 0 or 1 for each node, or -1 where nothing tells; or None for an ordinary graph.

    `setting` is a node column, False for none, or None to try the columns, the way that the edges
    were listed, and at last their cycles.
    """
    if setting is False or not (edges := edge_pairs(graph)).size:
        return None
    table = graph.nodes
    if isinstance(setting, str):
        if (sides := _from_column(table[column_named(table, setting)], edges)) is None:
            raise InputError(
                f"`sides` needs a column of two values, with each edge between them, and "
                f"{setting!r} is not: it has {some(table[column_named(table, setting)].unique())}."
            )
        return sides
    glance = edges[:, :: max(1, edges.shape[1] // _GLANCE)]
    for _, column in table.items():
        cells = column.iloc[glance.ravel()]
        is_likely = _from_column(cells, np.arange(glance.size).reshape(2, -1)) is not None
        if is_likely and (sides := _from_column(column, edges)) is not None:
            return sides
    is_linked = graph.undirected.degrees > 0
    if graph.sources is not None:
        return np.where(is_linked, ~graph.sources, -1)
    sides = _from_cycles(graph.undirected.adjacency, forced=setting is True)
    if sides is None and setting is True:
        raise InputError("The graph has a cycle of odd length, so it does not have two sides.")
    return None if sides is None else np.where(is_linked, sides, -1)


def _from_column(column: pd.Series, edges: Array) -> Array | None:
    codes, values = column.astype(str).factorize()
    return np.asarray(codes) if len(values) == 2 and (codes[edges].sum(0) == 1).all() else None


def _from_cycles(links: sp.csr_array, *, forced: bool) -> Array | None:
    n_nodes = links.shape[0]
    if not forced and links[:_GLANCE].multiply(links[:_GLANCE] @ links).nnz:
        return None  # a triangle
    own, twins = twin_components(links)
    parts = np.append(own, twins)
    n_cycles = links.nnz // 2 - n_nodes + np.count_nonzero(np.bincount(parts)) // 2
    if (own == twins).any() or not (forced or n_cycles >= _FEWEST_CYCLES):
        return None
    # In each component, the more numerous side counts as the first.
    sizes = np.bincount(own, minlength=len(parts)) - np.arange(len(parts)) / len(parts)
    return np.asarray(sizes[own] < sizes[twins], np.int64)
