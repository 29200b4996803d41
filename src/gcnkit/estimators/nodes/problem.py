"""A graph's nodes as a `Problem`."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
import scipy.sparse as sp
import torch

from gcnkit.arrays import Array, Matrix
from gcnkit.errors import count
from gcnkit.estimators.nodes import batching, costs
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
from gcnkit.sparse.chunked import InChunks
from gcnkit.sparse.devices import CPU
from gcnkit.training.course import Course
from gcnkit.training.full_batch import FullBatch
from gcnkit.training.mini_batches import MiniBatches
from gcnkit.training.neighbourhoods import Neighbourhoods
from gcnkit.training.views import Inputs, Labelled

_SAME_GRAPH, _SMALL_BYTES = 0.9, 2e8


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
        if self.links.n_edges and self._fits(costs.spreading_bytes(self)):
            models["graph_alone"] = PRESETS["label_propagation"].changed(smoothing=0.9)
        return models

    def budget(self) -> float:
        return self.host_budget if self.device == CPU else super().budget()

    def _fits(self, needed: float) -> bool:
        return (needed < _SMALL_BYTES and self.memory is None) or needed < self.budget()

    def runnable(
        self, recipes: list[Recipe], split: Split, fixed: Collection[str], *, is_portfolio: bool
    ) -> list[Recipe]:
        lead = next((r for r in recipes if r.kind and r.n_hops), recipes[0])
        is_asked = bool(lead.batch_size or lead.fan_out)
        if lead.kind is None or (not is_asked and self._fits(self._whole_bytes(lead, split))):
            return recipes
        if batching.obstacle(lead) and not (is_portfolio or is_asked or self.memory):
            return recipes  # the search refuses it, with the sizes
        recipes = batching.for_batches(recipes) if is_portfolio else recipes
        return [batching.batched(recipe, len(split.train.nodes), fixed) for recipe in recipes]

    def _whole_bytes(self, recipe: Recipe, split: Split) -> float:
        features = self.inputs(recipe).features
        is_resident = self.device != CPU and not sp.issparse(features)
        return self.cost(recipe.unspread, split).memory + is_resident * 4.0 * int(features.size)

    def cost(self, recipe: Recipe, split: Split) -> Cost:
        return costs.estimate(self, recipe, split)

    def course(
        self, recipe: Recipe, network: Network, split: Split, seeds: Sequence[int]
    ) -> Course:
        objective, inputs = self.task.objective, self.inputs(recipe)
        if recipe.batch_size:
            examples = Neighbourhoods(inputs, recipe.n_hops, recipe)
            return MiniBatches(recipe, objective, examples, split.train, split.val, *seeds)
        return FullBatch(network, recipe, objective, inputs, split.train, split.val, seeds)

    def outputs(
        self, recipe: Recipe, networks: Sequence[Network], rows: Array | None, *, embed: bool
    ) -> Iterator[Array]:
        inputs, n_runs = self.inputs(recipe), max(network.n_runs for network in networks)
        if (networks[0], embed) in self._on_disk or not self._fits(
            costs.predicting_bytes(self, recipe, rows, n_runs)
        ):
            for network in networks:
                outputs = self._layer_by_layer(inputs, network, embed)
                yield outputs[:, : self.graph.n_nodes] if rows is None else outputs.take(rows, 1)
            return
        view = inputs.view(recipe.n_hops, rows, reused=len(networks) > 1)
        for network in networks:
            with torch.no_grad():
                outputs = view.run(network.to(self.device), embed=embed).numpy(force=True)
            yield outputs[:, : self.graph.n_nodes]

    @cached_property
    def _on_disk(self) -> dict[tuple[Network, bool], Array]:
        return {}

    def _layer_by_layer(self, inputs: Inputs, network: Network, embed: bool) -> Array:
        """Return every node's exact outputs, computed on the CPU through scratch files."""
        with self._lock:
            if (network, embed) not in self._on_disk:
                heights = [n for c in inputs.channels for n in (c.n_nodes, c.n_nodes + c.links.nnz)]
                with self.spilling(1 / 16), torch.no_grad():
                    view = replace(inputs, device=CPU).view(network.n_hops)
                    with InChunks(heights):
                        outputs = view.run(network.cpu(), embed=embed)
                self._on_disk[network, embed] = outputs.numpy()
            return self._on_disk[network, embed]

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
