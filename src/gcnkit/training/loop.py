"""The training loop, for every network, objective and plan."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from gcnkit.arrays import Array
from gcnkit.nn.networks import Network
from gcnkit.sparse.dropout import Noise
from gcnkit.sparse.replay import Replayed
from gcnkit.training.adam import Adam
from gcnkit.training.consistency import Consistency
from gcnkit.training.neighbours import Context, Smoothness
from gcnkit.training.objectives import Objective
from gcnkit.training.schedule import Schedule
from gcnkit.training.stopping import Keeper, Stopper
from gcnkit.training.views import Inputs, Labelled


class _Validation(NamedTuple):
    clean: Tensor
    outputs: Array
    loss: Array
    measure: Array


class Trainer:
    """Trains a network's runs side by side. Each has its own masks, stopping and kept weights.

    Training can be paused and continued, which lets a search drop weak candidates early.
    `limits` gives each run its own number of epochs; `whole` forbids slicing.
    """

    def __init__(
        self,
        network: Network,
        schedule: Schedule,
        objective: Objective,
        inputs: Inputs,
        train: Labelled,
        val: Labelled | None,
        seeds: Sequence[int],
        *,
        limits: Sequence[int] | None = None,
        whole: bool = False,
    ) -> None:
        self.network, self._schedule, self._objective = network, schedule, objective
        self._seeds, self._clock = np.array(seeds, np.int64), np.zeros(1, np.int64)
        self._consistency = self._smoothness = self._context = None
        if schedule.consistency:
            shape = len(seeds), inputs.features.shape[0], network.shape.n_outputs
            self._consistency = Consistency(objective, schedule, shape)
        whole = whole or schedule.sees_all_nodes or network.couples_rows(network.settings)
        self._train_view = inputs.view(network.n_hops, train.nodes, whole=whole, reused=True)
        links = inputs.channels[0].links
        if schedule.smoothness:
            self._smoothness = Smoothness(links, schedule, seeds)
        if schedule.context:
            width = self._train_view.run(network, embed=True).shape[2]
            self._context = Context(links, schedule, seeds, train, width)
        self._optimizer = Adam(network, schedule, [self._context.vectors] if self._context else [])
        self._train_truth = torch.from_numpy(train.truth)
        self._val_view = None
        if val is not None:
            self._val_truth = torch.from_numpy(val.truth)
            self._val_view = (
                self._train_view.retargeted(val.nodes)
                if whole
                else inputs.view(network.n_hops, val.nodes, reused=True)
            )
        self._stepping, self._validating = Replayed[Array](), Replayed[_Validation]()

        self.epoch = 0
        limits = limits or [schedule.epochs] * len(seeds)
        self._stoppers = [Stopper(schedule, limit) for limit in limits]
        self._running = dict(enumerate(self._stoppers))
        self._keeper = Keeper([tensor.numpy() for tensor in network.state_dict().values()])
        self._train_losses: list[list[float]] = []
        self._val_losses: dict[int, list[float]] = {}
        n_val = 0 if val is None else len(val.nodes)
        self.val_outputs = np.zeros((len(seeds), n_val, network.shape.n_outputs), np.float32)

    @property
    def finished(self) -> bool:
        return not self._running

    @property
    def kept_epochs(self) -> list[int]:
        return [stopper.kept_epoch for stopper in self._stoppers]

    def advance(self, until: int | None = None, tick: Callable[[], bool] = lambda: True) -> None:
        """Train to the end, or to epoch `until`, calling `tick` before each epoch.

        If that returns False, the epoch is the last.
        """
        while self._running and (until is None or self.epoch < until):
            if not tick():
                self._end_at(self.epoch + 1)
            self._clock[0] = self.epoch
            self._train_losses.append(self._stepping(self._step).tolist())
            self.epoch += 1
            is_due = self.epoch % self._schedule.check_every == 0
            if is_due or any(stopper.limit == self.epoch for stopper in self._running.values()):
                self._check(is_due)

    def finish(self) -> Network:
        """Return the network with each run's kept weights. Training cannot continue after this."""
        if self._running:
            self._end_at(self.epoch)
            self._check(is_due=False)
        self._keeper.restore()
        return self.network

    def history(self) -> pd.DataFrame:
        """Return a row for each run and epoch. Epochs count from 0."""
        train = np.array(self._train_losses).T
        val = np.full_like(train, np.nan)
        for done, losses in self._val_losses.items():
            val[:, done - 1] = losses
        ends = np.array([stopper.last_epoch for stopper in self._stoppers])
        run, epoch = np.nonzero(np.arange(self.epoch) < ends[:, None])
        columns = {"train_loss": train[run, epoch], "val_loss": val[run, epoch]}
        return pd.DataFrame({"run": run, "epoch": epoch, **columns})

    def _end_at(self, epoch: int) -> None:
        for stopper in self._running.values():
            stopper.limit = epoch

    def _step(self) -> Array:
        view = self._train_view
        noise = Noise(self._seeds, self._clock, view.plan.nodes)
        with torch.enable_grad():
            samples = [view.run(self.network, noise) for _ in range(self._schedule.samples)]
            losses = [self._objective.loss(view.pick(out), self._train_truth) for out in samples]
            total = loss = losses[0] if len(losses) == 1 else torch.stack(losses).mean(0)
            if self._consistency is not None:
                total = loss + self._consistency.loss(samples)
            if self._smoothness is not None:
                total = total + self._smoothness.loss(samples[0])
            if self._context is not None:
                total = total + self._context.loss(view.run(self.network, embed=True))
            self._optimizer.step(total, self._clock)
        return loss.detach().numpy()

    @torch.no_grad()
    def _validate(self) -> _Validation:
        assert self._val_view is not None
        clean = self._val_view.run(self.network)
        outputs = self._val_view.pick(clean)
        measure = loss = self._objective.loss(outputs, self._val_truth)
        if self._schedule.stop_on == "error":
            measure = self._objective.error(outputs, self._val_truth)
        return _Validation(clean, outputs.numpy(), loss.numpy(), measure.numpy())

    def _check(self, is_due: bool) -> None:
        """Validate, keep the weights of the runs that earned it, and stop those that are done."""
        schedule, found = self._schedule, None
        measures: Sequence[float | None] = [None] * len(self._stoppers)
        if self._val_view is not None:
            found = self._validating(self._validate)
            self._val_losses[self.epoch] = found.loss.tolist()
            if schedule.early_stopping:
                penalty = self._optimizer.penalty() if schedule.stop_on == "trend" else 0
                measures = (found.measure + penalty).tolist()
        if self._consistency is not None and is_due:
            with torch.no_grad():
                clean = self._train_view.run(self.network) if found is None else found.clean
                self._consistency.observe(clean, self.epoch)

        for run, stopper in list(self._running.items()):
            if (is_due or stopper.limit == self.epoch) and stopper.judge(self.epoch, measures[run]):
                self._keeper.keep(run)
                if found is not None:
                    self.val_outputs[run] = found.outputs[run]
            if stopper.last_epoch:
                del self._running[run]
