"""The kernels as differentiable functions of (runs, rows, width) tensors, on any device."""

from collections.abc import Callable
from typing import Any, cast

import torch
from torch import Tensor

from gcnkit.sparse.backends import kernels_for
from gcnkit.sparse.dropout import KEEP_ALL, Mask
from gcnkit.sparse.operator import Operator


class _UnusedContext:
    def __setattr__(self, name: str, value: object) -> None:
        pass

    def save_for_backward(self, *tensors: Tensor) -> None:
        pass

    mark_dirty = save_for_backward


_UNUSED_CONTEXT = _UnusedContext()


class Function(torch.autograd.Function):
    @classmethod
    def call(cls, *arguments: Any) -> Tensor:
        """Run the function, without autograd's book-keeping when no gradient is wanted."""
        if torch.is_grad_enabled():
            return cast(Tensor, cls.apply(*arguments))  # type: ignore[no-untyped-call]
        return cast(Tensor, cls.forward(_UNUSED_CONTEXT, *arguments))


class _Propagate(Function):
    @staticmethod
    def forward(
        ctx: Any, x: Tensor, base: Tensor | None, terms: tuple[Operator, float, float]
    ) -> Tensor:
        ctx.terms = operator, scale, base_scale = terms
        return kernels_for(x).product(operator, x, None, scale, base, base_scale)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        operator, scale, base_scale = ctx.terms
        to_x = to_base = None
        if ctx.needs_input_grad[0]:
            to_x = propagate(operator.transposed, gradient, scale=scale)
        if ctx.needs_input_grad[1]:
            to_base = gradient if base_scale == 1 else gradient * base_scale
        return to_x, to_base, None


def propagate(
    operator: Operator,
    x: Tensor,
    *,
    scale: float = 1.0,
    base: Tensor | None = None,
    base_scale: float = 1.0,
) -> Tensor:
    """Return scale · A x + base_scale · base, reading as many rows of `base` as A has."""
    base = None if base is None else prefix(base, operator.n_rows)
    return _Propagate.call(operator.completed(x), base, (operator, scale, base_scale))


def prefix(x: Tensor, n_rows: int) -> Tensor:
    """Return the rows of a smaller node set of the same plan."""
    return x if x.shape[1] == n_rows else x[:, :n_rows]


class _LinearMap(Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, maps: tuple[Callable[[Tensor], Tensor], ...]) -> Tensor:
        forward, ctx.adjoint = maps
        return forward(x)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return ctx.adjoint(gradient), None


def linear_map(
    x: Tensor, forward: Callable[[Tensor], Tensor], adjoint: Callable[[Tensor], Tensor]
) -> Tensor:
    """Return forward(x), for any linear function whose adjoint is known."""
    return _LinearMap.call(x, (forward, adjoint))


def dropout(x: Tensor, mask: Mask) -> Tensor:
    """Return x after dropout. The backward pass draws the same mask again."""
    if not mask.threshold:
        return x

    def drop(rows: Tensor) -> Tensor:
        return kernels_for(rows).drop(rows, mask)

    return linear_map(x, drop, drop)


class _Linear(Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor) -> Tensor:
        ctx.save_for_backward(x, weight)
        return kernels_for(x).matmul(x, weight)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        (x, weight), slope = ctx.saved_tensors, gradient.contiguous()
        to_x = to_weight = None
        if ctx.needs_input_grad[0]:
            to_x = linear(slope, weight.mT)
            to_x.made_for = x.grad_fn  # type: ignore[attr-defined]
        if ctx.needs_input_grad[1]:
            is_traced = torch.is_grad_enabled()  # for a second derivative
            to_weight = x.mT @ slope if is_traced else kernels_for(x).transposed_matmul(x, slope)
        return to_x, to_weight


def linear(x: Tensor, weight: Tensor) -> Tensor:
    """Return x @ weight, where weight has shape (runs, width, new width)."""
    return _Linear.call(x, weight)


def propagate_and_project(operator: Operator, x: Tensor, weight: Tensor) -> Tensor:
    """Return A x W. Only the weight's gradient needs A x to be kept."""
    if torch.is_grad_enabled():
        return linear(propagate(operator, x), weight)
    return kernels_for(x).product_and_matmul(operator, operator.completed(x), weight)


class _ReluDropout(Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, mask: Mask) -> Tensor:
        kernels_for(x).drop(x, mask, x, in_place=True)
        ctx.mask = mask
        ctx.mark_dirty(x)
        ctx.save_for_backward(x)
        return x

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        # The output is zero wherever either step struck, so nothing needs to be drawn again.
        (out,), mask = ctx.saved_tensors, KEEP_ALL._replace(scale=ctx.mask.scale)
        # A gradient that was made for this node alone can be overwritten, which spares a layer.
        is_own = getattr(gradient, "made_for", None) is ctx
        return kernels_for(out).drop(gradient, mask, out, in_place=is_own), None


def relu_dropout_(x: Tensor, mask: Mask) -> Tensor:
    """Apply ReLU and then dropout in one pass, overwriting x."""
    return _ReluDropout.call(x.contiguous(), mask)


class _CrossEntropy(Function):
    @staticmethod
    def forward(ctx: Any, outputs: Tensor, truth: Tensor) -> Tensor:
        means, ctx.slopes = kernels_for(outputs).cross_entropy(outputs, truth)
        return means

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return kernels_for(gradient).times_runs(ctx.slopes, gradient), None


def cross_entropy(outputs: Tensor, truth: Tensor) -> Tensor:
    """Return each run's mean softmax loss. `truth` holds a valid class number for each row."""
    return _CrossEntropy.call(outputs, truth)
