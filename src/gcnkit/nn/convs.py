"""The spectral layers, as PyTorch Geometric has them. docs/layers.md lists what differs."""

from dataclasses import dataclass
from typing import Any, cast

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from gcnkit.checks import one_of, whole
from gcnkit.errors import InputError
from gcnkit.nn.conv_base import Conv, Linear, averaged, batched, is_autocast
from gcnkit.nn.edge_lists import Edges, Weighted, propagate
from gcnkit.spectral.recurrence import chebyshev_sum

__all__ = ["APPNP", "ChebConv", "GCNConv", "SGConv"]


def _inverse(degrees: Tensor, power: float) -> Tensor:
    return degrees.masked_fill(degrees == 0, 1).pow(-power).masked_fill(degrees == 0, 0)


@dataclass(frozen=True)
class Sums:
    """A, or with `normalize` D^-1/2 (A + loop · I) D^-1/2, where D holds the in-degrees."""

    normalize: bool = False
    loop: float | None = None
    mean: bool = False

    def __call__(self, edges: Edges, dtype: torch.dtype) -> Tensor:
        (source, target), values = edges.index, edges.weights(dtype)
        counts, loops = torch.ones_like(values), values[:0]
        if self.loop is not None:
            # As in PyG, a listed loop keeps its weight, and without weights every loop has 1.
            loops = values.new_full((edges.n_nodes + 1,), 1 if edges.weight is None else self.loop)
            if not edges.is_matrix:
                is_loop, numbers = source == target, torch.arange(len(source), device=source.device)
                last = source.new_full(loops.shape, -1).scatter_reduce(
                    0, source.where(is_loop, edges.n_nodes), numbers, "amax"
                )
                loops = F.pad(values, (0, 1))[last].where(last >= 0, loops)
                values, counts = values.masked_fill(is_loop, 0), counts.masked_fill(is_loop, 0)
            loops = loops[:-1]
        if self.normalize:
            scales = _inverse(edges.sums(values) + (0 if self.loop is None else loops), 0.5)
            values, loops = (
                scales[source] * values * scales[target],
                loops * scales[: len(loops)] ** 2,
            )
        values = torch.cat([values, loops])
        return averaged(values, edges, counts) if self.mean else values


class GCNConv(Conv):
    """X' = D̃^-1/2 (A + I) D̃^-1/2 X W + b (Kipf & Welling 2017).

    `cached` changes nothing: a graph is always prepared once, and a changed one always anew.
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        improved: bool = False,
        cached: bool = False,
        add_self_loops: bool | None = None,
        normalize: bool = True,
        bias: bool = True,
        **options: Any,
    ) -> None:
        super().__init__(in_channels, out_channels, **options)
        if add_self_loops and not normalize:
            raise InputError("`add_self_loops` needs `normalize`.")
        self.improved, self.cached, self.normalize = improved, cached, normalize
        self.add_self_loops = normalize if add_self_loops is None else add_self_loops
        self.lin = Linear(in_channels, out_channels)
        self._add_bias(out_channels, bias)
        self.reset_parameters()

    def forward(self, x: Tensor, edge_index: Any, edge_weight: Tensor | None = None) -> Tensor:
        loop = 1.0 + self.improved if self.add_self_loops else None
        sums = Sums(self.normalize, loop, self.aggr == "mean")
        matrix = self._edges(x, edge_index, edge_weight).matrix(sums, x, self)
        widens = x.shape[-1] <= self.out_channels and x.layout == torch.strided
        if widens and not is_autocast(x):
            return self._finished(self.lin(propagate(matrix, batched(x)).to(x.dtype)), x)
        return self._finished(propagate(matrix, batched(self.lin(x))), x)


class SGConv(Conv):
    """X' = Â^K X W + b (Wu et al. 2019)."""

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        K: int = 1,
        cached: bool = False,
        add_self_loops: bool = True,
        bias: bool = True,
        **options: Any,
    ) -> None:
        super().__init__(in_channels, out_channels, **options)
        self.K, self.cached, self.add_self_loops = whole(0)("K", K), cached, add_self_loops
        self.lin = Linear(in_channels, out_channels, bias=bias, by_input=True)
        self.reset_parameters()

    def forward(self, x: Tensor, edge_index: Any, edge_weight: Tensor | None = None) -> Tensor:
        sums = Sums(True, 1.0 if self.add_self_loops else None, self.aggr == "mean")
        matrix = self._edges(x, edge_index, edge_weight).matrix(sums, x, self)
        out = batched(self.lin.project(x))
        for _ in range(self.K):
            out = propagate(matrix, out)
        out = self._finished(out, x)
        return out if self.lin.bias is None else out + self.lin.bias


class APPNP(Conv):
    """Z ← (1 - α) Â Z + α X, K times (Gasteiger et al. 2019). `dropout` strikes edges."""

    def __init__(
        self,
        K: int,
        alpha: float,
        dropout: float = 0.0,
        cached: bool = False,
        add_self_loops: bool = True,
        normalize: bool = True,
        **options: Any,
    ) -> None:
        super().__init__(-1, -1, **options)
        self.K, self.alpha, self.dropout, self.cached = whole(0)("K", K), alpha, dropout, cached
        self.add_self_loops, self.normalize = add_self_loops, normalize

    def forward(self, x: Tensor, edge_index: Any, edge_weight: Tensor | None = None) -> Tensor:
        loop = 1.0 if self.add_self_loops and self.normalize else None
        sums, edges = (
            Sums(self.normalize, loop, self.aggr == "mean"),
            self._edges(x, edge_index, edge_weight),
        )
        out = start = batched(x)
        values = sums(edges, out.dtype) if self.training and self.dropout else None
        matrix = edges.matrix(sums, x, self) if values is None else None
        for _ in range(self.K):
            if values is not None:  # as in PyG, an edge that is struck stays out
                values = F.dropout(values, self.dropout)
                matrix = Weighted(edges.index, values[:, None], edges.n_nodes)
            out = propagate(matrix, out, scale=1 - self.alpha, base=start, base_scale=self.alpha)
        return self._finished(out, x)

    def extra_repr(self) -> str:
        return f"K={self.K}, alpha={self.alpha}"


@dataclass(frozen=True)
class _Rescaled:
    """2L / λmax - I. Without λmax, PyG takes twice L's largest entry, and so does this."""

    normalization: str | None = "sym"
    lambda_max: Any = None

    def __call__(self, edges: Edges, dtype: torch.dtype) -> Tensor:
        first, second = edges.index.flip(0) if edges.is_flipped else edges.index
        values = edges.weights(dtype).masked_fill(first == second, 0)
        diagonal = degrees = edges.sums(values, end=int(edges.is_flipped))
        if self.normalization is not None:
            scales, diagonal = _inverse(degrees, 0.5), torch.ones_like(degrees)
            values = (
                values * scales[first] * scales[second if self.normalization == "sym" else first]
            )
        values, end = torch.cat([-values, diagonal]), self.lambda_max
        if end is None:
            end = 2 * values.max()
        elif isinstance(end, Tensor) and end.numel() > 1:  # one for each node
            end = torch.cat([end[first], end])
        values = (2 * values / end).nan_to_num(0, 0, 0)
        return torch.sub(values, F.pad(torch.ones_like(diagonal), (len(first), 0)))


class ChebConv(Conv):
    """X' = Σ T_k(2L / λmax - I) X W_k + b, over K terms (Defferrard et al. 2016)."""

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        K: int,
        normalization: str | None = "sym",
        bias: bool = True,
        **options: Any,
    ) -> None:
        super().__init__(in_channels, out_channels, **options)
        one_of(("add", "sum"))("aggr", self.aggr)
        self.normalization = normalization and one_of(("sym", "rw"))("normalization", normalization)
        self.lins = nn.ModuleList(
            Linear(in_channels, out_channels) for _ in range(whole(1)("K", K))
        )
        self._add_bias(out_channels, bias)
        self.reset_parameters()

    def forward(
        self,
        x: Tensor,
        edge_index: Any,
        edge_weight: Tensor | None = None,
        batch: Tensor | None = None,
        lambda_max: Tensor | float | None = None,
    ) -> Tensor:
        edges = self._edges(x, edge_index, edge_weight)
        matrix: Any
        if isinstance(lambda_max, Tensor):
            ends = lambda_max if batch is None or lambda_max.numel() == 1 else lambda_max[batch]
            values = _Rescaled(self.normalization, ends)(
                edges, torch.promote_types(x.dtype, torch.float32)
            )
            matrix = Weighted(edges.index, values[:, None], edges.n_nodes)
        else:
            matrix = edges.matrix(_Rescaled(self.normalization, lambda_max), x, self)
        if x.shape[-1] > self.out_channels:
            projected = [batched(lin(x)) for lin in self.lins]
            hops = [matrix] * (len(self.lins) - 1)
            return self._finished(chebyshev_sum(hops, lambda k, _: projected[k], propagate), x)
        terms = [batched(x)]  # the hops are narrower before the weights
        for k in range(1, len(self.lins)):
            base = terms[-2] if k > 1 else None
            terms.append(propagate(matrix, terms[-1], scale=min(k, 2), base=base, base_scale=-1))
        weights = torch.cat([cast(Linear, lin).sized(x) for lin in self.lins], 1)
        return self._finished(F.linear(torch.cat(terms, 2).to(x.dtype), weights), x)

    def extra_repr(self) -> str:
        return f"{super().extra_repr()}, K={len(self.lins)}"
