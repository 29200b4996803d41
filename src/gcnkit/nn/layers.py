"""Layers whose weights have a leading axis of runs, so that several runs train side by side."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from gcnkit.arrays import aligned_empty
from gcnkit.sparse import autograd
from gcnkit.sparse.plan import Hop
from gcnkit.sparse.rows import Rows
from gcnkit.spectral.recurrence import chebyshev_sum


class Initializer:
    """Draws each run's weights from its own seed, so that no run depends on the others."""

    def __init__(self, seeds: Sequence[int]) -> None:
        self.seeds = seeds
        self._generators = [np.random.default_rng(seed) for seed in seeds]

    def glorot(self, n_in: int, n_out: int) -> nn.Parameter:
        """Return weights that are uniform on ±sqrt(6 / (n_in + n_out))."""
        weights = aligned_empty((len(self._generators), n_in, n_out), np.float32)
        for generator, run in zip(self._generators, weights, strict=True):
            generator.random(dtype=np.float32, out=run)
        weights -= 0.5
        weights *= 2 * (6 / (n_in + n_out)) ** 0.5
        return nn.Parameter(torch.from_numpy(weights))

    def constant(self, width: int, value: float = 0.0) -> nn.Parameter:
        shape = len(self._generators), 1, width
        return nn.Parameter(torch.full(shape, value, dtype=torch.float32))


class Layer(nn.Module):
    """Some weight matrices of one shape, and perhaps a bias. It consumes `n_hops` of a plan."""

    n_hops = 0

    def __init__(
        self, n_in: int, n_out: int, init: Initializer, *, bias: bool, n_weights: int = 1
    ) -> None:
        super().__init__()
        self.weights = nn.ParameterList(init.glorot(n_in, n_out) for _ in range(n_weights))
        self.bias = init.constant(n_out) if bias else None

    @property
    def _weights(self) -> list[Any]:
        """A plain list: indexing a ParameterList costs more than a small product does."""
        return list(self._modules["weights"]._parameters.values())  # type: ignore[union-attr]

    def forward(self, x: Rows, hops: Sequence[Hop] = ()) -> Tensor:
        out = self._product(x, hops)
        return out if self.bias is None else out.add_(self.bias)

    def _product(self, x: Rows, hops: Sequence[Hop]) -> Tensor:
        raise NotImplementedError


class Linear(Layer):
    """X W."""

    def _product(self, x: Rows, hops: Sequence[Hop]) -> Tensor:
        return x.project(self._weights[0])


class Convolution(Layer):
    """A^k X W, with a W for each direction, plus X W' if a node has a path of its `own`."""

    def __init__(
        self,
        n_in: int,
        n_out: int,
        init: Initializer,
        *,
        bias: bool,
        n_directions: int = 1,
        n_hops: int = 1,
        own: bool = False,
    ) -> None:
        super().__init__(n_in, n_out, init, bias=bias, n_weights=n_directions + own)
        self.n_hops, self._own = n_hops, own

    def _product(self, x: Rows, hops: Sequence[Hop]) -> Tensor:
        chains = zip(*hops, strict=True)
        out, *others = map(x.convolve, chains, self._weights)
        if self._own:
            others.append(x.project(self._weights[-1], out.shape[1]))
        for term in others:
            out.add_(term)
        return out


class LearnedLoops(Layer):
    """D̃^-1/2 (A + λI) D̃^-1/2 X W, where D̃ = D + λI and the layer learns λ > 0, starting from 1."""

    n_hops = 1

    def __init__(self, n_in: int, n_out: int, init: Initializer, *, bias: bool) -> None:
        super().__init__(n_in, n_out, init, bias=bias)
        self.log_loop_weight = init.constant(1)

    def _product(self, x: Rows, hops: Sequence[Hop]) -> Tensor:
        ((links,),), loop_weight = hops, self.log_loop_weight.exp()
        scale = (
            links.tensor("degrees", loop_weight.device)[: links.n_inputs, None] + loop_weight
        ).rsqrt()
        sent = scale * x.project(self._weights[0])
        heard = autograd.propagate(links, sent, base=loop_weight * sent)
        return autograd.prefix(scale, links.n_rows) * heard


class Chebyshev(Layer):
    """Σ T_k(A) X W_k for k from 0 to `order`."""

    def __init__(self, n_in: int, n_out: int, init: Initializer, *, bias: bool, order: int) -> None:
        super().__init__(n_in, n_out, init, bias=bias, n_weights=order + 1)
        self.n_hops = order

    def _product(self, x: Rows, hops: Sequence[Hop]) -> Tensor:
        operators = [operator for (operator,) in hops]
        return chebyshev_sum(operators, lambda k, n_rows: x.project(self._weights[k], n_rows))


class Norm(nn.Module):
    """Standardises, then scales and shifts each column."""

    def __init__(self, width: int, init: Initializer) -> None:
        super().__init__()
        self.scale, self.shift = init.constant(width, 1.0), init.constant(width)

    def forward(self, x: Tensor, training: bool) -> Tensor:
        if len(x) == 1:  # squeezing, unlike indexing, costs no copy in the backward pass
            return self._normalize(x.squeeze(0), 0, training).unsqueeze(0)
        return torch.stack([self._normalize(rows, run, training) for run, rows in enumerate(x)])

    def _normalize(self, rows: Tensor, run: int, training: bool) -> Tensor:
        raise NotImplementedError


class LayerNorm(Norm):
    """Standardises each row, so no node depends on another."""

    def _normalize(self, rows: Tensor, run: int, training: bool) -> Tensor:
        return F.layer_norm(rows, rows.shape[1:], self.scale[run, 0], self.shift[run, 0])


class BatchNorm(Norm):
    """Standardises each column: over all nodes in training, and by running statistics after."""

    mean: Tensor
    variance: Tensor

    def __init__(self, width: int, init: Initializer) -> None:
        super().__init__(width, init)
        self.register_buffer("mean", torch.zeros_like(self.scale))
        self.register_buffer("variance", torch.ones_like(self.scale))

    def _normalize(self, rows: Tensor, run: int, training: bool) -> Tensor:
        state = (part[run, 0] for part in (self.mean, self.variance, self.scale, self.shift))
        mean, variance, scale, shift = state
        # Every step sees the whole graph, so the statistics need little averaging.
        return F.batch_norm(rows, mean, variance, scale, shift, training, momentum=0.5)


NORMS: dict[str, type[Norm]] = {"layer": LayerNorm, "batch": BatchNorm}
ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "relu": F.relu,
    "leaky_relu": F.leaky_relu,
    "elu": F.elu,
    "gelu": F.gelu,
    "tanh": torch.tanh,
    "sigmoid": torch.sigmoid,
    "identity": lambda x: x,
}
