"""The timed workloads: each is a graph and one training recipe, the same for every contender."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

_CSR = ("data", "indices", "indptr")


@dataclass(frozen=True)
class Workload:
    """An epoch is one full-batch Adam step plus the loss on the validation nodes."""

    adjacency: sp.csr_matrix  # symmetric, 0/1, no self-loops
    features: sp.csr_matrix | np.ndarray
    labels: np.ndarray
    train: np.ndarray
    val: np.ndarray
    test: np.ndarray
    hidden: tuple[int, ...]
    epochs: int
    input_dropout: float
    dropout: float = 0.5
    learning_rate: float = 0.01
    weight_decay: float = 5e-4  # on the first layer's weights only


def _simple_graph(source: np.ndarray, target: np.ndarray, n: int) -> sp.csr_matrix:
    keep = source != target
    ones = np.ones(keep.sum(), np.float32)
    adjacency = sp.csr_matrix((ones, (source[keep], target[keep])), shape=(n, n))
    return ((adjacency + adjacency.T) > 0).astype(np.float32).tocsr()


def planetoid(name: str) -> Workload:
    """A citation network on its public split, with each feature row divided by its sum."""
    from gcnkit import datasets

    data = datasets.load(name)
    features = sp.csr_matrix(data.graph.features)
    features = sp.diags(1 / np.maximum(features.sum(1).A1, 1e-12)) @ features
    return Workload(
        sp.csr_matrix(data.graph.to_scipy()),
        sp.csr_matrix(features, dtype=np.float32).sorted_indices(),
        np.nan_to_num(data.y).astype(np.int64),
        data.train,
        data.val,
        data.test,
        hidden=(16,),
        epochs=200,
        input_dropout=0.5,
    )


def communities(
    n: int,
    edges: int,
    width: int,
    classes: int,
    train: float,
    val: float,
    hidden: tuple[int, ...],
    epochs: int,
    seed: int = 0,
) -> Workload:
    """A heavy-tailed graph in shuffled node order; about 65% of its edges stay within a class."""
    rng = np.random.default_rng(seed)
    labels = np.sort(rng.integers(classes, size=n))
    mass = np.cumsum(np.minimum(rng.pareto(1.8, n) + 1, n**0.5))
    upper = mass[np.searchsorted(labels, np.arange(classes), side="right") - 1]
    lower = np.concatenate([[0], upper[:-1]])
    source = np.searchsorted(mass, rng.random(edges) * mass[-1])
    group = np.where(rng.random(edges) < 0.65, labels[source], rng.integers(classes, size=edges))
    target = np.searchsorted(mass, rng.uniform(lower[group], upper[group]))
    shuffle = rng.permutation(n)
    labels = labels[np.argsort(shuffle)]
    features = rng.standard_normal((n, width), dtype=np.float32)
    features += rng.standard_normal((classes, width), dtype=np.float32)[labels] / np.float32(
        width**0.5
    )
    split = np.split(rng.permutation(n), [int(n * train), int(n * (train + val))])
    return Workload(
        _simple_graph(shuffle[source], shuffle[target], n),
        features,
        labels,
        *map(np.sort, split),
        hidden=hidden,
        epochs=epochs,
        input_dropout=0.0,
    )


WORKLOADS = {
    "cora": lambda seed=0: planetoid("cora"),
    "citeseer": lambda seed=0: planetoid("citeseer"),
    "pubmed": lambda seed=0: planetoid("pubmed"),
    # The size and model of ogbn-arxiv: most nodes are labelled, so matrix products dominate.
    "dense-labels": lambda seed=0: communities(
        169_343, 1_166_243, 128, 40, 0.54, 0.18, (256, 256), 5, seed
    ),
    # The semi-supervised case at size: a million nodes, one in two hundred labelled.
    "few-labels": lambda seed=0: communities(
        1_000_000, 5_000_000, 64, 16, 0.005, 0.002, (64,), 10, seed
    ),
    # The size of ogbn-products, for a GPU only.
    "gpu-large": lambda seed=0: communities(
        2_449_029, 61_859_140, 100, 47, 0.08, 0.016, (256, 256), 20, seed
    ),
}


def save(work: Workload, path: str) -> None:
    """Write plain arrays, which a contender can read whatever its versions of NumPy and SciPy."""
    arrays = {}
    for name, value in vars(work).items():
        if sp.issparse(value):
            arrays |= {f"{name}.{part}": getattr(value, part) for part in (*_CSR, "shape")}
        else:
            arrays[name] = value
    np.savez(path, **arrays)


def load(path: str) -> Workload:
    values = {}
    with np.load(path) as arrays:
        for name in Workload.__dataclass_fields__:
            if name in arrays:
                array = arrays[name]
                values[name] = array if array.ndim else array.item()
            else:
                parts = tuple(arrays[f"{name}.{part}"] for part in _CSR)
                values[name] = sp.csr_matrix(parts, shape=tuple(arrays[f"{name}.shape"]))
    return Workload(**values | {"hidden": tuple(values["hidden"].tolist())})
