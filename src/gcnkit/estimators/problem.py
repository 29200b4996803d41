"""A graph made ready for any recipe, with each piece of preparation done once."""

from __future__ import annotations

import threading
from functools import cached_property

import numpy as np

from gcnkit.arrays import Array
from gcnkit.estimators.recipes import Recipe
from gcnkit.estimators.tasks import Task
from gcnkit.features import Encoded, Encoder
from gcnkit.graph import Graph
from gcnkit.nn.networks import Shape
from gcnkit.sparse.plan import Propagation
from gcnkit.spectral.rules import USUAL_TUNING, Tuning, propagation
from gcnkit.training.views import Inputs


class Problem:
    def __init__(self, graph: Graph, encoder: Encoder, task: Task) -> None:
        self.graph, self.encoder, self.task = graph, encoder, task
        self.encoded = Encoded(encoder, graph)
        self._channels: dict[tuple[object, ...], list[Propagation]] = {}
        self._lock = threading.Lock()

    def inputs(self, recipe: Recipe) -> Inputs:
        two_way = self.encoder.directed and bool(recipe.kind and recipe.kind.uses_direction(recipe))
        tuning = Tuning(recipe.loop_weight, recipe.lambda_max)
        channels = self.channels(recipe.propagation, tuning, two_way=two_way)
        return Inputs(channels, self.encoded.matrix(recipe.features, recipe.scaling))

    def shape(self, recipe: Recipe) -> Shape:
        inputs = self.inputs(recipe)
        is_mixed = recipe.features == "own+identity" and self.encoder.has_features
        n_identities = self.graph.n_nodes * is_mixed
        return Shape(
            inputs.features.shape[1], self.task.n_outputs, len(inputs.channels), n_identities
        )

    def channels(
        self, rule: str, tuning: Tuning = USUAL_TUNING, *, two_way: bool = False, real: bool = False
    ) -> list[Propagation]:
        """Return a rule's matrix, or one from senders and one from receivers if `two_way`.

        With `real`, edges that have attributes stay edges instead of becoming nodes.
        """
        with self._lock:
            graph = self.links if real else self.encoded.structure
            if (key := (rule, tuning, two_way, graph)) not in self._channels:
                sides = [graph, graph.reversed] if two_way else [graph.undirected]
                self._channels[key] = [propagation(side, rule, tuning) for side in sides]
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
