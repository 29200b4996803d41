"""The networks. None sees a graph: each says how many hops it takes, and is handed a plan."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import islice, pairwise
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from gcnkit.nn.architecture import Architecture
from gcnkit.nn.layers import (
    ACTIVATIONS,
    NORMS,
    Chebyshev,
    Convolution,
    Initializer,
    Layer,
    LearnedLoops,
    Linear,
)
from gcnkit.sparse.autograd import dropout, linear, prefix, propagate, relu_dropout_
from gcnkit.sparse.dropout import Noise
from gcnkit.sparse.plan import Hop
from gcnkit.sparse.rows import Activations, Rows
from gcnkit.spectral.rules import LEARNED, RULES


class Shape(NamedTuple):
    """What the data decides about a network."""

    n_features: int
    n_outputs: int
    n_directions: int = 1
    n_identities: int = 0
    """How many of the last features only say which node a row is, beside features of its own."""
    n_edge_features: int = 0
    sizes: Sequence[int] = ()
    """The nodes at each level of a signal's graph, or the fields that PATCHY-SAN takes."""


class Network(nn.Module):
    """Maps a plan's input rows to (runs, targets, outputs), or with `embed` to hidden vectors."""

    n_hops: int
    layers: Sequence[Layer]

    def __init__(self, settings: Architecture, shape: Shape, seeds: Sequence[int]) -> None:
        super().__init__()
        self.settings, self.shape, self.n_runs = settings, shape, len(seeds)
        self.layers = self._build(shape, Initializer(seeds))
        self.registered_layers = nn.ModuleList(self.layers)
        self.n_hops = self.hops_taken(settings)

    @classmethod
    def hops_taken(cls, settings: Architecture) -> int:
        return settings.hops

    @classmethod
    def uses_direction(cls, settings: Architecture) -> bool:
        """Tell whether senders and receivers get weights of their own, or are just neighbours."""
        return False

    @classmethod
    def couples_rows(cls, settings: Architecture) -> bool:
        """Tell whether a training step needs every node, so that it must not run on a slice."""
        return False

    @classmethod
    def uses_edge_features(cls, settings: Architecture) -> bool:
        return False

    @property
    def device(self) -> torch.device:
        return self.layers[0].weights[0].device  # type: ignore[no-any-return]

    @property
    def penalized_layers(self) -> Sequence[Layer]:
        return self.layers

    @property
    def outer_layers(self) -> Sequence[Layer]:
        """Those that the main penalty applies to."""
        return self.layers[:1]

    def _build(self, shape: Shape, init: Initializer) -> list[Layer]:
        raise NotImplementedError

    def forward(self, x: Rows, hops: Sequence[Hop], noise: Noise, embed: bool = False) -> Tensor:
        return self._run(
            x.dropped(noise.mask(self.settings.input_dropout)), iter(hops), noise, embed
        )

    def _run(self, x: Rows, hops: Iterator[Hop], noise: Noise, embed: bool) -> Tensor:
        raise NotImplementedError

    def _widths(self, shape: Shape) -> list[tuple[int, int]]:
        return list(pairwise([shape.n_features, *self.settings.hidden, shape.n_outputs]))

    def _activate(self, out: Tensor, noise: Noise, rate: float | None = None) -> Activations:
        """Return the activation of `out`, which it may overwrite, after dropout."""
        mask = noise.mask(self.settings.dropout if rate is None else rate)
        if self.settings.activation == "relu":
            return Activations(relu_dropout_(out, mask))
        return Activations(dropout(ACTIVATIONS[self.settings.activation](out), mask))

    def _stack(self, x: Rows, layers: Sequence[Layer], noise: Noise, embed: bool) -> Tensor:
        """Run linear layers with activations between, or with `embed` all but the last."""
        for layer in layers[:-1]:
            x = self._activate(layer.forward(x), noise)
        return x.tensor if embed and isinstance(x, Activations) else layers[-1].forward(x)


def _apply(layer: Layer, x: Rows, hops: Iterator[Hop]) -> Tensor:
    return layer.forward(x, list(islice(hops, layer.n_hops)))


class GCN(Network):
    """H' = ReLU(Â H W), plus H if `residual` (Kipf & Welling 2017).

    The propagation rule decides what stands for Â H W: with "chebyshev", a filter of order `hops`.
    """

    @classmethod
    def hops_taken(cls, settings: Architecture) -> int:
        per_layer = {"chebyshev": settings.hops, "mlp": 0}.get(settings.propagation, 1)
        return per_layer * (len(settings.hidden) + 1)

    @classmethod
    def uses_direction(cls, settings: Architecture) -> bool:
        return settings.propagation != "chebyshev" and settings.loop_weight != LEARNED

    def _build(self, shape: Shape, init: Initializer) -> list[Layer]:
        settings = self.settings
        layer: Callable[..., Layer] = partial(
            Convolution, n_directions=shape.n_directions, own=RULES[settings.propagation].own
        )
        if settings.propagation == "chebyshev":
            layer = partial(Chebyshev, order=settings.hops)
        elif settings.propagation == "mlp":
            layer = Linear
        elif settings.loop_weight == LEARNED:
            layer = LearnedLoops
        return [layer(*widths, init, bias=settings.bias) for widths in self._widths(shape)]

    def _run(self, x: Rows, hops: Iterator[Hop], noise: Noise, embed: bool) -> Tensor:
        settings, hidden = self.settings, None
        for layer in self.layers[:-1]:
            out = _apply(layer, x, hops)
            rate = settings.dropout
            if settings.inner_dropout is not None and layer is not self.layers[-2]:
                rate = settings.inner_dropout
            if not settings.residual:
                x = self._activate(out, noise, rate)
                hidden = x.tensor
                continue
            out = self._activate(out, noise, 0).tensor
            if hidden is not None and hidden.shape[2] == out.shape[2]:
                out = out + prefix(hidden, out.shape[1])
            hidden = out
            x = Activations(hidden).dropped(noise.mask(rate))
        return hidden if embed and hidden is not None else _apply(self.layers[-1], x, hops)


class SGC(Network):
    """Â^hops X W (Wu et al. 2019)."""

    def _build(self, shape: Shape, init: Initializer) -> list[Layer]:
        widths, settings = (shape.n_features, shape.n_outputs), self.settings
        if not settings.hops:
            return [Linear(*widths, init, bias=settings.bias)]
        return [Convolution(*widths, init, bias=settings.bias, n_hops=settings.hops)]

    def _run(self, x: Rows, hops: Iterator[Hop], noise: Noise, embed: bool) -> Tensor:
        return _apply(self.layers[0], x, hops)


class APPNP(Network):
    """H = MLP(X), then Z ← (1 - α) Â Z + α H for each hop (Gasteiger et al. 2019).

    With no hops it is the plain MLP. A `radius` gives each row of H that length (Ahn & Kim 2021).
    """

    def _build(self, shape: Shape, init: Initializer) -> list[Layer]:
        return [Linear(*widths, init, bias=self.settings.bias) for widths in self._widths(shape)]

    def _run(self, x: Rows, hops: Iterator[Hop], noise: Noise, embed: bool) -> Tensor:
        out = self._stack(x, self.layers, noise, embed)
        if self.settings.radius:
            out = out * (self.settings.radius * (out.square().sum(2, True) + 1e-12).rsqrt())
        start = out = dropout(out, noise.mask(self.settings.node_dropout, whole_rows=True))
        alpha = self.settings.alpha
        for (operator,) in hops:
            out = propagate(operator, out, scale=1 - alpha, base=start, base_scale=alpha)
        return out


class GRAND(APPNP):
    """MLP(the mean of Â^k X for k up to `hops`), with whole rows of X dropped (Feng et al. 2020).

    The first weights are applied before the hops, which is the same map at a fraction of the width.
    """

    def _run(self, x: Rows, hops: Iterator[Hop], noise: Noise, embed: bool) -> Tensor:
        first = self.layers[0]
        out = x.project(first.weights[0])
        start = out = dropout(out, noise.mask(self.settings.node_dropout, whole_rows=True))
        for terms, (operator,) in enumerate(hops, start=2):
            share = 1 / terms
            out = propagate(operator, out, scale=1 - share, base=start, base_scale=share)
        out = out if first.bias is None else out + first.bias
        later = self.layers[1:]
        return self._stack(self._activate(out, noise), later, noise, embed) if later else out


class Blocks(Network):
    """A network with one hop for each hidden width."""

    @classmethod
    def hops_taken(cls, settings: Architecture) -> int:
        return len(settings.hidden)


class GCNII(Blocks):
    """P = (1 - α) Â H + α H0, then H' = ReLU((1 - β) P + β P W) (Chen et al. 2020).

    At depth l, β = ln(identity_decay / l + 1). Every layer has the first one's width.
    """

    @property
    def outer_layers(self) -> Sequence[Layer]:
        return self.layers[0], self.layers[-1]

    def _build(self, shape: Shape, init: Initializer) -> list[Layer]:
        width, bias = self.settings.hidden[0], self.settings.bias
        return [
            Linear(shape.n_features, width, init, bias=bias),
            *(Linear(width, width, init, bias=False) for _ in self.settings.hidden),
            Linear(width, shape.n_outputs, init, bias=bias),
        ]

    def _run(self, x: Rows, hops: Iterator[Hop], noise: Noise, embed: bool) -> Tensor:
        settings = self.settings
        start = self._activate(self.layers[0].forward(x), noise, 0).tensor
        hidden = dropout(start, noise.mask(settings.dropout))
        identity = start.new_ones(start.shape[2]).diag()
        for depth, (operator,) in enumerate(hops, start=1):
            mixed = propagate(
                operator, hidden, scale=1 - settings.alpha, base=start, base_scale=settings.alpha
            )
            beta = math.log(settings.identity_decay / depth + 1)
            weight = identity.lerp(self.layers[depth].weights[0], beta)
            hidden = self._activate(linear(mixed, weight), noise).tensor
        return hidden if embed else self.layers[-1].forward(Activations(hidden))


class ResidualGCN(Blocks):
    """H' = ReLU(Norm(Â H W + H W')), then a linear output (Luo, Shi & Wu 2024).

    W' is a separate path for a node's own state, which matters where neighbours' labels differ.
    """

    @classmethod
    def uses_direction(cls, settings: Architecture) -> bool:
        return True

    @classmethod
    def couples_rows(cls, settings: Architecture) -> bool:
        return settings.norm == "batch"

    def _build(self, shape: Shape, init: Initializer) -> list[Layer]:
        *blocks, output = self._widths(shape)
        self.norms = nn.ModuleList(NORMS[self.settings.norm](width, init) for _, width in blocks)
        bias, n_directions = self.settings.bias, shape.n_directions
        return [
            *(
                Convolution(*w, init, bias=bias, n_directions=n_directions, own=True)
                for w in blocks
            ),
            Linear(*output, init, bias=bias),
        ]

    def _run(self, x: Rows, hops: Iterator[Hop], noise: Noise, embed: bool) -> Tensor:
        hidden = None
        for layer, norm in zip(self.layers, self.norms, strict=False):
            out = norm.forward(_apply(layer, x, hops), noise.training)
            if self.settings.residual and hidden is not None and hidden.shape[2] == out.shape[2]:
                hidden = self._activate(out, noise).tensor + prefix(hidden, out.shape[1])
            else:
                hidden = self._activate(out, noise).tensor
            x = Activations(hidden)
        return hidden if embed and hidden is not None else self.layers[-1].forward(x)


class Planetoid(Network):
    """softmax(ReLU(X W) V + ReLU(E W') V'), where E learns from contexts (Yang et al. 2016).

    E is a free vector for each node if the features end in identities, and otherwise ReLU(X U).
    """

    EMBEDDING_WIDTH = 50

    @classmethod
    def hops_taken(cls, settings: Architecture) -> int:
        return 0

    @property
    def outer_layers(self) -> Sequence[Layer]:
        return self.layers[1:]

    def _build(self, shape: Shape, init: Initializer) -> list[Layer]:
        n_own, hidden = shape.n_features - shape.n_identities, self.settings.hidden[0]
        bias, width = self.settings.bias, self.EMBEDDING_WIDTH
        return [
            Linear(shape.n_identities or n_own, width, init, bias=False),
            Linear(n_own, hidden, init, bias=False),
            Linear(width, hidden, init, bias=bias),
            Linear(hidden, shape.n_outputs, init, bias=False),
            Linear(hidden, shape.n_outputs, init, bias=bias),
        ]

    def _run(self, x: Rows, hops: Iterator[Hop], noise: Noise, embed: bool) -> Tensor:
        table, own, of_embedding, *outputs = self.layers
        n_features, n_identities = self.shape.n_features, self.shape.n_identities
        if n_identities:
            vectors = x.project(F.pad(table.weights[0], (0, 0, n_features - n_identities, 0)))
        else:
            vectors = self._activate(table.forward(x), noise, 0).tensor
        if embed:
            return vectors
        if n_identities:
            # Trained on labels, or left to grow, free vectors would drown the features.
            vectors = F.normalize(vectors.detach() if noise.training else vectors, dim=2)
        sides = (
            x.project(F.pad(own.weights[0], (0, 0, 0, n_identities))),
            of_embedding.forward(Activations(vectors)),
        )
        first, second = (
            layer.forward(self._activate(side, noise))
            for layer, side in zip(outputs, sides, strict=True)
        )
        return first + second
