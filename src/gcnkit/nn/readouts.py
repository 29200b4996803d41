"""Pooling: one row for each group of rows, such as a graph's nodes or a cluster's.

A pooling operator has an entry for each member, and its row sums as its `degrees`.
"""

from collections.abc import Callable

from torch import Tensor

from gcnkit.sparse.autograd import propagate
from gcnkit.sparse.entries import attention, largest, weighted
from gcnkit.sparse.operator import Operator


def _mean(groups: Operator, x: Tensor) -> Tensor:
    return propagate(groups, x) / groups.tensor("degrees", x.device)[:, None]


def by_attention(groups: Operator, x: Tensor, scores: Tensor) -> Tensor:
    """Return each group's mean, weighted by the softmax of its members' (runs, rows, 1) scores."""
    indifferent = scores.new_zeros(len(scores), groups.n_rows, 1)
    return weighted(groups, attention(groups, indifferent, scores, 1), x)


POOLINGS: dict[str, Callable[[Operator, Tensor], Tensor]] = {
    "mean": _mean,
    "sum": propagate,
    "max": largest,
    "min": lambda groups, x: -largest(groups, -x),
}
READOUTS = (*POOLINGS, "attention", "gated")
