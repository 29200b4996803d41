"""Adam as one kernel call per tensor. `torch.optim` takes longer to import than a fit to run."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from gcnkit.arrays import Array
from gcnkit.nn.networks import Network
from gcnkit.sparse import kernels
from gcnkit.sparse.workers import over_rows
from gcnkit.training.schedule import Schedule


class Adam:
    """The first layer's weights decay by `weight_decay`, and later ones by `later_decay`."""

    def __init__(self, network: Network, schedule: Schedule) -> None:
        decays = {
            weight: schedule.later_decay if depth else schedule.weight_decay
            for depth, layer in enumerate(network.layers)
            for weight in layer.weights
        }
        self._rate, self._steps = float(schedule.learning_rate), 0
        self._slots = []
        for parameter in network.parameters():
            flat = parameter.detach().numpy().reshape(-1)
            moments = np.zeros((2, flat.size), np.float32)
            self._slots.append((parameter, flat, moments, float(decays.get(parameter, 0))))

    def step(self) -> None:
        """Update every parameter in place, and clear its gradient."""
        self._steps += 1
        for parameter, flat, moments, decay in self._slots:
            assert parameter.grad is not None
            arrays = flat, parameter.grad.contiguous().numpy().reshape(-1), *moments
            over_rows(partial(self._update, arrays, decay), flat.size, work=8 * flat.size)
            parameter.grad = None

    def _update(self, arrays: Sequence[Array], decay: float, start: int, stop: int) -> None:
        weights, gradient, mean, square = (array[start:stop] for array in arrays)
        kernels.adam(weights, gradient, mean, square, self._rate, decay, self._steps)

    def penalty(self) -> Array:
        """Return each run's ½ Σ decay · W², the term of the loss that the decay stands for."""
        runs = len(self._slots[0][0])
        total = np.zeros(runs)
        for _, flat, _, decay in self._slots:
            if decay:
                weights = flat.reshape(runs, -1)
                total += 0.5 * decay * np.vecdot(weights, weights)
        return total
