"""Adam and SGD with momentum. `torch.optim` takes longer to import than a small fit to run."""

from collections.abc import Callable, Sequence
from typing import TypeAlias

import numpy as np
import torch
from torch import Tensor

from gcnkit.arrays import Array
from gcnkit.nn.networks import Network
from gcnkit.sparse.backends import kernels_for
from gcnkit.training.schedule import Schedule

Update: TypeAlias = Callable[[Tensor], None]
_MOMENTUM = 0.9


def _adam(weights: Tensor, moments: Tensor, decay: float, rate: Tensor, step: Tensor) -> Update:
    return kernels_for(weights).adam(weights, moments, decay, rate, step)


def _momentum(weights: Tensor, moments: Tensor, decay: float, rate: Tensor, step: Tensor) -> Update:
    velocity = moments[0].view_as(weights)

    def update(gradient: Tensor) -> None:
        torch.add(gradient, velocity, alpha=_MOMENTUM, out=velocity)
        if decay:
            velocity.add_(weights, alpha=decay)
        weights.addcmul_(velocity, rate.to(weights.dtype), value=-1)

    return update


OPTIMIZERS = {"adam": _adam, "momentum": _momentum}


class Optimizer:
    """The outer layers' weights decay by `weight_decay`, and the others by `later_decay`."""

    def __init__(
        self, network: Network, schedule: Schedule, others: Sequence[Tensor], step: Tensor
    ) -> None:
        decays: dict[Tensor, float] = {
            weight: schedule.weight_decay if layer in network.outer_layers else schedule.later_decay
            for layer in network.penalized_layers
            for weight in layer.weights
        }
        self.parameters = [*network.parameters(), *others]
        self.rate = step.new_full((1,), schedule.learning_rate, dtype=torch.float64)
        self.moments = [p.new_zeros(2, p.numel()) for p in self.parameters]
        self._n_runs = network.n_runs
        self._decays = [(p.detach(), float(decays.get(p, 0))) for p in self.parameters]
        self._updates = [
            OPTIMIZERS[schedule.optimizer](weights, moments, decay, self.rate, step)
            for (weights, decay), moments in zip(self._decays, self.moments, strict=True)
        ]

    def gradients(self, losses: Tensor) -> Sequence[Tensor]:
        # Given `grad_outputs` instead, autograd would spend half a second on importing SymPy.
        return torch.autograd.grad(losses.sum() if self._n_runs > 1 else losses, self.parameters)

    def step(self, gradients: Sequence[Tensor]) -> None:
        for update, gradient in zip(self._updates, gradients, strict=True):
            update(gradient)

    def penalty(self) -> Array:
        """Return each run's ½ Σ decay · W², the term of the loss that the decay stands for."""
        total = np.zeros(self._n_runs)
        for weights, decay in self._decays:
            if decay:
                rows = weights.numpy(force=True).reshape(len(total), -1)
                total += 0.5 * decay * np.vecdot(rows, rows)
        return total
