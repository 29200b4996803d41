"""Plans: which rows a network computes at each hop, and the operators between them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
import scipy.sparse as sp
from numpy.typing import DTypeLike

from gcnkit.arrays import Array, aligned_empty, ranges
from gcnkit.sparse.compiler import kernel
from gcnkit.sparse.operator import Operator
from gcnkit.sparse.workers import over_rows

if TYPE_CHECKING:
    from torch import Tensor

Hop: TypeAlias = tuple[Operator, ...]
"""The operators of one hop: one, or one for each direction of a directed graph."""

# A field this near to the whole graph becomes it, so that the remaining hops share an operator.
_NEARLY_ALL = 0.9
_SAME_ORDER = np.empty(0, np.int32)


@dataclass(frozen=True, eq=False)
class Propagation:
    """The whole-graph matrix diag(row_scale) · links · diag(column_scale) + diag(diagonal).

    The scales come from whole-graph degrees, which is what makes any slice of it exact.
    """

    links: sp.csr_array
    row_scale: Array
    column_scale: Array
    diagonal: Array
    symmetric: bool
    dtype: DTypeLike = np.float32
    degrees: Array | None = None
    edge_features: Array | None = None
    """A row for each entry of `links`. A node's loop gets zeros."""
    device: Any = "cpu"
    memo: dict[Any, Any] = field(default_factory=dict, init=False, repr=False)

    @property
    def n_nodes(self) -> int:
        return len(self.diagonal)

    def affine(self, scale: float, shift: float | Array) -> Propagation:
        """Return scale · this + diag(shift)."""
        return replace(
            self, row_scale=scale * self.row_scale, diagonal=scale * self.diagonal + shift
        )

    @cached_property
    def whole(self) -> Operator:
        return self.slice(np.arange(self.n_nodes, dtype=np.int32), _SAME_ORDER, self.n_nodes)

    @cached_property
    def is_weighted(self) -> bool:
        return bool(self.links.data.min(initial=1) < self.links.data.max(initial=1))

    @cached_property
    def scales(self) -> tuple[Array, ...]:
        return self.row_scale, self.column_scale.astype(self.dtype), self.diagonal

    def slice(self, nodes: Array, position: Array, n_rows: int) -> Operator:
        """Return the map from `nodes` to the first of them. Node j is at position[j]."""
        indptr, indices, values = self._filled(rows := nodes[:n_rows], position)
        degrees = None if self.degrees is None else self.degrees[nodes].astype(self.dtype)
        symmetric = self.symmetric and n_rows == len(nodes)
        features = self._features_of(rows, indptr)
        return self._operator(indptr, indices, values, len(nodes), symmetric, degrees, features)

    def mark_neighbours(self, nodes: Array, reached: Array) -> None:
        _mark_neighbours(self.links.indptr, self.links.indices, nodes, reached)

    def _operator(self, *parts: Any) -> Operator:
        return Operator(*parts)

    def _filled(self, rows: Array, position: Array) -> tuple[Array, Array, Array]:
        links = self.links
        indptr = np.zeros(len(rows) + 1, np.int32)
        np.cumsum(links.indptr[rows + 1] - links.indptr[rows] + 1, out=indptr[1:])
        indices, values = (
            aligned_empty((int(indptr[-1]),), kind) for kind in (np.int32, self.dtype)
        )
        over_rows(
            lambda start, stop: _fill_rows(
                (links.indptr, links.indices, links.data),
                self.scales,
                (indptr, indices, values),
                rows, position, start, stop,
            ),
            len(rows),
            work=len(indices) * 32,
        )  # fmt: skip
        return indptr, indices, values

    def _features_of(self, rows: Array, indptr: Array) -> Array | None:
        if self.edge_features is None:
            return None
        features = np.zeros((indptr[-1], self.edge_features.shape[1]), self.dtype)
        is_edge = np.ones(len(features), np.bool_)
        is_edge[indptr[:-1]] = False
        starts = self.links.indptr
        features[is_edge] = self.edge_features[ranges(starts[rows], starts[rows + 1])]
        return features


@dataclass(frozen=True, eq=False)
class Plan:
    """Nested node sets, each a prefix of `nodes`. Hop k maps sizes[k] rows to sizes[k + 1]."""

    nodes: Array
    sizes: tuple[int, ...]
    hops: tuple[Hop, ...]
    is_whole: bool = False
    device: Any = "cpu"

    @cached_property
    def ids(self) -> Tensor:
        """The nodes, as dropout reads them."""
        import torch

        return torch.as_tensor(self.nodes, device=self.device)

    @classmethod
    def whole(cls, channels: Sequence[Propagation], n_hops: int) -> Plan:
        """Return the plan that computes every node at every hop."""
        n_nodes = channels[0].n_nodes
        hops = tuple(tuple(channel.whole for channel in channels) for _ in range(n_hops))
        return cls(
            np.arange(n_nodes, dtype=np.int32),
            (n_nodes,) * (n_hops + 1),
            hops,
            True,
            channels[0].device,
        )

    @classmethod
    def sliced(cls, channels: Sequence[Propagation], n_hops: int, targets: Array) -> Plan:
        """Return the plan that computes only the receptive field of the distinct `targets`."""
        nodes, sizes = receptive_field(channels, n_hops, targets)
        if not n_hops:
            return cls(nodes, sizes, (), device=channels[0].device)
        position = _positions(nodes, channels[0].n_nodes)
        widest = [channel.slice(nodes, position, sizes[1]) for channel in channels]
        hops = tuple(
            tuple(operator.head(n_rows, n_columns) for operator in widest)
            for n_columns, n_rows in pairwise(sizes)
        )
        return cls(nodes, sizes, hops, device=channels[0].device)

    @classmethod
    def closed(cls, channels: Sequence[Propagation], n_hops: int, nodes: Array) -> Plan:
        """Return the plan of distinct `nodes` that have no neighbour outside them: whole graphs."""
        position = _positions(nodes, channels[0].n_nodes)
        hop = tuple(channel.slice(nodes, position, len(nodes)) for channel in channels if n_hops)
        return cls(nodes, (len(nodes),) * (n_hops + 1), (hop,) * n_hops)


def _positions(nodes: Array, n_nodes: int) -> Array:
    position = np.empty(n_nodes, np.int32)
    position[nodes] = np.arange(len(nodes), dtype=np.int32)
    return position


def receptive_field(
    channels: Sequence[Propagation], n_hops: int, targets: Array
) -> tuple[Array, tuple[int, ...]]:
    """Return the nodes that the targets depend on, nearest first, and the sizes of a plan."""
    # A fit asks for the same field to estimate its cost, and then to train.
    memo, key = channels[0].memo, (n_hops, len(channels), targets.dtype, targets.tobytes())
    last_key, found = memo.get("field", (None, None))
    if key != last_key:
        memo["field"] = key, (found := _receptive_field(channels, n_hops, targets))
    return found  # type: ignore[no-any-return]


def _receptive_field(
    channels: Sequence[Propagation], n_hops: int, targets: Array
) -> tuple[Array, tuple[int, ...]]:
    seen = np.zeros(channels[0].n_nodes, np.bool_)
    seen[targets] = True
    rings = [targets.astype(np.int32)]
    for _ in range(n_hops):
        reached = seen.copy()
        for channel in channels:
            channel.mark_neighbours(rings[-1], reached)
        if np.count_nonzero(reached) > _NEARLY_ALL * len(seen):
            reached[:] = True
        rings.append(np.flatnonzero(reached ^ seen).astype(np.int32))
        seen = reached
    sizes = np.cumsum([len(ring) for ring in rings])[::-1]
    return np.concatenate(rings), tuple(sizes.tolist())


@kernel
def _mark_neighbours(indptr: Array, indices: Array, nodes: Array, reached: Array) -> None:
    for node in nodes:
        for edge in range(indptr[node], indptr[node + 1]):
            reached[indices[edge]] = True


@kernel
def _fill_rows(
    links: tuple[Array, ...], scales: tuple[Array, ...], out: tuple[Array, ...],
    rows: Array, position: Array, start: int, stop: int,
) -> None:  # fmt: skip
    indptr, indices, weights = links
    row_scale, column_scale, diagonal = scales
    out_indptr, out_indices, out_values = out
    for i in range(start, stop):
        # Unsigned indices spare Numba's test for negative ones.
        node, entry = rows[i], np.uint64(out_indptr[i])
        out_indices[entry], out_values[entry] = i, diagonal[node]
        scale = row_scale[node]
        for edge in range(np.uint64(indptr[node]), np.uint64(indptr[node + 1])):
            neighbour = np.uint32(indices[edge])
            entry += np.uint64(1)
            out_indices[entry] = position[neighbour] if len(position) else indices[edge]
            out_values[entry] = scale * column_scale[neighbour] * weights[edge]
