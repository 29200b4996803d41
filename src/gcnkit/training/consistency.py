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

    def __init__(self, objective: Objective, schedule: Schedule) -> None:
        self._objective, self._schedule = objective, schedule
        self._mean: Tensor | None = None
        self._aim: Tensor | None = None

    def observe(self, clean_outputs: Tensor) -> None:
        """Fold the latest outputs without dropout into the running mean."""
        latest = self._objective.activate(clean_outputs)
        self._mean = latest if self._mean is None else latest.lerp(self._mean, _MEMORY)
        self._aim = self._objective.sharpen(self._mean, self._schedule.sharpening)

    def loss(self, samples: Sequence[Tensor], epoch: int) -> Tensor | float:
        """Return each run's weighted mean squared distance from the aim."""
        predictions = [self._objective.activate(outputs) for outputs in samples]
        aim, weight = self._aim, self._schedule.consistency
        if len(samples) > 1:
            mean = torch.stack(predictions).detach().mean(0)
            aim = self._objective.sharpen(mean, self._schedule.sharpening)
        elif aim is None:
            return 0.0
        else:
            weight *= min(1, epoch / _RAMP_EPOCHS)
        distance = sum((prediction - aim).square().sum((1, 2)) for prediction in predictions)
        return distance * (weight / (len(samples) * aim.shape[1]))
