"""Adam as one kernel call per tensor. `torch.optim` takes longer to import than a fit to run."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import torch
from torch import Tensor

from gcnkit.arrays import Array
from gcnkit.nn.networks import Network
from gcnkit.sparse import kernels
from gcnkit.sparse.tape import launch_rows
from gcnkit.training.schedule import Schedule


class Adam:
    """The outer layers' weights decay by `weight_decay`, and the others by `later_decay`."""

    def __init__(self, network: Network, schedule: Schedule, others: Sequence[Tensor]) -> None:
        decays: dict[Tensor, float] = {
            weight: schedule.weight_decay if layer in network.outer_layers else schedule.later_decay
            for layer in network.layers
            for weight in layer.weights
        }
        self._rate, self._n_runs = float(schedule.learning_rate), network.n_runs
        self._parameters = [*network.parameters(), *others]
        self._slots = []
        for parameter in self._parameters:
            flat = parameter.detach().numpy().reshape(-1)
            moments = np.zeros((2, flat.size), np.float32)
            self._slots.append((flat, moments, float(decays.get(parameter, 0))))

    def step(self, losses: Tensor, clock: Array) -> None:
        """Lower each run's loss. `clock` holds the number of earlier steps."""
        ones = torch.from_numpy(np.ones(self._n_runs, np.float32))
        gradients = torch.autograd.grad(losses, self._parameters, ones)
        for gradient, (flat, (mean, square), decay) in zip(gradients, self._slots, strict=True):
            arrays = flat, gradient.contiguous().numpy().reshape(-1), mean, square
            update = partial(kernels.adam, *arrays, self._rate, decay, clock)
            launch_rows(update, flat.size, work=8 * flat.size)

    def penalty(self) -> Array:
        """Return each run's ½ Σ decay · W², the term of the loss that the decay stands for."""
        total = np.zeros(self._n_runs)
        for flat, _, decay in self._slots:
            if decay:
                weights = flat.reshape(self._n_runs, -1)
                total += 0.5 * decay * np.vecdot(weights, weights)
        return total
