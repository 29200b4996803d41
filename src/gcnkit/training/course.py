"""What the training loop asks of its data, whether that is nodes, links, graphs or signals."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from typing import TypeAlias

import numpy as np
from torch import Tensor

from gcnkit.nn.networks import Network
from gcnkit.sparse.dropout import Clock
from gcnkit.training.objectives import Objective

Lesson: TypeAlias = Callable[[Network, Clock], tuple[Tensor, Tensor]]
"""One step's forward pass. For each run it gives the loss to lower, and the part to report."""


class Course(ABC):
    objective: Objective
    val_truth: Tensor | None = None
    n_lessons = 1
    """In an epoch."""
    repeats = False
    """Whether a lesson always does the same work on the same tensors, and can be replayed."""
    recycles = True
    """Whether dead arrays may be kept for reuse, which PyTorch's own allocations come on top of."""
    parameters: Sequence[Tensor] = ()
    """What is learned beside the network."""
    tensors: Sequence[Tensor] = ()
    generators: Sequence[np.random.Generator] = ()
    """With `parameters` and `tensors`, all that a checkpoint has to hold of the course."""

    @abstractmethod
    def lessons(self, epoch: int) -> Iterable[Lesson]:
        """Yield an epoch's lessons. Random draws are made here, outside the replayed step."""

    @abstractmethod
    def validate(self, network: Network) -> Tensor:
        """Return the outputs that `val_truth` judges."""

    def n_outputs(self, network: Network) -> int:
        return network.shape.n_outputs

    def observe(self, network: Network, epoch: int) -> None:  # noqa: B027
        """Take note of the network, after each check that is due."""

    def combine(self, gradients: Sequence[Tensor]) -> Sequence[Tensor]:
        """Return the gradients of the whole loss, given those of this process's share."""
        return gradients
