"""A fitted model: one or more members, whose predictions are averaged."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace

import numpy as np
import pandas as pd
import torch

from gcnkit.arrays import Array
from gcnkit.errors import InputError
from gcnkit.estimators.problem import KnownLabels, Problem
from gcnkit.estimators.recipes import Recipe
from gcnkit.estimators.storage import Contents, with_tuples
from gcnkit.estimators.tasks import TASKS, Task
from gcnkit.features.encoder import ids_record
from gcnkit.nn.networks import Network, Shape
from gcnkit.sparse.workers import over_rows
from gcnkit.training.views import Labelled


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
        predictions = problem.spread(self.recipe, known, lambda: self._mean_of_runs(problem, None))
        return predictions if nodes is None else predictions[nodes]

    def outputs(self, problem: Problem, nodes: Array | None, *, embed: bool) -> Iterator[Array]:
        """Yield each group's (runs, nodes, width) outputs."""
        return problem.outputs(self.recipe, self.networks, nodes, embed=embed)

    def _mean_of_runs(self, problem: Problem, nodes: Array | None) -> Array:
        total, *others = (
            summed_predictions(problem.task, outputs)
            for outputs in self.outputs(problem, nodes, embed=False)
        )
        for group in others:
            total += group
        return total if self.recipe.runs == 1 else total / np.float32(self.recipe.runs)


def members_contents(members: Sequence[Member]) -> Contents:
    arrays = {
        f"{m}/{n}/{name}": tensor.numpy(force=True)
        for m, member in enumerate(members)
        for n, network in enumerate(member.networks)
        for name, tensor in network.state_dict().items()
    }
    entries = [
        {
            "recipe": asdict(member.recipe),
            "networks": [[network.n_runs, network.shape] for network in member.networks],
            "weight": member.weight,
            "temperature": member.temperature,
        }
        for member in members
    ]
    return Contents({"members": entries}, arrays)


def restored_members(contents: Contents, recipes: type[Recipe]) -> list[Member]:
    members = []
    for m, entry in enumerate(contents.record["members"]):
        recipe, networks = recipes(**with_tuples(entry["recipe"])), []
        for n, (n_runs, shape) in enumerate(entry["networks"]):
            assert recipe.kind is not None
            networks.append(recipe.kind(recipe, Shape(*shape), range(n_runs)))
            state = {name: torch.tensor(a) for name, a in contents.below(f"{m}/{n}/").items()}
            networks[-1].load_state_dict(state)
        members.append(Member(recipe, networks, entry["weight"], entry["temperature"]))
    return members


def summed_predictions(task: Task, outputs: Array) -> Array:
    """Return the sum over runs of the predictions that (runs, nodes, outputs) stand for."""
    total = np.empty(outputs.shape[1:], np.float32)

    def fill(start: int, stop: int) -> None:
        predictions = task.objective.activate(torch.from_numpy(outputs[:, start:stop]))
        np.sum(predictions.numpy(), axis=0, out=total[start:stop])

    over_rows(fill, len(total), work=64 * outputs.size)
    return total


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
        return replace(self, labels=problem.remember(train))

    def usable(self, problem: Problem) -> tuple[list[Member], Labelled | None]:
        """Return the members that can work on this graph, and the known labels in it."""
        known = None if self.labels is None else problem.recall(self.labels)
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

    def contents(self) -> Contents:
        (record, arrays), labels = members_contents(self.members), self.labels
        if labels is not None:
            arrays |= {"labels/truth": labels.truth, "labels/fingerprints": labels.fingerprints}
        record["task"] = [self.task.name, asdict(self.task)]  # type: ignore[call-overload]
        record |= {"temperature": self.temperature, "labelled": labels and ids_record(labels.ids)}
        return Contents(record, arrays)

    @classmethod
    def restored(cls, contents: Contents, recipes: type[Recipe]) -> Ensemble:
        record, arrays = contents
        (name, fields), members = record["task"], restored_members(contents, recipes)
        labels = record["labelled"] and KnownLabels(
            pd.Index(record["labelled"]), arrays["labels/truth"], arrays["labels/fingerprints"]
        )
        return cls(members, TASKS[name](**fields), record["temperature"], labels)
