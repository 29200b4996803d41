"""Differentiable functions in which each edge or pair has a value of its own.

Values are (runs, entries, heads), in the order of an operator's entries.
"""

from typing import Any

from torch import Tensor
from torch.autograd.function import once_differentiable

from gcnkit.sparse.autograd import Function
from gcnkit.sparse.backends import kernels_for
from gcnkit.sparse.operator import Operator
from gcnkit.sparse.resident import placed


class _Weighted(Function):
    @staticmethod
    def forward(ctx: Any, values: Tensor, x: Tensor, operator: Operator) -> Tensor:
        ctx.operator = operator
        ctx.save_for_backward(values, x)
        return kernels_for(x).product(operator, x, values)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        operator, (values, x), slope = ctx.operator, ctx.saved_tensors, gradient.contiguous()
        to_values = to_x = None
        if ctx.needs_input_grad[0]:
            to_values = kernels_for(x).entry_dots(operator, slope, x, values.shape[2])
        if ctx.needs_input_grad[1]:
            turned, order = placed(operator, x.device).turned
            to_x = kernels_for(x).product(turned, slope, values.index_select(1, order))
        return to_values, to_x, None


def weighted(operator: Operator, values: Tensor, x: Tensor) -> Tensor:
    """Return A x with these values in A. Each head weighs its own share of x's columns."""
    return _Weighted.call(values, operator.completed(x), operator)


class _Attention(Function):
    @staticmethod
    def forward(ctx: Any, own: Tensor, sent: Tensor, terms: tuple[Operator, float]) -> Tensor:
        ctx.terms = operator, leak = terms
        shares = kernels_for(sent).attention(operator, own, sent, leak)
        ctx.save_for_backward(own, sent, shares)
        return shares

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        (operator, leak), (own, sent, shares) = ctx.terms, ctx.saved_tensors
        backend = kernels_for(sent)
        return *backend.attention_gradient(operator, own, sent, leak, shares, gradient), None


def attention(operator: Operator, own: Tensor, sent: Tensor, leak: float) -> Tensor:
    """Return the softmax over each row's entries of LeakyReLU(own[row] + sent[column])."""
    sent = operator.completed(sent)
    if (own.shape[1], sent.shape[1]) != (operator.n_rows, operator.n_columns):
        raise ValueError(f"Scores of {own.shape} and {sent.shape} do not fit the operator.")
    return _Attention.call(own, sent, (operator, float(leak)))


class _Largest(Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, operator: Operator) -> Tensor:
        ctx.operator = operator
        out, ctx.winners = kernels_for(x).largest(operator, x)
        return out

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return kernels_for(gradient).largest_gradient(ctx.operator, ctx.winners, gradient), None


def largest(operator: Operator, x: Tensor) -> Tensor:
    """Return the maximum of x over each row's entries, or zero where there are none."""
    if x.shape[1] != operator.n_columns:
        raise ValueError(f"Rows of {x.shape} do not fit the operator.")
    return _Largest.call(x, operator)


class _PairDots(Function):
    @staticmethod
    def forward(ctx: Any, z: Tensor, pairs: Tensor) -> Tensor:
        ctx.save_for_backward(z, pairs)
        return kernels_for(z).pair_dots(z, pairs)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        z, pairs = ctx.saved_tensors
        return kernels_for(z).pair_dots_gradient(z, pairs, gradient), None


def pair_dots(z: Tensor, pairs: Tensor) -> Tensor:
    """Return z[first] · z[second] for each of the (2, n) valid, 32-bit pairs, as (runs, n, 1)."""
    return _PairDots.call(z, pairs)
