"""Many graphs as a `Problem`."""

import threading
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
import scipy.sparse as sp
import torch

from gcnkit.arrays import Array, Matrix
from gcnkit.errors import count
from gcnkit.estimators.graphs.recipes import PRESETS, portfolio
from gcnkit.estimators.problem import (
    CALL,
    DENSE_TERM,
    ELEMENT,
    SPARSE_TERM,
    Cost,
    Problem,
    outputs_in_chunks,
)
from gcnkit.estimators.recipes import Recipe
from gcnkit.estimators.splits import Split
from gcnkit.estimators.tasks import Task
from gcnkit.features import Encoder
from gcnkit.features.fields import field_operator
from gcnkit.features.whole_graphs import EncodedGraphs
from gcnkit.graph import Graph, Graphs
from gcnkit.nn.networks import Network, Shape
from gcnkit.nn.whole_graphs import Flat, PatchySAN
from gcnkit.sparse.operator import Operator
from gcnkit.sparse.plan import Plan
from gcnkit.spectral.laplacians import unnormalized
from gcnkit.spectral.rules import Tuning, channels
from gcnkit.training.course import Course
from gcnkit.training.full_batch import FullBatch
from gcnkit.training.mini_batches import Examples, MiniBatches
from gcnkit.training.views import Inputs, Labelled, View

# A chunk of this many nodes stays in the cache, and still repays the calls that it takes.
_CHUNK_NODES = 4096


@dataclass(eq=False)
class GraphBatches(Examples):
    """A batch is one block-diagonal operator, and a last hop that pools or picks `fields`."""

    graphs: Graphs
    inputs: Inputs
    n_hops: int
    mean_size: float
    fields: Array | None = None

    def view(self, rows: Array) -> View:
        sizes = self.graphs.sizes[rows]
        plan = Plan.closed(self.inputs.channels, self.n_hops, self.graphs.nodes_of(rows))
        if self.fields is None:
            # A sum over a graph of the usual size is then as large as a mean.
            last = Operator.grouping(np.arange(len(rows)).repeat(sizes), 1 / self.mean_size)
        else:
            last = field_operator(self.fields[rows], sizes)
        plan = replace(plan, hops=(*plan.hops, (last,)), device=self.device)
        return View(plan, self.inputs.rows(plan))

    def chunks(self, rows: Array) -> list[Array]:
        chunk_numbers = self.graphs.sizes[rows].cumsum() // _CHUNK_NODES
        return np.split(rows, np.flatnonzero(np.diff(chunk_numbers)) + 1)


@dataclass(eq=False)
class Summaries(Examples):
    """Each graph is a row of features."""

    inputs: Inputs

    def view(self, rows: Array) -> View:
        return self.inputs.view(0, rows)

    def chunks(self, rows: Array) -> list[Array]:
        return np.array_split(rows, -(-len(rows) // _CHUNK_NODES))


class GraphProblem(Problem):
    def __init__(self, graphs: Graphs, encoder: Encoder, task: Task, device: torch.device) -> None:
        self.graphs, self.encoder, self.task, self.device = graphs, encoder, task, device
        self._encoded = EncodedGraphs(encoder, graphs)
        self._examples: dict[Recipe, GraphBatches | Summaries] = {}
        self._lock = threading.Lock()

    @property
    def size(self) -> str:
        return count(len(self.graphs), "graph")

    def examples(self, recipe: Recipe) -> GraphBatches | Summaries:
        with self._lock:
            if (key := replace(recipe, runs=1)) not in self._examples:
                self._examples[key] = self._prepare(recipe)
                self._examples[key].device = self.device
            return self._examples[key]

    def _prepare(self, recipe: Recipe) -> GraphBatches | Summaries:
        encoded, kind = self._encoded, recipe.kind
        assert kind is not None
        if kind is Flat:
            name = f"subtrees {recipe.hops}" if recipe.features == "subtrees" else recipe.features
            unlinked = Graph.from_clean(sp.csr_array((len(self.graphs),) * 2))
            return Summaries(
                Inputs([unnormalized(unlinked)], encoded.matrix(name, recipe.scaling), self.device)
            )
        # The largest eigenvalue would tie each graph's result to the others in its list.
        tuning = Tuning(
            recipe.loop_weight, 2 if recipe.lambda_max == "exact" else recipe.lambda_max
        )
        two_way = self.encoder.directed and kind.uses_direction(recipe)
        matrices = channels(self.graphs.union, recipe.propagation, tuning, two_way=two_way)
        if kind.uses_edge_features(recipe) and self.encoder.edge_columns:
            matrices = encoded.with_edge_features(matrices)
        inputs = Inputs(matrices, encoded.matrix(recipe.features, recipe.scaling), self.device)
        fields = encoded.fields(recipe.field_size) if kind is PatchySAN else None
        return GraphBatches(self.graphs, inputs, recipe.n_hops, encoded.mean_size, fields)

    def portfolio(self, train: Labelled, effort: str) -> list[Recipe]:
        has_edge_features = bool(self.encoder.edge_columns)
        return portfolio(len(train.nodes), effort, has_edge_features=has_edge_features)

    def rivals(self) -> dict[str, Recipe]:
        return {"features_alone": PRESETS["mlp"]}

    def cost(self, recipe: Recipe, split: Split) -> Cost:
        features, n_graphs = self.examples(recipe).inputs.features, len(split.train.nodes)
        n_steps = -(-n_graphs // (recipe.batch_size or n_graphs))
        row_terms = features.size / features.shape[0]
        if recipe.kind is Flat:
            n_rows, widths = n_graphs, [*recipe.dense, self.task.n_outputs]
        else:
            n_rows, widths = self.graphs.sizes[split.train.nodes].sum(), list(recipe.hidden)
            if recipe.network in ("ggnn", "mpnn"):
                widths *= 8 * recipe.hops
        degree = self.graphs.union.adjacency.nnz / self.graphs.union.n_nodes + 1
        terms = row_terms * widths[0] + sum(n_in * n_out for n_in, n_out in pairwise(widths))
        row = 6 * terms * DENSE_TERM + sum(widths) * (2 * ELEMENT + 2 * degree * SPARSE_TERM)
        n_weights = features.shape[1] * widths[0]
        epoch = n_rows * row + n_steps * (2 * len(widths) * CALL + n_weights * ELEMENT)
        at_once = max(n_rows / n_steps, self.graphs.sizes.max() * (recipe.kind is not Flat))
        return Cost(
            float(epoch * recipe.epochs), float(4 * (8 * at_once * sum(widths) + 5 * n_weights))
        )

    def shape(self, recipe: Recipe) -> Shape:
        shape = self.examples(recipe).inputs.shape(self.task.n_outputs)
        return shape._replace(sizes=(self._encoded.n_fields,))

    def course(
        self, recipe: Recipe, network: Network, split: Split, seeds: Sequence[int]
    ) -> Course:
        examples, objective, (train, val, _) = self.examples(recipe), self.task.objective, split
        if recipe.batch_size is None:
            return FullBatch(network, recipe, objective, examples.inputs, train, val, seeds)
        return MiniBatches(recipe, objective, examples, train, val, *seeds)

    def outputs(
        self, recipe: Recipe, networks: Sequence[Network], rows: Array | None, *, embed: bool
    ) -> Iterator[Array]:
        rows = np.arange(len(self.graphs)) if rows is None else rows
        return (outputs_in_chunks(self.examples(recipe), n, rows, embed=embed) for n in networks)

    def contents(self, recipe: Recipe) -> Iterable[Matrix]:
        return [self.graphs.starts, *self.examples(recipe).inputs.contents()]
