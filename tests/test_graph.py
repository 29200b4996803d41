import networkx as nx
import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse as sp
from graphs import random_adjacency, renormalized
from numpy.testing import assert_allclose, assert_array_equal

import gcnkit as gk


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize(("n", "n_edges"), [(1, 2), (6, 30), (40, 25), (1500, 3_100_000)])
def test_any_edge_list_follows_the_rules(n, n_edges, directed, weighted):
    rng = np.random.default_rng(n)
    source, target = rng.integers(n, size=(2, n_edges))
    weight = rng.integers(4, size=n_edges) / 2 if weighted else None
    sums = np.bincount(source * n + target, weight, n * n).reshape(n, n) * (1 - np.eye(n))
    expected = sums if weighted else sums > 0
    expected = expected if directed else np.maximum(expected, expected.T)

    graph = gk.Graph.from_edges(source, target, weight, pd.DataFrame(index=range(n)), directed)
    assert_array_equal(graph.adjacency.toarray(), expected)
    assert graph.adjacency.has_canonical_format
    assert graph.n_edges == np.count_nonzero(expected) // (1 if directed else 2)
    listed = np.count_nonzero((source != target) & (weight != 0))
    if repeats := listed - np.count_nonzero(sums):
        assert f"Merged {repeats:,} repeated" in " ".join(graph.repairs)


@pytest.mark.parametrize("seed", range(3))
def test_propagate_matches_the_formula(seed):
    a, x = random_adjacency(30, 50, seed), np.random.default_rng(seed).normal(size=(30, 5))
    assert_allclose(gk.propagate(gk.Graph(a), x), renormalized(a) @ x, atol=1e-12)
    a = random_adjacency(30, 50, seed, directed=True)
    heard = a.T + np.eye(30)
    expected = heard / heard.sum(1, keepdims=True) @ x
    assert_allclose(gk.propagate(gk.Graph(a, directed=True), x), expected, atol=1e-12)


def test_one_changed_weight_is_noticed_as_asymmetry():
    a = random_adjacency(50, 200, 0)
    i, j = np.argwhere(a)[7]
    a[i, j] += 1
    assert_array_equal(gk.Graph(a).adjacency.toarray(), np.maximum(a, a.T))


def test_a_graph_shares_nothing_with_its_caller():
    a, x = sp.csr_array(np.eye(3, k=1) + np.eye(3, k=-1), dtype=np.float32), np.ones((3, 2), "f4")
    table = pd.DataFrame({"v": [1, 2, 3]})
    graph = gk.Graph(a, x, nodes=table)
    a.data[:], x[:], table.loc[0, "v"] = 9, 9, 9
    shown = graph.nodes
    shown["v"] = 9
    assert (graph.adjacency.max(), graph.features.max(), graph.nodes.v.max()) == (1, 1, 3)
    with pytest.raises(ValueError, match="read-only"):
        graph.adjacency.data[0] = 2


def test_networkx_both_ways():
    club = nx.karate_club_graph()
    graph = gk.Graph.from_networkx(club)
    assert_array_equal(graph.to_scipy().toarray(), nx.to_numpy_array(club))
    back = graph.to_networkx()
    assert dict(back.nodes(data=True)) == dict(club.nodes(data=True))
    assert nx.utils.edges_equal(back.edges(data="weight"), club.edges(data="weight"))


def test_pyg_both_ways():
    a, x = random_adjacency(20, 40, 0, directed=True), np.random.default_rng(0).random((20, 3))
    data = gk.Graph(a, x, directed=True, nodes=pd.DataFrame({"y": np.arange(20) % 3})).to_pyg()
    assert_array_equal(a[tuple(data.edge_index.numpy())], data.edge_weight)
    back = gk.Graph.from_pyg(data, directed=True)
    assert_array_equal(back.adjacency.toarray(), a)
    assert_allclose(back.features, x, rtol=1e-6)
    assert back.nodes.y.tolist() == data.y.tolist()


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_data_frames(frame):
    edges = frame({"from": ["b", "a"], "to": ["c", "b"], "weight": [2, 1]})
    nodes = frame({"id": ["c", "b", "a"], "x": [3, 2, 1]})
    by_column = gk.Graph.from_edges(edges["from"], edges["to"], edges["weight"], nodes)
    for graph in (gk.read_graph(edges, nodes), by_column):
        assert graph.nodes.x.to_dict() == {"c": 3, "b": 2, "a": 1}
        assert graph.adjacency.toarray().tolist() == [[0, 2, 0], [2, 0, 1], [0, 1, 0]]


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: gk.Graph(np.ones((2, 3))), "square"),
        (lambda: gk.Graph(np.ones((2, 2)), np.ones((3, 1))), "one row for each"),
        (lambda: gk.Graph(np.ones((2, 2)), ids=["a", "a"]), "repeats the id"),
        (lambda: gk.Graph.from_edges([1, 2], [3]), "2 sources, 1 target"),
        (lambda: gk.Graph.from_edges([], []), "no nodes"),
        (lambda: gk.Graph.from_edges([1, 1], [2, 2], [3e38, 3e38]), "add up"),
        (lambda: gk.propagate(gk.Graph(np.ones((2, 2))), [1, 2, 3]), "has 2 nodes"),
        (lambda: gk.propagate(gk.Graph(np.ones((2, 2))), [1, 2], "renormalised"), "Did you mean"),
    ],
)
def test_refusals(make, message):
    with pytest.raises(gk.InputError, match=message):
        make()


def test_a_notebook_shows_a_summary_in_which_names_stay_text():
    graph = gk.Graph(np.eye(3, k=1), nodes=pd.DataFrame({"<b>": [1, 2, 3]}))
    assert "3 nodes, 2 edges" in repr(graph)
    assert "(&lt;b&gt;)" in graph._repr_html_()
