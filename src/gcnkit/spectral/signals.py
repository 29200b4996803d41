"""A signal has a value, or a row of values, for each node."""

from typing import Any

import numpy as np
import scipy.sparse as sp

from gcnkit.arrays import Array
from gcnkit.errors import InputError, shown
from gcnkit.graph import Graph


def as_signal(graph: Graph, x: Any) -> tuple[Array, tuple[int, ...]]:
    """Return x as a finite (n_nodes, width) array, float32 if it was so, and its own shape."""
    try:
        values = np.asarray(x.toarray() if sp.issparse(x) else x)
        values = values if values.dtype == np.float32 else values.astype(np.float64, copy=False)
    except (TypeError, ValueError) as error:
        raise InputError(f"x must hold numbers: {error}.") from error
    if values.shape[:1] != (graph.n_nodes,):
        raise InputError(f"x has shape {values.shape}, but the graph has {graph.n_nodes:,} nodes.")
    rows = np.require(values.reshape(graph.n_nodes, -1), requirements=["C", "W"])
    if not (finite := np.isfinite(rows).all(axis=1)).all():
        raise InputError(f"x is blank or infinite for node {shown(graph.ids[finite.argmin()])}.")
    return rows, values.shape
