"""The kernels' interface on a GPU. `cpu` documents each function.

After its first call on an operator, no function waits for the device, so a step can be captured.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from gcnkit.sparse import devices, gpu_kernels
from gcnkit.sparse.dropout import Mask
from gcnkit.sparse.operator import Operator
from gcnkit.sparse.resident import ResidentOperator, resident

_TILE, _MOST_COLUMNS, _AHEAD, _BLOCK = 512, 128, 4, 1024
_CHUNK: int = gpu_kernels.CHUNK.value


def _launch(kernel: Any, grid: tuple[int, ...], *arguments: Any, **constants: Any) -> None:
    if all(grid):
        with torch.cuda.device_of(arguments[0]):
            kernel[grid](*arguments, **constants)


def _blocks(size: int, block: int) -> int:
    return -(-size // block)


def _tile(width: int, size: int = _TILE) -> dict[str, int]:
    columns = min(1 << (width - 1).bit_length(), _MOST_COLUMNS)
    return {"ROWS": min(size // columns, size // 4), "COLUMNS": columns}


def _stride(x: Tensor) -> int:
    """Return the step from run to run of a contiguous tensor. A single run serves them all."""
    return x[0].numel() if len(x) > 1 else 0


@cache
def _constants(dtype: torch.dtype, device: torch.device, *numbers: float) -> Tensor:
    """Triton would round a Python float to 32 bits."""
    return torch.tensor(numbers, dtype=dtype).to(device)


def product(
    operator: Operator,
    x: Tensor,
    values: Tensor | None = None,
    scale: float = 1.0,
    base: Tensor | None = None,
    base_scale: float = 1.0,
    out: Tensor | None = None,
) -> Tensor:
    matrix, x = resident(operator, x.device), x.contiguous()
    values = (matrix.values[None, :, None] if values is None else values).to(x.dtype).contiguous()
    shape = matrix.result_shape(x, values, base)
    out = x.new_empty(shape) if out is None else out
    added = out if base is None else base.contiguous()
    n_heads, n_chunks = values.shape[2], len(matrix.indices) // _CHUNK
    tile = _tile(size := shape[2] // n_heads)
    across = n_heads * _blocks(size, tile["COLUMNS"]), shape[0]
    arrays, strides = (matrix.indices, values, x), (_stride(values), _stride(x))

    order, is_inside = _schedule(matrix)
    sums = out if is_inside is None else x.new_empty(shape[0], n_chunks, shape[2])
    if is_inside is not None:
        _launch(
            gpu_kernels.chunk_sums, (n_chunks, *across), is_inside, *arrays, sums, n_chunks,
            *strides, n_heads, size, COLUMNS=tile["COLUMNS"], AHEAD=min(tile["ROWS"] * _AHEAD, 128),
        )  # fmt: skip
    _launch(
        gpu_kernels.product, (_blocks(shape[1], tile["ROWS"]), *across), order, matrix.indptr,
        *arrays, sums, added, out, _constants(x.dtype, x.device, scale, base_scale), shape[1],
        n_chunks, *strides, _stride(added), n_heads, size,
        HAS_BASE=base is not None, AHEAD=_AHEAD, **tile,
    )  # fmt: skip
    return out


def _schedule(matrix: ResidentOperator) -> tuple[Tensor, Tensor | None]:
    """Return the rows, longest first, and which chunks lie inside one row, if any might."""
    if "schedule" not in matrix.memo:
        indptr, is_inside = matrix.indptr, None
        lengths, order = indptr.diff().sort(descending=True, stable=True)
        if (n_chunks := len(matrix.indices) // _CHUNK) and (
            "is passing" in matrix.memo or lengths[0] >= _CHUNK
        ):
            starts = torch.arange(n_chunks, dtype=indptr.dtype, device=indptr.device) * _CHUNK
            is_inside = indptr[torch.searchsorted(indptr, starts, right=True)] - starts >= _CHUNK
        matrix.memo["schedule"] = order.int(), is_inside
    return matrix.memo["schedule"]  # type: ignore[no-any-return]


def product_and_matmul(operator: Operator, x: Tensor, weight: Tensor) -> Tensor:
    return matmul(product(operator, x), weight)


def matmul(x: Tensor, weight: Tensor) -> Tensor:
    dtype = x.dtype
    if devices.dense_precision() == "bfloat16":
        x, weight = x.bfloat16(), weight.bfloat16()
    with torch.autocast("cuda", enabled=False):
        return (x @ weight).to(dtype)


def transposed_matmul(x: Tensor, y: Tensor) -> Tensor:
    return matmul(x.mT, y)


def drop(x: Tensor, mask: Mask, gate: Tensor | None = None, *, in_place: bool = False) -> Tensor:
    hashing = "rows" if mask.whole_rows else "cells"
    return _drop(x, mask, mask.nodes, hashing, gate, in_place)


def _drop(
    x: Tensor, mask: Mask, ids: Tensor, hashing: str, gate: Tensor | None, in_place: bool
) -> Tensor:
    x, gates = x.contiguous(), x if gate is None else gate.contiguous()
    shape = mask.result_shape(x, ids)
    out, tile = x if in_place else x.new_empty(shape), _tile(shape[2], _BLOCK)
    draw = (ids, *mask.clock) if mask.threshold else (x,) * 3
    grid = _blocks(shape[1], tile["ROWS"]), _blocks(shape[2], tile["COLUMNS"]), len(out)
    _launch(
        gpu_kernels.drop, grid,
        x, gates, out, *draw, _constants(x.dtype, x.device, mask.scale), len(mask.clock.seeds),
        mask.site, mask.threshold, *shape[1:], _stride(x), _stride(gates),
        GATED=gate is not None, HASH=hashing if mask.threshold else "none", **tile,
    )  # fmt: skip
    return out


def _counters(nodes: Tensor, columns: Tensor) -> Tensor:
    out, grid = torch.empty_like(nodes), (_blocks(len(nodes), _BLOCK),)
    _launch(gpu_kernels.entry_counters, grid, nodes, columns, out, len(nodes), BLOCK=_BLOCK)
    return out


def entry_ids(operator: Operator, nodes: Tensor) -> Tensor:
    matrix = resident(operator, nodes.device)
    return _counters(nodes[matrix.entry_rows], nodes[matrix.indices])


def dropped_product(features: Operator, x: Tensor, mask: Mask, *, transposed: bool) -> Tensor:
    matrix = resident(features, x.device)
    matrix = matrix.transposed if transposed else matrix
    if "counters" not in matrix.memo:
        rows, columns = (matrix.entry_rows, matrix.indices)[:: -1 if transposed else 1]
        matrix.memo["counters"] = _counters(mask.nodes[rows], columns)
    values = matrix.values[None, :, None]
    return product(matrix, x, _drop(values, mask, matrix.memo["counters"], "counters", None, False))


def cross_entropy(outputs: Tensor, truth: Tensor) -> tuple[Tensor, Tensor]:
    logs, places = outputs.log_softmax(2), truth.view(1, -1, 1).expand(len(outputs), -1, 1)
    own = logs.gather(2, places)
    return -own.mean((1, 2)), logs.exp_().scatter_(2, places, own.expm1()).div_(len(truth))


def times_runs(x: Tensor, factors: Tensor) -> Tensor:
    return x * factors[:, None, None]


def adam(
    weights: Tensor, moments: Tensor, decay: float, rate: Tensor, step: Tensor
) -> Callable[[Tensor], None]:
    size, state = weights.numel(), (*moments, rate, step, decay)

    def update(gradient: Tensor) -> None:
        arguments = weights, gradient.contiguous(), *state, size
        _launch(gpu_kernels.adam, (_blocks(size, _BLOCK),), *arguments, BLOCK=_BLOCK)

    return update


def _dots(firsts: Tensor, seconds: Tensor, a: Tensor, b: Tensor, n_heads: int) -> Tensor:
    a, b, size = a.contiguous(), b.contiguous(), a.shape[2] // n_heads
    out, tile = a.new_empty(max(len(a), len(b)), len(firsts), n_heads), _tile(size, _BLOCK)
    _launch(
        gpu_kernels.dots, (_blocks(len(firsts), tile["ROWS"]), n_heads, len(out)), firsts, seconds,
        a, b, out, len(firsts), _stride(a), _stride(b), n_heads, size, **tile,
    )  # fmt: skip
    return out


def entry_dots(operator: Operator, a: Tensor, b: Tensor, n_heads: int) -> Tensor:
    matrix = resident(operator, a.device)
    return _dots(matrix.entry_rows, matrix.indices, a, b, n_heads)


def pair_dots(z: Tensor, pairs: Tensor) -> Tensor:
    return _dots(pairs[0], pairs[1], z, z, 1)


def pair_dots_gradient(z: Tensor, pairs: Tensor, slopes: Tensor) -> Tensor:
    """Atomic additions would come in any order, so the pairs are sorted into a matrix."""
    n_nodes, weights = z.shape[1], slopes.repeat(1, 2, 1)
    matrix, order = ResidentOperator.from_entries(
        pairs.flatten(), pairs.flip(0).flatten(), n_nodes, n_nodes
    )
    matrix.memo["is passing"] = True
    return product(matrix, z, weights.index_select(1, order))


def _row_sums(matrix: ResidentOperator, values: Tensor) -> Tensor:
    return product(matrix, values.new_ones(1, matrix.n_columns, values.shape[2]), values)


def _row_maxima(matrix: ResidentOperator, values: Tensor, how: str, otherwise: float) -> Tensor:
    out = values.new_full((len(values), matrix.n_rows, values.shape[2]), otherwise)
    rows = matrix.entry_rows.long().view(1, -1, 1).expand_as(values)
    return out.scatter_reduce_(1, rows, values, how, include_self=False)


def _scores(matrix: ResidentOperator, own: Tensor, sent: Tensor) -> Tensor:
    return own.index_select(1, matrix.entry_rows) + sent.index_select(1, matrix.indices)


def attention(operator: Operator, own: Tensor, sent: Tensor, leak: float) -> Tensor:
    matrix = resident(operator, sent.device)
    scores, rows = F.leaky_relu(_scores(matrix, own, sent), leak), matrix.entry_rows
    weights = (scores - _row_maxima(matrix, scores, "amax", 0).index_select(1, rows)).exp_()
    return weights.div_(_row_sums(matrix, weights).index_select(1, rows))


def attention_gradient(
    operator: Operator, own: Tensor, sent: Tensor, leak: float, shares: Tensor, slopes: Tensor
) -> tuple[Tensor, Tensor]:
    matrix = resident(operator, sent.device)
    slopes = shares * (
        slopes - _row_sums(matrix, shares * slopes).index_select(1, matrix.entry_rows)
    )
    slopes, (turned, order) = (
        slopes.where(_scores(matrix, own, sent) > 0, leak * slopes),
        matrix.turned,
    )
    return _row_sums(matrix, slopes), _row_sums(turned, slopes.index_select(1, order))


def largest(operator: Operator, x: Tensor) -> tuple[Tensor, Tensor]:
    """This gathers a row for each entry, and a pooling has only as many entries as x has rows."""
    matrix = resident(operator, x.device)
    out = _row_maxima(matrix, members := x.index_select(1, matrix.indices), "amax", 0)
    wins = members == out.index_select(1, matrix.entry_rows)
    numbers = matrix.indices.view(1, -1, 1).where(wins, matrix.n_columns)
    return out, _row_maxima(matrix, numbers, "amin", matrix.n_columns)


def largest_gradient(operator: Operator, winners: Tensor, slopes: Tensor) -> Tensor:
    out = slopes.new_zeros(len(slopes), operator.n_columns + 1, slopes.shape[2])
    return out.scatter_add_(1, winners.long(), slopes)[:, :-1]


def empty(shape: tuple[int, ...], like: Tensor) -> Tensor:
    return like.new_empty(shape)
