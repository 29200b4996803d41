"""Consistency training: under dropout, every node should agree with a sharpened prediction."""

from collections.abc import Sequence

import torch
from torch import Tensor

from gcnkit.training.objectives import Objective
from gcnkit.training.schedule import Schedule

_MEMORY = 0.7
_RAMP_EPOCHS = 50


class Consistency:
    """With several samples a step, the prediction is their mean, as in GRAND.

    With one, it is a running mean of the network's clean predictions, at a quarter of the cost.
    """

    def __init__(
        self,
        objective: Objective,
        schedule: Schedule,
        shape: tuple[int, ...],
        device: torch.device,
        rows: Tensor | None = None,
    ) -> None:
        """`rows` are the nodes that `loss` is shown, if not all."""
        self._objective, self._schedule, self._rows = objective, schedule, rows
        # These change in place, because a recorded step goes on reading the same tensors.
        self._mean, self._aim = torch.zeros((2, *shape), dtype=torch.float32, device=device)
        self._weight = self._aim.new_tensor(schedule.consistency * (schedule.samples > 1))
        self.state = self._mean, self._aim, self._weight

    def observe(self, clean_outputs: Tensor, epoch: int) -> None:
        """Fold the latest outputs without dropout into the running mean."""
        if self._schedule.samples > 1:
            return
        latest = self._objective.activate(clean_outputs)
        is_first = epoch == self._schedule.check_every
        self._mean.copy_(latest if is_first else latest.lerp(self._mean, _MEMORY))
        self._aim.copy_(self._objective.sharpen(self._mean, self._schedule.sharpening))
        self._weight.fill_(self._schedule.consistency * min(1, epoch / _RAMP_EPOCHS))

    def loss(self, samples: Sequence[Tensor]) -> Tensor:
        """Return each run's weighted mean squared distance from the aim."""
        predictions, aim = [self._objective.activate(outputs) for outputs in samples], self._aim
        aim = aim if self._rows is None else aim.index_select(1, self._rows)
        if len(samples) > 1:
            mean = torch.stack(predictions).detach().mean(0)
            aim = self._objective.sharpen(mean, self._schedule.sharpening)
        first, *others = ((prediction - aim).square().sum((1, 2)) for prediction in predictions)
        return torch.mul(sum(others, first), self._weight / (len(samples) * self._aim.shape[1]))
