"""Cora, Citeseer, Pubmed and NELL, with the public split of Yang, Cohen & Salakhutdinov (2016)."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import scipy.sparse as sp

from gcnkit.arrays import Array
from gcnkit.datasets.store import fetch
from gcnkit.errors import unknown
from gcnkit.graph import Graph
from gcnkit.graph.triples import with_own_columns
from gcnkit.io.pickles import unpickle_arrays

_URL = "https://github.com/kimiyoung/planetoid/raw/master/data/"
_NELL_URL = "https://github.com/EdisonLeeeee/GraphData/raw/master/datasets/planetoid/"
_SOURCES = {name: ("planetoid", name, _URL) for name in ("cora", "citeseer", "pubmed")}
_SOURCES["nell"] = "nell-partial", "nell.0.001", _NELL_URL
_VALIDATION_NODES = 500


@dataclass(frozen=True, eq=False)
class Benchmark:
    """A graph with raw features, its labels `y` in node order (NaN if unknown), and split ids."""

    graph: Graph
    y: Array
    train: Array
    val: Array | None
    test: Array


def load(name: str) -> Benchmark:
    """Return "cora", "citeseer", "pubmed" or "nell"."""
    if (name := name.lower()) not in _SOURCES:
        raise unknown("data set", name, _SOURCES)
    folder, stem, url = _SOURCES[name]

    def read(part: str) -> bytes:
        return fetch(f"{folder}/ind.{stem}.{part}", f"{url}ind.{stem}.{part}")

    train_y, known_x, test_x, test_y, neighbours = (
        unpickle_arrays(read(part)) for part in ("y", "allx", "tx", "ty", "graph")
    )
    known_y = train_y if name == "nell" else unpickle_arrays(read("ally"))
    test = np.array(read("test.index").split(), dtype=np.int64)
    n_nodes, n_train = len(neighbours), len(train_y)

    # The nodes in neither part are NELL's relations, and 15 papers of Citeseer without features.
    owners = np.concatenate([np.arange(known_x.shape[0]), test])
    entries = sp.vstack([known_x, test_x]).tocoo()
    features = sp.csr_array(
        (entries.data, (owners[entries.row], entries.col)), shape=(n_nodes, entries.shape[1])
    )
    if name == "nell":
        features = with_own_columns(features, np.setdiff1d(np.arange(n_nodes), owners))
    y = np.full(n_nodes, np.nan)
    y[: len(known_y)], y[test] = known_y.argmax(axis=1), test_y.argmax(axis=1)
    graph = Graph.from_edges(
        np.repeat(list(neighbours), [len(others) for others in neighbours.values()]),
        np.concatenate(list(neighbours.values())),
        nodes=pd.DataFrame(index=pd.RangeIndex(n_nodes)),
        features=features,
    )
    val = None if name == "nell" else np.arange(n_train, n_train + _VALIDATION_NODES)
    return Benchmark(graph, y, np.arange(n_train), val, np.sort(test))


def nell() -> Benchmark:
    """65,755 entities and relations (Carlson et al. 2010). This copy has no validation labels."""
    return load("nell")


def cora() -> Benchmark:
    """2,708 papers on machine learning in 7 classes (Sen et al. 2008)."""
    return load("cora")


def citeseer() -> Benchmark:
    """3,327 papers on computer science in 6 classes (Sen et al. 2008)."""
    return load("citeseer")


def pubmed() -> Benchmark:
    """19,717 papers on diabetes in 3 classes (Namata et al. 2012)."""
    return load("pubmed")
