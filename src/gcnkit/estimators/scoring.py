"""Scores with intervals, from predictions for labels that played no part in the fit."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from gcnkit.arrays import Array
from gcnkit.estimators.splits import Split
from gcnkit.estimators.tasks import Classes, LabelSets, Numbers, Task

_Z = 1.96
_RESAMPLES = 400
_MOST_RESAMPLED = 20_000
# The delivered model learns from more labels than the scored ones did, and is usually a little
# better. So the interval is stretched by these factors, below and above the score.
_REFIT_STRETCH = (1.1, 1.7)
_TELLING_AUC = 0.75
METRICS = {Classes.name: "accuracy", LabelSets.name: "micro-F1", Numbers.name: "R²"}


class HeldOut(NamedTuple):
    """Predictions for the splits' test nodes, end to end."""

    splits: list[Split]
    predictions: Array
    decisions: Array
    refitted: bool

    @property
    def truth(self) -> Array:
        return np.concatenate([split.test.truth for split in self.splits if split.test])

    @property
    def nodes(self) -> Array:
        return np.concatenate([split.test.nodes for split in self.splits if split.test])


def score(task: Task, decisions: Array, truth: Array) -> float:
    """Return the task's main score: accuracy, micro-averaged F1 or R²."""
    terms, formula = _terms(task, decisions, truth)
    return float(formula(terms.mean(0)))


def _terms(task: Task, decisions: Array, truth: Array) -> tuple[Array, Callable[[Array], Any]]:
    """Return values for each node, and the function of their means that is the score."""
    if isinstance(task, Classes):
        return (decisions == truth)[:, None], lambda means: means[0]
    decisions, truth = decisions.astype(np.float64), truth.astype(np.float64)
    if isinstance(task, LabelSets):
        terms = np.column_stack([2 * (decisions * truth).sum(1), (decisions + truth).sum(1)])
        return terms, lambda means: means[0] / np.maximum(means[1], 1e-12)
    terms = np.hstack([(decisions - truth) ** 2, truth**2, truth])
    return terms, lambda means: 1 - means[0] / np.maximum(means[1] - means[2] ** 2, 1e-12)


def interval(task: Task, held_out: HeldOut) -> tuple[float, float]:
    """Return a 95% interval: Wilson's for accuracy, and otherwise the bootstrap's."""
    terms, formula = _terms(task, held_out.decisions, held_out.truth)
    value, n = float(formula(terms.mean(0))), len(terms)
    if isinstance(task, Classes):
        half = _Z * np.sqrt(value * (1 - value) / n + (_Z / n) ** 2 / 4)
        bounds = (value + _Z**2 / (2 * n) + np.array([-half, half])) / (1 + _Z**2 / n)
    else:
        generator, size = np.random.default_rng(0), min(n, _MOST_RESAMPLED)
        means = [terms[generator.integers(n, size=size)].mean(0) for _ in range(_RESAMPLES)]
        bounds = np.quantile(formula(np.transpose(means)), [0.025, 0.975])
        bounds = value + (bounds - value) * np.sqrt(size / n)
    if held_out.refitted:
        bounds = value + (bounds - value) * _REFIT_STRETCH
    low, high = bounds.clip(-np.inf if isinstance(task, Numbers) else 0, 1)
    return float(min(low, value)), float(max(high, value))


def summarize(task: Task, held_out: HeldOut) -> dict[str, Any]:
    """Return the score and what explains it, as JSON values."""
    truth, decisions = held_out.truth, held_out.decisions
    constant = [
        task.ideal(split.train.truth).mean(0, keepdims=True).repeat(len(split.test.nodes), axis=0)
        for split in held_out.splits
        if split.test
    ]
    n_splits = len(held_out.splits)
    summary: dict[str, Any] = {
        "metric": METRICS[task.name],
        "score": score(task, decisions, truth),
        "interval": list(interval(task, held_out)),
        "n_scored": len(truth),
        "method": "your test labels"
        if not held_out.refitted
        else "held-out labels" + f", in {n_splits} folds" * (n_splits > 1),
        "baselines": {"constant": score(task, task.decide(np.concatenate(constant)), truth)},
    }
    if not isinstance(task, Classes | LabelSets):
        errors = task.decode(decisions) - task.decode(truth)
        rmse, mae = np.sqrt(np.mean(errors**2)), np.abs(errors).mean()
        return summary | {"rmse": float(rmse), "mae": float(mae)}

    actual, chosen = task.ideal(truth) > 0, task.ideal(decisions) > 0
    counts = zip(actual.sum(0), chosen.sum(0), (actual & chosen).sum(0), strict=True)
    summary["classes"] = [
        {
            "class": name,
            "n_scored": int(n_true),
            "recall": float(hits / n_true) if n_true else None,
            "precision": float(hits / n_chosen) if n_chosen else None,
        }
        for name, (n_true, n_chosen, hits) in zip(task.classes, counts, strict=True)
    ]
    recalls = [row["recall"] for row in summary["classes"] if row["n_scored"]]
    summary["mean_recall"] = float(np.mean(recalls or [0]))
    if isinstance(task, Classes) and task.n_outputs == 2 and actual.any(0).all():
        summary["auc"] = float(
            beaten(*(held_out.predictions[actual[:, k], 1] for k in (1, 0))).mean()
        )
    return summary


def beaten(scores: Array, others: Array) -> Array:
    """Return the share of `others` that each score exceeds, with half of each tie."""
    ranked = np.sort(others)
    return (ranked.searchsorted(scores) + ranked.searchsorted(scores, "right")) / (2 * len(ranked))


def formatted(metric: str, value: float) -> str:
    return f"{value:.1%}" if metric == "accuracy" else f"{value:.3f}"


def sentence(metrics: dict[str, Any]) -> str:
    """Return a summary's score and interval in words."""
    name = metrics["metric"]
    value, low, high = (formatted(name, x) for x in (metrics["score"], *metrics["interval"]))
    where = f"{metrics['n_scored']:,} {metrics['method'].replace('your', 'of your')}"
    return f"{name} {value} (95% interval {low} to {high}) on {where}"


def rivals(metrics: dict[str, Any]) -> dict[str, float]:
    """Return the baselines' scores under the names that users see."""
    names = {
        "constant": "Always the mean" if "rmse" in metrics else "Always the majority",
        "features_alone": "Features alone",
        "graph_alone": "The graph alone",
        "common_neighbours": "Common neighbours",
        "popularity": "Popularity",
    }
    return {names[key]: value for key, value in metrics["baselines"].items()}


def verdict(metrics: dict[str, Any]) -> str:
    """Say what the baselines show, where the interval is narrow enough for them to show it."""
    low, baselines = metrics["interval"][0], metrics["baselines"]
    if "constant" not in baselines:
        beats = low > max(baselines.values())
        return "" if beats else "These edges do not show that the model beats a rule of thumb."
    if low <= baselines["constant"] and metrics.get("auc", 0) < _TELLING_AUC:
        return "These labels do not show that the model beats a constant guess."
    if "features_alone" not in baselines or "graph_alone" not in baselines:
        return ""
    if low > baselines["features_alone"]:
        return "The graph helps: the model clearly beats the features alone."
    return "These labels do not show that the graph adds to the features alone."
