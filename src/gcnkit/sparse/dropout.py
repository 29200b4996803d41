"""Dropout drawn from a hash of (seed, step, site, node, column).

No mask is stored, and a node is dropped alike in every plan that computes it.
"""

from __future__ import annotations

from functools import partial
from typing import NamedTuple

import numpy as np

from gcnkit.arrays import Array, aligned_empty
from gcnkit.sparse import kernels
from gcnkit.sparse.tape import launch, launch_rows


class Mask(NamedTuple):
    """One site's dropout in one step: a key per run, and the node behind each row."""

    keys: Array
    nodes: Array
    threshold: int = 0
    scale: float = 1.0
    whole_rows: bool = False


KEEP_ALL = Mask(np.zeros(1, np.uint32), np.empty(0, np.int32))


class Noise:
    """Hands out the masks of one forward pass, numbering the sites in order of use.

    `clock` holds the step's number, in an array so that a recorded step sees it advance.
    """

    def __init__(self, seeds: Array, clock: Array, nodes: Array, *, training: bool = True) -> None:
        self._seeds, self._clock, self._nodes = seeds, clock, nodes
        self.training, self._site = training, 0

    def mask(self, rate: float, *, whole_rows: bool = False) -> Mask:
        """Return the next site's mask."""
        if not self.training or not rate:
            return KEEP_ALL
        self._site += 1
        keys = np.empty(len(self._seeds), np.uint32)
        launch(partial(kernels.dropout_keys, self._seeds, self._clock, self._site, keys))
        return Mask(keys, self._nodes, int(rate * 2**32), 1 / (1 - rate), whole_rows)


NO_NOISE = Noise(np.empty(0), np.empty(0), np.empty(0), training=False)


def apply_mask(
    x: Array, mask: Mask, *, gate: Array | None = None, out: Array | None = None
) -> Array:
    """Return x after dropout, and zero wherever `gate` is not positive."""
    if out is None:
        out = aligned_empty((max(len(x), len(mask.keys)), *x.shape[1:]), x.dtype)
    arguments = (
        x, x if gate is None else gate, out, gate is not None, mask.nodes, mask.keys,
        0 if mask.whole_rows else kernels.COLUMN_STRIDE, mask.threshold, mask.scale,
    )  # fmt: skip
    launch_rows(partial(kernels.drop, *arguments), x.shape[1], 4 * out.size)
    return out
