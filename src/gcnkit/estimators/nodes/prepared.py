"""A graph made ready for any recipe, with each piece of preparation done once."""

from __future__ import annotations

import threading
from functools import cached_property

import numpy as np
import torch

from gcnkit.arrays import Array, Matrix
from gcnkit.estimators.recipes import Recipe
from gcnkit.estimators.tasks import Task
from gcnkit.features import Encoded, Encoder
from gcnkit.graph import Graph
from gcnkit.nn.networks import Shape
from gcnkit.sparse.devices import CPU
from gcnkit.sparse.plan import Propagation
from gcnkit.spectral.rules import USUAL_TUNING, Tuning, channels
from gcnkit.training.views import Inputs


class Prepared:
    def __init__(
        self, graph: Graph, encoder: Encoder, task: Task, device: torch.device = CPU
    ) -> None:
        self.graph, self.encoder, self.task, self.device = graph, encoder, task, device
        self.encoded = Encoded(encoder, graph)
        self._channels: dict[tuple[object, ...], list[Propagation]] = {}
        self._inputs: dict[tuple[object, ...], Inputs] = {}
        self._lock = threading.Lock()

    def inputs(self, recipe: Recipe) -> Inputs:
        matrices, features = self._parts(recipe)
        key = *matrices, recipe.features, recipe.scaling
        return self._inputs.setdefault(key, Inputs(matrices, features, self.device))

    def _parts(self, recipe: Recipe) -> tuple[list[Propagation], Matrix]:
        kind, features = recipe.kind, self.encoded.matrix(recipe.features, recipe.scaling)
        two_way = self.encoder.directed and bool(kind and kind.uses_direction(recipe))
        tuning = Tuning(recipe.loop_weight, recipe.lambda_max)
        if not (kind and kind.uses_edge_features(recipe) and self.encoder.edge_columns):
            return self.channels(recipe.propagation, tuning, two_way=two_way), features
        matrices = self.channels(recipe.propagation, tuning, two_way=two_way, real=True)
        return self._with_edge_features(matrices), features[: self.graph.n_nodes]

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

    def _with_edge_features(self, matrices: list[Propagation]) -> list[Propagation]:
        with self._lock:
            if (key := tuple(matrices)) not in self._channels:
                self._channels[key] = self.encoded.with_edge_features(matrices)
            return self._channels[key]

    @property
    def links(self) -> Graph:
        """The edges among the user's own nodes."""
        return self.graph if self.encoder.edge_columns else self.encoded.structure

    def fingerprints(self, nodes: Array) -> Array:
        """Return a number for each node that changes when its features do."""
        if not self.encoder.has_features:
            return np.zeros(len(nodes))
        return np.asarray(self.encoded.matrix("own", "auto")[nodes] @ self._probe)

    @cached_property
    def _probe(self) -> Array:
        return np.sin(np.arange(1, self.encoded.matrix("own", "auto").shape[1] + 1) ** 2.0)
