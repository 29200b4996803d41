"""A graph and its features, cut to what one set of nodes needs."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from gcnkit.arrays import Array, Matrix
from gcnkit.nn.networks import Network, Shape
from gcnkit.sparse.devices import CPU
from gcnkit.sparse.dropout import NO_NOISE, Noise
from gcnkit.sparse.plan import Plan, Propagation, receptive_field
from gcnkit.sparse.resident import ResidentPropagation, upload
from gcnkit.sparse.rows import Rows, input_rows


class Labelled(NamedTuple):
    """Distinct node positions, and their labels in the form that the objective reads."""

    nodes: Array
    truth: Array

    def take(self, rows: Array) -> Labelled:
        return Labelled(self.nodes[rows], self.truth[rows])


@dataclass(frozen=True, eq=False)
class View:
    """A plan with its input rows. `targets` picks the wanted rows out of a whole-graph result."""

    plan: Plan
    rows: Rows
    targets: Tensor | None = None

    def run(self, network: Network, noise: Noise = NO_NOISE, *, embed: bool = False) -> Tensor:
        """Return the outputs of all the plan's targets."""
        return network.forward(self.rows, self.plan.hops, noise, embed)

    def retargeted(self, targets: Array) -> View:
        """Return this whole-graph view for other nodes, sharing all that it has prepared."""
        return View(self.plan, self.rows, upload(targets.astype(np.int64), self.plan.ids.device))

    def pick(self, outputs: Tensor) -> Tensor:
        return outputs if self.targets is None else outputs.index_select(1, self.targets)


@dataclass(frozen=True, eq=False)
class Inputs:
    """What a network needs of a graph: a matrix for each direction, and the encoded features."""

    channels: Sequence[Propagation]
    features: Matrix
    device: torch.device = CPU

    def shape(self, n_outputs: int) -> Shape:
        edges = self.channels[0].edge_features
        n_edge_features = 0 if edges is None else edges.shape[1]
        return Shape(self.features.shape[1], n_outputs, len(self.channels), 0, n_edge_features)

    def contents(self) -> list[Matrix]:
        edges = [part for c in self.channels for part in (c.links, c.edge_features)]
        return [self.features, *(part for part in edges if part is not None)]

    @cached_property
    def placed(self) -> list[Propagation]:
        """The channels, in the form that makes operators on the device."""
        return [ResidentPropagation.of(channel, self.device) for channel in self.channels]

    @cached_property
    def _placed_features(self) -> Matrix:
        return self.features if sp.issparse(self.features) else upload(self.features, self.device)

    def reaches_all(self, targets: Array) -> bool:
        return receptive_field(self.placed, 1, targets)[1][0] == self.channels[0].n_nodes

    def rows(self, plan: Plan, *, reused: bool = False) -> Rows:
        return input_rows(self._placed_features, plan, reused=reused)

    def view(
        self,
        n_hops: int,
        targets: Array | None = None,
        *,
        whole: bool = False,
        reused: bool = False,
    ) -> View:
        """Return the view of the distinct `targets`, or of all nodes.

        It is cut to their receptive field unless `whole`; `reused` if it serves many steps.
        """
        if whole or targets is None:
            plan = Plan.whole(self.placed, n_hops)
        else:
            plan = Plan.sliced(self.placed, n_hops, targets)
        view = View(plan, self.rows(plan, reused=reused))
        return view.retargeted(targets) if whole and targets is not None else view
