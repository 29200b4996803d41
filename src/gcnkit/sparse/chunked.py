"""Running a network over a whole graph a layer at a time, with each layer's result on disk.

The kernels already work through their rows in slices, into arrays that `spilling` puts in files.
This has PyTorch's own operations do the same; outside training, each treats every row alone.
"""

from collections.abc import Collection
from typing import Any

import torch
from torch import Tensor
from torch.utils._pytree import tree_leaves, tree_map_only

from gcnkit.arrays import aligned_empty
from gcnkit.sparse.replay import QuietMode

CHUNK_ROWS = 32_749
"""A prime, so that no width is taken for it."""


class InChunks(QuietMode):
    """`heights` are the numbers of nodes and of entries: the axes that are cut."""

    def __init__(self, heights: Collection[int]) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self._heights = {height for height in heights if height > CHUNK_ROWS}

    def __torch_dispatch__(
        self, operation: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        leaves, kwargs = tree_leaves((args, kwargs)), kwargs or {}
        tall = [n for t in leaves if isinstance(t, Tensor) for n in t.shape if n in self._heights]
        names_shape = any(isinstance(leaf, int) and leaf in self._heights for leaf in leaves)
        if not tall or names_shape or operation.is_view or operation._schema.is_mutable:
            return operation(*args, **kwargs)

        height, wholes = tall[0], list[Tensor]()
        for start in (*range(0, height - CHUNK_ROWS, CHUNK_ROWS), height - CHUNK_ROWS):

            def cut(x: Tensor, start: int = start) -> Tensor:
                return (
                    x.narrow(x.shape.index(height), start, CHUNK_ROWS) if height in x.shape else x
                )

            result = operation(*tree_map_only(Tensor, cut, args), **kwargs)
            parts = [result] if isinstance(result, Tensor) else result
            if CHUNK_ROWS not in parts[0].shape:  # it only took a type from them, or made weights
                return operation(*args, **kwargs)
            wholes = wholes or [_lengthened(part, height) for part in parts]
            for whole, part in zip(wholes, parts, strict=True):
                cut(whole).copy_(part)
        return wholes[0] if isinstance(result, Tensor) else tuple(wholes)


def _lengthened(part: Tensor, height: int) -> Tensor:
    shape = tuple(height if size == CHUNK_ROWS else size for size in part.shape)
    return torch.from_numpy(aligned_empty(shape, part.numpy().dtype))
