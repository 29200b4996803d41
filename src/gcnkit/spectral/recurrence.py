"""Sums of Chebyshev polynomials of an operator, for filters and layers alike."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from gcnkit.sparse.autograd import linear_map, prefix, propagate
from gcnkit.sparse.backends import kernels_for
from gcnkit.sparse.operator import Operator


def chebyshev_sum(
    hops: Sequence[Operator],
    term: Callable[[int, int | None], Tensor],
    product: Callable[..., Tensor] = propagate,
) -> Tensor:
    """Return Σ T_k(A) c_k for k from 0 to len(hops). `term(k, n)` gives c_k's first n rows, or all.

    Clenshaw's recurrence, b_k = c_k + 2 A b_k+1 - b_k+2, takes one sparse product a hop. It lets a
    layer apply its weights first, so that features stay sparse and hops stay narrow.
    """
    previous, current = None, term(len(hops), None)
    for k, operator in zip(reversed(range(len(hops))), hops, strict=True):
        base = term(k, operator.n_rows)
        if previous is not None:
            base = base - prefix(previous, operator.n_rows)
        previous, current = current, product(operator, current, scale=2 if k else 1, base=base)
    return current


def chebyshev_terms(operator: Operator, x: Tensor, order: int) -> Tensor:
    """Return T_0(A) x to T_order(A) x along a new first axis, for a square A.

    Where a layer widens its input, these narrow terms cost less than `chebyshev_sum`'s wide ones.
    """

    def expand(start: Tensor) -> Tensor:
        backend = kernels_for(start)
        terms = backend.empty((order + 1, *start.shape), start)
        terms[0] = start
        for k in range(1, order + 1):
            scale, base = (2, terms[k - 2]) if k > 1 else (1, None)
            backend.product(operator, terms[k - 1], None, scale, base, -1, terms[k])
        return terms

    @torch.no_grad()
    def gather(slopes: Tensor) -> Tensor:
        return chebyshev_sum([operator.transposed] * order, lambda k, _: slopes[k])

    return linear_map(x, expand, gather)
