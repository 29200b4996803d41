"""The three Laplacians, and their largest eigenvalue.

With A the weights and D their row sums, S = D^-1/2 A D^-1/2. A zero degree has a zero inverse, so
a node without edges has a 1 on a normalised Laplacian's diagonal. Direction is ignored.
"""

from dataclasses import replace
from weakref import WeakKeyDictionary

import numpy as np
import scipy.sparse as sp

from gcnkit.checks import positive_or_exact
from gcnkit.errors import InputError, unknown
from gcnkit.graph import Graph
from gcnkit.graph.adjacency import twin_components
from gcnkit.sparse.plan import Propagation

KINDS = ("symmetric", "combinatorial", "random_walk")
_DENSE_NODES = 200
_TOLERANCE = 1e-4
_LARGEST: WeakKeyDictionary[Graph, dict[str, float]] = WeakKeyDictionary()


def normalized(graph: Graph, loop_weight: float = 0, *, mean: bool = False) -> Propagation:
    """Return A + loop_weight · I, scaled by its row sums on both sides, or on the left if `mean`.

    On a directed graph a node hears its senders, and always takes their mean.
    """
    incoming = graph.reversed
    degrees = incoming.degrees + loop_weight
    inverse = np.divide(1, degrees, out=np.zeros_like(degrees), where=degrees > 0)
    one_sided = mean or graph.directed
    row_scale = inverse if one_sided else np.sqrt(inverse)
    column_scale = np.ones_like(inverse) if one_sided else row_scale
    diagonal = loop_weight * inverse
    return Propagation(incoming.adjacency, row_scale, column_scale, diagonal, not one_sided)


def unnormalized(graph: Graph) -> Propagation:
    ones = np.ones(graph.n_nodes)
    return Propagation(graph.reversed.adjacency, ones, ones, 0 * ones, not graph.directed)


def _laplacian(graph: Graph, kind: str) -> Propagation:
    if kind not in KINDS:
        raise unknown("kind of Laplacian", kind, KINDS)
    graph = graph.undirected
    if kind == "combinatorial":
        return unnormalized(graph).affine(-1, graph.degrees)
    return normalized(graph, mean=kind == "random_walk").affine(-1, 1)


def laplacian(graph: Graph, kind: str = "symmetric") -> sp.csr_array:
    """Return I - S ("symmetric"), D - A ("combinatorial") or I - D⁻¹A ("random_walk").

    >>> laplacian(Graph.from_edges(["a", "b"], ["b", "c"]), "combinatorial").toarray()
    array([[ 1., -1.,  0.],
           [-1.,  2., -1.],
           [ 0., -1.,  1.]])
    """
    return replace(_laplacian(graph, kind), dtype=np.float64).whole.to_scipy().sorted_indices()


def largest_eigenvalue(graph: Graph, kind: str = "symmetric") -> float:
    """Return a Laplacian's largest eigenvalue, to a relative error of 1e-4 or less."""
    kind = "symmetric" if kind == "random_walk" else kind  # the two are similar matrices
    if kind not in (known := _LARGEST.setdefault(graph, {})):
        known[kind] = _largest_eigenvalue(graph.undirected, kind)
    return known[kind]


def _largest_eigenvalue(graph: Graph, kind: str) -> float:
    from scipy.sparse.linalg import eigsh

    own, twins = twin_components(graph.adjacency)
    if kind == "symmetric" and ((own != twins) & (graph.degrees > 0)).any():
        return 2.0  # of any bipartite component, where an iteration would converge most slowly
    matrix = replace(_laplacian(graph, kind), dtype=np.float64).whole.to_scipy()
    if not graph.n_edges:
        return float(matrix.diagonal().max())
    if graph.n_nodes <= _DENSE_NODES:
        return float(np.linalg.eigvalsh(matrix.toarray())[-1])
    start = np.random.default_rng(0).normal(size=graph.n_nodes)
    return float(eigsh(matrix, 1, which="LA", v0=start, tol=_TOLERANCE)[0][0])


def spectrum_end(graph: Graph, kind: str, lambda_max: float | str) -> float:
    """Return λmax: the "exact" one, or a number that the spectrum is checked to stay below."""
    if (end := positive_or_exact("lambda_max", lambda_max)) == "exact":
        return largest_eigenvalue(graph, kind) or 1.0
    bound = 2 * graph.undirected.degrees.max() if kind == "combinatorial" else 2
    if end < bound and end < (exact := largest_eigenvalue(graph, kind)) * (1 - _TOLERANCE):
        raise InputError(
            f"`lambda_max` is {end:g}, below this graph's largest eigenvalue, {exact:.4g}. "
            "Chebyshev polynomials explode beyond it: use 'exact', or a larger number."
        )
    return float(end)


def rescaled_laplacian(graph: Graph, kind: str, lambda_max: float | str) -> Propagation:
    """Return L̃ = 2L / λmax - I, whose spectrum lies within -1 and 1."""
    return _laplacian(graph, kind).affine(2 / spectrum_end(graph, kind, lambda_max), -1)
