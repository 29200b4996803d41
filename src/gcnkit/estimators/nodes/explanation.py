"""Which nodes and which features drove one prediction."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from gcnkit.arrays import Array
from gcnkit.estimators.ensemble import Ensemble, Member
from gcnkit.estimators.nodes.iterative import settle
from gcnkit.estimators.nodes.problem import NodeProblem
from gcnkit.estimators.nodes.spreading import reach
from gcnkit.estimators.tasks import Classes, Numbers
from gcnkit.features.matrix import dense
from gcnkit.graph.summary import Summarised
from gcnkit.sparse.devices import CPU
from gcnkit.sparse.dropout import NO_NOISE, Mask
from gcnkit.sparse.rows import Rows
from gcnkit.training.views import Labelled

KNOWN_LABELS = "(known labels nearby)"


@dataclass(frozen=True, repr=False)
class Explanation(Summarised):
    """Influences are signed shares: positive ones support the prediction. The largest come first.

    `neighbours` has the columns id and influence, and includes the node itself. `features` has
    feature and influence, summed over those nodes.
    """

    node: Any
    prediction: Any
    neighbours: pd.DataFrame
    features: pd.DataFrame

    def _summary(self) -> tuple[str, dict[str, str], Sequence[str]]:
        def top(table: pd.DataFrame) -> str:
            return ", ".join(f"{name} ({share:+.0%})" for name, share in table.head(5).to_numpy())

        facts = {
            "prediction": f"{self.node} is {self.prediction}",
            "nodes": top(self.neighbours),
            "features": top(self.features),
        }
        return "Explanation", facts, []


@dataclass(frozen=True)
class _Traced(Rows):
    """Input rows that note each X W, with a zero added to it to catch the gradient there."""

    rows: Rows
    products: list[tuple[Tensor, Tensor]] = field(default_factory=list)

    def dropped(self, mask: Mask) -> Rows:
        return self

    def project(self, weight: Tensor, n_rows: int | None = None) -> Tensor:
        product = self.rows.project(weight, n_rows)
        probe = torch.zeros_like(product, requires_grad=True)
        self.products.append((weight, probe))
        return product + probe


def explain(ensemble: Ensemble, problem: NodeProblem, node: int, top: int | None) -> Explanation:
    """Attribute the prediction to each feature of each node, as gradient times input."""
    task, ids = ensemble.task, problem.graph.ids
    predictions = ensemble.predict(problem, np.array([node]))
    decision = task.decide(predictions)
    direction = task.ideal(decision)[0]
    if isinstance(task, Numbers):
        direction = np.ones(1, np.float32)
    elif isinstance(task, Classes):
        direction = direction - direction.mean()
    elif not direction.any():
        direction = direction - 1

    members, known = ensemble.usable(problem)
    parts: list[tuple[float, pd.Series, pd.Series]] = []
    for member in members:
        if member.networks:
            parts.append((member.weight, *_through_network(member, problem, node, direction)))
        if known is not None and member.recipe.model == "ica":
            parts.append((member.weight, *_through_votes(member, problem, known, node, direction)))
        elif known is not None and member.recipe.spreads_labels:
            shares = reach(
                problem, member.recipe.smoothing or member.recipe.correction, known.nodes, node
            )
            support = pd.Series(shares * (task.ideal(known.truth) @ direction), known.nodes)
            parts.append((member.weight, support, pd.Series({KNOWN_LABELS: support.sum()})))
    weights, by_node, by_feature = zip(*parts, strict=True)
    neighbours = _ranked(weights, by_node, "id").iloc[:top]
    neighbours["id"] = ids[neighbours["id"]]
    features = _ranked(weights, by_feature, "feature").iloc[:top]
    prediction = task.decode(decision).tolist()[0]
    if isinstance(prediction, list):
        prediction = [name for name, on in zip(task.classes, prediction, strict=True) if on]  # type: ignore[attr-defined]
    return Explanation(ids[[node]].tolist()[0], prediction, neighbours, features)


def _ranked(weights: Sequence[float], parts: Sequence[pd.Series], key: str) -> pd.DataFrame:
    """Return the weighted sum of the parts, each first scaled to a total size of 1."""
    sizes = [np.abs(part.to_numpy()).sum() or 1 for part in parts]
    scaled = [
        w * part.to_numpy() / size for w, part, size in zip(weights, parts, sizes, strict=True)
    ]
    codes, names = pd.factorize(np.concatenate([part.index for part in parts]), sort=True)
    sums = np.bincount(codes, np.concatenate(scaled))
    order = np.argsort(-np.abs(sums), kind="stable")[: np.count_nonzero(sums)]
    return pd.DataFrame({key: names[order], "influence": sums[order] / np.abs(sums).sum()})


def _through_network(
    member: Member, problem: NodeProblem, node: int, direction: Array
) -> tuple[pd.Series, pd.Series]:
    """Return gradient times input, summed by node and summed by feature."""
    inputs = replace(problem.inputs(member.recipe), device=CPU)
    view = inputs.view(member.recipe.n_hops, np.array([node]))
    rows = inputs.features[view.plan.nodes]
    slopes, weights = [], []
    for network in member.networks:
        traced = _Traced(view.rows)
        with torch.enable_grad():
            margin = (
                network.cpu().forward(traced, view.plan.hops, NO_NOISE) * torch.tensor(direction)
            ).sum()
            gradients = torch.autograd.grad(margin, [probe for _, probe in traced.products])
        for (weight, _), gradient in zip(traced.products, gradients, strict=True):
            missing = rows.shape[0] - gradient.shape[1]
            slopes += list(np.pad(gradient.numpy(force=True), ((0, 0), (0, missing), (0, 0))))
            weights += list(weight.numpy(force=True))
    slope, matrix = np.hstack(slopes), np.hstack(weights)
    by_node, by_feature = np.vecdot(rows @ matrix, slope), np.vecdot(rows.T @ slope, matrix)
    return (
        pd.Series(by_node, _owners(problem, view.plan.nodes, node)),
        pd.Series(by_feature, problem.encoded.names(member.recipe.features)),
    )


def _through_votes(
    member: Member, problem: NodeProblem, known: Labelled, node: int, direction: Array
) -> tuple[pd.Series, pd.Series]:
    """Return the terms of ICA's last regression, by node and by feature."""
    found = settle(problem, member.recipe, known)
    own = dense(found.features[[node]])[0] * (found.own @ direction)
    row = found.links.to_scipy()[[node]]
    votes = row.data * (found.votes[found.labels[row.indices]] @ direction)
    names = problem.encoded.names(member.recipe.features)
    return (
        pd.Series([own.sum(), *votes], [node, *row.indices]),
        pd.Series([*own, votes.sum()], [*names, "(neighbours' labels)"]),
    )


def _owners(problem: NodeProblem, nodes: Array, node: int) -> Array:
    """Credit an edge that has become a node to the end of it that is not `node`."""
    edges, n_nodes = problem.graph.edges, problem.graph.n_nodes
    if edges is None or nodes.max() < n_nodes:
        return nodes
    far_ends = np.where(edges.source == node, edges.target, edges.source)
    return np.append(np.arange(n_nodes), far_ends)[nodes]
