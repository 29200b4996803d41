"""The kernels as differentiable functions of (runs, rows, width) tensors."""

from collections.abc import Callable
from functools import partial
from typing import Any, cast

import numpy as np
import torch
from torch import Tensor

from gcnkit.arrays import Array
from gcnkit.sparse import kernels
from gcnkit.sparse.dense import matmul, transposed_matmul
from gcnkit.sparse.dropout import KEEP_ALL, Mask, apply_mask
from gcnkit.sparse.operator import Operator
from gcnkit.sparse.tape import launch, launch_rows


def _array(tensor: Tensor) -> Array:
    return tensor.contiguous().numpy()  # gradients are off inside an autograd function


def _call(function: Any, *arguments: Any) -> Tensor:
    """Run an autograd function, without its book-keeping when no gradient is wanted."""
    if torch.is_grad_enabled():
        return cast(Tensor, function.apply(*arguments))
    return cast(Tensor, function.forward(_UNUSED_CONTEXT, *arguments))


class _UnusedContext:
    def __setattr__(self, name: str, value: object) -> None:
        pass

    def save_for_backward(self, *tensors: Tensor) -> None:
        pass

    mark_dirty = save_for_backward


_UNUSED_CONTEXT = _UnusedContext()


class _Propagate(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, x: Tensor, base: Tensor | None, terms: tuple[Operator, float, float]
    ) -> Tensor:
        ctx.terms = operator, scale, base_scale = terms
        added = None if base is None else _array(base)
        out = operator.apply(_array(x), scale=scale, base=added, base_scale=base_scale)
        return torch.from_numpy(out)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        operator, scale, base_scale = ctx.terms
        to_x = to_base = None
        if ctx.needs_input_grad[0]:
            to_x = torch.from_numpy(operator.transposed.apply(_array(gradient), scale=scale))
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
    return _call(_Propagate, x, base, (operator, scale, base_scale))


def prefix(x: Tensor, n_rows: int) -> Tensor:
    """Return the rows of a smaller node set of the same plan."""
    return x if x.shape[1] == n_rows else x[:, :n_rows]


class _LinearMap(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, maps: tuple[Callable[[Array], Array], ...]) -> Tensor:
        forward, ctx.adjoint = maps
        return torch.from_numpy(forward(_array(x)))

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return torch.from_numpy(ctx.adjoint(_array(gradient))), None


def linear_map(
    x: Tensor, forward: Callable[[Array], Array], adjoint: Callable[[Array], Array]
) -> Tensor:
    """Return forward(x), for any linear function of arrays whose adjoint is known."""
    return _call(_LinearMap, x, (forward, adjoint))


def dropout(x: Tensor, mask: Mask) -> Tensor:
    """Return x after dropout. The backward pass draws the same mask again."""
    if not mask.threshold:
        return x

    def drop(rows: Array) -> Array:
        return apply_mask(rows, mask)

    return linear_map(x, drop, drop)


class _Linear(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor) -> Tensor:
        ctx.save_for_backward(x, weight)
        return torch.from_numpy(matmul(_array(x), _array(weight)))

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        x, weight = map(_array, ctx.saved_tensors)
        slope = _array(gradient)
        to_x = to_weight = None
        if ctx.needs_input_grad[0]:
            to_x = torch.from_numpy(matmul(slope, weight.swapaxes(1, 2)))
        if ctx.needs_input_grad[1]:
            to_weight = torch.from_numpy(transposed_matmul(x, slope))
        return to_x, to_weight


def linear(x: Tensor, weight: Tensor) -> Tensor:
    """Return x @ weight, where weight has shape (runs, width, new width)."""
    return _call(_Linear, x, weight)


def propagate_and_project(operator: Operator, x: Tensor, weight: Tensor) -> Tensor:
    """Return A x W. Only the weight's gradient needs A x to be kept."""
    if torch.is_grad_enabled():
        return linear(propagate(operator, x), weight)
    return torch.from_numpy(operator.apply_and_project(_array(x), _array(weight)))


class _ReluDropout(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, mask: Mask) -> Tensor:
        rows = _array(x)
        apply_mask(rows, mask, gate=rows, out=rows)
        ctx.mask = mask
        ctx.mark_dirty(x)
        ctx.save_for_backward(x)
        return x

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        # The output is zero wherever either step struck, so nothing needs to be drawn again.
        out, mask = _array(ctx.saved_tensors[0]), KEEP_ALL._replace(scale=ctx.mask.scale)
        return torch.from_numpy(apply_mask(_array(gradient), mask, gate=out)), None


def relu_dropout_(x: Tensor, mask: Mask) -> Tensor:
    """Apply ReLU and then dropout in one pass, overwriting x."""
    return _call(_ReluDropout, x.contiguous(), mask)


class _CrossEntropy(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, outputs: Tensor, truth: Tensor) -> Tensor:
        rows = _array(outputs)
        losses, means = np.empty(rows.shape[:2], rows.dtype), np.empty(len(rows), rows.dtype)
        ctx.slopes = slopes = np.empty_like(rows)
        call = partial(kernels.cross_entropy, rows, _array(truth), losses, slopes)
        launch_rows(call, rows.shape[1], work=64 * rows.size)
        shares = np.full(rows.shape[1], 1 / rows.shape[1], rows.dtype)
        launch(partial(np.matmul, losses, shares, means))
        return torch.from_numpy(means)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        out = np.empty_like(ctx.slopes)
        launch(partial(np.multiply, ctx.slopes, _array(gradient)[:, None, None], out))
        return torch.from_numpy(out), None


def cross_entropy(outputs: Tensor, truth: Tensor) -> Tensor:
    """Return each run's mean softmax loss. `truth` holds a valid class number for each row."""
    return _call(_CrossEntropy, outputs, truth)
