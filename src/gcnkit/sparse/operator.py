"""A sparse linear map from the rows at hand to the rows wanted."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np
import scipy.sparse as sp

from gcnkit.arrays import Array, aligned_empty
from gcnkit.sparse import kernels
from gcnkit.sparse.dense import BLAS_SPEEDUP
from gcnkit.sparse.tape import launch_rows

if TYPE_CHECKING:
    import torch
    from torch import Tensor

_BLOCK_FLOATS = 1 << 17


@dataclass(frozen=True, eq=False)
class Operator:
    """A CSR structure with 32-bit indices, and the values that it has unless others are given."""

    indptr: Array
    indices: Array
    values: Array
    n_columns: int
    symmetric: bool = False
    degrees: Array | None = None
    """The whole-graph degree behind each column, for a layer that does its own scaling."""
    edge_features: Array | None = None
    """A row for each entry, for a layer that computes its own values."""
    memo: dict[Any, Any] = field(default_factory=dict, init=False, repr=False)
    """What kernels have worked out about this operator, and need at every step."""

    @classmethod
    def from_scipy(cls, matrix: sp.csr_array | sp.csc_array, n_columns: int) -> Operator:
        # Kernels are compiled per array type, and read-only arrays would count as another.
        indptr, indices = (
            np.require(a, np.int32, ["C", "W"]) for a in (matrix.indptr, matrix.indices)
        )
        return cls(indptr, indices, np.require(matrix.data, requirements=["C", "W"]), n_columns)

    @classmethod
    def grouping(cls, groups: Array, weight: float = 1.0) -> Operator:
        """Return the operator that adds each row, times `weight`, into the row of its group."""
        sizes, members = np.bincount(groups), np.argsort(groups, kind="stable").astype(np.int32)
        indptr, values = np.append(0, sizes.cumsum()), np.full(len(groups), weight, np.float32)
        sums = (sizes * weight).astype(np.float32)
        return cls(indptr.astype(np.int32), members, values, len(groups), degrees=sums)

    @classmethod
    def picking(cls, rows: Array, n_columns: int) -> Operator:
        """Return the operator that takes these rows."""
        indptr, ones = np.arange(len(rows) + 1, dtype=np.int32), np.ones(len(rows), np.float32)
        return cls(indptr, rows.astype(np.int32, copy=False), ones, n_columns)

    @property
    def n_rows(self) -> int:
        return len(self.indptr) - 1

    @property
    def n_inputs(self) -> int:
        """The rows that a network hands over. Other ranks may hold those of the other columns."""
        return self.n_columns

    def completed(self, x: Tensor) -> Tensor:
        """Return a row for each column, given the `n_inputs` at hand."""
        return x

    @property
    def entry_rows(self) -> Array:
        """The row of each stored entry."""
        return np.repeat(np.arange(self.n_rows, dtype=np.int32), np.diff(self.indptr))

    @property
    def transposed(self) -> Operator:
        return self if self.symmetric else self._built_transpose

    @cached_property
    def _built_transpose(self) -> Operator:
        return Operator.from_scipy(self.to_scipy().tocsc(), self.n_rows)

    @cached_property
    def turned(self) -> tuple[Operator, Tensor]:
        """The transpose's structure, and the entry of this one that each of its entries is."""
        import torch

        numbered = replace(self, values=np.arange(len(self.indices)))._built_transpose
        return numbered, torch.from_numpy(numbered.values)

    def tensor(self, name: str, device: torch.device) -> Tensor:
        """Return the `values`, `degrees` or `edge_features` as a tensor, copied at most once."""
        import torch

        if (name, device) not in self.memo:
            self.memo[name, device] = torch.as_tensor(getattr(self, name), device=device)
        return self.memo[name, device]  # type: ignore[no-any-return]

    def reading(self, nodes: Tensor, n_columns: int) -> Operator:
        """Return the same map for a taller input, in which column j is row `nodes[j]`."""
        return Operator(self.indptr, nodes.numpy()[self.indices], self.values, n_columns)

    def to_scipy(self) -> sp.csr_array:
        return sp.csr_array((self.values, self.indices, self.indptr), (self.n_rows, self.n_columns))

    def head(self, n_rows: int, n_columns: int) -> Operator:
        """Return the first rows without a copy. They must reach no further than `n_columns`."""
        if (n_rows, n_columns) == (self.n_rows, self.n_columns):
            return self
        end = int(self.indptr[n_rows])
        parts = self.indptr[: n_rows + 1], self.indices[:end], self.values[:end]
        features = None if self.edge_features is None else self.edge_features[:end]
        return type(self)(*parts, n_columns, False, self.degrees, features)

    def apply(
        self,
        x: Array,
        values: Array | None = None,
        scale: float = 1.0,
        base: Array | None = None,
        base_scale: float = 1.0,
        out: Array | None = None,
        *,
        thinned: bool = False,
    ) -> Array:
        """Return scale · A x + base_scale · base, for a contiguous x of (runs, n_columns, width).

        `values`, of shape (runs, entries, heads), replaces A's values; they are `thinned` if many
        are zero. A leading 1 serves every run.
        """
        skip_zeros = thinned and x.shape[2] >= 32  # only wide rows repay it
        if values is None:
            values = self.values[None, :, None].astype(x.dtype, copy=False)
        shape = self.result_shape(x, values, base)
        out = aligned_empty(shape, x.dtype) if out is None else out
        if base is None:
            base, base_scale = out, 0.0
        if out.shape != shape or not (
            x.flags.c_contiguous & base.flags.c_contiguous & out.flags.c_contiguous
        ):
            raise ValueError(f"The product takes contiguous arrays, and gives one of {shape}.")
        matrix, scales = (self.indptr, self.indices, values), (float(scale), float(base_scale))
        launch_rows(
            partial(kernels.product, matrix, x, base, out, *scales, skip_zeros),
            self.n_rows,
            shape[0] * len(self.indices) * max(x.shape[2], 16),
        )
        return out

    def apply_and_project(self, x: Array, weight: Array) -> Array:
        """Return A x W in blocks of rows, so that A x never leaves the cache."""
        out = aligned_empty((max(len(x), len(weight)), self.n_rows, weight.shape[2]), x.dtype)
        values = self.values[None, :, None].astype(x.dtype, copy=False)
        block = max(64, _BLOCK_FLOATS // x.shape[2])
        self.result_shape(x := np.ascontiguousarray(x), values, None)

        def fill(start: int, stop: int) -> None:
            part = aligned_empty((len(x), min(block, stop - start), x.shape[2]), x.dtype)
            for first in range(start, stop, block):
                size, matrix = min(block, stop - first), (self.indptr[first:], self.indices, values)
                kernels.product(matrix, x, part, part, 1.0, 0.0, False, 0, size)
                np.matmul(part[:, :size], weight, out=out[:, first : first + size])

        work = len(x) * x.shape[2] * len(self.indices) + out.size * x.shape[2] / BLAS_SPEEDUP
        launch_rows(fill, self.n_rows, work)
        return out

    def result_shape(self, x: Any, values: Any, base: Any) -> tuple[int, int, int]:
        """Return the shape of a product, whose parts must fit: the kernels check no bounds."""
        (runs, n_columns, width), (n_sets, n_entries, n_heads) = x.shape, values.shape
        if n_columns != self.n_columns or n_entries != len(self.indices) or width % n_heads:
            raise ValueError(
                f"A {self.n_rows} x {self.n_columns} operator cannot map {tuple(x.shape)} with "
                f"values of {tuple(values.shape)}."
            )
        shape = max(runs, n_sets, 1 if base is None else base.shape[0]), self.n_rows, width
        if base is not None and base.shape[1:] != shape[1:]:
            raise ValueError(f"A base of shape {base.shape} cannot be added to {shape}.")
        return shape
