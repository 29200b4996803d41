"""Edges for points that have none: each joins its nearest neighbours."""

import numpy as np

from gcnkit.arrays import Array, Matrix
from gcnkit.errors import InputError

# The exact search compares every pair, which takes minutes at this size.
MOST_POINTS = 500_000


def nearest_neighbours(points: Matrix, k: int) -> tuple[Array, Array]:
    """Return the positions (source, target) of an edge to each row from its k nearest others."""
    from sklearn.neighbors import NearestNeighbors

    n_points = points.shape[0]
    if not 0 < k < n_points:
        raise InputError(f"The number of neighbours must be from 1 to {n_points - 1:,}, not {k}.")
    if n_points > MOST_POINTS:
        raise InputError(
            f"A nearest-neighbour graph is limited to {MOST_POINTS:,} rows, and this table has "
            f"{n_points:,}. Find the edges with an approximate search, and pass them in."
        )
    nearest = NearestNeighbors(n_neighbors=k).fit(points).kneighbors(return_distance=False)
    return nearest.ravel(), np.repeat(np.arange(n_points), k)
