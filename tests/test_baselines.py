"""What is particular to the baselines. test_estimators.py fits, saves and explains each of them."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import torch
from graphs import QUICK, planted, random_adjacency
from numpy.testing import assert_allclose, assert_array_equal

import gcnkit as gk
from gcnkit.features.walks import Walker, deepwalk
from gcnkit.training.neighbours import Smoothness
from gcnkit.training.schedule import Schedule


def test_label_propagation_reaches_the_harmonic_solution():
    a, y = random_adjacency(40, 200, seed=0), np.arange(15) % 3
    graph = gk.Graph(a)
    model = gk.NodeClassifier("label_propagation").fit(graph, dict(enumerate(y)))
    harmonic = np.linalg.solve((np.diag(a.sum(1)) - a)[15:, 15:], a[15:, :15] @ np.eye(3)[y])
    assert_allclose(model.predict_proba(graph)[15:], harmonic, atol=1e-4)


def test_smoothness_is_the_mean_over_the_edges():
    a, f = random_adjacency(30, 60, seed=0), torch.linspace(-2, 2, 90).sin().reshape(1, 30, 3)
    gaps = np.square(f[0].double().numpy()[:, None] - f[0].double().numpy()).sum(2)
    loss = Smoothness(gk.Graph(a).adjacency, Schedule(smoothness=3), [0], "cpu").loss(f)
    assert loss.item() == pytest.approx(3 * (a * gaps).sum() / a.sum(), rel=1e-5)


def test_walks_follow_the_weights():
    links = sp.csr_array(np.array([[0, 1e30, 0, 0], [0, 0, 1, 3], [0] * 4, [0] * 4], np.float32))
    walks = Walker(links).walk(np.zeros(4000), 4, np.random.default_rng(0))
    assert (walks[:, :2] == [0, 1]).all()
    assert_array_equal(walks[:, 2], walks[:, 3])
    assert np.mean(walks[:, 2] == 3) == pytest.approx(0.75, abs=0.02)


def test_deepwalk_repeats_and_places_newcomers(towns):
    assert_array_equal(deepwalk(towns.graph, 1), deepwalk(towns.graph, 1))
    model = gk.NodeClassifier("deepwalk").fit(gk.read_graph(towns.edges), towns.nodes.kind)
    more = pd.DataFrame({"source": ["new"] * 3, "target": ["n2", "n5", "n8"]})
    assert model.predict(gk.read_graph(pd.concat([more, towns.edges])), "new") == ["oak"]


def test_the_transductive_planetoid_learns_from_the_graph():
    case = planted(within=0.95)
    graph = case.with_nodes(case.nodes[["kind"]].assign(noise=case.nodes.d))
    assert case.accuracy(gk.NodeClassifier("planetoid").fit(graph, "kind").predict(graph)) > 0.9


def test_validation_chooses_a_baselines_settings_unless_they_are_given(towns):
    model = gk.NodeClassifier("ica").fit(towns.graph, "kind")
    assert model.search_.weight.tolist() == [1] + [0] * 11
    assert model.search_.val_error[0] == model.search_.val_error.min()
    assert len(gk.NodeClassifier(**model.best_params_).fit(towns.graph, "kind").search_) == 1


def test_a_learned_loop_weight_grows_where_neighbours_mislead():
    case = planted(within=0, signal=3)
    model = gk.NodeClassifier(**QUICK, loop_weight="learned", runs=2).fit(case.graph, "kind")
    assert model.loop_weights_.shape == (2, 2)
    assert model.loop_weights_.min() > 1.5


def test_triples_become_relation_nodes(write):
    text = "ann\tlikes\tjazz\nbob\tlikes\tjazz\nann\tplays\tjazz\nann\tlikes\tbob\n"
    graph = gk.read_graph(write("triples.tsv", text), relation=2)
    assert {tuple(sorted(edge)) for edge in graph.to_networkx().edges} == {
        ("ann", "likes (head)"), ("bob", "likes (head)"), ("ann", "plays (head)"),
        ("bob", "likes (tail)"), ("jazz", "likes (tail)"), ("jazz", "plays (tail)"),
    }  # fmt: skip
    assert_array_equal(graph.features.toarray(), np.eye(7, 4, k=-3))


def test_a_knowledge_graph_from_the_command_line(cli):
    kinds = np.resize(["city", "person"], 80)
    entities, relations = (
        [f"e{k}" for k in range(80)],
        np.where(kinds == "city", "lies in", "visited"),
    )
    pd.DataFrame({"head": entities, "relation": relations, "tail": "world"}).to_csv(
        "t.csv", index=False
    )
    pd.DataFrame({"id": entities, "kind": kinds})[:20].to_csv("l.csv", index=False)
    cli("fit t.csv --relation relation --labels l.csv --target kind --model gcn --out run")
    for files in ("", "t.csv"):
        cli(f"predict run {files} --out p.csv")
        assert_array_equal(pd.read_csv("p.csv", index_col="id").prediction[entities], kinds)
