"""Training one recipe on one split, and watching over all the training in a fit."""

from __future__ import annotations

import hashlib
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pandas as pd

from gcnkit.arrays import Array, digest
from gcnkit.estimators.ensemble import Member, summed_predictions
from gcnkit.estimators.problem import Cost, Problem
from gcnkit.estimators.recipes import Recipe
from gcnkit.estimators.splits import Split
from gcnkit.files import PathLike
from gcnkit.nn.networks import Network
from gcnkit.sparse.workers import parallel_map
from gcnkit.training.checkpoints import Checkpoint
from gcnkit.training.loop import Trainer

Progress: TypeAlias = Callable[[float], None]
"""Told the share of the work that is done, from any thread."""

# Runs side by side share each call's overhead, until together they outgrow the cache.
_GROUP_BYTES, _MOST_IN_GROUP = 32e6, 16


class _AbandonedError(Exception):
    """Ends a worker's training after the fit has failed or been interrupted elsewhere."""


class Watch:
    """Counts finished work for a progress bar, and stops every thread when the fit ends."""

    def __init__(
        self, progress: Progress | None = None, checkpoints: PathLike | None = None
    ) -> None:
        self.checkpoints = None if checkpoints is None else Path(checkpoints)
        self.expected, self._done = 0.0, 0.0
        self._progress, self._ended = progress, False
        self._lock = threading.Lock()

    def __enter__(self) -> Watch:
        return self

    def __exit__(self, *_: object) -> None:
        self._ended = True

    def count(self, work: float) -> None:
        if self._ended:
            raise _AbandonedError
        if self._progress is not None:
            with self._lock:
                self._done += work
                self._progress(min(self._done / (self.expected or 1), 1))


class Job:
    """The runs of one recipe. Run r is seeded with `seed` + r, whichever group it falls in."""

    def __init__(
        self,
        problem: Problem,
        recipe: Recipe,
        cost: Cost,
        split: Split,
        seed: int,
        watch: Watch,
        limits: Sequence[int] | None = None,
    ) -> None:
        self.recipe, self._cost, self._seed, self._limits = recipe, cost, seed, limits
        self._problem, self._split, self._watch = problem, split, watch
        self._groups: list[_Group] = []
        self._add_groups(0)

    def with_runs(self, runs: int) -> None:
        """Add runs until there are this many."""
        first, self.recipe = self.recipe.runs, replace(self.recipe, runs=runs)
        self._add_groups(first)

    def _add_groups(self, first: int) -> None:
        size = int(np.clip(_GROUP_BYTES // self._cost.memory, 1, _MOST_IN_GROUP))
        size = 1 if self.recipe.batch_size else size  # each run has its own order of batches
        runs = range(first, self.recipe.runs if self.recipe.kind else 0)
        self._groups += [_Group(runs[start : start + size]) for start in range(0, len(runs), size)]

    def steps(self, until: int | None, deadline: float) -> list[Callable[[], None]]:
        """Return independent calls that train to epoch `until`, or to the end if that is None."""
        return [
            partial(self._advance, group, until, deadline)
            for group in self._groups
            if group.network is None
        ]

    def _advance(self, group: _Group, until: int | None, deadline: float) -> None:
        problem, recipe = self._problem, self.recipe
        seeds = [self._seed + run for run in group.runs]
        limits = self._limits and [self._limits[run] for run in group.runs]
        if group.trainer is None:
            assert recipe.kind is not None
            network = recipe.kind(recipe, problem.shape(recipe), seeds).to(problem.device)
            course = problem.course(recipe, network, self._split, seeds)
            group.trainer = Trainer(network, recipe, course, seeds, limits)
        trainer, folder = group.trainer, self._watch.checkpoints
        work = self._cost.work * len(seeds) / trainer.n_steps

        def tick() -> bool:
            self._watch.count(work * (trainer.steps_begun - group.steps_counted))
            group.steps_counted = trainer.steps_begun
            return time.monotonic() < deadline

        def name() -> str:
            labels = digest(part for side in self._split[:2] if side for part in side)
            facts = recipe, seeds, limits, until, labels, problem.digest(recipe)
            return hashlib.sha256(repr(facts).encode()).hexdigest()[:32]

        trainer.advance(
            until, tick, None if folder is None else Checkpoint(folder, name, problem.team)
        )
        group.record(trainer)
        if trainer.finished:
            self._finish(group)

    def finish(self) -> None:
        """End training where it stands."""
        for group in self._groups:
            self._finish(group)

    def _finish(self, group: _Group) -> None:
        if (trainer := group.trainer) is not None:
            group.network, group.trainer = trainer.finish(), None  # which frees its plans
            group.record(trainer)
            group.history = trainer.history()
            group.history["run"] += group.runs.start
            unused = 1 - trainer.epoch / self.recipe.epochs
            self._watch.count(self._cost.work * len(group.runs) * unused)

    def val_predictions(self) -> Array:
        """Return the runs' mean prediction for the validation nodes, at their kept weights."""
        outputs = np.concatenate([group.val_outputs for group in self._groups])
        return summed_predictions(self._problem.task, outputs) / np.float32(len(outputs))

    @property
    def kept_epochs(self) -> Array:
        return np.array([epoch for group in self._groups for epoch in group.kept_epochs], np.int64)

    @property
    def history(self) -> pd.DataFrame:
        empty = [pd.DataFrame(columns=["run", "epoch", "train_loss", "val_loss"])]
        return pd.concat([group.history for group in self._groups] or empty, ignore_index=True)

    def member(self, recipe: Recipe, weight: float = 1.0, temperature: float = 1.0) -> Member:
        """Return the finished networks under a recipe that may spread labels on top of them."""
        networks = [group.network for group in self._groups if group.network is not None]
        return Member(replace(recipe, runs=self.recipe.runs), networks, weight, temperature)


class _Group:
    """Runs that train side by side: at first nothing, then a trainer, at last a network."""

    kept_epochs: list[int]
    val_outputs: Array
    history: pd.DataFrame

    def __init__(self, runs: range) -> None:
        self.runs, self.steps_counted = runs, 0
        self.trainer: Trainer | None = None
        self.network: Network | None = None

    def record(self, trainer: Trainer) -> None:
        self.kept_epochs, self.val_outputs = trainer.kept_epochs, trainer.val_outputs


def run_all(steps: Sequence[Callable[[], None]], *, together: bool) -> None:
    """Make the calls side by side, or one after another where memory is short."""
    if together:
        parallel_map(lambda step: step(), steps)
    else:
        for step in steps:
            step()
