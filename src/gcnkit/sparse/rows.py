"""What a layer reads: a plan's input features, or the activations of the layer before.

Each kind knows its own cheapest way to X W and to A X W, so that layers need not.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial

import scipy.sparse as sp
import torch
from torch import Tensor

from gcnkit.arrays import Matrix
from gcnkit.sparse import autograd
from gcnkit.sparse.backends import kernels_for
from gcnkit.sparse.dense import BLAS_SPEEDUP
from gcnkit.sparse.dropout import KEEP_ALL, Mask
from gcnkit.sparse.operator import Operator
from gcnkit.sparse.plan import Plan
from gcnkit.sparse.resident import placed


class Rows(ABC):
    """A matrix X with a row for each node of one of a plan's sets."""

    @abstractmethod
    def dropped(self, mask: Mask) -> Rows:
        """Return X after dropout."""

    @abstractmethod
    def project(self, weight: Tensor, n_rows: int | None = None) -> Tensor:
        """Return X W, or only its first rows."""

    def convolve(self, chain: Sequence[Operator], weight: Tensor) -> Tensor:
        """Return A_k ... A_1 X W."""
        return _through(chain, self.project(weight))


def input_rows(features: Matrix, plan: Plan, *, reused: bool = False) -> Rows:
    """Return the whole graph's features as a plan's input; `reused` if it serves many steps."""
    if sp.issparse(features):
        rows = features if plan.is_whole else features[plan.nodes]
        return SparseRows(placed(Operator.from_scipy(rows, features.shape[1]), plan.ids.device))
    return DenseRows(torch.as_tensor(features), plan, reused)


def _through(chain: Sequence[Operator], x: Tensor) -> Tensor:
    for operator in chain:
        x = autograd.propagate(operator, x)
    return x


def _propagating_first_is_cheaper(
    chain: Sequence[Operator], weight: Tensor, *, fixed: bool = False
) -> bool:
    _, width, new_width = weight.shape
    entries = sum(len(operator.indices) for operator in chain) * BLAS_SPEEDUP
    rows_saved = chain[0].n_inputs - chain[-1].n_rows
    saving = rows_saved * width * new_width - entries * (width - new_width)
    # At a tie: training would have to keep A X, while without gradients it never leaves the cache.
    return saving > 0 if torch.is_grad_enabled() and not fixed else saving >= 0


@dataclass(frozen=True)
class Activations(Rows):
    """A (runs, rows, width) tensor that gradients flow through."""

    tensor: Tensor

    def dropped(self, mask: Mask) -> Rows:
        return Activations(autograd.dropout(self.tensor, mask))

    def project(self, weight: Tensor, n_rows: int | None = None) -> Tensor:
        rows = self.tensor if n_rows is None else autograd.prefix(self.tensor, n_rows)
        return autograd.linear(rows, weight)

    def convolve(self, chain: Sequence[Operator], weight: Tensor) -> Tensor:
        if _propagating_first_is_cheaper(chain, weight):
            x = _through(chain[:-1], self.tensor)
            return autograd.propagate_and_project(chain[-1], x, weight)
        return super().convolve(chain, weight)


@dataclass(frozen=True)
class DenseRows(Rows):
    """Dense features. As long as nothing is dropped from them, A X is computed only once.

    They may stay on the host while the plan is on a GPU, which then gets only the plan's rows.
    """

    features: Tensor
    plan: Plan
    reused: bool
    _propagated: dict[tuple[Operator, ...], Tensor] = field(default_factory=dict)

    @cached_property
    def _gathered(self) -> Activations:
        rows, ids = self.features, self.plan.ids
        if not self.plan.is_whole:  # the sparse product is threaded, and fetches rows ahead
            rows = autograd.propagate(Operator.picking(self.plan.nodes, len(rows)), rows[None])[0]
        return Activations(rows.to(ids.device)[None])

    def dropped(self, mask: Mask) -> Rows:
        return self._gathered.dropped(mask) if mask.threshold else self

    def project(self, weight: Tensor, n_rows: int | None = None) -> Tensor:
        return self._gathered.project(weight, n_rows)

    def convolve(self, chain: Sequence[Operator], weight: Tensor) -> Tensor:
        key = tuple(chain)
        if key in self._propagated:
            return autograd.linear(self._propagated[key], weight)
        if not self.reused and not _propagating_first_is_cheaper(chain, weight, fixed=True):
            return super().convolve(chain, weight)
        if self.plan.is_whole or self.features.device != self.plan.ids.device:
            x = self._gathered.tensor
        else:  # read the features where they lie, instead of gathering them
            x = self.features[None]
            chain = [placed(chain[0], x.device).reading(self.plan.ids, x.shape[1]), *chain[1:]]
        if not self.reused:
            return autograd.propagate_and_project(chain[-1], _through(chain[:-1], x), weight)
        self._propagated[key] = _through(chain, x)
        return autograd.linear(self._propagated[key], weight)


@dataclass(frozen=True)
class SparseRows(Rows):
    """Sparse features, which stay sparse: X is itself an operator, applied to W."""

    matrix: Operator
    mask: Mask = KEEP_ALL

    def dropped(self, mask: Mask) -> Rows:
        return SparseRows(self.matrix, mask) if mask.threshold else self

    def project(self, weight: Tensor, n_rows: int | None = None) -> Tensor:
        matrix, mask = self.matrix, self.mask
        if n_rows not in (None, matrix.n_rows):
            if n_rows not in matrix.memo:
                matrix.memo[n_rows] = matrix.head(n_rows, matrix.n_columns)
            matrix = matrix.memo[n_rows]
        if not mask.threshold:
            return autograd.propagate(matrix, weight)
        product = partial(kernels_for(weight).dropped_product, matrix, mask=mask)
        return autograd.linear_map(
            weight, partial(product, transposed=False), partial(product, transposed=True)
        )
