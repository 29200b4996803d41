"""A fitted model: one or more members, whose predictions are averaged."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
import torch

from gcnkit.arrays import Array
from gcnkit.errors import InputError
from gcnkit.estimators.iterative import settle
from gcnkit.estimators.problem import Problem
from gcnkit.estimators.recipes import Recipe
from gcnkit.estimators.spreading import spread_labels
from gcnkit.estimators.tasks import Task
from gcnkit.graph.ids import find
from gcnkit.nn.networks import Network
from gcnkit.sparse.workers import over_rows
from gcnkit.training.views import Labelled

_SAME_GRAPH = 0.9


@dataclass(frozen=True, eq=False)
class Member:
    """One recipe's trained runs. Each network holds a group of them."""

    recipe: Recipe
    networks: list[Network]
    weight: float = 1.0
    temperature: float = 1.0

    def predict(self, problem: Problem, known: Labelled | None, nodes: Array | None) -> Array:
        """Return uncalibrated predictions for the distinct `nodes`, or for all."""
        if known is None or not self.recipe.spreads_labels:
            return self._mean_of_runs(problem, nodes)
        if self.recipe.model == "ica":
            predictions = settle(problem, self.recipe, known).probabilities
        else:
            base = self._mean_of_runs(problem, None) if self.networks else None
            predictions = spread_labels(problem, self.recipe, known, base)
        return predictions if nodes is None else predictions[nodes]

    def outputs(self, problem: Problem, nodes: Array | None, *, embed: bool) -> Iterator[Array]:
        """Yield each group's (runs, nodes, width) outputs."""
        inputs = problem.inputs(self.recipe)
        view = inputs.view(self.recipe.n_hops, nodes, reused=len(self.networks) > 1)
        for network in self.networks:
            with torch.no_grad():
                outputs = view.run(network, embed=embed).numpy()
            yield outputs[:, : problem.graph.n_nodes]

    def _mean_of_runs(self, problem: Problem, nodes: Array | None) -> Array:
        total, *others = (
            summed_predictions(problem.task, outputs)
            for outputs in self.outputs(problem, nodes, embed=False)
        )
        for group in others:
            total += group
        return total if self.recipe.runs == 1 else total / np.float32(self.recipe.runs)


def summed_predictions(task: Task, outputs: Array) -> Array:
    """Return the sum over runs of the predictions that (runs, nodes, outputs) stand for."""
    total = np.empty(outputs.shape[1:], np.float32)

    def fill(start: int, stop: int) -> None:
        predictions = task.objective.activate(torch.from_numpy(outputs[:, start:stop]))
        np.sum(predictions.numpy(), axis=0, out=total[start:stop])

    over_rows(fill, len(total), work=64 * outputs.size)
    return total


@dataclass(frozen=True, eq=False)
class KnownLabels:
    """Training labels by node id, to spread, and to recognise the graph that was fitted."""

    ids: pd.Index
    truth: Array
    fingerprints: Array

    def on(self, problem: Problem) -> Labelled | None:
        """Return those that this graph has. Ids whose features differ mean another graph."""
        nodes = find(problem.graph.ids, self.ids)
        present = nodes >= 0
        now, then = problem.fingerprints(nodes[present]), self.fingerprints[present]
        if not present.any() or np.isclose(now, then, atol=1e-4).mean() < _SAME_GRAPH:
            return None
        return Labelled(nodes[present], self.truth[present])


@dataclass(frozen=True, eq=False)
class Ensemble:
    """Members in falling order of weight, and the task with its decision rule."""

    members: list[Member]
    task: Task
    temperature: float = 1.0
    labels: KnownLabels | None = None

    def taught(self, problem: Problem, train: Labelled) -> Ensemble:
        """Return the ensemble with the labels that it needs at prediction, if it needs any."""
        if not any(member.recipe.knows_nodes for member in self.members):
            return self
        ids, fingerprints = problem.graph.ids[train.nodes], problem.fingerprints(train.nodes)
        labels = KnownLabels(ids, train.truth, fingerprints)
        return Ensemble(self.members, self.task, self.temperature, labels)

    def usable(self, problem: Problem) -> tuple[list[Member], Labelled | None]:
        """Return the members that can work on this graph, and the known labels in it."""
        known = None if self.labels is None else self.labels.on(problem)
        members = self.members
        if known is None:
            members = [member for member in members if member.networks]
            members = [m for m in members if m.recipe.features != "identity"] or members
        if not members:
            raise InputError("This model works from its labelled nodes, and this graph has none.")
        return members, known

    def predict(self, problem: Problem, nodes: Array | None = None) -> Array:
        members, known = self.usable(problem)
        parts = (self.task.temper(m.predict(problem, known, nodes), m.temperature) for m in members)
        if len(members) == 1:
            predictions = next(parts)
        else:
            shares = np.array([member.weight for member in members], np.float32)
            shares /= shares.sum()
            predictions = np.asarray(sum(map(np.multiply, parts, shares)))
        if not np.isfinite(predictions.sum()):
            raise InputError(
                "The predictions overflowed. Some features are extremely large, or training "
                "diverged: use a `scaling` other than 'none', or a lower `learning_rate`."
            )
        return self.task.temper(predictions, self.temperature)

    def embed(self, problem: Problem, nodes: Array | None = None) -> Array:
        """Return the last hidden layer of the leading network's first run."""
        for member in self.members:
            if member.networks:
                return np.asarray(next(member.outputs(problem, nodes, embed=True))[0])
        return self.predict(problem, nodes)
