"""The settings of training, as opposed to those of the network."""

import math
from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Schedule:
    learning_rate: float = 0.01
    rate_decay: float | str = 1.0
    optimizer: str = "adam"
    batch_size: int | None = None
    fan_out: tuple[int, ...] = ()
    weight_decay: float = 5e-4
    later_decay: float = 0.0
    epochs: int = 200
    early_stopping: bool = True
    stop_on: str = "error"
    patience: int = 100
    check_every: int = 1
    consistency: float = 0.0
    sharpening: float = 0.5
    samples: int = 1
    smoothness: float = 0.0
    margin: float = 0.0
    context: float = 0.0
    shrinkage: float = 0.3
    negatives: str = "sampled"
    masking: float = 0.0
    variational: bool = False

    def rate_at(self, epoch: int) -> float:
        if isinstance(self.rate_decay, str):
            return self.learning_rate * (1 + math.cos(math.pi * epoch / self.epochs)) / 2
        return self.learning_rate * self.rate_decay**epoch

    @property
    def sees_all_nodes(self) -> bool:
        """Whether the loss has a term for the unlabelled nodes."""
        return bool(self.consistency or self.smoothness or self.context)
