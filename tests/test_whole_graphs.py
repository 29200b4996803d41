"""Many graphs: reading them, pooling them, and learning a label for each."""

import json
import zipfile

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import GridSearchCV, cross_val_score

import gcnkit as gk
from gcnkit.estimators.graphs.recipes import PRESETS
from gcnkit.features.fields import receptive_fields
from gcnkit.features.subtrees import colours
from gcnkit.nn.readouts import POOLINGS, by_attention
from gcnkit.sparse.operator import Operator

QUICK = {"epochs": 25, "batch_size": 16}


def shapes(n=90, seed=0):
    """Trees and rings of any size, in a random order of nodes."""
    rng, graphs = np.random.default_rng(seed), []
    for k, size in enumerate(rng.integers(5, 14, n).tolist()):
        shape = nx.cycle_graph(size) if k % 2 else nx.random_labeled_tree(size, seed=k + seed)
        graph = nx.Graph()
        graph.add_nodes_from(
            (v, {"tint": "rg"[rng.integers(2)]}) for v in rng.permutation(size).tolist()
        )
        graph.add_edges_from((u, v, {"bond": "ab"[rng.integers(2)]}) for u, v in shape.edges)
        graphs.append(graph)
    return graphs, np.where(np.arange(n) % 2, "ring", "tree")


def tables(graphs, y):
    edges = [
        (f"g{k}", u, v, d["bond"]) for k, g in enumerate(graphs) for u, v, d in g.edges(data=True)
    ]
    nodes = [
        (f"g{k}", v, d["tint"], y[k]) for k, g in enumerate(graphs) for v, d in g.nodes(data=True)
    ]
    return (
        pd.DataFrame(edges, columns=["graph_id", "source", "target", "bond"]),
        pd.DataFrame(nodes, columns=["graph_id", "id", "tint", "shape"]),
    )


@pytest.mark.parametrize("how", [*POOLINGS, "attention"])
def test_readouts_and_their_gradients(how):
    torch.manual_seed(0)
    groups, x = np.array([2, 0, 0, 1, 2, 2, 0]), torch.randn(2, 7, 11, requires_grad=True)
    dense = {
        "mean": lambda rows: rows.mean(1),
        "sum": lambda rows: rows.sum(1),
        "max": lambda rows: rows.amax(1),
        "min": lambda rows: rows.amin(1),
        "attention": lambda rows: (rows[:, :, :1].softmax(1) * rows).sum(1),
    }[how]
    pool = POOLINGS.get(how, lambda operator, rows: by_attention(operator, rows, rows[:, :, :1]))
    ours = pool(Operator.grouping(groups), x)
    theirs = torch.stack([dense(x.double()[:, groups == k]) for k in range(3)], 1)
    assert_allclose(ours.detach(), theirs.detach(), atol=1e-6)
    assert_allclose(
        *(torch.autograd.grad(out.sin().sum(), x)[0] for out in (ours, theirs)), atol=1e-5
    )


def test_colours_split_nodes_as_networkx_does():
    graph = nx.gnm_random_graph(60, 70, seed=0)
    nx.set_node_attributes(graph, "same", "start")
    *_, ours = colours(nx.to_scipy_sparse_array(graph), np.zeros((60, 1), np.float32), 2)
    theirs = nx.weisfeiler_lehman_subgraph_hashes(graph, node_attr="start", iterations=2)
    assert_array_equal(
        pd.factorize(ours)[0], pd.Series([theirs[v][-1] for v in graph]).factorize()[0]
    )


def test_a_receptive_field_grows_by_rings_and_is_padded():
    links = gk.Graph.from_edges([0, 1, 1, 3], [1, 2, 3, 4]).adjacency
    (fields,) = receptive_fields(links, np.zeros((5, 1), np.float32), np.array([0, 5]), 6, 6)
    assert fields[:2].tolist() == [[1, 3, 0, 2, 4, -1], [3, 1, 4, 0, 2, -1]]
    assert (fields[5] == -1).all()


@pytest.mark.parametrize("model", [*PRESETS, "auto"])
def test_every_model_learns_and_treats_each_graph_alone(model, tmp_path):
    (graphs, y), (others, truth) = shapes(), shapes(30, seed=1)
    settings = QUICK | {"epochs": 60} if model in ("wl", "mlp") else QUICK
    if model == "patchy_san":  # whose fields list nodes, but not the edges among them
        settings = settings | {"features": "own+structure"}
    fitted = gk.GraphClassifier(model, **settings).fit(graphs, y, range(70), range(70, 90))
    assert fitted.score(others, truth) > 0.75
    fitted.save(tmp_path / "m.gcn")
    chances, loaded = fitted.predict_proba(others), gk.load(tmp_path / "m.gcn")
    assert_allclose(loaded.predict_proba(others[::-1])[::-1], chances, atol=1e-5)
    assert_allclose(loaded.predict_proba(others[3:4]), chances[3:4], atol=1e-5)
    assert len(loaded.embed(others)) == 30


@pytest.mark.parametrize("model", ["ggnn", "mpnn"])
def test_messages_depend_on_the_edges_features(model):
    """Both classes have two edges of each kind at every other node; only the far ends differ."""
    graphs = []
    for k in range(64):
        graph = nx.path_graph(4)
        nx.set_node_attributes(graph, dict(enumerate("xyzx" if k % 2 else "xzyx")), "tint")
        nx.set_edge_attributes(graph, dict(zip(graph.edges, "aab", strict=True)), "bond")
        graphs.append(graph)
    y = np.arange(64) % 2
    assert gk.GraphClassifier(model, **QUICK).fit(graphs, y, range(64)).score(graphs, y) == 1


def test_regression_and_scikit_learn():
    graphs, y = shapes()
    sizes = [len(graph) + 3.0 * (kind == "ring") for graph, kind in zip(graphs, y, strict=True)]
    regressor = gk.GraphRegressor("gcn", **QUICK).fit(graphs, sizes)
    assert regressor.metrics_["score"] > 0.8 > 0.1 > regressor.compare(graphs)["constant"]
    assert cross_val_score(gk.GraphClassifier("wl"), graphs, y, cv=3).min() > 0.85
    read, labels = gk.read_graphs(*tables(graphs, y), target="shape")
    search = GridSearchCV(gk.GraphClassifier("wl"), {"learning_rate": [1e-7, 0.05]}, cv=2)
    assert search.fit(read, labels).best_params_ == {"learning_rate": 0.05}


def tu_zip(path, graphs, y):
    union = nx.disjoint_union_all(graphs)
    edges = list(union.to_directed().edges(data="bond"))
    files = {
        "A": [f"{u + 1}, {v + 1}" for u, v, _ in edges],
        "edge_labels": ["ab".index(bond) for *_, bond in edges],
        "graph_indicator": np.arange(len(graphs)).repeat(list(map(len, graphs))) + 1,
        "node_labels": ["rg".index(tint) for _, tint in union.nodes(data="tint")],
        "graph_labels": np.where(y == "ring", 1, -1),
    }
    with zipfile.ZipFile(path, "w") as archive:
        for name, rows in files.items():
            archive.writestr(f"S//S_{name}.txt", "\r\n".join(map(str, rows)))
    return path


def test_every_form_gives_the_same_graphs(tmp_path):
    graphs, y = shapes(8)
    edges, nodes = tables(graphs, y)
    edges.sample(frac=1, random_state=0).to_csv(tmp_path / "e.csv", index=False, sep=";")
    zipfile.ZipFile(tu_zip(tmp_path / "s.zip", graphs, y)).extractall(tmp_path / "tu")
    labels = pd.DataFrame({"graph": [f"g{k}" for k in range(8)], "label": y})
    for read, found in (
        gk.read_graphs(tmp_path / "e.csv", nodes, target="Shape"),
        gk.read_graphs(edges, nodes.drop(columns="shape"), labels=labels),
        gk.read_graphs(tmp_path / "s.zip"),
        gk.read_graphs(tmp_path / "tu"),
    ):
        assert_array_equal(pd.factorize(found)[0], pd.factorize(y)[0])
        assert read.union.nodes.shape[1] == 1 == read.union.edges.attributes.shape[1]
        for ours, theirs in zip(read, graphs, strict=True):
            assert_array_equal(ours.adjacency.toarray(), nx.to_numpy_array(theirs))


def test_molecules():
    read, y = gk.read_graphs(pd.DataFrame({"SMILES": [" c1ccccc1O", "C"], "logS": [0.5, 2]}))
    assert [(graph.n_nodes, graph.n_edges) for graph in read] == [(7, 7), (1, 0)]
    assert read[0].nodes.element.tolist() == [*"CCCCCCO"]
    assert y.tolist() == [0.5, 2]
    with pytest.raises(gk.InputError, match="data row 2 is 'C1', not a molecule"):
        gk.read_graphs(pd.DataFrame({"smiles": ["C", "C1"]}))


def test_bad_graphs():
    edges, nodes = tables(*shapes(4))
    with pytest.raises(gk.InputError, match="which graph"):
        gk.read_graphs(edges.drop(columns="graph_id"))
    with pytest.raises(gk.InputError, match="varies within the graph"):
        gk.read_graphs(edges, nodes, target="tint")
    with pytest.raises(gk.InputError, match="Expected a list"):
        gk.GraphClassifier().fit(nx.path_graph(3), [0, 1, 0])


def test_the_command(cli, tmp_path):
    for name, table in zip(("edges", "nodes"), tables(*shapes()), strict=True):
        table.to_csv(f"{name}.csv", index=False)
    cli("graphs edges.csv --nodes nodes.csv --target shape --model wl --out run")
    metrics = json.loads((tmp_path / "run/metrics.json").read_text())
    assert metrics["score"] > 0.9 > metrics["baselines"]["constant"]
    assert "shape" not in metrics["columns"]
    assert "graphs, coloured by prediction" in (tmp_path / "run/report.html").read_text("utf-8")
    cli("predict run edges.csv --nodes nodes.csv --out again.csv")
    assert pd.read_csv("again.csv").equals(pd.read_csv("run/predictions.csv"))
    cli("embed run edges.csv --nodes nodes.csv --out vectors.csv")
    assert pd.read_csv("vectors.csv").id.tolist() == [f"g{k}" for k in range(90)]
    assert "--target" in cli("graphs edges.csv --out run", fails=True).error
