"""Cora, Citeseer and Pubmed, with the public split of Yang, Cohen & Salakhutdinov (2016)."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import scipy.sparse as sp

from gcnkit.arrays import Array
from gcnkit.datasets.store import fetch
from gcnkit.errors import unknown
from gcnkit.graph import Graph
from gcnkit.io.pickles import unpickle_arrays

_URL = "https://github.com/kimiyoung/planetoid/raw/master/data/"
_NAMES = ("cora", "citeseer", "pubmed")
_VALIDATION_NODES = 500


@dataclass(frozen=True, eq=False)
class Benchmark:
    """A graph with raw features, its labels `y` in node order (NaN if unknown), and split ids."""

    graph: Graph
    y: Array
    train: Array
    val: Array
    test: Array


def load(name: str) -> Benchmark:
    """Return "cora", "citeseer" or "pubmed"."""
    if name.lower() not in _NAMES:
        raise unknown("data set", name, _NAMES)

    def read(part: str) -> bytes:
        file = f"ind.{name.lower()}.{part}"
        return fetch(f"planetoid/{file}", _URL + file)

    train_y, known_x, known_y, test_x, test_y, neighbours = (
        unpickle_arrays(read(part)) for part in ("y", "allx", "ally", "tx", "ty", "graph")
    )
    test = np.array(read("test.index").split(), dtype=np.int64)
    n_nodes, n_train = len(neighbours), len(train_y)

    # Citeseer has 15 nodes that are in neither part. They keep empty features and no label.
    owners = np.concatenate([np.arange(len(known_y)), test])
    entries = sp.vstack([known_x, test_x]).tocoo()
    features = sp.csr_array(
        (entries.data, (owners[entries.row], entries.col)), shape=(n_nodes, entries.shape[1])
    )
    y = np.full(n_nodes, np.nan)
    y[owners] = np.vstack([known_y, test_y]).argmax(axis=1)
    graph = Graph.from_edges(
        np.repeat(list(neighbours), [len(others) for others in neighbours.values()]),
        np.concatenate(list(neighbours.values())),
        nodes=pd.DataFrame(index=pd.RangeIndex(n_nodes)),
        features=features,
    )
    val = np.arange(n_train, n_train + _VALIDATION_NODES)
    return Benchmark(graph, y, np.arange(n_train), val, np.sort(test))


def cora() -> Benchmark:
    """2,708 papers on machine learning in 7 classes (Sen et al. 2008)."""
    return load("cora")


def citeseer() -> Benchmark:
    """3,327 papers on computer science in 6 classes (Sen et al. 2008)."""
    return load("citeseer")


def pubmed() -> Benchmark:
    """19,717 papers on diabetes in 3 classes (Namata et al. 2012)."""
    return load("pubmed")
