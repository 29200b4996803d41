import multiprocessing
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import torch
from graphs import QUICK, planted, renormalized, scaled
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

import gcnkit as gk
from gcnkit.estimators.labels import Subjects
from gcnkit.estimators.nodes.recipes import PRESETS
from gcnkit.estimators.user_splits import split_by

TRAIN, VAL, TEST = ([f"n{i}" for i in range(*bounds)] for bounds in ((60,), (60, 120), (120, 300)))


BLIND = ("mlp", "manireg", "semiemb", "planetoid_inductive")  # to the graph, once trained


def fit(graph, y="kind", **settings):
    return gk.NodeClassifier(**QUICK | settings).fit(graph, y)


def on_split(towns, y=None, **settings):
    graph = towns.with_nodes(towns.nodes.drop(columns="kind"))
    y = towns.truth if y is None else y
    return gk.NodeClassifier(**settings).fit(graph, y, TRAIN, VAL)


@pytest.mark.parametrize("model", ["auto", *PRESETS])
def test_every_model_learns_and_survives_saving(towns, model, tmp_path):
    fitted = gk.NodeClassifier(model, epochs=60, learning_rate=0.03).fit(towns.graph, "kind")
    probabilities = fitted.predict_proba(towns.graph)
    assert_allclose(probabilities.sum(1), 1, rtol=1e-5)
    assert towns.accuracy(fitted.predict(towns.graph)) > (0.5 if model in BLIND else 0.85)
    some = ["n9", "n2", "n9"]
    assert_allclose(fitted.predict_proba(towns.graph, some), probabilities[[9, 2, 9]], atol=1e-5)
    assert_allclose(
        fitted.embed(towns.graph, some), fitted.embed(towns.graph)[[9, 2, 9]], atol=1e-4
    )
    assert fitted.explain(towns.graph, "n5").prediction == fitted.predict(towns.graph, "n5")[0]

    fitted.save(tmp_path / "m.gcn")
    loaded = gk.load(tmp_path / "m.gcn")
    assert_array_equal(loaded.predict_proba(towns.with_nodes(towns.nodes)), probabilities)
    assert (loaded.get_params(), loaded.metrics_) == (fitted.get_params(), fitted.metrics_)


def test_every_form_of_y_gives_the_same_model(towns):
    known, expected = towns.nodes.kind.dropna(), fit(towns.graph).predict_proba(towns.graph)
    listed = [kind if kind == kind else None for kind in towns.nodes.kind]
    for y in (listed, known[::-1], known.to_dict(), known.astype("category")):
        assert_array_equal(fit(towns.graph, y).predict_proba(towns.graph), expected)
    numbered = fit(towns.graph, towns.nodes.kind.map({"ash": 3, "elm": 10, "oak": 20}).to_numpy())
    assert repr(numbered.classes_.tolist()) == "[3, 10, 20]"


@pytest.mark.parametrize("model", ["gcn", "auto"])
def test_no_label_outside_train_and_val_is_read(towns, model):
    other = np.where(np.arange(300) < 120, towns.truth, "fir")
    first, second = (on_split(towns, y, model=model, epochs=30) for y in (None, other))
    assert_array_equal(first.predict_proba(towns.graph), second.predict_proba(towns.graph))


def test_validation_labels_are_never_fitted(towns):
    other = np.where(np.arange(300) < 60, towns.truth, np.roll(towns.truth, 1))
    first, second = (on_split(towns, y, **QUICK, early_stopping=False) for y in (None, other))
    assert_array_equal(first.predict_proba(towns.graph), second.predict_proba(towns.graph))
    assert first.history_.val_loss.iloc[-1] < second.history_.val_loss.iloc[-1]


def test_a_run_equals_a_single_fit_with_its_own_stopping(towns):
    settings = {"model": "gcn", "learning_rate": 0.1}
    together = on_split(towns, **settings, runs=3, random_state=5)
    alone = [on_split(towns, **settings, random_state=5 + run) for run in range(3)]
    assert together.history_.groupby("run").size().nunique() > 1
    for run, single in enumerate(alone):
        own = together.history_.query(f"run == {run}").drop(columns="run")
        assert_allclose(own, single.history_.drop(columns="run"), atol=1e-4)
    mean = np.mean([single.predict_proba(towns.graph) for single in alone], axis=0)
    assert_allclose(together.predict_proba(towns.graph), mean, atol=1e-4)


def test_the_papers_recipe_matches_plain_pytorch(towns):
    """Loss, penalty, Adam and the stopping rule, without dropout."""
    from gcnkit.nn.layers import Initializer

    model = on_split(
        towns, model="gcn", dropout=0, input_dropout=0, scaling="none", learning_rate=0.1
    )
    init, y = Initializer([0]), torch.arange(300) % 3
    weights = [
        init.glorot(*shape)[0].detach().double().requires_grad_() for shape in ((4, 16), (16, 3))
    ]
    a = torch.tensor(renormalized(towns.graph.adjacency.toarray().astype(float)))
    x, optimizer = (
        torch.tensor(towns.nodes[list("abcd")].to_numpy()),
        torch.optim.Adam(weights, 0.1),
    )

    def loss(rows):
        outputs = a @ (a @ x @ weights[0]).relu() @ weights[1]
        penalty = 5e-4 * weights[0].square().sum() / 2
        return torch.nn.functional.cross_entropy(outputs[rows], y[rows]) + penalty, outputs

    losses = []
    while len(losses) < 12 or losses[-1] <= np.mean(losses[-11:-1]):
        optimizer.zero_grad()
        loss(slice(60))[0].backward()
        optimizer.step()
        losses.append(loss(slice(60, 120))[0].item())
    assert len(model.history_) == len(losses) < 200
    assert_allclose(
        model.predict_proba(towns.graph), loss(slice(60))[1].softmax(1).detach(), atol=1e-3
    )


def test_correct_and_smooth_matches_its_formula(towns):
    base, full = (on_split(towns, model=name, epochs=20) for name in ("mlp", "correct_and_smooth"))
    s, z = scaled(towns.graph.adjacency.toarray().astype(float)), base.predict_proba(towns.graph)
    spread = 0.2 * np.linalg.inv(np.eye(300) - 0.8 * s)
    known, errors = np.eye(3)[np.arange(60) % 3], np.zeros((300, 3))
    errors[:60] = known - z[:60]
    far = spread @ errors
    z = z + far / np.abs(far).sum(1, keepdims=True).clip(1e-9) * np.abs(errors[:60]).sum(1).mean()
    z[:60] = known
    expected = (spread @ z).clip(0)
    assert_allclose(full.predict_proba(towns.graph), expected / expected.sum(1)[:, None], atol=1e-3)


def test_a_grown_graph_and_a_featureless_newcomer(towns):
    model = fit(towns.with_nodes(towns.nodes[["kind"]]))
    more = pd.DataFrame({"source": ["new"] * 4, "target": ["n2", "n5", "n8", "n11"]})
    edges = pd.concat([more, towns.edges])
    grown = gk.Graph.from_edges(edges.source, edges.target)  # which also reorders the nodes
    assert model.predict(grown, ["new"]).tolist() == ["oak"]
    assert towns.accuracy(model.predict(grown, towns.nodes.index)) > 0.85


def test_another_graph_of_the_same_size_reuses_nothing(towns):
    other, model = planted(seed=1), gk.NodeClassifier(epochs=50).fit(towns.graph, "kind")
    shifted = other.with_nodes(
        other.nodes.assign(a=other.nodes.c, b=other.nodes.a, c=other.nodes.b)
    )
    expected = np.roll(other.truth, -1)
    assert np.mean(model.predict(shifted) == expected) > 0.8


def test_regression(towns):
    truth = 1000 + 50 * gk.propagate(towns.graph, towns.nodes.a)
    y = np.where(towns.nodes.kind.notna(), truth, np.nan)
    model = gk.NodeRegressor(ignore="kind").fit(towns.graph, y)
    r2 = 1 - np.mean((model.predict(towns.graph) - truth) ** 2) / truth.var()
    assert model.score(towns.graph, truth) == pytest.approx(r2, abs=1e-4)
    assert min(r2, model.metrics_["score"]) > 0.7


def test_several_labels_in_any_form(towns):
    flags = pd.DataFrame({"bright": towns.nodes.d > 0, "tall": towns.truth == "oak"})
    lists = [list(flags.columns[row]) for row in flags.to_numpy()]
    models = [gk.NodeClassifier(ignore="kind").fit(towns.graph, y) for y in (flags, lists)]
    assert models[0].classes_.tolist() == ["bright", "tall"]
    assert (models[0].predict(towns.graph) == flags.to_numpy()).mean() > 0.9
    assert_array_equal(*(model.predict_proba(towns.graph) for model in models))


def test_direction_has_weights_of_its_own():
    rng, n = np.random.default_rng(0), 400
    x, receiver = rng.normal(size=n), rng.permutation(n)
    links, y = sp.csr_array((np.ones(n), (np.arange(n), receiver))), x[receiver] > 0
    scores = [
        gk.NodeClassifier("residual_gcn", hidden=16).fit(gk.Graph(links, x, directed=d), y).metrics_
        for d in (True, False)
    ]
    assert scores[0]["score"] > 0.9 > 0.82 > scores[1]["score"]


def test_weights_and_edge_attributes_are_used():
    rng, n = np.random.default_rng(0), 300
    source, target, y = np.arange(n).repeat(6), rng.integers(n, size=6 * n), np.arange(n) % 2
    same = y[source] == y[target]
    weighted = gk.Graph.from_edges(source, target, np.where(same, 1, 0.01))
    assert fit(weighted, y).metrics_["score"] > 0.9
    rating = pd.DataFrame({"rating": y[source] + y[target] - 1})
    rated = gk.Graph.from_edges(source, target, edge_attributes=rating)
    model = fit(rated, y)
    assert model.metrics_["score"] > 0.9
    assert model.explain(rated, 0).features.feature[0] == "edge rating"


def test_explain_names_what_drove_the_prediction():
    rng = np.random.default_rng(0)
    filler = [" ".join(rng.choice(list("abcdefghij"), 3)) for _ in range(200)]
    spam = rng.random(200) < 0.5
    texts = pd.DataFrame(
        {"post": [f"{t} {'prize' if s else 'hello'}" for t, s in zip(filler, spam, strict=True)]}
    )
    nodes = pd.concat([texts, pd.DataFrame({"post": [None] * 200})], ignore_index=True)
    graph = gk.Graph.from_edges(range(200), range(200, 400), nodes=nodes)
    found = fit(graph, np.tile(spam, 2)).explain(graph, 200 + spam.argmax())
    assert found.features.feature[0] == "post: prize"
    assert found.neighbours.to_numpy().tolist() == [[spam.argmax(), 1]]


@pytest.mark.parametrize("column", ["named", "day", "group"])
def test_the_users_own_split(towns, column):
    nodes = towns.nodes.assign(
        kind=towns.truth,
        named=np.repeat(["Train", "validation", "TEST"], [210, 45, 45]),
        day=pd.date_range("2020-01-01", periods=300).strftime("%d/%m/%Y"),
        group=[f"school {k // 15}" for k in range(300)],
    )
    masks, _ = split_by(Subjects(nodes), column, "kind")
    assert [mask.sum() for mask in masks.values()] == [210, 45, 45]
    if column == "group":
        assert all(mask.reshape(20, 15).std(1).max() == 0 for mask in masks.values())
    else:
        assert (masks["train"][:210].all(), masks["test"][255:].all()) == (True, True)


def test_scikit_learns_conventions(towns):
    model = gk.NodeClassifier(**QUICK, hidden=[8, 8])
    assert clone(model).get_params() == model.get_params()
    with pytest.raises(NotFittedError):
        model.predict(towns.graph)
    model.set_params(epochs=3).fit(towns.graph, "kind")
    assert list(model.history_) == ["run", "epoch", "train_loss", "val_loss"]
    assert (len(model.history_), model.embed(towns.graph).shape) == (3, (300, 8))
    assert "95% interval" in model._repr_html_()


@pytest.mark.parametrize(
    ("settings", "arguments", "message"),
    [
        ({"model": "gnc"}, {}, "no model 'gnc'"),
        ({"dropout": 1}, {}, "`dropout` must be"),
        ({"hidden": (16, 0)}, {}, "`hidden` must be"),
        ({"hidden": 10**9}, {}, "needs about .* GB"),
        ({"ignore": "e"}, {}, "no node column 'e'"),
        ({}, {"y": "knid"}, "Did you mean 'kind'"),
        ({}, {"y": ["ash", "elm"]}, "2 values, but there are 300"),
        ({}, {"y": {"n0": "ash", "zz": "elm"}}, "'zz'"),
        ({}, {"y": pd.Series(["ash", "elm"] * 150)}, "index of y"),
        ({}, {"train": [0, 1, 2]}, "ids look like 'n0'"),
        ({}, {"train": TRAIN, "val": TRAIN[:3]}, "share 3 nodes"),
    ],
)
def test_refusals(towns, settings, arguments, message):
    with pytest.raises(gk.InputError, match=message):
        gk.NodeClassifier(**QUICK | settings).fit(towns.graph, **{"y": "kind"} | arguments)


def probabilities(seed):
    graph = planted().graph
    return gk.NodeClassifier(epochs=20, random_state=seed).fit(graph, "kind").predict_proba(graph)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_seed_repeats_in_threads_and_processes():
    threads = torch.get_num_threads()
    expected = [probabilities(seed) for seed in (0, 1, 0)]
    assert not np.array_equal(expected[0], expected[1])
    with ThreadPoolExecutor(3) as pool:
        assert_array_equal(list(pool.map(probabilities, (0, 1, 0))), expected)
    assert torch.get_num_threads() == threads
    with multiprocessing.Pool(1) as pool:
        assert_array_equal(pool.apply_async(probabilities, [1]).get(120), expected[1])


def test_a_time_limit_ends_training(towns, monkeypatch):
    ticks = iter(range(10**9))
    monkeypatch.setattr(time, "monotonic", lambda: next(ticks))
    model = on_split(towns, model="gcn", epochs=10**6, early_stopping=False, time_limit=50)
    assert 30 < len(model.history_) <= 50


@pytest.mark.parametrize("model", ["auto", *PRESETS])
@pytest.mark.parametrize("form", ["featureless", "directed", "attributes", "edgeless"])
def test_every_model_on_every_kind_of_graph_and_task(form, model, tmp_path):
    case = planted(45, labelled=1)
    edges = case.edges[: 0 if form == "edgeless" else 60]
    graph = gk.Graph.from_edges(
        edges.source,
        edges.target,
        np.arange(len(edges)) + 1.0,
        case.nodes[[] if form == "featureless" else list("abcd")],
        form == "directed",
        edge_attributes=pd.DataFrame({"size": np.arange(60) % 7}) if form == "attributes" else None,
    )
    settings = {"epochs": 3, "hidden": 8} | (
        {"runs": 1, "effort": "low"} if model == "auto" else {}
    )
    sets = [[name, "all"] for name in case.truth]
    tasks = (
        (gk.NodeClassifier, case.truth),
        (gk.NodeClassifier, sets),
        (gk.NodeRegressor, case.nodes.a.to_numpy() ** 2),
    )
    for kind, y in tasks[: 1 if model == "ica" else 3]:
        fitted = kind(model, **settings).fit(graph, y, graph.ids[:30], graph.ids[30:])
        fitted.save(tmp_path / "m.gcn")
        table = fitted.predict_table(graph)
        assert table.notna().all(axis=None)
        assert gk.load(tmp_path / "m.gcn").predict_table(graph).equals(table)
        assert fitted.explain(graph, "n40").neighbours.influence.notna().all()
