"""Networks that give an output for each graph of a batch. Their last hop pools."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

import torch
from torch import Tensor

from gcnkit.nn.architecture import Architecture
from gcnkit.nn.catalogue import NETWORKS
from gcnkit.nn.layers import Initializer, Layer, Linear
from gcnkit.nn.networks import Blocks, Network, Shape
from gcnkit.nn.readouts import POOLINGS, by_attention
from gcnkit.nn.relatives import GGNN
from gcnkit.sparse.autograd import propagate
from gcnkit.sparse.dropout import Noise
from gcnkit.sparse.operator import Operator
from gcnkit.sparse.plan import Hop
from gcnkit.sparse.rows import Activations, Rows


def dense_layers(n_in: int, network: Network, init: Initializer) -> list[Layer]:
    widths = n_in, *network.settings.dense, network.shape.n_outputs
    return [Linear(*pair, init, bias=True) for pair in pairwise(widths)]


class Flat(Network):
    """The `dense` layers alone, for rows that already sum up a graph."""

    @classmethod
    def hops_taken(cls, settings: Architecture) -> int:
        return 0

    def _build(self, shape: Shape, init: Initializer) -> list[Layer]:
        return dense_layers(shape.n_features, self, init)

    def _run(self, x: Rows, hops: Iterator[Hop], noise: Noise, embed: bool) -> Tensor:
        return self._stack(x, self.layers, noise, embed)


def _body(settings: Architecture) -> Architecture:
    """Return the settings of the node network, whose output is the last of the `hidden` widths."""
    ends_in_linear = issubclass(NETWORKS[settings.network], Blocks | GGNN)
    hidden = settings.hidden if ends_in_linear else settings.hidden[:-1]
    return replace(settings, hidden=hidden, dropout=settings.inner_dropout or 0.0)


class Pooled(Network):
    """Any node network, then each `readout` over a graph's nodes, then the `dense` layers."""

    @classmethod
    def hops_taken(cls, settings: Architecture) -> int:
        return NETWORKS[settings.network].hops_taken(_body(settings))

    @classmethod
    def uses_direction(cls, settings: Architecture) -> bool:
        return NETWORKS[settings.network].uses_direction(settings)

    @classmethod
    def uses_edge_features(cls, settings: Architecture) -> bool:
        return NETWORKS[settings.network].uses_edge_features(settings)

    def _build(self, shape: Shape, init: Initializer) -> list[Layer]:
        settings, width = self.settings, self.settings.hidden[-1]
        body = _body(settings), shape._replace(n_outputs=width), [2 * s + 1 for s in init.seeds]
        self.body = NETWORKS[settings.network](*body)
        self._readouts = settings.readout.split("+")
        self._gates = {
            name: Linear(width, n_gates, init, bias=name == "gated")
            for name, n_gates in (("attention", 1), ("gated", width))
            if name in self._readouts
        }
        self._dense = dense_layers(width * len(self._readouts), self, init)
        return [*self._gates.values(), *self._dense]

    @property
    def penalized_layers(self) -> Sequence[Layer]:
        return [*self.body.layers, *self.layers]

    @property
    def outer_layers(self) -> Sequence[Layer]:
        return self.body.outer_layers

    def forward(self, x: Rows, hops: Sequence[Hop], noise: Noise, embed: bool = False) -> Tensor:
        *inner, (groups,) = hops
        nodes = self._activate(self.body.forward(x, inner, noise), noise, 0)
        first, *others = (self._read(name, groups, nodes) for name in self._readouts)
        pooled = torch.cat([first, *others], 2) if others else first
        return self._stack(Activations(pooled), self._dense, noise, embed)

    def _read(self, name: str, groups: Operator, nodes: Activations) -> Tensor:
        if name in POOLINGS:
            return POOLINGS[name](groups, nodes.tensor)
        gates = self._gates[name].forward(nodes)
        if name == "gated":
            return propagate(groups, gates.sigmoid() * nodes.tensor)
        return by_attention(groups, nodes.tensor, gates)


def convolve_fields(fields: Operator, x: Rows, weight: Tensor, field_size: int) -> Tensor:
    """Return a row for each receptive field: Σ over its places p of x[the node at p] W_p.

    `weight` holds the W_p side by side, and `fields` has an entry at node · field_size + p.
    """
    by_place = x.project(weight)
    return propagate(fields, by_place.view(len(by_place), -1, by_place.shape[2] // field_size))


class PatchySAN(Network):
    """An ordinary CNN over a sequence of ordered neighbourhoods (Niepert et al. 2016)."""

    WINDOW = 10

    @classmethod
    def hops_taken(cls, settings: Architecture) -> int:
        return 0

    def _build(self, shape: Shape, init: Initializer) -> list[Layer]:
        (n_fields,), (first, *later) = shape.sizes, self.settings.hidden
        self.field_bias = init.constant(first)
        layers = [Linear(shape.n_features, self.settings.field_size * first, init, bias=False)]
        for n_in, n_out in pairwise([first, *later]):
            window = min(self.WINDOW, n_fields)
            layers.append(Linear(window * n_in, n_out, init, bias=True))
            n_fields -= window - 1
        return [*layers, *dense_layers(n_fields * self.settings.hidden[-1], self, init)]

    def _run(self, x: Rows, hops: Iterator[Hop], noise: Noise, embed: bool) -> Tensor:
        (fields,), depth = next(hops), len(self.settings.hidden)
        out = convolve_fields(fields, x, self.layers[0].weights[0], self.settings.field_size)
        out = self._activate(out + self.field_bias, noise, 0).tensor
        out = out.unflatten(1, (-1, *self.shape.sizes))
        for layer in self.layers[1:depth]:
            windows = out.unfold(2, min(self.WINDOW, out.shape[2]), 1).flatten(3)
            out = layer.forward(Activations(windows.flatten(1, 2).contiguous()))
            out = self._activate(out, noise, 0).tensor.unflatten(1, windows.shape[1:3])
        return self._stack(Activations(out.flatten(2)), self.layers[depth:], noise, embed)
