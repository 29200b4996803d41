"""The kernels' interface on the CPU: tensors of (runs, rows, width) in and out, no gradients."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import torch
from torch import Tensor, from_numpy

from gcnkit.arrays import Array, aligned_empty
from gcnkit.sparse import dense, entry_kernels, kernels
from gcnkit.sparse.dropout import Mask
from gcnkit.sparse.operator import Operator
from gcnkit.sparse.tape import launch, launch_rows
from gcnkit.sparse.workers import with_serial_blas


def _array(tensor: Tensor) -> Array:
    return tensor.contiguous().numpy()


def _draw(mask: Mask) -> kernels.Draw:
    return mask.clock.seeds.numpy(), mask.clock.step.numpy(), mask.site


def product(
    operator: Operator,
    x: Tensor,
    values: Tensor | None = None,
    scale: float = 1.0,
    base: Tensor | None = None,
    base_scale: float = 1.0,
    out: Tensor | None = None,
) -> Tensor:
    """Return scale · A x + base_scale · base. `values`, of (runs, entries, heads), replace A's."""
    weights, added, into = (None if t is None else _array(t) for t in (values, base, out))
    return from_numpy(operator.apply(_array(x), weights, scale, added, base_scale, into))


@with_serial_blas
def product_and_matmul(operator: Operator, x: Tensor, weight: Tensor) -> Tensor:
    return from_numpy(operator.apply_and_project(_array(x), _array(weight)))


@with_serial_blas
def matmul(x: Tensor, weight: Tensor) -> Tensor:
    return from_numpy(dense.matmul(x.numpy(), weight.numpy()))


@with_serial_blas
def transposed_matmul(x: Tensor, y: Tensor) -> Tensor:
    return from_numpy(dense.transposed_matmul(x.numpy(), y.numpy()))


def drop(x: Tensor, mask: Mask, gate: Tensor | None = None, *, in_place: bool = False) -> Tensor:
    """Return x after dropout, and zero wherever `gate` is not positive."""
    rows, nodes, draw = _array(x), mask.nodes.numpy(), _draw(mask)
    shape = mask.result_shape(x, mask.nodes)
    out = rows if in_place else aligned_empty(shape, rows.dtype)
    arguments = (
        rows, rows if gate is None else _array(gate), out, gate is not None, nodes, draw,
        0 if mask.whole_rows else kernels.COLUMN_STRIDE, mask.threshold, mask.scale,
    )  # fmt: skip
    launch_rows(partial(kernels.drop, *arguments), rows.shape[1], 4 * out.size)
    return x if in_place else from_numpy(out)


def entry_ids(operator: Operator, nodes: Tensor) -> Tensor:
    """Return an id for each entry that depends only on its two ends among the `nodes`."""
    ends = (nodes.numpy()[places] for places in (operator.entry_rows, operator.indices))
    return from_numpy(kernels.entry_counters(*ends).view(np.int32))


def dropped_product(features: Operator, x: Tensor, mask: Mask, *, transposed: bool) -> Tensor:
    """Return X x or Xᵀ x, where the sparse X has lost the entries that `drop` would strike."""
    matrix = features.transposed if transposed else features
    if "counters" not in matrix.memo:
        rows, columns = (matrix.entry_rows, matrix.indices)[:: -1 if transposed else 1]
        matrix.memo["counters"] = kernels.entry_counters(mask.nodes.numpy()[rows], columns)
    rows, draw = _array(x), _draw(mask)
    values = np.empty((len(draw[0]), len(matrix.values)), rows.dtype)
    entries = matrix.values, matrix.memo["counters"]
    launch(partial(kernels.drop_entries, *entries, draw, mask.threshold, values))
    return from_numpy(matrix.apply(rows, values[:, :, None], mask.scale, thinned=True))


def cross_entropy(outputs: Tensor, truth: Tensor) -> tuple[Tensor, Tensor]:
    """Return each run's mean softmax loss, and its slopes."""
    rows = _array(outputs)
    losses, means = np.empty(rows.shape[:2], rows.dtype), np.empty(len(rows), rows.dtype)
    slopes = np.empty_like(rows)
    call = partial(kernels.cross_entropy, rows, _array(truth), losses, slopes)
    launch_rows(call, rows.shape[1], work=64 * rows.size)
    shares = np.full(rows.shape[1], 1 / rows.shape[1], rows.dtype)
    launch(partial(np.matmul, losses, shares, means))
    return from_numpy(means), from_numpy(slopes)


def times_runs(x: Tensor, factors: Tensor) -> Tensor:
    """Return each run's rows times that run's factor."""
    out = np.empty_like(rows := x.numpy())
    launch(partial(np.multiply, rows, factors.numpy()[:, None, None], out))
    return from_numpy(out)


def adam(
    weights: Tensor, moments: Tensor, decay: float, rate: Tensor, step: Tensor
) -> Callable[[Tensor], None]:
    """Return the function that takes a gradient, and moves these weights by one step."""
    flat, (mean, square) = weights.numpy().reshape(-1), moments.numpy()
    state = mean, square, rate.numpy(), decay, step.numpy()

    def update(gradient: Tensor) -> None:
        call = partial(kernels.adam, flat, _array(gradient).reshape(-1), *state)
        launch_rows(call, flat.size, work=8 * flat.size)

    return update


def _fill(
    kernel: Callable[..., None], operator: Operator, arguments: Sequence[object], work: float
) -> None:
    call = partial(kernel, operator.indptr, operator.indices, *arguments)
    launch_rows(call, operator.n_rows, work * len(operator.indices))


def entry_dots(operator: Operator, a: Tensor, b: Tensor, n_heads: int) -> Tensor:
    """Return a[row] · b[column] for each entry and head."""
    left, right = _array(a), _array(b)
    out = np.empty((max(len(a), len(b)), len(operator.indices), n_heads), left.dtype)
    _fill(entry_kernels.entry_dots, operator, (left, right, out), 4 * len(out) * a.shape[2])
    return from_numpy(out)


def attention(operator: Operator, own: Tensor, sent: Tensor, leak: float) -> Tensor:
    """Return the softmax over each row's entries of LeakyReLU(own[row] + sent[column])."""
    scores = _array(own), _array(sent)
    out = aligned_empty((len(sent), len(operator.indices), sent.shape[2]), scores[0].dtype)
    _fill(entry_kernels.attention, operator, (*scores, leak, out), 128 * len(out) * sent.shape[2])
    return from_numpy(out)


def attention_gradient(
    operator: Operator, own: Tensor, sent: Tensor, leak: float, shares: Tensor, slopes: Tensor
) -> tuple[Tensor, Tensor]:
    scores, structure = (_array(own), _array(sent)), (operator.indptr, operator.indices)
    to_own, to_sent = map(np.empty_like, scores)
    arguments = *structure, *scores, leak, _array(shares), _array(slopes), to_own, to_sent
    launch(partial(entry_kernels.attention_gradient, *arguments))
    return from_numpy(to_own), from_numpy(to_sent)


def largest(operator: Operator, x: Tensor) -> tuple[Tensor, Tensor]:
    """Return the maximum of x over each row's entries, and which row of x gave it."""
    rows, shape = _array(x), (len(x), operator.n_rows, x.shape[2])
    out, winners = np.empty(shape, rows.dtype), np.empty(shape, np.int32)
    _fill(entry_kernels.largest, operator, (rows, out, winners), 4 * len(x) * x.shape[2])
    return from_numpy(out), from_numpy(winners)


def largest_gradient(operator: Operator, winners: Tensor, slopes: Tensor) -> Tensor:
    given = _array(slopes)
    out = aligned_empty((len(given), operator.n_columns, given.shape[2]), given.dtype)
    arguments, work = (_array(winners), given, out), 4 * len(out) * out.shape[2]
    _fill(entry_kernels.largest_gradient, operator.transposed, arguments, work)
    return from_numpy(out)


def pair_dots(z: Tensor, pairs: Tensor) -> Tensor:
    """Return z[first] · z[second] for each of the (2, n) pairs, as (runs, n, 1)."""
    rows = _array(z)
    out = np.empty((len(rows), pairs.shape[1], 1), rows.dtype)
    call = partial(entry_kernels.pair_dots, rows, _array(pairs), out)
    launch_rows(call, pairs.shape[1], 8 * out.size * z.shape[2])
    return from_numpy(out)


def pair_dots_gradient(z: Tensor, pairs: Tensor, slopes: Tensor) -> Tensor:
    out = aligned_empty(z.shape, (rows := _array(z)).dtype)
    launch(partial(entry_kernels.pair_dots_gradient, rows, _array(pairs), _array(slopes), out))
    return from_numpy(out)


def empty(shape: tuple[int, ...], like: Tensor) -> Tensor:
    return from_numpy(aligned_empty(shape, np.float64 if like.dtype == torch.float64 else "f4"))
