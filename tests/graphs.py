"""Seeded graphs with a known answer."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import scipy.sparse as sp

import gcnkit as gk

QUICK = {"model": "gcn", "epochs": 40, "learning_rate": 0.05}


@dataclass(frozen=True)
class Planted:
    """Communities with noisy features. `nodes.kind` is blank wherever the label is hidden."""

    edges: pd.DataFrame
    nodes: pd.DataFrame
    truth: np.ndarray
    graph: gk.Graph

    def with_nodes(self, nodes):
        return gk.Graph.from_edges(self.edges.source, self.edges.target, nodes=nodes)

    def accuracy(self, predictions):
        return np.mean((np.asarray(predictions) == self.truth)[self.nodes.kind.isna()])

    def save(self, folder):
        self.edges.to_csv(folder / "edges.csv", index=False)
        self.nodes.to_csv(folder / "nodes.csv")


def planted(n=300, names=("ash", "elm", "oak"), labelled=0.3, within=0.85, signal=1.0, seed=0):
    rng = np.random.default_rng(seed)
    k = len(names)
    source = rng.integers(n, size=4 * n)
    mate = rng.integers(n // k, size=4 * n) * k + source % k
    target = np.where(rng.random(4 * n) < within, mate, rng.integers(n, size=4 * n))
    ids = pd.Index([f"n{i}" for i in range(n)], name="id")
    truth = np.array(names, object)[np.arange(n) % k]
    values = rng.normal(size=(n, 4)) + signal * np.eye(k, 4)[np.arange(n) % k]
    nodes = pd.DataFrame(values, ids, list("abcd"))
    nodes["kind"] = pd.Series(truth, ids).where(rng.random(n) < labelled).infer_objects()
    edges = pd.DataFrame({"source": ids[source], "target": ids[target]})
    return Planted(
        edges, nodes, truth, gk.Graph.from_edges(edges.source, edges.target, None, nodes)
    )


def random_adjacency(n, n_edges, seed, *, directed=False):
    """Return dense weights that float32 holds exactly, with an empty diagonal."""
    rng = np.random.default_rng(seed)
    a = np.zeros((n, n))
    a[tuple(rng.integers(n, size=(2, n_edges)))] = rng.integers(1, 9, n_edges) / 4
    np.fill_diagonal(a, 0)
    return a if directed else np.maximum(a, a.T)


def random_features(n, width, seed, *, sparse):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(n, width)).astype(np.float32)
    return sp.csr_array(x * (rng.random(x.shape) < 0.15)) if sparse else x


def scaled(a):
    """Return D^-1/2 A D^-1/2."""
    degrees = a.sum(1)
    root = np.where(degrees > 0, degrees, np.inf) ** -0.5
    return root[:, None] * a * root


def renormalized(a):
    return scaled(a + np.eye(len(a)))
