"""The graphs that accuracy is measured on, each with one split for each seed."""

import os
from functools import cache, partial
from pathlib import Path

import numpy as np

import gcnkit as gk
from gcnkit.datasets import Benchmark

citation = cache(gk.datasets.load)


@cache
def _read(path: str, nodes: str | None = None, features: str | None = None) -> gk.Graph:
    folder = Path(os.environ["GCNKIT_DATA"])
    return gk.read_graph(
        folder / path, nodes and folder / nodes, features=features and folder / features
    )


def _case(graph: gk.Graph, column: str, parts: list[np.ndarray]) -> Benchmark:
    y = graph.nodes[column].factorize(sort=True)[0]
    return Benchmark(gk.Graph(graph.adjacency, graph.features), y, *parts)


def _at_random(graph: gk.Graph, column: str, train: float, val: float, seed: int) -> Benchmark:
    order = np.random.default_rng(seed).permutation(graph.n_nodes)
    cuts = [int(share * graph.n_nodes) for share in (train, train + val)]
    return _case(graph, column, np.split(order, cuts))


def heterophilous(name: str, seed: int) -> Benchmark:
    graph = _read(f"heterophilous/{name}.npz")
    split = graph.nodes[f"split_{seed % 10}"]
    return _case(graph, "label", [np.flatnonzero(split == p) for p in ("train", "val", "test")])


def photo(seed: int) -> Benchmark:
    return _at_random(_read("amazon-photo/amazon_photo.npz"), "label", 0.6, 0.2, seed)


def facebook(seed: int) -> Benchmark:
    files = (f"facebook-pages/facebook{end}" for end in ("_edges.csv", "_target.csv", ".json"))
    return _at_random(_read(*files), "page_type", 0.8, 0.1, seed)


def altered_cora(seed: int, *, features: bool = True, shuffled: bool = False) -> Benchmark:
    cora = citation("cora")
    links = cora.graph.adjacency
    order = np.random.default_rng(seed).permutation(links.shape[0])
    graph = gk.Graph(
        links[order][:, order] if shuffled else links, cora.graph.features if features else None
    )
    return Benchmark(graph, cora.y, cora.train, cora.val, cora.test)


SUITES = {
    **{name: lambda _, name=name: citation(name) for name in ("cora", "citeseer", "pubmed")},
    "chameleon": partial(heterophilous, "chameleon_filtered"),
    "squirrel": partial(heterophilous, "squirrel_filtered"),
    "minesweeper": partial(heterophilous, "minesweeper"),
    "photo": photo,
    "facebook": facebook,
    "cora-featureless": partial(altered_cora, features=False),
    "cora-shuffled": partial(altered_cora, shuffled=True),
}
