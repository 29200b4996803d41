"""Signals on one graph as a `Problem`."""

from __future__ import annotations

import threading
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np
import torch

from gcnkit.arrays import Array, Matrix
from gcnkit.errors import InputError, count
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
from gcnkit.estimators.signals.recipes import PRESETS
from gcnkit.estimators.splits import Split
from gcnkit.estimators.tasks import Task
from gcnkit.graph import Graph
from gcnkit.nn.networks import Network, Shape
from gcnkit.sparse.devices import CPU
from gcnkit.sparse.operator import Operator
from gcnkit.sparse.plan import Hop, Plan
from gcnkit.sparse.rows import Activations
from gcnkit.spectral.coarsening import Coarsening, coarsen
from gcnkit.spectral.laplacians import rescaled_laplacian
from gcnkit.training.course import Course
from gcnkit.training.mini_batches import Examples, MiniBatches
from gcnkit.training.views import Labelled, View

MOST_FOURIER_NODES = 5000
_SAMPLE_VALUES = 10_000_000
_FEWEST_STEPS = 600
_NODES_BEFORE_DENSE = 64


@dataclass(eq=False)
class SignalEncoder:
    """What is remembered of the training data: the graph's levels, and the signals' moments."""

    graph: Graph
    seed: int
    means: Array
    """Of each node and channel. They fill the blanks."""
    spreads: Array
    """Of each channel."""
    parents: list[Array] = field(default_factory=list)

    @classmethod
    def fit(cls, graph: Graph, values: Array, seed: int) -> SignalEncoder:
        sample = np.ma.masked_invalid(values[:: max(1, values.size // _SAMPLE_VALUES)])
        means = sample.mean(0, np.float64)
        means = np.where(np.ma.getmaskarray(means), means.mean(0).filled(0), means)
        spreads = sample.std((0, 1), np.float64).filled(0)
        return cls(graph, seed, means.astype(np.float32), np.where(spreads > 0, spreads, 1))

    def levels(self, n_levels: int) -> Coarsening:
        if len(self.parents) < n_levels:
            self.parents = coarsen(self.graph, n_levels, self.seed).parents
        return Coarsening(self.graph, self.parents[:n_levels])


@dataclass(eq=False)
class Signals(Examples):
    values: Array
    encoder: SignalEncoder
    recipe: Recipe
    hops: tuple[Hop, ...]
    sizes: tuple[int, ...]
    device: torch.device = CPU

    def view(self, rows: Array) -> View:
        batch, means = self.values[rows], self.encoder.means
        np.copyto(batch, means, where=np.isnan(batch))
        if self.recipe.scaling != "none":
            batch -= means.mean(0)
            batch /= self.encoder.spreads.astype(np.float32)
        tensor = torch.as_tensor(np.ascontiguousarray(batch.T), device=self.device)
        return View(
            Plan(rows.astype(np.int32), self.sizes, self.hops, device=self.device),
            Activations(tensor),
        )

    def chunks(self, rows: Array) -> list[Array]:
        return np.array_split(rows, -(-len(rows) // (self.recipe.batch_size or 1)))


class SignalProblem(Problem):
    """`values` are float32, of shape (samples, nodes, channels)."""

    def __init__(
        self, values: Array, encoder: SignalEncoder, task: Task, device: torch.device = CPU
    ) -> None:
        self.values, self.encoder, self.task, self.device = values, encoder, task, device
        self._examples: dict[Recipe, Signals] = {}
        self._lock = threading.Lock()

    @property
    def size(self) -> str:
        return f"{count(len(self.values), 'signal')} of {count(self.values.shape[1], 'node')}"

    def examples(self, recipe: Recipe) -> Signals:
        with self._lock:
            if recipe not in self._examples:
                self._examples[recipe] = Signals(
                    self.values, self.encoder, recipe, *self._hops(recipe), self.device
                )
            return self._examples[recipe]

    def _hops(self, recipe: Recipe) -> tuple[tuple[Hop, ...], tuple[int, ...]]:
        """Return each layer's Laplacian and pooling, and the nodes before and after each layer."""
        if recipe.filter != "chebyshev" and self.values.shape[1] > MOST_FOURIER_NODES:
            raise InputError(
                f"The filter {recipe.filter!r} multiplies by a dense basis, and is limited to "
                f"{MOST_FOURIER_NODES:,} nodes. 'chebyshev' has no limit."
            )
        stride = recipe.pool_size.bit_length() - 1
        cuts = [stride * layer for layer in range(len(recipe.hidden) + 1)]
        levels, hops = self.encoder.levels(cuts[-1]), list[Hop]()
        for start, stop in pairwise(cuts):
            matrix = rescaled_laplacian(levels.graphs[start], "symmetric", recipe.lambda_max)
            pooling = [Operator.grouping(levels.clusters(start, stop))] if stride else []
            hops.append((matrix.whole, *pooling))
        return tuple(hops), tuple(levels.graphs[cut].n_nodes for cut in cuts)

    def portfolio(self, train: Labelled, effort: str) -> list[Recipe]:
        n_nodes, n_batches = self.values.shape[1], -(-len(train.nodes) // 64)
        epochs = max(30 if n_batches < 100 else 8, min(-(-_FEWEST_STEPS // n_batches), 200))
        common = {"epochs": epochs, "check_every": max(1, epochs // 8), "calibrate": True}
        # Two poolings should leave about as many nodes as a dense layer takes with ease.
        pool_size = 2 ** max(1, round(np.log2(n_nodes / _NODES_BEFORE_DENSE) / 2))
        pooled = PRESETS["chebnet"].changed(**common, pool_size=pool_size)
        listed = [pooled, PRESETS["mlp"].changed(**common)]
        listed.append(pooled.changed(hidden=8, dense=(), pool_size=1, weight_decay=1e-3))
        if effort == "high":
            listed.append(pooled.changed(hidden=(32, 64), hops=15, dense=256, epochs=2 * epochs))
        return listed

    def rivals(self) -> dict[str, Recipe]:
        steps = 30 * len(self.values) // 64
        return {"features_alone": PRESETS["mlp"].changed(epochs=30 if steps < 10_000 else 8)}

    def cost(self, recipe: Recipe, split: Split) -> Cost:
        examples, n_terms = self.examples(recipe), recipe.hops + 1
        channels = [self.values.shape[2], *recipe.hidden]
        dense = [channels[-1] * examples.sizes[-1], *recipe.dense, self.task.n_outputs]
        n_weights = sum(n_in * n_out for n_in, n_out in pairwise(dense))
        floats = self.values[0].size + sum(dense)
        work = 3 * n_weights * DENSE_TERM
        for (n_in, n_out), (laplacian, *_) in zip(pairwise(channels), examples.hops, strict=True):
            n_nodes = laplacian.n_rows
            floats += n_nodes * (2 * n_terms * n_in + 3 * n_out)
            work += 3 * n_nodes * n_terms * n_in * n_out * DENSE_TERM
            work += 2 * len(laplacian.indices) * n_terms * n_in * SPARSE_TERM
            work += 2 * n_nodes**2 * (n_in + n_out) * DENSE_TERM * (recipe.filter != "chebyshev")
        size = recipe.batch_size or 1
        work += floats * ELEMENT / 4 + (5 * CALL + n_weights * ELEMENT / 2) / size
        memory = 4 * (floats * size + 5 * n_weights)
        return Cost(work * len(split.train.nodes) * recipe.epochs, memory)

    def shape(self, recipe: Recipe) -> Shape:
        return Shape(self.values.shape[2], self.task.n_outputs, sizes=self.examples(recipe).sizes)

    def course(
        self, recipe: Recipe, network: Network, split: Split, seeds: Sequence[int]
    ) -> Course:
        return MiniBatches(recipe, self.task.objective, self.examples(recipe), *split[:2], *seeds)

    def outputs(
        self, recipe: Recipe, networks: Sequence[Network], rows: Array | None, *, embed: bool
    ) -> Iterator[Array]:
        rows = np.arange(len(self.values)) if rows is None else rows
        return (outputs_in_chunks(self.examples(recipe), n, rows, embed=embed) for n in networks)

    def contents(self, recipe: Recipe) -> Iterable[Matrix]:
        operators = (operator for hop in self.examples(recipe).hops for operator in hop)
        return [self.values, *(operator.to_scipy() for operator in operators)]
