"""Sums of Chebyshev polynomials of an operator, for filters and layers alike."""

from collections.abc import Callable, Sequence

from torch import Tensor

from gcnkit.sparse.autograd import prefix, propagate
from gcnkit.sparse.operator import Operator


def chebyshev_sum(hops: Sequence[Operator], term: Callable[[int, int | None], Tensor]) -> Tensor:
    """Return Σ T_k(A) c_k for k from 0 to len(hops). `term(k, n)` gives c_k's first n rows, or all.

    Clenshaw's recurrence, b_k = c_k + 2 A b_k+1 - b_k+2, takes one sparse product a hop. It lets a
    layer apply its weights first, so that features stay sparse and hops stay narrow.
    """
    previous, current = None, term(len(hops), None)
    for k, operator in zip(reversed(range(len(hops))), hops, strict=True):
        base = term(k, operator.n_rows)
        if previous is not None:
            base = base - prefix(previous, operator.n_rows)
        previous, current = current, propagate(operator, current, scale=2 if k else 1, base=base)
    return current
