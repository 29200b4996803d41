"""The iterative classification algorithm, ICA (Lu & Getoor 2003).

Like label propagation, it keeps its labels and works from them on whichever graph it is given.
"""

import warnings
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
from scipy.special import softmax

from gcnkit.arrays import Array, Matrix
from gcnkit.errors import InputError
from gcnkit.estimators.nodes.prepared import Prepared
from gcnkit.estimators.recipes import Recipe
from gcnkit.estimators.tasks import Classes
from gcnkit.sparse.compiler import kernel
from gcnkit.sparse.operator import Operator
from gcnkit.training.views import Labelled

SWEEPS = 10


class Settled(NamedTuple):
    """Scores are features @ own + bias, plus `votes[labels]` summed over `links`."""

    features: Matrix
    own: Array
    bias: Array
    links: Operator
    votes: Array
    labels: Array

    @property
    def probabilities(self) -> Array:
        heard = self.links.to_scipy() @ self.votes[self.labels]
        return np.asarray(softmax(self.features @ self.own + self.bias + heard, axis=1), np.float32)


def settle(problem: Prepared, recipe: Recipe, known: Labelled) -> Settled:
    """Label nodes by their features, then again and again by those and their neighbours' labels."""
    if not isinstance(task := problem.task, Classes):
        raise InputError("The model 'ica' predicts one class for each node, and nothing else.")
    features = problem.encoded.matrix(recipe.features, recipe.scaling)[: problem.graph.n_nodes]
    links = problem.channels(recipe.propagation, real=True)[0].whole
    rows = sp.csr_array(features[known.nodes])

    weights, bias = _regression(rows, known.truth, task.n_outputs, recipe.weight_decay)
    labels = (features @ weights + bias).argmax(1)
    labels[known.nodes] = known.truth
    rows = sp.hstack([rows, links.to_scipy()[known.nodes] @ task.ideal(labels)], "csr")
    weights, bias = _regression(rows, known.truth, task.n_outputs, recipe.weight_decay)
    own, votes = np.split(weights, [features.shape[1]])

    order = np.random.default_rng(problem.encoder.seed).permutation(len(labels))
    order = order[~np.isin(order, known.nodes)]
    matrix = links.indptr, links.indices, links.values
    _sweep(matrix, features @ own + bias, np.ascontiguousarray(votes), order, labels)
    return Settled(features, own, bias, links, votes, labels)


def _regression(
    rows: sp.csr_array, truth: Array, n_classes: int, decay: float
) -> tuple[Array, Array]:
    """Return a logistic regression's weights and bias. A class without examples is ruled out."""
    from sklearn.linear_model import LogisticRegression

    weights, bias = np.zeros((rows.shape[1], n_classes)), np.full(n_classes, -1e3)
    bias[seen := np.unique(truth)] = 0
    if len(seen) > 1:
        strength = 1 / max(decay * len(truth), 1e-6)
        model = LogisticRegression(max_iter=1000, tol=1e-3)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "The number of unique classes")
            # Weights stand for the penalty's setting, whose name differs between versions.
            model.fit(rows.astype(float), truth, np.full(len(truth), strength))
        columns = seen[-len(model.coef_) :]  # two classes get one column
        weights[:, columns], bias[columns] = model.coef_.T, model.intercept_
    return weights, bias


@kernel
def _sweep(links: tuple[Array, ...], own: Array, votes: Array, order: Array, labels: Array) -> None:
    indptr, indices, weights = links
    scores = np.empty(own.shape[1])
    for _ in range(SWEEPS):
        for node in order:
            for k in range(len(scores)):
                scores[k] = own[node, k]
            for edge in range(indptr[node], indptr[node + 1]):
                for k in range(len(scores)):
                    scores[k] += weights[edge] * votes[labels[indices[edge]], k]
            labels[node] = scores.argmax()
