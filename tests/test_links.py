"""Predicting links: splits that cannot leak, the losses, the scores and the recommendations."""

import json

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import torch
import torch.nn.functional as F
from graphs import random_adjacency, renormalized
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.metrics import average_precision_score, roc_auc_score

import gcnkit as gk
from gcnkit.estimators.links import recommending
from gcnkit.estimators.links.holdout import hold_out
from gcnkit.estimators.links.problem import LinkProblem
from gcnkit.estimators.links.recipes import PRESETS
from gcnkit.estimators.links.scoring import measures
from gcnkit.estimators.links.sides import find_sides
from gcnkit.features import Encoder
from gcnkit.graph.pairs import Universe, shared_neighbours, without
from gcnkit.sparse.dropout import Clock
from gcnkit.training.links import Ranking


@pytest.fixture(scope="module")
def circles():
    """Nodes link to those near them, and know their own place."""
    found = nx.random_geometric_graph(300, 0.11, seed=0)
    places = np.array([found.nodes[node]["pos"] for node in found])
    return gk.Graph(nx.to_scipy_sparse_array(found), places, [f"n{k}" for k in found])


@pytest.fixture(scope="module")
def fitted(circles):
    return gk.LinkPredictor(epochs=60).fit(circles)


def purchases(seed=0):
    """Users and items both count from 0, and each user buys within one of four tastes."""
    rng = np.random.default_rng(seed)
    users = rng.integers(120, size=900)
    return pd.DataFrame({"user_id": users, "item_id": rng.integers(15, size=900) * 4 + users % 4})


@pytest.mark.parametrize(("n_edges", "seed"), [(60, 0), (200, 1), (1200, 2)])
def test_no_pair_is_in_two_parts_or_left_in_the_graph(n_edges, seed):
    a = random_adjacency(30, n_edges, seed, directed=True)
    graph, linked = gk.Graph(a, directed=True), (a + a.T) > 0
    split = hold_out(graph, Universe.of(30, None), 0.1, 0.2, seed)
    pairs, truth = (np.concatenate(side) for side in zip(*split, strict=True))
    assert len({frozenset(pair) for pair in pairs.tolist()}) == len(pairs)
    assert (pairs[:, 0] != pairs[:, 1]).all()
    assert_array_equal(linked[tuple(pairs.T)], truth[:, 0])
    assert truth.sum() == linked.sum() / 2 < len(truth)
    held = split.test.nodes[split.test.truth[:, 0] > 0].T
    rest = without(graph, held).adjacency.toarray()
    assert not (rest + rest.T)[tuple(held)].any()
    assert np.count_nonzero(rest) == linked.sum() - held.size


def test_test_edges_have_no_part_in_the_model(circles):
    """Whether the graph has them or not, the vectors come out the same."""
    rows, columns = circles.adjacency.nonzero()
    held = np.stack([rows, columns])[:, ::20].astype(np.int32)
    rest, test = without(circles, held), tuple(circles.ids[end] for end in held)
    first, second = (
        gk.LinkPredictor("gnae", epochs=20).fit(graph, test=test, val=None, refit=False)
        for graph in (circles, rest)
    )
    assert_array_equal(first.embed(rest), second.embed(rest))
    assert first.metrics_["n_scored"] == circles.n_edges - rest.n_edges


def test_random_edges_cannot_be_predicted():
    low, high = (
        gk.LinkPredictor(epochs=40)
        .fit(gk.Graph(random_adjacency(600, 4000, 0)))
        .metrics_["interval"]
    )
    assert 0.4 < low < 0.53
    assert high < 0.6


@pytest.mark.parametrize("model", ["gae", "vgae"])
def test_the_loss_over_all_pairs_is_the_papers(model, monkeypatch):
    monkeypatch.setattr("gcnkit.training.links._BLOCK_PAIRS", 200)
    a, n = (random_adjacency(40, 70, 0) > 0) * 1.0, 40
    graph, recipe = gk.Graph(a), PRESETS[model].changed(negatives="all")
    problem = LinkProblem(graph, Encoder.fit(graph), universe := Universe.of(n, None))
    network = recipe.kind(recipe, problem.shape(recipe), [0])
    course = problem.course(recipe, network, hold_out(graph, universe, None, None, 0), [0])
    (lesson,) = course.lessons(0)
    ours, _ = lesson(network, Clock.start([0]))

    hat, (first, second) = torch.tensor(renormalized(a)), (weights := list(network.parameters()))
    z, divergence = hat @ (hat @ first[0].double()).relu() @ second[0].double(), 0
    if model == "vgae":
        posterior = torch.distributions.Normal(z[:, :16], z[:, 16:].exp())
        divergence = torch.distributions.kl_divergence(posterior, torch.distributions.Normal(0, 1))
        z, divergence = (
            posterior.mean + posterior.stddev * course._noise[0],
            divergence.sum() / n**2,
        )
    target = torch.tensor(a + np.eye(n))
    m = target.sum()
    loss = F.binary_cross_entropy_with_logits(z @ z.T, target, pos_weight=(n * n - m) / m)
    theirs = n * n / (2 * (n * n - m)) * loss + divergence
    assert ours.item() == pytest.approx(theirs.item(), rel=1e-5)
    for mine, other in zip(
        *(torch.autograd.grad(x.sum(), weights) for x in (ours, theirs)), strict=True
    ):
        assert_allclose(mine, other, atol=1e-4 * other.abs().max().item())


@pytest.mark.parametrize("seed", range(3))
def test_measures_match_scikit_learn(seed):
    rng = np.random.default_rng(seed)
    is_edge = np.arange(300) < 120
    scores = rng.normal(size=300) + is_edge
    error = Ranking().error(
        torch.tensor(scores)[None, :, None], torch.tensor(is_edge * 1.0)[:, None]
    )
    assert 1 - error.item() == pytest.approx(roc_auc_score(is_edge, scores))
    found = measures(tied := scores.round(), is_edge)
    assert found["auc"] == pytest.approx(roc_auc_score(is_edge, tied))
    assert found["average_precision"] == pytest.approx(average_precision_score(is_edge, tied))
    assert found["hits@10"] == np.mean([(tied[~is_edge] >= s).sum() < 10 for s in tied[is_edge]])


def test_shared_neighbours():
    a, weights = random_adjacency(40, 150, 0) > 0, np.linspace(1, 2, 40, dtype=np.float32)
    pairs = np.indices((40, 40), np.int32).reshape(2, -1)
    found = shared_neighbours(gk.Graph(a).adjacency, pairs, weights)
    assert_allclose(found.reshape(40, 40), a * weights @ a, rtol=1e-6)


@pytest.mark.parametrize("model", PRESETS)
def test_every_model_learns_and_survives_saving(model, circles, tmp_path):
    predictor = gk.LinkPredictor(model, epochs=40, learning_rate=0.03, scaling="standard").fit(
        circles
    )
    assert predictor.metrics_["auc"] > 0.8
    predictor.save(tmp_path / "m.gcn")
    loaded = gk.load(tmp_path / "m.gcn")
    assert loaded.recommend(circles).equals(predictor.recommend(circles))
    assert (loaded.metrics_, loaded.get_params()) == (
        predictor.metrics_,
        clone(predictor).get_params(),
    )


def test_recommendations_are_the_best_unlinked_pairs(circles, fitted):
    n, ids = circles.n_nodes, circles.ids
    chances = fitted.predict_proba(circles, ids.repeat(n), np.tile(ids, n)).reshape(n, n)
    assert_allclose(chances, chances.T, atol=1e-6)
    chances[(circles.adjacency.toarray() + np.eye(n)) > 0] = -1
    found = fitted.recommend(circles, k=5)
    assert_allclose(found.probability, -np.sort(-chances)[:, :5].ravel(), atol=1e-5)
    assert_allclose(
        found.probability,
        chances[tuple(map(ids.get_indexer, (found.source, found.target)))],
        atol=1e-5,
    )
    assert (
        fitted.recommend(circles, 5, ["n7"]).target.tolist()
        == found[found.source == "n7"].target.tolist()
    )
    assert len(fitted.recommend(circles, 10**6, "n7")) == (chances[7] >= 0).sum()


def test_a_shortlist_finds_nearly_the_same(circles, fitted, monkeypatch):
    exact = fitted.recommend(circles, k=3)
    monkeypatch.setattr(recommending, "MOST_EXACT_PAIRS", 0)
    monkeypatch.setattr(recommending, "SHORTLIST", 30)
    assert len(fitted.recommend(circles, k=3).merge(exact, on=["source", "target"])) > 0.95 * len(
        exact
    )


def test_a_large_ring_needs_no_square_array():
    nodes = np.arange(200_000)
    ring = gk.Graph.from_edges(nodes, np.roll(nodes, 1))
    model = gk.LinkPredictor("gae", epochs=2).fit(ring)
    assert model.notes_ == []
    assert len(model.recommend(ring, k=2)) == 400_000


def test_users_are_offered_items_only(cli, tmp_path):
    purchases().to_csv("bought.csv", index=False)
    printed = cli("links bought.csv --out run --top 3 --set epochs=60").printed
    assert "two sides, of 120 and 60 nodes" in printed
    cli("predict run --out again.csv -k 3")
    found = pd.read_csv("run/links.csv")
    assert found.equals(pd.read_csv("again.csv"))
    assert set(found.source.str[:4] + found.target.str[:4]) == {"useritem", "itemuser"}
    assert (
        found.source.str[8:].astype(int) % 4 == found.target.str[8:].astype(int) % 4
    ).mean() > 0.9
    metrics = json.loads((tmp_path / "run/metrics.json").read_text())
    assert metrics["auc"] > 0.8 > metrics["baselines"]["common_neighbours"]
    assert "The likeliest new links" in (tmp_path / "run/report.html").read_text("utf-8")

    purchases(1).head(4).to_csv("pairs.csv", index=False)
    cli("predict run --pairs pairs.csv --out scores.csv")
    assert pd.read_csv("scores.csv").source.tolist() == [
        f"user_id {k}" for k in purchases(1).user_id[:4]
    ]
    assert "gcnkit fit" in cli("explain run --node 1", fails=True).error


def test_sides_are_found_in_every_way():
    users, items = (purchases().to_numpy() + np.array([0, 120])).T
    listed, truth = gk.Graph.from_edges(users, items), np.arange(180) >= 120
    named = gk.Graph(listed.adjacency, nodes=pd.DataFrame({"kind": np.where(truth, "b", "a")}))
    for graph in (listed, gk.Graph(listed.adjacency), named):
        assert_array_equal(find_sides(graph, None), truth)
    assert find_sides(listed, False) is None
    assert find_sides(gk.Graph.from_networkx(nx.balanced_tree(2, 5)), None) is None


@pytest.mark.parametrize(
    ("settings", "parts", "message"),
    [
        ({}, {"test": 1.5}, "share of the edges"),
        ({}, {"test": (["n0"], ["nobody"])}, "nobody"),
        ({}, {"test": (["n0"], ["n1"]), "val": (["n1"], ["n0"])}, "share edges"),
        ({"model": "gnae", "negatives": "all"}, {}, "masking=0"),
        ({"sides": "kind"}, {}, "no node column 'kind'"),
    ],
)
def test_bad_requests(circles, settings, parts, message):
    with pytest.raises(gk.InputError, match=message):
        gk.LinkPredictor(**settings).fit(circles, **parts)


def test_tiny_and_complete_graphs():
    path = gk.Graph.from_edges(list("abc"), list("bcd"))
    model = gk.LinkPredictor(epochs=5).fit(path)
    assert model.metrics_ is None
    assert set(model.recommend(path, nodes="a").target) == {"c", "d"}
    with pytest.raises(gk.InputError, match="nothing to learn"):
        model.fit(gk.Graph(np.ones((9, 9))))
