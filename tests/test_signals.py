"""Signals on one graph: coarsening, the three filters, and classifying."""

import numpy as np
import pandas as pd
import pytest
import torch
from graphs import random_adjacency, scaled
from numpy.testing import assert_allclose, assert_array_equal
from scipy.interpolate import BSpline

import gcnkit as gk
from gcnkit.datasets import pixel_graph
from gcnkit.estimators.signals.problem import SignalEncoder, SignalProblem
from gcnkit.estimators.signals.recipes import PRESETS
from gcnkit.estimators.tasks import Classes
from gcnkit.nn.signals import FILTERS
from gcnkit.spectral import Coarsening, coarsen
from gcnkit.training import checkpoints

GRID = pixel_graph(6, 4)


def textures(n=160, seed=0):
    """Noise that is smooth along the edges, or rough."""
    noise, y = np.random.default_rng(seed).normal(size=(n, 36)), np.arange(n) % 2
    values = noise + np.where(y, 2, -2)[:, None] * gk.propagate(GRID, noise.T, "first_order_term").T
    return values / values.std(1, keepdims=True), y


def test_a_lone_node_is_its_own_cluster_and_padding_never_wins():
    found = coarsen(gk.Graph.from_edges(["a"], ["b"], nodes=pd.DataFrame(index=[*"abc"])), 1)
    a, b, c = found.clusters()
    assert a == b != c
    for how, expected in {"max": [-1, -5], "mean": [-2, -5], "min": [-3, -5]}.items():
        assert found.pool([-1, -3, -5], how)[[a, c]].tolist() == expected


def test_the_binary_tree_order():
    path = gk.Graph.from_edges(range(4), range(1, 5))
    orders = Coarsening(path, [np.array([0, 0, 1, 2, 2]), np.array([0, 1, 0])]).orders
    assert [order.tolist() for order in orders] == [
        [0, 1, 3, 4, 2, -1, -1, -1],
        [0, 2, 1, -1],
        [0, 1],
    ]


@pytest.mark.parametrize("seed", range(4))
def test_a_level_is_a_maximal_matching_that_keeps_the_weights(seed):
    a = random_adjacency(50, 70, seed)
    found = coarsen(gk.Graph(a), 1, seed)
    members = np.eye(found.graphs[1].n_nodes)[found.clusters()]
    merged, sizes = members.T @ a @ members, members.sum(0)
    assert_array_equal(sizes, 1 + (merged.diagonal() > 0))
    assert not merged[sizes == 1][:, sizes == 1].any()
    assert_allclose(found.graphs[1].adjacency.toarray(), merged - np.diag(merged.diagonal()))


@pytest.mark.parametrize("pooling", ["max", "mean"])
@pytest.mark.parametrize("kind", FILTERS)
def test_the_network_matches_its_formula(kind, pooling):
    a, x = (
        random_adjacency(14, 40, 0),
        np.random.default_rng(0).normal(size=(5, 14, 2)).astype("f4"),
    )
    recipe = PRESETS["chebnet"].changed(
        filter=kind, pooling=pooling, hidden=3, hops=4, pool_size=2, dense=(), scaling="none"
    )
    encoder = SignalEncoder.fit(gk.Graph(a), x, 0)
    problem = SignalProblem(x, encoder, Classes([0, 1]))
    network = recipe.kind(recipe, problem.shape(recipe), [0])
    ours = problem.examples(recipe).view(np.arange(5)).run(network)[0]

    values, vectors = np.linalg.eigh(np.eye(14) - scaled(a))
    knots = np.r_[[0] * 4, values[-1] / 2, [values[-1]] * 4]
    basis = {
        "chebyshev": np.polynomial.chebyshev.chebvander(values - 1, 4),
        "spline": BSpline(knots, np.eye(5), 3)(values.clip(0)),
        "non_parametric": np.eye(14),
    }[kind]
    weights = [layer.weights[0] for layer in network.layers]
    gains = (torch.tensor(basis) @ weights[0].double().view(-1, 6)).view(14, 2, 3)
    u, clusters = torch.tensor(vectors), encoder.levels(1).clusters()
    maps = torch.einsum("nf,fio,mf,smi->son", u, gains, u, torch.tensor(x).double()).relu()
    reduce = torch.amax if pooling == "max" else torch.mean
    pooled = torch.stack([reduce(maps[:, :, clusters == k], 2) for k in np.unique(clusters)], 2)
    theirs = pooled.flatten(1) @ weights[1][0].double()
    assert_allclose(ours.detach(), theirs.detach(), atol=1e-4)
    for pair in zip(
        *(torch.autograd.grad(out.sin().sum(), weights) for out in (ours, theirs)), strict=True
    ):
        assert_allclose(*pair, atol=1e-3)


@pytest.mark.parametrize("kind", FILTERS)
def test_learning_and_saving(kind, tmp_path):
    model = gk.SignalClassifier(
        GRID, "chebnet", filter=kind, hidden=8, epochs=30, learning_rate=0.01
    )
    model.fit(*textures(), train=range(160)).save(tmp_path / "m.gcn")
    signals, y = textures(seed=1)
    assert model.score(signals, y) > 0.85
    shuffled = pd.DataFrame(signals).iloc[:, ::-1]
    assert_allclose(
        gk.load(tmp_path / "m.gcn").predict_proba(shuffled), model.predict_proba(signals), atol=1e-6
    )
    with pytest.raises(gk.InputError, match=r"must be \(samples, 36\)"):
        model.predict(signals[:, 1:])


def test_a_stopped_fit_resumes_to_the_same_model(tmp_path, monkeypatch):
    def stop_halfway(share):
        if share > 0.5:
            raise KeyboardInterrupt

    def fit(**more):
        model = gk.SignalClassifier(GRID, "chebnet", epochs=6, optimizer="momentum")
        return model.fit(*textures(), train=range(160), **more).predict_proba(textures()[0])

    monkeypatch.setattr(checkpoints, "SECONDS_APART", 0)
    with pytest.raises(KeyboardInterrupt):
        fit(checkpoints=tmp_path, progress=stop_halfway)
    shares = []
    assert_array_equal(fit(checkpoints=tmp_path, progress=shares.append), fit())
    assert 0.3 < shares[0] < 0.6


def test_the_pixel_graph_is_the_papers():
    assert pixel_graph().n_edges == 3198


def test_the_command(cli, tmp_path):
    (signals, y), edges = textures(), GRID.adjacency.tocoo()
    pd.DataFrame({"source": edges.row, "target": edges.col}).to_csv("edges.csv", index=False)
    pd.DataFrame(signals).assign(kind=y).to_csv("signals.csv", index=False)
    np.save("x.npy", signals), np.save("y.npy", y)
    quick = "--model chebnet --set epochs=10"
    cli(f"signals edges.csv signals.csv --target kind --out run {quick}")
    cli(f"signals edges.csv x.npy --labels y.npy --out other --no-report {quick}")
    cli("predict run x.npy --out again.csv")
    first, *others = map(pd.read_csv, ("run/predictions.csv", "other/predictions.csv", "again.csv"))
    for other in others:
        assert_allclose(other, first, atol=1e-4)
    assert "160 signals on 36 nodes" in (tmp_path / "run/report.html").read_text("utf-8")
