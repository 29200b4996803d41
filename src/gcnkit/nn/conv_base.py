"""What the public layers share: PyG's options and initial weights, and the precision of a sum."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from gcnkit.checks import one_of
from gcnkit.errors import InputError
from gcnkit.nn.edge_lists import Edges
from gcnkit.sparse.autograd import linear

# Below this many multiply-adds, PyTorch's own product wins by its lower overhead.
_LARGE_PRODUCT = 50_000_000


def is_autocast(x: Tensor) -> bool:
    return torch.is_autocast_enabled("cpu" if x.is_cpu else "cuda")


def glorot(weight: Tensor) -> None:
    bound = (6 / (weight.shape[-2] + weight.shape[-1])) ** 0.5
    nn.init.uniform_(weight, -bound, bound)


class Linear(nn.Module):
    """X Wᵀ + b. With `n_in` -1, the first input or state dict sets the width."""

    def __init__(
        self, n_in: int, n_out: int, *, bias: bool = False, by_input: bool = False
    ) -> None:
        super().__init__()
        self.n_out, self._by_input = n_out, by_input
        self.weight = (
            nn.UninitializedParameter() if n_in < 0 else nn.Parameter(torch.empty(n_out, n_in))
        )
        self.bias = nn.Parameter(torch.zeros(n_out)) if bias else None
        self.reset_parameters()

    @property
    def _is_lazy(self) -> bool:
        return isinstance(self.weight, nn.UninitializedParameter)

    def reset_parameters(self) -> None:
        if self._is_lazy:
            return None
        if not self._by_input:
            return glorot(self.weight)
        for parameter in self.parameters():
            nn.init.uniform_(parameter, *(sign * self.weight.shape[1] ** -0.5 for sign in (-1, 1)))
        return None

    def sized(self, x: Tensor) -> Tensor:
        """Return the weight, which takes x's width if it has none yet."""
        if isinstance(self.weight, nn.UninitializedParameter):
            self.weight.materialize((self.n_out, x.shape[-1]))
            self.reset_parameters()
        return self.weight

    def _load_from_state_dict(self, state: Any, prefix: str, *others: Any) -> None:
        if (weight := state.get(f"{prefix}weight")) is not None:
            self.sized(weight)
        super()._load_from_state_dict(state, prefix, *others)

    def forward(self, x: Tensor) -> Tensor:
        return self.project(x) if self.bias is None else self.project(x) + self.bias

    def project(self, x: Tensor) -> Tensor:
        weight = self.sized(x)
        is_plain = (
            x.is_cpu and x.layout == torch.strided and x.dtype == weight.dtype == torch.float32
        )
        if (
            torch.compiler.is_compiling()
            or not is_plain
            or x.numel() * self.n_out < _LARGE_PRODUCT
            or is_autocast(x)
        ):
            return F.linear(x, weight)
        return linear(x.reshape(1, -1, x.shape[-1]), weight.T[None]).view(*x.shape[:-1], -1)

    def extra_repr(self) -> str:
        return f"{-1 if self._is_lazy else self.weight.shape[1]}, {self.n_out}"


class Conv(nn.Module):
    """Takes those options of PyG's `MessagePassing` that a sum over neighbours can honour."""

    bias: nn.Parameter | None

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        *,
        flow: str = "source_to_target",
        aggr: str = "add",
        node_dim: int = -2,
    ) -> None:
        super().__init__()
        if not isinstance(in_channels, int) or node_dim != -2:
            raise InputError("gcnkit's layers take one x, with the nodes on its last axis but one.")
        self.in_channels, self.out_channels = in_channels, out_channels
        self.flow = one_of(("source_to_target", "target_to_source"))("flow", flow)
        self.aggr = one_of(("add", "sum", "mean"))("aggr", aggr)

    def _add_bias(self, width: int, wanted: bool) -> None:
        self.register_parameter("bias", nn.Parameter(torch.zeros(width)) if wanted else None)

    def reset_parameters(self) -> None:
        """Draws come in PyG's order, so that a seed gives the same weights."""
        pending = list(self.children())
        while pending:
            if hasattr(module := pending.pop(0), "reset_parameters"):
                module.reset_parameters()  # type: ignore[operator]
            else:
                pending[:0] = module.children()
        if (bias := getattr(self, "bias", None)) is not None:
            nn.init.zeros_(bias)

    def _edges(self, x: Tensor, graph: Any, weight: Tensor | None = None) -> Edges:
        return Edges.read(graph, weight, x, self.flow)

    def _finished(self, out: Tensor, x: Tensor) -> Tensor:
        """Return a result of `batched` rows in x's form, with the bias."""
        out = out.reshape(*x.shape[:-1], out.shape[-1])
        out = out if is_autocast(x) else out.to(x.dtype)
        return out if (bias := getattr(self, "bias", None)) is None else out + bias

    def extra_repr(self) -> str:
        return f"{self.in_channels}, {self.out_channels}"


def batched(x: Tensor) -> Tensor:
    """Return x as (batch, nodes, width), in no less than the float32 that sums are taken in."""
    x = x if x.layout == torch.strided else x.to_dense()
    shape = x.shape[:-2].numel(), *x.shape[-2:]
    return x.reshape(shape).to(torch.promote_types(x.dtype, torch.float32))


def averaged(values: Tensor, edges: Edges, counts: Tensor) -> Tensor:
    """Return the values of edges and perhaps loops, over how many of those reach the same node."""
    n_edges = edges.index.shape[1]
    sizes = (edges.sums(counts) + (len(values) > n_edges)).clamp(min=1)
    return values / torch.cat([sizes[edges.index[1]], sizes])[: len(values)]
