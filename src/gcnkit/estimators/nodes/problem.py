"""A graph's nodes as a `Problem`."""

from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np
import torch

from gcnkit.arrays import Array, Matrix
from gcnkit.errors import count
from gcnkit.estimators.nodes import costs
from gcnkit.estimators.nodes.iterative import settle
from gcnkit.estimators.nodes.portfolio import portfolio
from gcnkit.estimators.nodes.prepared import Prepared
from gcnkit.estimators.nodes.recipes import PRESETS
from gcnkit.estimators.nodes.spreading import spread_labels
from gcnkit.estimators.problem import Cost, KnownLabels, Problem
from gcnkit.estimators.recipes import Recipe
from gcnkit.estimators.splits import Split
from gcnkit.graph.ids import find
from gcnkit.nn.networks import Network
from gcnkit.training.course import Course
from gcnkit.training.full_batch import FullBatch
from gcnkit.training.views import Labelled

_SAME_GRAPH = 0.9


class NodeProblem(Prepared, Problem):
    @property
    def size(self) -> str:
        return count(self.graph.n_nodes, "node")

    def portfolio(self, train: Labelled, effort: str) -> list[Recipe]:
        return portfolio(self, train, effort)

    def rivals(self) -> dict[str, Recipe]:
        models: dict[str, Recipe] = {}
        if self.encoder.columns or self.encoder.matrix:
            quick = PRESETS["mlp"].changed(epochs=100, learning_rate=0.02, check_every=5)
            models["features_alone"] = quick
        if self.links.n_edges:
            models["graph_alone"] = PRESETS["label_propagation"].changed(smoothing=0.9)
        return models

    def cost(self, recipe: Recipe, split: Split) -> Cost:
        return costs.estimate(self, recipe, split)

    def course(
        self, recipe: Recipe, network: Network, split: Split, seeds: Sequence[int]
    ) -> Course:
        objective, inputs = self.task.objective, self.inputs(recipe)
        return FullBatch(network, recipe, objective, inputs, split.train, split.val, seeds)

    def outputs(
        self, recipe: Recipe, networks: Sequence[Network], rows: Array | None, *, embed: bool
    ) -> Iterator[Array]:
        view = self.inputs(recipe).view(recipe.n_hops, rows, reused=len(networks) > 1)
        for network in networks:
            with torch.no_grad():
                outputs = view.run(network.to(self.device), embed=embed).numpy(force=True)
            yield outputs[:, : self.graph.n_nodes]

    def contents(self, recipe: Recipe) -> Iterable[Matrix]:
        return self.inputs(recipe).contents()

    def spreading_work(self, recipe: Recipe) -> float:
        return costs.spreading_work(self, recipe)

    def spread(self, recipe: Recipe, known: Labelled, base: Callable[[], Array]) -> Array:
        if recipe.model == "ica":
            return settle(self, recipe, known).probabilities
        return spread_labels(self, recipe, known, base() if recipe.kind else None)

    def remember(self, train: Labelled) -> KnownLabels:
        return KnownLabels(self.graph.ids[train.nodes], train.truth, self.fingerprints(train.nodes))

    def recall(self, labels: KnownLabels) -> Labelled | None:
        """Ids whose features differ mean another graph."""
        nodes = find(self.graph.ids, labels.ids)
        present = nodes >= 0
        now, then = self.fingerprints(nodes[present]), labels.fingerprints[present]
        if not present.any() or np.isclose(now, then, atol=1e-4).mean() < _SAME_GRAPH:
            return None
        return Labelled(nodes[present], labels.truth[present])
