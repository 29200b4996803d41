"""When each run stops, and which of its weights it keeps."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from gcnkit.training.schedule import Schedule


class Stopper:
    """One run's record of validation measures."""

    def __init__(self, schedule: Schedule, limit: int) -> None:
        self.limit, self.kept_epoch, self.last_epoch = limit, 0, 0
        self._schedule, self._measures = schedule, list[float]()
        self._best = np.inf

    @property
    def state(self) -> dict[str, object]:
        return {name: value for name, value in vars(self).items() if name != "_schedule"}

    def judge(self, epoch: int, measure: float | None) -> bool:
        """Tell whether to keep the present weights, and set `last_epoch` if the run should stop."""
        patience = self._schedule.patience
        keep = stop = epoch >= self.limit
        if measure is not None and self._schedule.stop_on == "trend":
            # The GCN paper's rule: stop above the latest measures' mean, with the last weights.
            if len(self._measures) > patience:
                keep = stop = stop or measure > sum(self._measures[-patience:]) / patience
            self._measures.append(measure)
        elif measure is not None:
            keep = measure < self._best or not self.kept_epoch
            stop = stop or (not keep and epoch - self.kept_epoch >= patience)
            self._best = min(self._best, measure)
        self.kept_epoch = epoch if keep else self.kept_epoch
        self.last_epoch = epoch if stop else 0
        return keep


class Keeper:
    """Copies of tensors whose first axis is the run, each run's as of its own moment."""

    def __init__(self, tensors: Sequence[Tensor]) -> None:
        self._tensors, self.copies = tensors, [torch.empty_like(tensor) for tensor in tensors]
        self._runs = list(zip(*map(zip, tensors, self.copies), strict=True))

    def keep(self, run: int) -> None:
        for tensor, copy in self._runs[run]:
            copy.copy_(tensor)

    def restore(self) -> None:
        for tensor, copy in zip(self._tensors, self.copies, strict=True):
            tensor.copy_(copy)
