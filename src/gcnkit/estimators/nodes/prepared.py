"""A graph made ready for any recipe, with each piece of preparation done once."""

from __future__ import annotations

import os
import threading
from contextlib import AbstractContextManager
from functools import cached_property

import numpy as np
import torch

from gcnkit.arrays import Array, Matrix, spilling
from gcnkit.estimators.recipes import Recipe
from gcnkit.estimators.tasks import Task
from gcnkit.features import Encoded, Encoder
from gcnkit.graph import Graph
from gcnkit.memory import available_bytes
from gcnkit.nn.networks import Shape
from gcnkit.sparse.devices import CPU
from gcnkit.sparse.plan import Propagation
from gcnkit.spectral.rules import USUAL_TUNING, Tuning, channels
from gcnkit.training.views import Inputs

# What a process takes beside the networks: the libraries, and arrays with an entry for each node.
_BASE_BYTES, _BYTES_PER_NODE = 5e8, 100
_SMALL_BYTES = 5e7


class Prepared:
    """`memory` caps the whole process, in bytes."""

    def __init__(
        self,
        graph: Graph,
        encoder: Encoder,
        task: Task,
        device: torch.device = CPU,
        memory: float | None = None,
    ) -> None:
        self.graph, self.encoder, self.task = graph, encoder, task
        self.device, self.memory, self.encoded = device, memory, Encoded(encoder, graph)
        self._channels: dict[tuple[object, ...], list[Propagation]] = {}
        self._inputs: dict[tuple[object, ...], Inputs] = {}
        self._features: dict[tuple[str, str], Matrix] = {}
        self._lock = threading.RLock()

    @cached_property
    def host_budget(self) -> float:
        """The bytes that are left for features and networks."""
        free = available_bytes() - _BYTES_PER_NODE * self.graph.n_nodes / 2
        if self.memory is None:
            return max(free, _SMALL_BYTES)
        left = self.memory - _BASE_BYTES - _BYTES_PER_NODE * self.graph.n_nodes
        return min(max(left, self.memory / 4), max(free, _SMALL_BYTES))

    def spilling(self, share: float) -> AbstractContextManager[None]:
        """Put arrays above this share of the budget on disk: beside a mapped graph, if allowed."""
        folder = self.graph.folder
        return spilling(
            share * self.host_budget, folder if folder and os.access(folder, os.W_OK) else None
        )

    def features(self, recipe: Recipe) -> Matrix:
        given, n_nodes = self.graph.features, self.graph.n_nodes
        size = 4 * (n_nodes * len(self.encoder.columns) + (0 if given is None else given.size))
        if self.graph.folder is None and (
            (size < _SMALL_BYTES and self.memory is None) or 4 * size < self.host_budget
        ):
            return self.encoded.matrix(recipe.features, recipe.scaling)
        with self._lock, self.spilling(1 / 4):
            if (key := self.encoded.key(recipe.features, recipe.scaling)) not in self._features:
                self._features[key] = self.encoded.rows(*key)
            return self._features[key]

    def channels_of(self, recipe: Recipe) -> list[Propagation]:
        two_way = self.encoder.directed and bool(recipe.kind and recipe.kind.uses_direction(recipe))
        tuning, real = Tuning(recipe.loop_weight, recipe.lambda_max), self._reads_edges(recipe)
        matrices = self.channels(recipe.propagation, tuning, two_way=two_way, real=real)
        with self._lock:
            if real and (key := tuple(matrices)) not in self._channels:
                self._channels[key] = self.encoded.with_edge_features(matrices)
            return self._channels[tuple(matrices)] if real else matrices

    def _reads_edges(self, recipe: Recipe) -> bool:
        return bool(
            self.encoder.edge_columns and recipe.kind and recipe.kind.uses_edge_features(recipe)
        )

    def inputs(self, recipe: Recipe) -> Inputs:
        matrices = self.channels_of(recipe)
        with self._lock:
            if (key := (*matrices, recipe.features, recipe.scaling)) not in self._inputs:
                self._inputs[key] = self._new_inputs(recipe, matrices)
            return self._inputs[key]

    def _new_inputs(self, recipe: Recipe, matrices: list[Propagation]) -> Inputs:
        features, n_nodes = self.features(recipe), matrices[0].n_nodes
        return Inputs(
            matrices, features if features.shape[0] == n_nodes else features[:n_nodes], self.device
        )

    def shape(self, recipe: Recipe) -> Shape:
        is_mixed = recipe.features == "own+identity" and self.encoder.has_features
        shape = self.inputs(recipe).shape(self.task.n_outputs)
        return shape._replace(n_identities=self.graph.n_nodes * is_mixed)

    def channels(
        self, rule: str, tuning: Tuning = USUAL_TUNING, *, two_way: bool = False, real: bool = False
    ) -> list[Propagation]:
        """Return a rule's matrix, or one from senders and one from receivers if `two_way`.

        With `real`, edges that have attributes stay edges instead of becoming nodes.
        """
        with self._lock:
            graph = self.links if real else self.encoded.structure
            if (key := (rule, tuning, two_way, graph)) not in self._channels:
                self._channels[key] = channels(graph, rule, tuning, two_way=two_way)
            return self._channels[key]

    @property
    def links(self) -> Graph:
        """The edges among the user's own nodes."""
        return self.graph if self.encoder.edge_columns else self.encoded.structure

    def fingerprints(self, nodes: Array) -> Array:
        """Return a number for each node that changes when its features do."""
        if not self.encoder.has_features or not len(nodes):
            return np.zeros(len(nodes))
        rows = self.encoded.rows("own", "auto", nodes)
        return np.asarray(rows @ np.sin(np.arange(1, rows.shape[1] + 1) ** 2.0))
