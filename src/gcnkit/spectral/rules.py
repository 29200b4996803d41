"""Propagation rules: the matrices that carry values along edges.

With A the weights and D their row sums, S = D^-1/2 A D^-1/2. On a directed graph a node hears its
senders, and the two-sided scaling gives way to their weighted mean. A zero degree has a zero
inverse.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import scipy.sparse as sp

from gcnkit.arrays import Array
from gcnkit.errors import InputError, unknown
from gcnkit.graph import Graph
from gcnkit.sparse.plan import Propagation


def _normalized(graph: Graph, loop_weight: float, *, mean: bool = False) -> Propagation:
    incoming = graph.reversed
    degrees = incoming.degrees + loop_weight
    inverse = np.divide(1, degrees, out=np.zeros_like(degrees), where=degrees > 0)
    one_sided = mean or graph.directed
    row_scale = inverse if one_sided else np.sqrt(inverse)
    column_scale = np.ones_like(inverse) if one_sided else row_scale
    diagonal = loop_weight * inverse
    return Propagation(incoming.adjacency, row_scale, column_scale, diagonal, not one_sided)


def renormalized(graph: Graph) -> Propagation:
    """D̃^-1/2 (A + I) D̃^-1/2, where D̃ = D + I: the GCN paper's rule."""
    return _normalized(graph, 1)


def random_walk(graph: Graph) -> Propagation:
    """D̃^-1 (A + I): the weighted mean of a node and its neighbours."""
    return _normalized(graph, 1, mean=True)


def neighbour_mean(graph: Graph) -> Propagation:
    """D^-1 A: the weighted mean of the neighbours alone."""
    return _normalized(graph, 0, mean=True)


def first_order_term(graph: Graph) -> Propagation:
    """S."""
    return _normalized(graph, 0)


def chebyshev(graph: Graph) -> Propagation:
    """2L / λmax - I for the Laplacian L = I - S, at the bound λmax = 2."""
    rule = first_order_term(graph)
    return replace(rule, row_scale=-rule.row_scale)


RULES: dict[str, Callable[[Graph], Propagation]] = {
    rule.__name__: rule
    for rule in (renormalized, random_walk, neighbour_mean, first_order_term, chebyshev)
}


def propagation(graph: Graph, rule: str) -> Propagation:
    """Return a rule's matrix on this graph."""
    if rule not in RULES:
        raise unknown("propagation rule", rule, RULES)
    return RULES[rule](graph)


def propagate(graph: Graph, x: Any, rule: str = "renormalized") -> Array:
    """Return one step of propagation of x, which has a value or a row for each node.

    The result has x's shape. It is float32 if x is, and float64 otherwise.

    >>> graph = Graph.from_edges(["a", "b"], ["b", "c"])
    >>> propagate(graph, [1, 2, 3]).round(4)
    array([1.3165, 2.2997, 2.3165])
    """
    try:
        values = np.asarray(x.toarray() if sp.issparse(x) else x)
        values = values if values.dtype == np.float32 else values.astype(np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"x must hold numbers: {error}.") from error
    if values.shape[:1] != (graph.n_nodes,):
        raise InputError(f"x has shape {values.shape}, but the graph has {graph.n_nodes:,} nodes.")
    rows = np.require(values.reshape(1, graph.n_nodes, -1), requirements=["C", "W"])
    if not (finite := np.isfinite(rows[0]).all(axis=1)).all():
        raise InputError(
            f"x is blank or infinite for node {graph.ids.tolist()[finite.argmin()]!r}."
        )
    operator = replace(propagation(graph, rule), dtype=values.dtype).whole
    return operator.apply(rows).reshape(values.shape)
