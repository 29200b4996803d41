"""Generated inputs of awkward shapes. The library was not tuned on them."""

from functools import cache
from typing import NamedTuple

import numpy as np
import pandas as pd
import scipy.sparse as sp

import gcnkit as gk


class Case(NamedTuple):
    links: sp.csr_array
    x: np.ndarray
    y: np.ndarray
    train: np.ndarray
    val: np.ndarray
    hidden: int

    def graph(self) -> gk.Graph:
        return gk.Graph(self.links, self.x)


def hubs(n_nodes: int, degree: int) -> sp.csr_array:
    """The largest hub meets about a fifth of the nodes."""
    rng = np.random.default_rng(0)
    source = (n_nodes * rng.random(degree * n_nodes) ** 4).astype(int)
    nodes, order = pd.DataFrame(index=range(n_nodes)), rng.permutation(n_nodes)
    target = rng.integers(n_nodes, size=len(source))
    return gk.Graph.from_edges(order[source], target, None, nodes).to_scipy()


def grid(side: int) -> sp.csr_array:
    path = sp.eye_array(side, k=1) + sp.eye_array(side, k=-1)
    return sp.csr_array(sp.kronsum(path, path), dtype=np.float32)


# The edges, then the features, classes, hidden width and share of labelled nodes.
_SHAPES = {
    "small": (lambda: hubs(3000, 3), 47, 5, 32, 0.1),
    "hubs": (lambda: hubs(100_000, 5), 47, 7, 32, 0.3),
    "grid": (lambda: grid(500), 7, 3, 7, 0.02),
    "wide": (lambda: hubs(5000, 4), 10_000, 7, 47, 0.2),
    "width 300": (lambda: hubs(30_000, 5), 300, 7, 300, 0.5),
    "1,000 classes": (lambda: hubs(30_000, 5), 47, 1000, 47, 0.5),
}
SHAPES = list(_SHAPES)


@cache
def case(name: str) -> Case:
    make, width, n_classes, hidden, share = _SHAPES[name]
    n_nodes, rng = (links := make()).shape[0], np.random.default_rng(1)
    train, val, _ = np.split(
        rng.permutation(n_nodes), (np.array([1, 1.2]) * share * n_nodes).astype(int)
    )
    x = rng.standard_normal((n_nodes, width), np.float32)
    return Case(links, x, rng.integers(n_classes, size=n_nodes), train, val, hidden)


def mixed_table(n_rows: int) -> pd.DataFrame:
    rng = np.random.default_rng(0)
    words = pd.Series(rng.zipf(1.3, 8 * n_rows) % 5000).astype(str).radd("w").to_numpy(object)
    return (
        pd.DataFrame(rng.normal(size=(n_rows, 7)))
        .add_prefix("x")
        .assign(
            town=pd.Series(rng.integers(47, size=n_rows)).astype(str).radd("town "),
            text=[" ".join(row) for row in words.reshape(n_rows, -1)],
        )
    )


def tiny_graphs(n_graphs: int) -> gk.Graphs:
    """Paths of five nodes."""
    nodes, rng = np.arange(5 * n_graphs), np.random.default_rng(0)
    starts, x = nodes[nodes % 5 < 4], rng.standard_normal((len(nodes), 7), np.float32)
    union = gk.Graph.from_edges(starts, starts + 1, None, pd.DataFrame(index=nodes), features=x)
    return gk.Graphs.split(union, nodes // 5, pd.DataFrame(index=range(n_graphs)))
