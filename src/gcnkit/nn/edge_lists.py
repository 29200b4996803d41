"""From a user's edge list to an operator, which is prepared once and recognised by its contents.

A tensor's identity and version would miss a change made through NumPy or `.data`.
"""

from __future__ import annotations

import threading
from collections import deque
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple, TypeAlias
from weakref import WeakKeyDictionary, WeakSet

import numpy as np
import torch
from torch import Tensor

from gcnkit.errors import InputError
from gcnkit.graph import Graph
from gcnkit.graph.adjacency import require_size
from gcnkit.sparse import autograd
from gcnkit.sparse.backends import kernels_for
from gcnkit.sparse.operator import Operator
from gcnkit.sparse.resident import ResidentOperator

Weighing: TypeAlias = Callable[["Edges", torch.dtype], Tensor]
"""Gives a value for each edge, and then perhaps for each node's loop. Equal ones agree."""


class Structure:
    """What has been worked out about one edge list."""

    def __init__(self, index: Tensor, n_nodes: int) -> None:
        require_size(index.shape[1] + n_nodes)
        if index.numel() and not (index.min() >= 0 and index.max() < n_nodes):
            low, high = int(index.min()), int(index.max())
            raise InputError(f"`edge_index` holds {low} to {high}, but x has {n_nodes:,} rows.")
        self.index, self.n_nodes = index.clone(), n_nodes
        self.weighed: dict[object, tuple[Tensor | None, Operator]] = {}
        self._sorted: dict[str, tuple[Operator, Tensor]] = {}

    def sorted(self, loops: str) -> tuple[Operator, Tensor]:
        """Return the operator without values, and which of the listed edges each entry is.

        With `loops` "added", a loop at each node follows the edges; if "replaced", in place of any.
        """
        if loops not in self._sorted:
            with torch.inference_mode(False):
                source, target = with_loops(self.index, self.n_nodes, loops)
                matrix, order = ResidentOperator.from_entries(target, source, *[self.n_nodes] * 2)
            self._sorted[loops] = matrix.on_host() if order.is_cpu else matrix, order
        return self._sorted[loops]

    def sorted_for(self, values: Tensor) -> tuple[Operator, Tensor]:
        return self.sorted("added" if len(values) > self.index.shape[1] else "none")


def with_loops(index: Tensor, n_nodes: int, loops: str) -> Tensor:
    if loops == "none":
        return index
    index = index[:, index[0] != index[1]] if loops == "replaced" else index
    return torch.cat([index, torch.arange(n_nodes, device=index.device).expand(2, -1)], 1)


# Each layer keeps its two latest structures alive, and any layer may find them.
_kept: WeakKeyDictionary[object, deque[Structure]] = WeakKeyDictionary()
_alive: WeakSet[Structure] = WeakSet()
_of_graphs: WeakKeyDictionary[Graph, dict[torch.device, tuple[Tensor, Tensor | None]]] = (
    WeakKeyDictionary()
)
_lock = threading.Lock()


def _are_equal(first: Tensor | None, second: Tensor | None) -> bool:
    if first is None or second is None:
        return first is second
    return (first.device, first.dtype) == (second.device, second.dtype) and first.equal(second)


def structure(index: Tensor, n_nodes: int, keeper: object) -> Structure:
    with _lock:
        known = (s for s in _alive if s.n_nodes == n_nodes and _are_equal(s.index, index))
        _alive.add(found := next(known, None) or Structure(index, n_nodes))
        if found not in (kept := _kept.setdefault(keeper, deque(maxlen=2))):
            kept.append(found)
    return found


class Edges(NamedTuple):
    """Messages go from `index[0]` to `index[1]`."""

    index: Tensor  # type: ignore[assignment]
    weight: Tensor | None
    n_nodes: int
    is_matrix: bool = False
    is_flipped: bool = False

    @classmethod
    def read(cls, graph: Any, weight: Tensor | None, x: Tensor, flow: str) -> Edges:
        """`graph` is an `edge_index`, a sparse tensor whose rows are targets, or a `Graph`."""
        if not isinstance(x, Tensor) or x.dim() < 2 or not x.is_floating_point():
            raise InputError("x must be one tensor of floats, with a row for each node.")
        if isinstance(graph, Graph):
            if weight is not None or graph.n_nodes != x.shape[-2]:
                raise InputError(f"This Graph takes {graph.n_nodes:,} rows and no `edge_weight`.")
            graph, weight = _listed(graph, x.device)
        if not isinstance(graph, Tensor):
            raise InputError(f"Expected a tensor of edges or a Graph, not {type(graph).__name__}.")
        if graph.layout != torch.strided:
            entries = graph.to_sparse_coo().coalesce()
            return cls(entries.indices().flip(0), entries.values(), x.shape[-2], is_matrix=True)
        if graph.dim() != 2 or len(graph) != 2 or graph.dtype not in (torch.int32, torch.int64):
            raise InputError(f"`edge_index` must be integers of (2, edges), not {graph.shape}.")
        if graph.device != x.device:
            raise InputError(f"`edge_index` is on {graph.device}, and x on {x.device}.")
        if weight is not None and (weight := weight.flatten()).shape[0] != graph.shape[1]:
            raise InputError(f"There are {len(weight):,} weights for {graph.shape[1]:,} edges.")
        index = graph.as_tensor() if hasattr(graph, "as_tensor") else graph  # PyG's EdgeIndex
        is_flipped = flow == "target_to_source"
        return cls(
            (index.flip(0) if is_flipped else index).long(), weight, x.shape[-2], False, is_flipped
        )

    def weights(self, dtype: torch.dtype) -> Tensor:
        if self.weight is None:
            return self.index.new_ones(self.index.shape[1], dtype=dtype)
        return self.weight.to(dtype)

    def sums(self, values: Tensor, end: int = 1) -> Tensor:
        """Return the sum of the values that reach each node, or with `end` 0 that leave it."""
        return values.new_zeros(self.n_nodes, *values.shape[1:]).index_add(
            0, self.index[end], values
        )

    def matrix(self, weighing: Weighing, x: Tensor, keeper: object) -> Operator | Weighted:
        """Return a prepared operator, unless autograd or the compiler has to see the values."""
        dtype, weight = torch.promote_types(x.dtype, torch.float32), self.weight
        if torch.compiler.is_compiling() or (
            weight is not None and weight.requires_grad and torch.is_grad_enabled()
        ):
            return Weighted(self.index, weighing(self, dtype)[:, None], self.n_nodes)
        found, key = structure(self.index, self.n_nodes, keeper), (weighing, dtype, *self[3:])
        known = found.weighed.get(key)
        if known is None or not _are_equal(known[0], weight):
            operator, order = found.sorted_for(values := weighing(self, dtype).detach())
            entries: Any = values[order].numpy() if values.is_cpu else values[order]
            known = (
                None if weight is None else weight.detach().clone(),
                replace(operator, values=entries),
            )
            found.weighed[key] = known
        return known[1]


def _listed(graph: Graph, device: torch.device) -> tuple[Tensor, Tensor | None]:
    if device not in (known := _of_graphs.setdefault(graph, {})):
        entries = graph.adjacency.tocoo()
        with torch.inference_mode(False):
            index = torch.tensor(np.vstack(entries.coords), device=device).long()
            known[device] = (
                index,
                torch.tensor(entries.data, device=device) if graph.weighted else None,
            )
    return known[device]


class Weighted(NamedTuple):
    """A matrix whose `values`, of (edges and perhaps loops, heads), take part in autograd."""

    index: Tensor  # type: ignore[assignment]
    values: Tensor
    n_rows: int


def propagate(
    matrix: Any, x: Tensor, *, scale: float = 1, base: Tensor | None = None, base_scale: float = 1
) -> Tensor:
    """Return scale · A x + base_scale · base, for tensors of (batch, nodes, width)."""
    if isinstance(matrix, Operator):
        return autograd.propagate(matrix, x, scale=scale, base=base, base_scale=base_scale)
    out: Tensor = _spread(x, matrix.index, matrix.values.to(x.dtype), False)
    out = out if scale == 1 else scale * out
    return out if base is None else out.add(base, alpha=base_scale)


@torch.library.custom_op("gcnkit::spread", mutates_args=())
def _spread(x: Tensor, index: Tensor, values: Tensor, transposed: bool) -> Tensor:
    operator, order = structure(index, x.shape[1], Structure).sorted_for(values)
    if transposed:
        operator, turn = operator.turned
        order = order[turn]
    return kernels_for(x).product(operator, x, values.index_select(0, order)[None])


@torch.library.custom_op("gcnkit::edge_dots", mutates_args=())
def _edge_dots(a: Tensor, b: Tensor, index: Tensor, like: Tensor) -> Tensor:
    """Return a[target] · b[source] for each edge and head, in the shape of `like`."""
    operator, order = structure(index, a.shape[1], Structure).sorted_for(like)
    dots = kernels_for(a).entry_dots(operator, a, b, like.shape[1]).sum(0)
    return torch.empty_like(dots).index_copy_(0, order, dots)


def _remember(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    ctx.save_for_backward(*inputs[:3])
    ctx.last = inputs[3] if isinstance(inputs[3], bool) else None


def _spread_gradients(ctx: Any, slopes: Tensor) -> tuple[Tensor | None, ...]:
    (x, index, values), (wants_x, _, wants_values, _) = ctx.saved_tensors, ctx.needs_input_grad
    ends = (x, slopes) if ctx.last else (slopes, x)
    to_x = _spread(slopes, index, values, not ctx.last) if wants_x else None
    return to_x, None, _edge_dots(*ends, index, values.detach()) if wants_values else None, None


def _edge_dots_gradients(ctx: Any, slopes: Tensor) -> tuple[Tensor | None, ...]:
    a, b, index = ctx.saved_tensors
    return _spread(b, index, slopes, False), _spread(a, index, slopes, True), None, None


_spread.register_fake(lambda x, *_: x.new_empty(x.shape))
_spread.register_autograd(_spread_gradients, setup_context=_remember)
_edge_dots.register_fake(lambda a, b, index, like: a.new_empty(like.shape))
_edge_dots.register_autograd(_edge_dots_gradients, setup_context=_remember)
