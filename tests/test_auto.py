"""The automatic choice, and the numbers that it reports."""

import numpy as np
import pytest
from graphs import QUICK, planted
from scipy.special import softmax
from scipy.stats import binomtest
from sklearn import metrics

import gcnkit as gk
from gcnkit.estimators.blending import blend, fit_temperature, with_decision_rule
from gcnkit.estimators.splits import make_splits
from gcnkit.estimators.tasks import Classes
from gcnkit.training.views import Labelled


@pytest.mark.parametrize(
    ("within", "signal", "columns"),
    [(0, 4, "abcd"), (0.9, 0, "abcd"), (0.9, 0, "")],
    ids=["useless graph", "useless features", "no features"],
)
def test_it_uses_whatever_helps(within, signal, columns):
    case = planted(n=600, within=within, signal=signal)
    graph = case.with_nodes(case.nodes[[*columns, "kind"]])
    model = gk.NodeClassifier().fit(graph, "kind")
    assert case.accuracy(model.predict(graph)) > 0.96
    rivals = model.compare(graph)
    assert rivals["graph_alone"] < 0.5 if signal else rivals["graph_alone"] > 0.9


def test_shuffled_labels_score_chance():
    case = planted(n=600, labelled=1)
    graph = case.with_nodes(case.nodes.drop(columns="kind"))
    model = gk.NodeClassifier().fit(graph, np.random.default_rng(0).permutation(case.truth))
    assert model.metrics_["score"] == pytest.approx(1 / 3, abs=0.05)


def test_scored_labels_have_no_part_in_the_model_that_they_score(towns, monkeypatch):
    first = gk.NodeClassifier(epochs=30).fit(towns.graph, "kind").held_out_
    spoiled = [s._replace(test=s.test._replace(truth=s.test.truth * 0)) for s in first.splits]
    monkeypatch.setattr("gcnkit.estimators.procedure.make_splits", lambda *_, **__: spoiled)
    second = gk.NodeClassifier(epochs=30).fit(towns.graph, "kind").held_out_
    assert (second.truth == 0).all()
    assert np.array_equal(first.predictions, second.predictions)


@pytest.mark.parametrize("n", [10, 57, 1500, 20_000])
def test_splits_are_disjoint_and_stratified(n):
    truth = np.arange(n) % 4 // 3
    splits = make_splits(Labelled(np.arange(n), truth), truth, scored=True)
    scored = np.concatenate([split.test.nodes for split in splits])
    assert len(set(scored)) == len(scored) >= min(n, 1500)
    for split in splits:
        assert sorted(np.concatenate([part.nodes for part in split])) == list(range(n))
        assert abs(split.test.truth.sum() - truth.mean() * len(split.test.truth)) <= 1


def test_reported_numbers_match_scikit_learn_and_scipy():
    case, part = planted(names=("no", "yes"), within=0.3), np.arange(300) // 100
    graph = case.with_nodes(case.nodes.drop(columns="kind"))
    model = gk.NodeClassifier(**QUICK).fit(graph, case.truth, part == 0, part == 1, test=part == 2)
    truth, predicted, found = case.truth[200:], model.predict(graph)[200:], model.metrics_
    exact = binomtest(int((truth == predicted).sum()), 100)
    assert found["score"] == exact.statistic
    assert found["interval"] == pytest.approx(exact.proportion_ci(method="wilson"), abs=1e-4)
    assert found["mean_recall"] == pytest.approx(metrics.balanced_accuracy_score(truth, predicted))
    auc = metrics.roc_auc_score(truth, model.predict_proba(graph)[200:, 1])
    assert found["auc"] == pytest.approx(auc)


def test_the_winner_can_be_passed_back(towns):
    model = gk.NodeClassifier().fit(towns.graph, "kind")
    assert len(model.search_) > 4
    assert model.search_.weight.sum() == pytest.approx(1, abs=0.01)
    again = gk.NodeClassifier(**model.best_params_).fit(towns.graph, "kind")
    assert again.best_params_ == model.best_params_
    assert len(again.search_) == 1


def test_effort_widens_the_search(towns):
    models = (gk.NodeClassifier(effort=effort, epochs=5) for effort in ("normal", "high"))
    normal, high = (len(model.fit(towns.graph, "kind").search_) for model in models)
    assert normal < high


def draws(prior):
    rng = np.random.default_rng(0)
    logits = 2 * rng.normal(size=(20_000, 3)) + np.log(prior)
    return logits.astype(np.float32), (logits + rng.gumbel(size=logits.shape)).argmax(1)


def test_calibration_undoes_overconfidence():
    logits, truth = draws([1, 1, 1])
    temperature = fit_temperature(Classes([0, 1, 2]), softmax(3 * logits, axis=1), truth)
    assert temperature == pytest.approx(3, rel=0.08)


def test_the_blend_leaves_noise_out():
    logits, truth = draws([1, 1, 1])
    candidates = [softmax(x, axis=1) for x in (logits[::-1], logits)]
    assert blend(Classes([0, 1, 2]), candidates, truth, 2).weights.tolist() == [0, 1]


def test_a_rare_class_changes_decisions_and_not_probabilities():
    logits, truth = draws([1, 1, 0.002])
    plain, chances = Classes([0, 1, 2]), softmax(logits, axis=1)
    boosted = with_decision_rule(plain, chances, truth, truth)
    found = [(task.decide(chances)[truth == 2] == 2).mean() for task in (plain, boosted)]
    assert found[1] > found[0] + 0.05
    assert np.array_equal(boosted.table(range(len(truth)), chances).iloc[:, 3:], chances)
