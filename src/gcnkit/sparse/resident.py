"""Operators and whole-graph matrices whose arrays are on a GPU, and are cut and turned there."""

from __future__ import annotations

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor

from gcnkit.arrays import Array
from gcnkit.sparse.operator import Operator
from gcnkit.sparse.plan import Propagation


def upload(array: Array, device: torch.device) -> Tensor:
    """Return the array as a tensor. On the CPU, a writable one is not copied."""
    return torch.from_numpy(np.require(array, requirements=["C", "W"])).to(device)


@dataclass(frozen=True, eq=False)
class ResidentOperator(Operator):
    indptr: Any
    indices: Any
    values: Any

    @classmethod
    def from_entries(
        cls, rows: Tensor, columns: Tensor, n_rows: int, n_columns: int
    ) -> tuple[ResidentOperator, Tensor]:
        """Return a structure without values, and which of the given entries each of its own is."""
        rows, order = rows.int().sort(stable=True)
        bounds = torch.arange(n_rows + 1, dtype=torch.int32, device=rows.device)
        indptr = torch.searchsorted(rows, bounds, out_int32=True)
        return cls(indptr, columns.int()[order], None, n_columns), order

    @cached_property
    def entry_rows(self) -> Any:
        return torch.repeat_interleave(self.indptr.diff(), output_size=len(self.indices)).int()

    @property
    def transposed(self) -> ResidentOperator:
        return self if self.symmetric else self._built_transpose

    @cached_property
    def _built_transpose(self) -> ResidentOperator:
        matrix, order = self._turn()
        return replace(matrix, values=self.values[order])

    @cached_property
    def turned(self) -> tuple[ResidentOperator, Tensor]:
        return self._turn()

    def _turn(self) -> tuple[ResidentOperator, Tensor]:
        rows = torch.repeat_interleave(self.indptr.diff(), output_size=len(self.indices))
        return self.from_entries(self.indices, rows, self.n_columns, self.n_rows)

    def reading(self, nodes: Tensor, n_columns: int) -> Operator:
        return ResidentOperator(self.indptr, nodes[self.indices], self.values, n_columns)

    def on_host(self) -> Operator:
        """Return the plain operator of tensors that are on the CPU."""
        values = None if self.values is None else self.values.numpy()
        return Operator(self.indptr.numpy(), self.indices.numpy(), values, self.n_columns)  # type: ignore[arg-type]


def resident(operator: Operator, device: torch.device) -> ResidentOperator:
    """Return the operator with its arrays on the device, to which they are copied once."""
    if isinstance(operator, ResidentOperator):
        return operator
    if device not in operator.memo:
        arrays = operator.indptr, operator.indices, operator.values
        indptr, indices, values = (upload(array, device) for array in arrays)
        sizes = operator.n_columns, operator.symmetric, operator.degrees, operator.edge_features
        operator.memo[device] = ResidentOperator(indptr, indices, values, *sizes)
    return operator.memo[device]  # type: ignore[no-any-return]


def placed(operator: Operator, device: torch.device) -> Operator:
    """Return the operator in the form that the device's kernels work on."""
    return operator if device.type == "cpu" else resident(operator, device)


@dataclass(frozen=True, eq=False)
class ResidentPropagation(Propagation):
    """Only the graph's own arrays and the scales go to the device; its operators are made there."""

    @classmethod
    def of(cls, matrix: Propagation, device: torch.device) -> Propagation:
        if device.type == "cpu":
            return matrix
        if device not in matrix.memo:
            parts: Any = {f.name: getattr(matrix, f.name) for f in fields(matrix) if f.init}
            parts["device"] = device
            matrix.memo[device] = cls(**parts)
        return matrix.memo[device]  # type: ignore[no-any-return]

    @cached_property
    def _structure(self) -> list[Tensor]:
        # The spare entry at the end is what a loop's position falls on.
        indices = torch.zeros(self.links.nnz + 1, dtype=torch.int32, device=self.device)
        indices[:-1] = torch.tensor(self.links.indices)
        return [upload(self.links.indptr, self.device), indices]

    def _entries(self, rows: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Return these rows' indptr, with a loop first in each, and each entry's row and edge."""
        starts = self._structure[0]
        sizes = starts[rows + 1] - starts[rows] + 1
        indptr = torch.nn.functional.pad(sizes.cumsum(0, dtype=torch.int32), (1, 0))
        owners = torch.repeat_interleave(sizes)
        edges = torch.arange(len(owners), dtype=torch.int32, device=self.device)
        edges += (starts[rows] - indptr[:-1] - 1)[owners]
        edges[indptr[:-1]] = self.links.nnz
        return indptr, owners, edges

    def mark_neighbours(self, nodes: Array, reached: Array) -> None:
        marks = torch.zeros(self.n_nodes, dtype=torch.bool, device=self.device)
        edges = self._entries(upload(nodes, self.device))[2]
        marks[self._structure[1][edges[edges < self.links.nnz]]] = True
        reached |= marks.numpy(force=True)

    def _filled(self, rows: Array, position: Array) -> tuple[Any, Any, Any]:
        own = upload(rows, self.device)
        indptr, owners, edges = self._entries(own)
        row_scale, column_scale, diagonal = (
            upload(scale.astype(self.dtype), self.device)
            for scale in (self.row_scale[rows], self.column_scale, self.diagonal[rows])
        )
        indices, loops = self._structure[1][edges], indptr[:-1]
        values = row_scale[owners].mul_(column_scale[indices])
        if self._weights is not None:
            values *= self._weights[edges]
        if len(position):
            indices = upload(position, self.device)[indices]
        indices[loops] = torch.arange(len(rows), dtype=torch.int32, device=self.device)
        values[loops] = diagonal
        return indptr, indices, values

    @cached_property
    def _weights(self) -> Tensor | None:
        data = self.links.data
        return None if (data == 1).all() else upload(np.append(data, np.float32(1)), self.device)

    def _operator(self, *parts: Any) -> Operator:
        return ResidentOperator(*parts)

    def _features_of(self, rows: Array, indptr: Any) -> Array | None:
        return (
            None
            if self.edge_features is None
            else super()._features_of(rows, indptr.numpy(force=True))
        )
