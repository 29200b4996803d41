"""A large graph's nodes as examples: each batch comes with its receptive field, or a sample."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from gcnkit.arrays import Array
from gcnkit.sparse.plan import Plan
from gcnkit.sparse.rows import input_rows
from gcnkit.sparse.sampling import Sampler
from gcnkit.sparse.workers import one_ahead
from gcnkit.training.mini_batches import Examples
from gcnkit.training.schedule import Schedule
from gcnkit.training.views import Inputs, View


class Neighbourhoods(Examples):
    """The graph and its features stay where they are; only a batch goes to the device."""

    def __init__(self, inputs: Inputs, n_hops: int, schedule: Schedule) -> None:
        self._features, self._n_hops, self._schedule = inputs.features, n_hops, schedule
        self._sampler, self.device = Sampler(inputs.channels), inputs.device

    def view(self, rows: Array) -> View:
        return next(self._views([(rows, 0)]))

    def _placed(self, plan: Plan) -> View:
        plan = replace(plan, device=self.device)
        return View(plan, input_rows(self._features, plan))

    def chunks(self, rows: Array) -> list[Array]:
        return np.array_split(rows, -(-len(rows) // (self._schedule.batch_size or len(rows))))

    def training_views(self, batches: list[Array], seed: int, epoch: int) -> Iterable[View]:
        seeds = np.random.default_rng([seed, epoch, 1]).integers(2**62, size=len(batches)).tolist()
        return self._views(list(zip(batches, seeds, strict=True)))

    def views(self, rows: Array) -> Iterator[View]:
        """Validation always meets the same sample."""
        return self._views([(chunk, 0) for chunk in self.chunks(rows)])

    def _views(self, requests: list[tuple[Array, int]]) -> Iterator[View]:
        def sample(request: tuple[Array, int]) -> Plan:
            return self._sampler.plan(self._n_hops, request[0], self._schedule.fan_out, request[1])

        return map(self._placed, one_ahead(sample, requests))
