"""Every feature in Python, beside its fastest peer or else its floor. Each group yields `Row`s."""

import os
import shutil
from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

import model_peers
import networkx as nx
import numpy as np
import pandas as pd
import scipy.io
import scipy.sparse as sp
import shapes
import torch
from measuring import seconds
from scipy.sparse import csgraph
from scipy.sparse.linalg import eigsh

import gcnkit as gk
from gcnkit.estimators.nodes.recipes import PRESETS
from gcnkit.features import Encoded, Encoder

EPOCHS = 10


class Row(NamedTuple):
    feature: str
    input: str
    ours: Callable[[], object]
    peer: str
    theirs: Callable[[], object] | float
    """A peer's call, or a floor in seconds."""


@cache
def rates() -> tuple[float, float]:
    """Return the bytes that this machine copies a second, and its float32 operations."""
    source, square = torch.ones(1 << 26), np.ones((2048, 2048), np.float32)
    into = torch.zeros_like(source)
    return 2 * source.nbytes / seconds(lambda: into.copy_(source)), 2 * 2048**3 / seconds(
        lambda: square @ square
    )


def floor(n_bytes: float, operations: float = 0) -> tuple[str, float]:
    return "floor", n_bytes / rates()[0] + operations / rates()[1]


def _symmetric(links: sp.csr_array) -> sp.csr_array:
    return links.maximum(links.T)


def _from_frame(table: pd.DataFrame) -> sp.csr_array:
    codes, ids = pd.concat([table.source, table.target]).factorize()
    links = sp.csr_array((np.ones(len(table), np.float32), codes.reshape(2, -1)), (len(ids),) * 2)
    return _symmetric(links)


def _from_networkx(graph: nx.Graph) -> tuple:
    return nx.to_scipy_sparse_array(graph), pd.DataFrame.from_dict(
        dict(graph.nodes(data=True)), "index"
    )


def reading(folder: Path) -> Iterator[Row]:
    from torch_geometric.io import read_tu_data
    from torch_geometric.utils import from_smiles

    tables = {
        "csv": (partial(pd.DataFrame.to_csv, index=False), partial(pd.read_csv, engine="pyarrow")),
        "parquet": (pd.DataFrame.to_parquet, pd.read_parquet),
        "xlsx": (partial(pd.DataFrame.to_excel, index=False), pd.read_excel),
    }
    for n_nodes in (1000, 400_000):
        links = shapes.hubs(n_nodes, 5)
        edges = pd.DataFrame(dict(zip(("source", "target"), sp.triu(links).coords, strict=True)))
        edges, size = (
            edges.sample(frac=1, random_state=0).astype(str).radd("n").reset_index(drop=True),
            f"{len(edges):,} edges",
        )
        for suffix, (write, read) in tables.items():
            part = edges.head(20_000 if suffix == "xlsx" else len(edges))
            write(part, path := folder / f"edges.{suffix}")
            theirs = partial(lambda f, p: _from_frame(f(p)), read, path)
            yield Row(
                f"read {suffix}",
                f"{len(part):,} edges",
                partial(gk.read_graph, path),
                "pandas",
                theirs,
            )
        yield Row(
            "convert",
            size,
            partial(gk.convert, folder / "edges.csv", folder / "g"),
            *floor(2 * (folder / "edges.csv").stat().st_size + 32 * links.nnz),
        )
        yield Row(
            "open a converted graph",
            size,
            partial(gk.read_graph, folder / "g"),
            *floor(4 * links.nnz + 16 * n_nodes),
        )
        scipy.io.mmwrite(path := folder / "a.mtx", links, symmetry="symmetric")
        yield Row(
            "read mtx",
            size,
            partial(gk.read_graph, path),
            "SciPy",
            partial(lambda p: _symmetric(scipy.io.mmread(p, spmatrix=False).tocsr()), path),
        )
        sp.save_npz(path := folder / "a.npz", links)
        yield Row(
            "read npz",
            size,
            partial(gk.read_graph, path),
            "SciPy",
            partial(lambda p: _symmetric(sp.load_npz(p)), path),
        )
        graph = nx.from_pandas_edgelist(edges.head(20_000))
        nx.set_node_attributes(graph, "a", "kind")
        for suffix in ("graphml", "gexf", "gml"):
            getattr(nx, f"write_{suffix}")(graph, path := folder / f"a.{suffix}")
            theirs = partial(lambda f, p: _from_networkx(f(p)), getattr(nx, f"read_{suffix}"), path)
            yield Row(
                f"read {suffix}",
                f"{len(graph.edges):,} edges",
                partial(gk.read_graph, path),
                "NetworkX",
                theirs,
            )

    data = Path(os.environ["GCNKIT_DATA"])
    for name in ("MUTAG", "NCI1"):
        shutil.unpack_archive(data / f"tu/{name}.zip", folder)
        yield Row(
            "read TU",
            name,
            partial(gk.read_graphs, folder / name),
            "PyG",
            partial(read_tu_data, folder / name, name),
        )
    esol = data / "esol/delaney-processed.csv"
    yield Row(
        "read SMILES",
        "ESOL",
        partial(gk.read_graphs, esol),
        "PyG",
        lambda: list(map(from_smiles, pd.read_csv(esol).smiles)),
    )


def encoding(_: Path) -> Iterator[Row]:
    from sklearn.compose import make_column_transformer
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.preprocessing import OneHotEncoder, StandardScaler

    for n_rows in (1000, 200_000):
        table = shapes.mixed_table(n_rows)
        graph = gk.Graph(shapes.hubs(n_rows, 1), table)
        steps = (
            (StandardScaler(), list(table)[:7]),
            (OneHotEncoder(), ["town"]),
            (TfidfVectorizer(), "text"),
        )
        ours = partial(lambda g: Encoded(Encoder.fit(g), g).matrix("own", "tfidf"), graph)
        yield Row(
            "encode",
            f"{n_rows:,} rows",
            ours,
            "scikit-learn",
            partial(make_column_transformer(*steps).fit_transform, table),
        )


def _fit(model: str, case: shapes.Case) -> tuple[gk.NodeClassifier, gk.Graph]:
    settings = {
        "epochs": EPOCHS,
        "early_stopping": False,
        "input_dropout": 0,
        "scaling": "none",
        "check_every": 1,
    }
    settings |= (
        {"hidden": case.hidden, "attention_dropout": 0}
        if model == "auto" or PRESETS[model].hidden
        else {}
    )
    chosen = {
        name: values[0] for name, values in gk.NodeClassifier.recipes.choices.get(model, {}).items()
    }
    graph = gk.Graph(case.links) if model == "label_propagation" else case.graph()
    fitted = gk.NodeClassifier(model, **chosen | settings).fit(graph, case.y, case.train, case.val)
    fitted.predict(graph)
    return fitted, graph


def _pass_floor(case: shapes.Case, n_passes: float, n_hops: int = 2) -> tuple[str, float]:
    """Each pass reads the features, the edges and a hidden layer, and multiplies by the weights."""
    hop = 8 * case.links.nnz + 4 * len(case.x) * case.hidden
    return floor(
        n_passes * (case.x.nbytes + n_hops * hop), n_passes * 2 * case.x.size * case.hidden
    )


def models(_: Path) -> Iterator[Row]:
    for model in ("auto", *(name for name in PRESETS if name != "deepwalk")):  # see baselines.py
        for name in shapes.SHAPES if model == "gcn" else ("small", "hubs"):
            case = shapes.case(name)
            peer = "PyG", partial(model_peers.fit_and_predict, model, case, EPOCHS)
            if model not in model_peers.MODELS:
                peer = _pass_floor(
                    case, 3 * EPOCHS, 2 if model == "auto" else max(PRESETS[model].n_hops, 1)
                )
            yield Row(f"fit {model}", name, partial(_fit, model, case), *peer)


def using(folder: Path) -> Iterator[Row]:
    for name in ("small", "hubs"):
        yield from _using(folder, name)


def _using(folder: Path, name: str) -> Iterator[Row]:
    from torch_geometric.explain import Explainer, GNNExplainer
    from torch_geometric.nn import GCN
    from torch_geometric.utils import k_hop_subgraph

    model, graph = _fit("gcn", case := shapes.case(name))
    _, forward = model_peers.build("gcn", case)
    x, edges = torch.from_numpy(case.x), torch.from_numpy(np.vstack(case.links.nonzero())).long()
    plain = GCN(x.shape[1], case.hidden, 2, len(model.classes_)).eval()
    setup = {"mode": "multiclass_classification", "task_level": "node", "return_type": "raw"}
    # One epoch of PyG's explainer is the nearest that it has to a gradient.
    explainer = Explainer(plain, GNNExplainer(1), "model", setup, node_mask_type="attributes")

    def around(ask: Callable) -> object:
        nodes, inner, row, _ = k_hop_subgraph(7, 3, edges, True)  # the third hop gives the degrees
        return ask(x[nodes], inner, row)

    unrecorded = torch.no_grad()
    yield Row(
        "predict one node",
        name,
        lambda: model.predict(graph, [7]),
        "PyG",
        unrecorded(lambda: around(lambda *a: plain(*a[:2]))),
    )
    yield Row(
        "predict all",
        name,
        lambda: model.predict_proba(graph),
        "PyG",
        unrecorded(lambda: forward(False).softmax(1)),
    )
    yield Row(
        "embed",
        name,
        lambda: model.embed(graph),
        "PyG",
        unrecorded(lambda: plain.convs[0](x, edges).relu()),
    )
    yield Row(
        "explain",
        name,
        lambda: model.explain(graph, 7),
        "PyG",
        lambda: around(lambda *a: explainer(*a[:2], index=a[2])),
    )
    yield Row(
        "report",
        name,
        lambda: gk.report.write_report(model, graph, folder / "r.html"),
        *_pass_floor(case, 2),
    )
    model.save(path := folder / "m.gcn")
    yield Row("save", name, lambda: model.save(path), *floor(path.stat().st_size))
    yield Row("load", name, lambda: gk.load(path), *floor(path.stat().st_size))


def links(_: Path) -> Iterator[Row]:
    for name, n_asking in (("small", 3000), ("hubs", 10_000)):
        graph, nodes = (case := shapes.case(name)).graph(), np.arange(n_asking)
        model = gk.LinkPredictor("gae", epochs=EPOCHS)
        yield Row("fit gae, twice", name, partial(model.fit, graph), *_pass_floor(case, 4 * EPOCHS))
        z = torch.from_numpy(model.fit(graph).embed(graph))
        theirs = partial(
            lambda z, n: [(rows @ z.T).topk(10) for rows in z[:n].split(100)], z, n_asking
        )
        yield Row(
            "recommend",
            f"{name}, {n_asking:,} nodes",
            partial(model.recommend, graph, 10, nodes),
            "PyTorch",
            theirs,
        )


def whole_graphs(_: Path) -> Iterator[Row]:
    for n_graphs in (1000, 1_000_000):
        graphs, rows = shapes.tiny_graphs(n_graphs), np.arange(n_graphs)
        model = gk.GraphClassifier("gcn", hidden=(47, 47), epochs=1, batch_size=512, readout="mean")
        one_pass = 5 * n_graphs * 4 * 47 * 6, 2 * n_graphs * (5 * 47 * 54 + 47 * 64)
        yield Row(
            "fit graphs, an epoch",
            f"{n_graphs:,} graphs",
            partial(model.fit, graphs, rows % 2, rows),
            *floor(*np.multiply(3, one_pass)),
        )
        yield Row(
            "predict graphs",
            f"{n_graphs:,} graphs",
            partial(model.predict, graphs),
            *floor(*one_pass),
        )


def signals(_: Path) -> Iterator[Row]:
    for side, n_signals in ((7, 300), (150, 300)):
        graph, rows = gk.Graph(shapes.grid(side)), np.arange(n_signals)
        values = np.random.default_rng(0).standard_normal((n_signals, side**2), np.float32)
        model = gk.SignalClassifier(graph, "chebnet", hidden=7, hops=7, dense=(), epochs=1)
        size, one_pass = (
            f"{n_signals} on {side**2:,} nodes",
            (values.nbytes * 2 * 15, values.size * 2 * 56),
        )
        yield Row(
            "fit signals, an epoch",
            size,
            partial(model.fit, values, rows % 2, rows),
            *floor(*np.multiply(2, one_pass)),
        )
        yield Row("predict signals", size, partial(model.predict, values), *floor(*one_pass))


def spectral(_: Path) -> Iterator[Row]:
    for name in ("small", "grid"):
        yield from _spectral(name)


def _largest_eigenvalue(links: sp.csr_array) -> object:
    laplacian = csgraph.laplacian(links.astype(float), normed=True).tocsr()
    start = np.random.default_rng(0).normal(size=links.shape[0])
    return eigsh(laplacian, 1, which="LA", tol=1e-4, v0=start)


def _spectral(name: str) -> Iterator[Row]:
    import pygsp
    from sklearn.cluster import spectral_clustering

    links, x = (case := shapes.case(name)).links, case.x.astype(np.float64)
    graph, theirs, tools = (
        gk.Graph(links),
        pygsp.graphs.Graph(links, lap_type="normalized"),
        gk.spectral,
    )
    theirs.estimate_lmax("bounds")
    heat = pygsp.filters.Filter(theirs, lambda values: np.exp(-values))
    laplacian = partial(csgraph.laplacian, links.astype(float), normed=True)

    def propagated() -> np.ndarray:
        scales = (links.sum(1)[:, None] + 1) ** -0.5
        return scales * (links @ (scaled := scales * x) + scaled)

    yield Row("propagate", name, lambda: gk.propagate(graph, x), "SciPy", propagated)
    yield Row(
        "laplacian", name, lambda: tools.laplacian(graph), "SciPy", lambda: laplacian().tocsr()
    )
    ours = partial(tools.chebyshev_filter, graph, x, lambda values: np.exp(-values), lambda_max=2)
    yield Row("chebyshev_filter", name, ours, "PyGSP", lambda: heat.filter(x, order=30))
    # A bipartite component needs no iteration, so the second graph has triangles everywhere.
    wide = shapes.grid(30 if name == "small" else 150)
    wide = sp.csr_array(sp.triu(wide @ wide + wide, 1) > 0, dtype=np.float32)
    for size, matrix in ((name, links), (f"{wide.shape[0]:,} nodes, triangles", wide + wide.T)):
        yield Row(
            "largest_eigenvalue",
            size,
            partial(lambda a: tools.largest_eigenvalue(gk.Graph(a)), matrix),
            "SciPy",
            partial(_largest_eigenvalue, matrix),
        )
    yield Row("coarsen", name, lambda: tools.coarsen(graph, 4), *floor(2 * 3 * 8 * links.nnz))
    part = shapes.grid(15 if name == "small" else 45)
    size = f"{part.shape[0]:,} nodes"
    yield Row(
        "fourier_basis",
        size,
        lambda: tools.fourier_basis(gk.Graph(part)),
        "PyGSP",
        lambda: pygsp.graphs.Graph(part, lap_type="normalized").compute_fourier_basis(),
    )
    yield Row(
        "spectral_clustering",
        size,
        lambda: tools.spectral_clustering(gk.Graph(part), 7),
        "scikit-learn",
        lambda: spectral_clustering(part, n_clusters=7),
    )


GROUPS = (reading, encoding, models, using, links, whole_graphs, signals, spectral)
