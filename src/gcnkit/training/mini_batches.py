"""Learning from a few examples at a time: graphs, signals, or a large graph's nodes."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from functools import partial

import numpy as np
import torch
from torch import Tensor

from gcnkit.arrays import Array
from gcnkit.nn.networks import Network
from gcnkit.sparse.devices import CPU
from gcnkit.sparse.dropout import Clock, Noise
from gcnkit.training.course import Course, Lesson
from gcnkit.training.objectives import Objective
from gcnkit.training.schedule import Schedule
from gcnkit.training.views import Labelled, View


class Examples(ABC):
    """Numbered examples, any of which can be gathered into a view whose outputs are theirs."""

    device = CPU

    @abstractmethod
    def view(self, rows: Array) -> View: ...

    @abstractmethod
    def chunks(self, rows: Array) -> list[Array]:
        """Cut the rows into consecutive parts, each small enough for one view."""

    def training_views(self, batches: list[Array], seed: int, epoch: int) -> Iterable[View]:
        return map(self.view, batches)

    def views(self, rows: Array) -> Iterator[View]:
        return map(self.view, self.chunks(rows))


class MiniBatches(Course):
    """One run's batches. Their order depends on the seed and the epoch alone."""

    def __init__(
        self,
        schedule: Schedule,
        objective: Objective,
        examples: Examples,
        train: Labelled,
        val: Labelled | None,
        seed: int,
    ) -> None:
        self.objective, self._examples, self._seed = objective, examples, seed
        self._train, self._val = train, val
        # Equal batches, so that a last one of a few examples does not get a whole step.
        self.n_lessons = -(-len(train.nodes) // (schedule.batch_size or len(train.nodes)))
        if val is not None:
            self.val_truth = torch.as_tensor(val.truth, device=examples.device)

    def lessons(self, epoch: int) -> Iterator[Lesson]:
        order = np.random.default_rng([self._seed, epoch]).permutation(len(self._train.nodes))
        batches = [self._train.take(np.sort(b)) for b in np.array_split(order, self.n_lessons)]
        views = self._examples.training_views([b.nodes for b in batches], self._seed, epoch)
        for batch, view in zip(batches, views, strict=True):
            truth = torch.as_tensor(batch.truth, device=self._examples.device)
            yield partial(self._losses, view, truth)

    def _losses(
        self, view: View, truth: Tensor, network: Network, clock: Clock
    ) -> tuple[Tensor, Tensor]:
        loss = self.objective.loss(view.run(network, Noise(clock, view.plan.ids)), truth)
        return loss, loss

    def validate(self, network: Network) -> Tensor:
        assert self._val is not None
        return torch.cat([view.run(network) for view in self._examples.views(self._val.nodes)], 1)
