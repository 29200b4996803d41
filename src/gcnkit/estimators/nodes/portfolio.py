"""The recipes that `model="auto"` tries, in the order that cheap statistics suggest."""

from typing import Any

import numpy as np

from gcnkit.estimators.nodes.prepared import Prepared
from gcnkit.estimators.nodes.recipes import PRESETS
from gcnkit.estimators.recipes import Recipe
from gcnkit.estimators.tasks import Classes
from gcnkit.graph import Graph
from gcnkit.training.views import Labelled

_FEW_LABELS_PER_OUTPUT = 300
_FEW_LABELS_SHARE = 0.3
_FEWEST_PAIRS, _ENOUGH_LABELS = 30, 250_000
_NEIGHBOURS_AGREE = 0.25


def agreement(graph: Graph, nodes: Any, ideal: Any) -> tuple[float, int]:
    """Return how far labelled neighbours agree (1: always, 0: by chance), and their number."""
    nodes, ideal = (part[:: 1 + len(nodes) // _ENOUGH_LABELS] for part in (nodes, ideal))
    among = graph.undirected.adjacency[nodes][:, nodes].astype(bool).astype(np.float32)
    degrees = among.sum(axis=1)
    if not among.nnz:
        return float("nan"), 0
    centred = ideal - degrees @ ideal / among.nnz
    variance = float(degrees @ np.square(centred).sum(1))
    shared = float(np.vdot(centred, among @ centred))
    return shared / variance if variance > 1e-9 else float("nan"), among.nnz // 2


def portfolio(problem: Prepared, train: Labelled, effort: str) -> list[Recipe]:
    """Return candidates, the most promising first. Only the training labels are consulted."""
    task, encoder = problem.task, problem.encoder
    n_labels = len(train.nodes)
    few = n_labels < min(
        _FEW_LABELS_PER_OUTPUT * max(task.n_outputs, 2), _FEW_LABELS_SHARE * problem.graph.n_nodes
    )
    alike, n_pairs = agreement(problem.links, train.nodes, task.ideal(train.truth))
    differ = n_pairs >= _FEWEST_PAIRS and alike < _NEIGHBOURS_AGREE
    recipes = _Recipes(problem, few=few, n_labels=n_labels)

    if not problem.links.n_edges:
        listed = [recipes.alone, recipes.linear, recipes.self_taught]
    elif not encoder.has_features:
        listed = recipes.featureless()
    elif differ:
        listed = recipes.for_unlike_neighbours()
    elif few:
        listed = recipes.for_few_labels()
    else:
        listed = recipes.for_many_labels()
    if effort == "high" and problem.links.n_edges:
        listed += recipes.further()
    if not isinstance(task, Classes):  # sharpening has a meaning for exclusive classes only
        listed = [recipe.changed(consistency=0.0, samples=1) for recipe in listed]
    if encoder.edge_columns:  # a neighbour is now two hops away
        listed = [_twice_as_far(recipe) for recipe in listed]
    return list(dict.fromkeys(recipe.changed(calibrate=True) for recipe in listed))


def _twice_as_far(recipe: Recipe) -> Recipe:
    if recipe.model == "residual_gcn" and len(recipe.hidden) < 4:
        return recipe.changed(hidden=recipe.hidden * 2)
    return recipe.changed(hops=2 * recipe.hops) if recipe.model in ("grand", "appnp") else recipe


class _Recipes:
    """The building blocks, sized to the problem."""

    def __init__(self, problem: Prepared, *, few: bool, n_labels: int) -> None:
        n_outputs, self.has_bags = problem.task.n_outputs, problem.encoder.has_bags
        self.has_features = problem.encoder.has_features
        narrow, wide = (int(np.clip(8 * -(-n_outputs // 8), least, 256)) for least in (32, 64))
        # A penalty stands for a prior, which more labels outweigh.
        decay = float(f"{min(5e-4, 0.1 / n_labels * (8 / max(n_outputs, 8))):.0e}")
        thinned = 1.0 if self.has_bags else 0.0  # dropping a measurement loses more than a word
        common = {"epochs": 200, "patience": 50, "check_every": 5, "stop_on": "error"}
        self.shallow = PRESETS["gcn"].changed(
            **common, hidden=wide, bias=True, scaling="unit", learning_rate=0.02,
            input_dropout=0.3 * thinned, weight_decay=decay,
        )  # fmt: skip
        self.diffused = PRESETS["appnp"].changed(
            **common, hidden=wide, hops=4, alpha=0.2, scaling="tfidf", learning_rate=0.02,
            input_dropout=0.4 * thinned, weight_decay=decay,
        )  # fmt: skip
        self.alone = PRESETS["mlp"].changed(
            **common, hidden=wide, input_dropout=0.3 * thinned, weight_decay=decay
        )
        self.linear = self.alone.changed(hidden=(), learning_rate=0.1, weight_decay=decay / 2)
        self.self_taught = self.linear.changed(
            consistency=float(few and self.has_bags), sharpening=0.4, input_dropout=0.5 * thinned
        )
        self.consistent = PRESETS["grand"].changed(
            hidden=narrow, hops=5, samples=1, sharpening=0.3, learning_rate=0.04, epochs=300,
            input_dropout=0.6 if self.has_bags else 0.1, patience=150, weight_decay=decay,
            later_decay=decay,
        )  # fmt: skip
        # With few labels, whether a word occurs tells more than how often.
        self.teleported = PRESETS["appnp"].changed(
            hidden=narrow, hops=8, alpha=0.15, node_dropout=0.3, consistency=1.0, sharpening=0.3,
            scaling="presence", learning_rate=0.04, epochs=300, patience=150, check_every=5,
            input_dropout=self.consistent.input_dropout, weight_decay=4 * decay, later_decay=decay,
        )  # fmt: skip
        self.separate = PRESETS["residual_gcn"].changed(
            **common | {"epochs": 150}, hidden=(wide, wide), propagation="neighbour_mean",
            input_dropout=0.3 * thinned, dropout=0.5 if self.has_bags or few else 0.2,
        )  # fmt: skip
        self.deep = PRESETS["residual_gcn"].changed(
            **common | {"epochs": 250, "patience": 100}, hidden=(narrow,) * 8, norm="batch",
            residual=False, input_dropout=0.0, dropout=0.15, weight_decay=0.0, later_decay=0.0,
        )  # fmt: skip
        self.placed = PRESETS["mlp"].changed(
            **common | {"check_every": 2}, features="structure", input_dropout=0.0, dropout=0.3,
            later_decay=5e-4,
        )  # fmt: skip
        self.placed_deeper = self.separate.changed(
            features="structure",
            hidden=(narrow, narrow),
            input_dropout=0.0,
            dropout=0.3,
            epochs=200,
        )
        self.by_identity = self.consistent.changed(
            features="identity", hops=16 if few else 4, input_dropout=0.0, learning_rate=0.02,
            consistency=float(few),
        )  # fmt: skip
        spreading = PRESETS["label_propagation"]
        self.labels_alone = [spreading.changed(smoothing=0.9), spreading]

    @staticmethod
    def smoothed(recipe: Recipe) -> Recipe:
        return recipe.changed(correction=0.8, smoothing=0.7)

    def for_few_labels(self) -> list[Recipe]:
        near = self.consistent.changed(hops=2, learning_rate=0.02)
        return [
            self.teleported, self.consistent, self.shallow, *self.labels_alone, self.linear,
            self.self_taught, near, self.placed, self.smoothed(self.shallow),
            *([self.by_identity, self.separate] * (not self.has_bags)),
        ]  # fmt: skip

    def for_many_labels(self) -> list[Recipe]:
        return [
            self.separate, self.shallow, *self.labels_alone, self.linear, self.diffused,
            self.smoothed(self.diffused), self.placed, *([self.alone] * (not self.has_bags)),
        ]  # fmt: skip

    def for_unlike_neighbours(self) -> list[Recipe]:
        mixed = self.separate.changed(features="own+structure", check_every=2)
        if self.has_bags:  # a deep network only memorises words
            mixed = mixed.changed(
                hidden=self.placed_deeper.hidden, scaling="auto", weight_decay=0.01
            )
        return [
            mixed if self.has_bags else self.deep, self.linear, self.placed, self.shallow,
            *self.labels_alone, self.alone, self.placed_deeper if self.has_bags else mixed,
        ]  # fmt: skip

    def featureless(self) -> list[Recipe]:
        shallow = self.shallow.changed(features="identity")
        return [
            self.by_identity, *self.labels_alone, shallow, self.placed, self.placed_deeper,
            self.smoothed(self.placed),
        ]  # fmt: skip

    def further(self) -> list[Recipe]:
        """Return what the highest effort adds: slower recipes, and the other lists' leaders."""
        if not self.has_features:
            return [self.by_identity.changed(hops=32), self.by_identity.changed(hops=8)]
        patient = self.consistent.changed(epochs=800, patience=300, learning_rate=0.02)
        return [
            self.teleported.changed(
                epochs=800, patience=300, learning_rate=0.02, hops=12, alpha=0.1
            ),
            patient.changed(hops=8),
            patient.changed(hops=2),
            patient.changed(scaling="tfidf", dropout=0.7, weight_decay=4 * patient.weight_decay),
            self.by_identity,
            self.diffused,
            self.separate,
            *([self.deep.changed(hidden=(64,) * 12, epochs=600)] * (not self.has_bags)),
        ]
