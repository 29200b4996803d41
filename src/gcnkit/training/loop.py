"""The training loop, for every network, objective and plan."""

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd
import torch

from gcnkit.arrays import Array
from gcnkit.nn.networks import Network
from gcnkit.training.adam import Adam
from gcnkit.training.consistency import Consistency
from gcnkit.training.objectives import Objective
from gcnkit.training.schedule import Schedule
from gcnkit.training.views import Inputs, Labelled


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
        self._seeds = np.array(seeds, np.int64)
        self._limits = np.full(len(seeds), schedule.epochs) if limits is None else np.array(limits)
        self._optimizer = Adam(network, schedule)
        self._consistency = Consistency(objective, schedule) if schedule.consistency else None
        whole = whole or schedule.consistency > 0 or network.couples_rows(network.settings)
        self._train_view = inputs.view(network.n_hops, train.nodes, whole=whole, reused=True)
        self._train_truth = torch.from_numpy(train.truth)
        self._val_view = None
        if val is not None:
            self._val_truth = torch.from_numpy(val.truth)
            self._val_view = (
                self._train_view.retargeted(val.nodes)
                if whole
                else inputs.view(network.n_hops, val.nodes, reused=True)
            )

        self.epoch = 0
        self.kept_epochs = np.zeros(len(seeds), np.int64)
        self._running = np.ones(len(seeds), np.bool_)
        self._last_epochs = self._limits.copy()
        self._weights = [tensor.numpy() for tensor in network.state_dict().values()]
        self._kept_weights = [weights.copy() for weights in self._weights]
        self._best = np.full(len(seeds), np.inf)
        self._recent: list[Array] = []
        self._train_losses: list[Array] = []
        self._val_losses: dict[int, Array] = {}
        self.val_outputs: Array | None = None

    @property
    def finished(self) -> bool:
        return not self._running.any()

    def advance(self, until: int | None = None, tick: Callable[[], bool] = lambda: True) -> None:
        """Train to the end, or to epoch `until`, calling `tick` before each epoch.

        If that returns False, the epoch is the last.
        """
        while not self.finished and (until is None or self.epoch < until):
            if not tick():
                self._limits[:] = self.epoch + 1
            self._step()
            at_limit = self._limits == self.epoch
            if at_limit.any() or self.epoch % self._schedule.check_every == 0:
                self._check(at_limit)

    def finish(self) -> Network:
        """Return the network with each run's kept weights. Training cannot continue after this."""
        if (unsaved := self.kept_epochs == 0).any():
            self._check(unsaved)
        for weights, kept in zip(self._weights, self._kept_weights, strict=True):
            weights[:] = kept
        self._running[:] = False
        return self.network

    def history(self) -> pd.DataFrame:
        """Return a row for each run and epoch. Epochs count from 0."""
        train = np.array(self._train_losses, np.float64).T
        val = np.full_like(train, np.nan)
        for done, losses in self._val_losses.items():
            val[:, done - 1] = losses
        run, epoch = np.nonzero(np.arange(self.epoch) < self._last_epochs[:, None])
        columns = {"train_loss": train[run, epoch], "val_loss": val[run, epoch]}
        return pd.DataFrame({"run": run, "epoch": epoch, **columns})

    def _step(self) -> None:
        view, n_samples = self._train_view, self._schedule.samples
        steps = range(self.epoch * n_samples, (self.epoch + 1) * n_samples)
        with torch.enable_grad():
            samples = [view.run(self.network, self._seeds, step) for step in steps]
            losses = [self._objective.loss(view.pick(out), self._train_truth) for out in samples]
            total = loss = losses[0] if n_samples == 1 else torch.stack(losses).mean(0)
            if self._consistency is not None:
                total = loss + self._consistency.loss(samples, self.epoch)
            total.backward(torch.ones_like(total))
        self._optimizer.step()
        self._train_losses.append(loss.detach().numpy())
        self.epoch += 1

    def _check(self, at_limit: Array) -> None:
        """Validate, keep the weights of the runs that earned it, and stop those that are done."""
        keep, stop = at_limit, at_limit
        on_schedule = self.epoch % self._schedule.check_every == 0
        outputs = None
        with torch.no_grad():
            if self._val_view is not None or self._consistency is not None:
                view = self._val_view or self._train_view
                clean = view.run(self.network)
                if self._consistency is not None and on_schedule:
                    self._consistency.observe(clean)
            if self._val_view is not None:
                outputs = self._val_view.pick(clean)
                self._val_losses[self.epoch] = self._objective.loss(
                    outputs, self._val_truth
                ).numpy()
                if self._schedule.early_stopping:
                    keep, stop = self._judge(outputs, at_limit)
        if (keep := keep & self._running).any():
            self._keep(keep, outputs)
        if (stop := stop & self._running).any():
            self._last_epochs[stop] = self.epoch
            self._running &= ~stop

    def _judge(self, outputs: torch.Tensor, at_limit: Array) -> tuple[Array, Array]:
        """Return which runs should keep their present weights, and which should stop."""
        schedule, measure = self._schedule, self._val_losses[self.epoch]
        if schedule.stop_on == "trend":  # the GCN paper's rule, which keeps the last weights
            measure, earlier = measure + self._optimizer.penalty(), self._recent
            stop = at_limit
            if len(earlier) > schedule.patience:
                stop = stop | (measure > sum(earlier[-schedule.patience :]) / schedule.patience)
            earlier.append(measure)
            return stop, stop
        if schedule.stop_on == "error":
            measure = self._objective.error(outputs, self._val_truth).numpy()
        better = (measure < self._best) | (self.kept_epochs == 0)
        self._best = np.where(better, measure, self._best)
        return better, at_limit | ~better & (self.epoch - self.kept_epochs >= schedule.patience)

    def _keep(self, runs: Array, outputs: torch.Tensor | None) -> None:
        self.kept_epochs[runs] = self.epoch
        for run in np.flatnonzero(runs):
            for weights, kept in zip(self._weights, self._kept_weights, strict=True):
                kept[run] = weights[run]
        if outputs is not None:
            if self.val_outputs is None:
                self.val_outputs = np.zeros(outputs.shape, np.float32)
            self.val_outputs[runs] = outputs.numpy()[runs]
