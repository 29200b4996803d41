"""The training loop, for every network, objective and plan."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from gcnkit.arrays import Array, recycling
from gcnkit.nn.networks import Network
from gcnkit.sparse.dropout import Clock
from gcnkit.sparse.replay import Replayed
from gcnkit.training.checkpoints import Checkpoint, State
from gcnkit.training.course import Course, Lesson
from gcnkit.training.optimizers import Optimizer
from gcnkit.training.schedule import Schedule
from gcnkit.training.stopping import Keeper, Stopper


class _Validation(NamedTuple):
    outputs: Tensor
    loss: Tensor
    measure: Tensor


class Trainer:
    """Trains a network's runs side by side. Each has its own masks, stopping and kept weights.

    Training can be paused and continued, which lets a search drop weak candidates early.
    `limits` gives each run its own number of epochs.
    """

    def __init__(
        self,
        network: Network,
        schedule: Schedule,
        course: Course,
        seeds: Sequence[int],
        limits: Sequence[int] | None = None,
    ) -> None:
        self.network, self._schedule, self._course = network, schedule, course
        self._clock = Clock.start(seeds, network.device)
        self._optimizer = Optimizer(network, schedule, course.parameters, self._clock.step)
        self._replays = defaultdict[object, Replayed](partial(Replayed, network.device))

        self.epoch = self.steps_begun = 0
        limits = limits or [schedule.epochs] * len(seeds)
        self._stoppers = [Stopper(schedule, limit) for limit in limits]
        self._running = dict(enumerate(self._stoppers))
        self._weights = list(network.state_dict().values())
        self._keeper = Keeper(self._weights)
        self._train_losses: list[list[float]] = []
        self._val_losses: list[list[float]] = []
        n_val = 0 if course.val_truth is None else len(course.val_truth)
        shape = len(seeds), n_val, course.n_outputs(network)
        self._val_outputs = torch.zeros(shape, dtype=torch.float32, device=network.device)

    @property
    def n_steps(self) -> int:
        return self._schedule.epochs * self._course.n_lessons

    @property
    def finished(self) -> bool:
        return not self._running

    @property
    def kept_epochs(self) -> list[int]:
        return [stopper.kept_epoch for stopper in self._stoppers]

    @property
    def val_outputs(self) -> Array:
        """Each run's outputs for the validation examples, at its kept weights."""
        return self._val_outputs.numpy(force=True)

    def advance(
        self,
        until: int | None = None,
        tick: Callable[[], bool] = lambda: True,
        checkpoint: Checkpoint | None = None,
    ) -> None:
        """Train to the end, or to epoch `until`, calling `tick` before each step.

        If that returns False, the step is the last.
        """
        if checkpoint is not None and (state := checkpoint.read()) is not None:
            self._restore(state)
        with recycling() if self._course.recycles else nullcontext():
            while self._running and (until is None or self.epoch < until):
                self._train_losses.append(self._epoch(tick))
                self._val_losses.append([np.nan] * len(self._stoppers))
                self.epoch += 1
                is_due = self.epoch % self._schedule.check_every == 0
                if is_due or any(stopper.limit == self.epoch for stopper in self._running.values()):
                    self._check(is_due)
                if checkpoint is not None:
                    checkpoint.offer(self._state, is_last=self.finished or self.epoch == until)

    def finish(self) -> Network:
        """Return the network with each run's kept weights. Training cannot continue after this."""
        if self._running:
            self._end_at(self.epoch)
            self._check(is_due=False)
        self._keeper.restore()
        self._replays.clear()
        return self.network

    def history(self) -> pd.DataFrame:
        """Return a row for each run and epoch. Epochs count from 0."""
        train, val = np.array(self._train_losses).T, np.array(self._val_losses).T
        ends = np.array([stopper.last_epoch for stopper in self._stoppers])
        run, epoch = np.nonzero(np.arange(self.epoch) < ends[:, None])
        columns = {"train_loss": train[run, epoch], "val_loss": val[run, epoch]}
        return pd.DataFrame({"run": run, "epoch": epoch, **columns})

    def _end_at(self, epoch: int) -> None:
        for stopper in self._running.values():
            stopper.limit = epoch

    def _epoch(self, tick: Callable[[], bool]) -> list[float]:
        """Take an epoch's steps, and return each run's mean loss."""
        course, losses = self._course, []
        if self._schedule.rate_decay != 1:
            self._optimizer.rate.fill_(self._schedule.rate_at(self.epoch))
        for number, lesson in enumerate(course.lessons(self.epoch), self.epoch * course.n_lessons):
            self.steps_begun = number + 1
            goes_on = tick()
            self._clock.step.fill_(number)
            step = partial(self._step, lesson)
            losses.append((self._replays[lesson](step) if course.repeats else step()).tolist())
            if not goes_on:
                self._end_at(self.epoch + 1)
                break
        return [sum(run) / len(losses) for run in zip(*losses, strict=True)]

    def _step(self, lesson: Lesson) -> Tensor:
        with torch.enable_grad():
            total, loss = lesson(self.network, self._clock)
            gradients = self._optimizer.gradients(total)
        self._optimizer.step(self._course.combine(gradients))
        return loss.detach()

    @torch.no_grad()
    def _validate(self) -> _Validation:
        objective, truth = self._course.objective, self._course.val_truth
        assert truth is not None
        outputs = self._course.validate(self.network)
        measure = loss = objective.loss(outputs, truth)
        if self._schedule.stop_on == "error":
            measure = objective.error(outputs, truth)
        return _Validation(outputs, loss, measure)

    def _check(self, is_due: bool) -> None:
        """Validate, keep the weights of the runs that earned it, and stop those that are done."""
        schedule, course, found = self._schedule, self._course, None
        measures: Sequence[float | None] = [None] * len(self._stoppers)
        if course.val_truth is not None:
            found = self._replays[None](self._validate) if course.repeats else self._validate()
            self._val_losses[-1] = found.loss.tolist()
            if schedule.early_stopping:
                penalty = self._optimizer.penalty() if schedule.stop_on == "trend" else 0
                measures = (found.measure.numpy(force=True) + penalty).tolist()
        if is_due:
            course.observe(self.network, self.epoch)

        for run, stopper in list(self._running.items()):
            if (is_due or stopper.limit == self.epoch) and stopper.judge(self.epoch, measures[run]):
                self._keeper.keep(run)
                if found is not None:
                    self._val_outputs[run] = found.outputs[run]
            if stopper.last_epoch:
                del self._running[run]

    def _tensors(self) -> list[Tensor]:
        own = *self._weights, *self._keeper.copies, *self._optimizer.moments, self._val_outputs
        return [*own, *self._course.parameters, *self._course.tensors]

    def _state(self) -> State:
        record = {
            "losses": [self._train_losses, self._val_losses],
            "stoppers": [stopper.state for stopper in self._stoppers],
            "generators": [generator.bit_generator.state for generator in self._course.generators],
        }
        return State([tensor.numpy(force=True) for tensor in self._tensors()], record)

    def _restore(self, state: State) -> None:
        for tensor, array in zip(self._tensors(), state.arrays, strict=True):
            tensor.detach().copy_(torch.tensor(array).view_as(tensor))
        self._train_losses, self._val_losses = state.record["losses"]
        self.epoch = len(self._train_losses)
        for stopper, saved in zip(self._stoppers, state.record["stoppers"], strict=True):
            vars(stopper).update(saved)
        self._running = {run: s for run, s in enumerate(self._stoppers) if not s.last_epoch}
        for generator, saved in zip(
            self._course.generators, state.record["generators"], strict=True
        ):
            generator.bit_generator.state = saved
