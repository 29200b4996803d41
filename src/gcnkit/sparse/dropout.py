"""Dropout drawn from a hash of (seed, step, site, node, column).

No mask is stored, and a node is dropped alike in every plan that computes it.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from gcnkit.sparse.operator import Operator


class Clock(NamedTuple):
    """Each run's seed, and the step's number, in a tensor so that a recorded step sees it move."""

    seeds: Tensor
    step: Tensor

    @classmethod
    def start(cls, seeds: Sequence[int], device: torch.device | str = "cpu") -> Clock:
        return cls(*(torch.tensor(x, dtype=torch.int64, device=device) for x in (seeds, [0])))


class Mask(NamedTuple):
    """One site's dropout in one step. `nodes` holds the 32-bit id behind each row."""

    clock: Clock
    nodes: Tensor
    site: int = 0
    threshold: int = 0
    scale: float = 1.0
    whole_rows: bool = False

    def result_shape(self, x: Tensor, ids: Tensor) -> tuple[int, ...]:
        """Return the shape of x after dropout. The kernels check no bounds."""
        runs, n_rows, width = x.shape
        if self.threshold and ids.shape[0] < n_rows:
            raise ValueError(f"A mask for {len(ids)} rows cannot cover {n_rows}.")
        return max(runs, self.clock.seeds.shape[0]), n_rows, width


KEEP_ALL = Mask(Clock.start([0]), torch.empty(0, dtype=torch.int32, device="cpu"))


class Noise:
    """Hands out the masks of one forward pass, numbering the sites in order of use."""

    def __init__(self, clock: Clock, nodes: Tensor, *, training: bool = True) -> None:
        self._clock, self._nodes, self.training, self._site = clock, nodes, training, 0

    def mask(self, rate: float, *, whole_rows: bool = False, on: Operator | None = None) -> Mask:
        """Return the next site's mask, for a row per node or per entry of the operator `on`."""
        if not self.training or not rate:
            return KEEP_ALL
        self._site += 1
        ids = self._nodes
        if on is not None:
            from gcnkit.sparse.backends import kernels_for  # which needs this module

            if "entry ids" not in on.memo:
                on.memo["entry ids"] = kernels_for(ids).entry_ids(on, ids)
            ids = on.memo["entry ids"]
        return Mask(self._clock, ids, self._site, int(rate * 2**32), 1 / (1 - rate), whole_rows)


NO_NOISE = Noise(KEEP_ALL.clock, KEEP_ALL.nodes, training=False)
