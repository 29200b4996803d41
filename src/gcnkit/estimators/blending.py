"""From validation predictions to weights, temperatures and a rule for rare classes."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import scipy  # which imports a submodule on its first use

from gcnkit.arrays import Array
from gcnkit.estimators.tasks import Classes, LabelSets, Numbers, Task

_MOST_VALUES = 100_000
_RESAMPLES = 32
_LEAST_WEIGHT = 0.1
_RARE = 0.1
_BOOST_POWERS = (0.25, 0.5, 0.75, 1.0)


class Blend(NamedTuple):
    """`weights`, `temperatures` and per-node `losses` have an entry for each candidate."""

    weights: Array
    temperatures: list[float]
    losses: Array
    temperature: float
    predictions: Array


def blend(task: Task, candidates: Sequence[Array], truth: Array, most: int) -> Blend:
    """Calibrate each candidate, then weigh at most `most` of them to minimise the squared error."""
    temperatures = [fit_temperature(task, predictions, truth) for predictions in candidates]
    tempered = np.stack(list(map(task.temper, candidates, temperatures)), axis=1)
    residuals = np.nan_to_num(tempered - task.ideal(truth)[:, None], nan=1e3).clip(-1e3, 1e3)
    products = (residuals @ residuals.mT).astype(np.float64)
    losses = np.einsum("nkk->kn", products)
    weights = _stack(products) if most > 1 else np.eye(len(losses))[losses.mean(1).argmin()]
    weights[np.argsort(-weights, kind="stable")[most:]] = 0
    weights[weights < min(_LEAST_WEIGHT, weights.max())] = 0
    weights /= weights.sum()
    used = np.flatnonzero(weights)
    mixed = weights[used].astype(np.float32) @ tempered[:, used]
    temperature = fit_temperature(task, mixed, truth) if len(used) > 1 else 1.0
    return Blend(weights, temperatures, losses, temperature, task.temper(mixed, temperature))


def _stack(products: Array) -> Array:
    """Return convex weights that minimise w' P w, averaged over resamples of the nodes.

    With few nodes the resamples disagree, and the weights even out instead of chasing noise.
    """
    n_nodes, size, _ = products.shape
    counts = np.random.default_rng(0).exponential(size=(_RESAMPLES, n_nodes))
    total = np.zeros(size)
    for gram in np.tensordot(counts, products, 1):
        gram = gram / (gram.diagonal().min() + 1e-12)
        root = np.linalg.cholesky(gram + np.diag(1e-4 * gram.diagonal() + 1e-9)).T
        # Any shortfall in the last equation only rescales the solution.
        weights, _ = scipy.optimize.nnls(
            np.vstack([root, np.ones(size)]), np.append(np.zeros(size), 1)
        )
        total += weights / weights.sum()
    return total / _RESAMPLES


def fit_temperature(task: Task, predictions: Array, truth: Array) -> float:
    """Return the temperature of least log loss, held near 1 where the nodes are few."""
    if isinstance(task, Numbers) or not np.isfinite(predictions).all():
        return 1.0
    rows = slice(None, None, max(1, predictions.size // _MOST_VALUES))
    predictions, is_true = predictions[rows], task.ideal(truth[rows]) > 0

    def cost(log_temperature: float) -> float:
        tempered = task.temper(predictions, float(np.exp(log_temperature)))
        chances = tempered[is_true]
        if isinstance(task, LabelSets):
            chances = np.append(chances, 1 - tempered[~is_true])
        # The floor keeps a few hopeless nodes from flattening everyone's probabilities.
        return float(log_temperature**2 / 2 - np.log(chances + 1e-3).sum(dtype=np.float64))

    best = scipy.optimize.minimize_scalar(cost, bounds=(-3, 3), options={"xatol": 0.01})
    return float(np.exp(best.x))


def with_decision_rule(task: Task, predictions: Array, truth: Array, train_truth: Array) -> Task:
    """Return the task with rare classes boosted as far as raises the mean F1 over the classes."""
    if not isinstance(task, Classes | LabelSets):
        return task
    counts = np.maximum(task.ideal(train_truth).sum(0), 1)
    common = counts.max() if isinstance(task, Classes) else len(train_truth) - counts
    rarity = np.where(counts < _RARE * common, common / counts, 1)
    if (rarity == 1).all():
        return task
    actual = task.ideal(truth)

    def merit(candidate: Task) -> float:
        chosen = task.ideal(candidate.decide(predictions))
        sizes = chosen.sum(0) + actual.sum(0)
        mean_f1 = np.mean(2 * (chosen * actual).sum(0)[sizes > 0] / sizes[sizes > 0])
        # Accuracy counts too, so that a boost must gain more than it costs.
        return float(mean_f1 + 2 * (chosen == actual).all(1).mean())

    boosted = [replace(task, boosts=(rarity**power).tolist()) for power in _BOOST_POWERS]
    return max([task, *boosted], key=merit)
