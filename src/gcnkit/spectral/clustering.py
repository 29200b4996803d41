"""Places and groups for nodes, from the symmetric Laplacian's lowest frequencies."""

import warnings

import numpy as np

from gcnkit.arrays import Array
from gcnkit.checks import whole
from gcnkit.errors import InputError
from gcnkit.graph import Graph

# ARPACK factorises the Laplacian, which fills in on a large, well-connected graph.
_FACTORED_NODES = 5000


def _lowest(graph: Graph, count: int, seed: int, *, drop_first: bool) -> Array:
    from sklearn import manifold

    if count + drop_first >= graph.n_nodes or not graph.n_edges:
        raise InputError(f"This needs edges, and more than {count + drop_first:,} nodes.")
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Graph is not fully connected")
        vectors = manifold.spectral_embedding(
            graph.undirected.adjacency.astype(np.float64),
            n_components=count,
            eigen_solver="arpack" if graph.n_nodes <= _FACTORED_NODES else "lobpcg",
            random_state=seed,
            drop_first=drop_first,
        )
    return np.asarray(vectors)


def spectral_embedding(graph: Graph, dimensions: int = 2, random_state: int = 0) -> Array:
    """Return D^-1/2 u_1 to D^-1/2 u_dimensions: Laplacian eigenmaps (Belkin & Niyogi 2003).

    On a graph with several components, the first dimensions only tell those apart.
    """
    return _lowest(graph, whole(1)("dimensions", dimensions), random_state, drop_first=True)


def spectral_clustering(graph: Graph, n_clusters: int, random_state: int = 0) -> Array:
    """Return each node's cluster, by k-means on the lowest eigenvectors (Shi & Malik 2000)."""
    from sklearn.cluster import KMeans

    places = _lowest(graph, whole(1)("n_clusters", n_clusters), random_state, drop_first=False)
    return np.asarray(KMeans(n_clusters, n_init=10, random_state=random_state).fit_predict(places))
