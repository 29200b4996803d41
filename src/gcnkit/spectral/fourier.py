"""The graph Fourier transform: a change to the basis of the Laplacian's eigenvectors."""

from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from gcnkit.arrays import Array
from gcnkit.errors import InputError
from gcnkit.graph import Graph
from gcnkit.memory import require_memory
from gcnkit.spectral.laplacians import laplacian
from gcnkit.spectral.signals import as_signal

MOST_NODES = 25_000
_BASES: WeakKeyDictionary[Graph, dict[str, tuple[Array, Array]]] = WeakKeyDictionary()


def fourier_basis(graph: Graph, kind: str = "symmetric") -> tuple[Array, Array]:
    """Return the rising eigenvalues and the orthonormal U for which L = U Λ Uᵀ.

    It takes time cubic in the nodes, so the read-only result is kept for as long as the graph.
    """
    if kind == "random_walk":
        raise InputError("The random-walk Laplacian has no orthogonal basis. Use 'symmetric'.")
    bases = _BASES.setdefault(graph, {})
    if kind not in bases:
        advice = "`chebyshev_filter` needs no basis."
        if graph.n_nodes > MOST_NODES:
            raise InputError(f"A Fourier basis is limited to {MOST_NODES:,} nodes. {advice}")
        require_memory(40 * graph.n_nodes**2, "The Fourier basis", advice)
        values, vectors = np.linalg.eigh(laplacian(graph, kind).toarray())
        bases[kind] = np.maximum(values, 0), vectors
        for part in bases[kind]:
            part.flags.writeable = False
    return bases[kind]


def fourier_transform(graph: Graph, x: Any, kind: str = "symmetric") -> Array:
    """Return Uᵀ x: how much of each frequency the signal holds."""
    rows, shape = as_signal(graph, x)
    return np.asarray(fourier_basis(graph, kind)[1].T @ rows).reshape(shape)


def inverse_fourier_transform(graph: Graph, spectrum: Any, kind: str = "symmetric") -> Array:
    """Return U · spectrum."""
    rows, shape = as_signal(graph, spectrum)
    return np.asarray(fourier_basis(graph, kind)[1] @ rows).reshape(shape)
