"""The whole fit: choose on validation labels, score on untouched ones, deliver from all.

Each split gets a search of its own, so the labels that score it have had no part in fitting,
stopping or selection. The delivered model is chosen on all the validation labels together.
"""

from __future__ import annotations

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from gcnkit.arrays import Array
from gcnkit.estimators.blending import with_decision_rule
from gcnkit.estimators.ensemble import Ensemble, Member
from gcnkit.estimators.job import Job, Watch, run_all
from gcnkit.estimators.problem import Problem
from gcnkit.estimators.recipes import Recipe
from gcnkit.estimators.scoring import HeldOut
from gcnkit.estimators.search import EFFORTS, Candidates, Search, judge
from gcnkit.estimators.splits import Split, make_splits
from gcnkit.estimators.tasks import Numbers, Task
from gcnkit.sparse.workers import THREADS
from gcnkit.training.views import Labelled

# A network stands by for other graphs, even where only recipes that remember nodes win.
_STAND_BY_WEIGHT = 1e-3


class Outcome(NamedTuple):
    ensemble: Ensemble
    history: pd.DataFrame
    tried: pd.DataFrame
    held_out: HeldOut | None


class _Choice(NamedTuple):
    """Members without their networks, in falling order of weight."""

    members: list[Member]
    task: Task
    temperature: float = 1.0
    losses: dict[Recipe, float] | None = None


@dataclass
class Procedure:
    """`model` is a preset, or None for the problem's portfolio."""

    problem: Problem
    model: Recipe | None
    settings: dict[str, object]
    effort: str
    time_limit: float
    seed: int
    watch: Watch

    def __post_init__(self) -> None:
        self._effort = EFFORTS[self.effort]
        self._deadline = time.monotonic() + self.time_limit

    def on_split(self, split: Split) -> Outcome:
        """Fit the training labels and nothing else."""
        search = self._search(split, self._candidates(split, 1))
        self.watch.expected = search.candidates.work + self._extra_work
        search.run(self._effort.finalists, 0.8 * self.time_limit)
        choice = self._choose([search], search.candidates.recipes)
        if more := {r: n for r, n in self._runs(choice, search.candidates).items() if n > r.runs}:
            for recipe, runs in more.items():
                search.jobs[recipe].with_runs(runs)
            search.train(list(more), self._deadline)
            refined = self._choose([search], [member.recipe for member in choice.members])
            choice = refined._replace(losses=(choice.losses or {}) | (refined.losses or {}))
        ensemble = self._assemble(choice, search.jobs, split.train)
        history = search.jobs[_lead(choice).unspread].history
        held_out = self._held_out([(ensemble, split)], refitted=False)
        return Outcome(ensemble, history, _tried([search], choice), held_out)

    def on_labels(self, labelled: Labelled, *, scored: bool, test: Labelled | None) -> Outcome:
        """Make splits, and deliver a model that has learned from all of the labels."""
        splits = make_splits(labelled, self.problem.task.strata(labelled.truth), scored=scored)
        recipe, *others = [None] if self.model is None else self._recipes(labelled)
        if not splits or not (
            scored or others or recipe is None or recipe.early_stopping or recipe.calibrate
        ):
            return self.on_split(Split(labelled, None, test))

        searches = [self._search(s, self._candidates(s, len(splits))) for s in splits]
        works = [search.candidates.work for search in searches]
        self.watch.expected = sum(works) + max(self._extra_work, works[0] * (recipe is not None))
        seconds = 0.9 * self.time_limit / (math.ceil(len(splits) / THREADS) + 1)
        together = all(search.candidates.fit_together for search in searches)
        steps = [partial(search.run, self._effort.finalists, seconds) for search in searches]
        run_all(steps, together=together)

        searches_alike = _largest_alike(searches)
        choice = self._choose(searches_alike, searches_alike[0].candidates.recipes)
        jobs = self._refit(choice, searches_alike, labelled)
        ensemble = self._assemble(choice, jobs, labelled)
        if scored:
            fitted = [(self._own_ensemble(search), search.split) for search in searches]
        else:
            fitted = [(ensemble, Split(labelled, None, test))]
        lead = _lead(choice).unspread
        history = with_validation(jobs[lead].history, [s.jobs[lead] for s in searches_alike])
        held_out = self._held_out(fitted, refitted=scored)
        return Outcome(ensemble, history, _tried(searches_alike, choice), held_out)

    @property
    def _extra_work(self) -> float:
        is_open = self.model is None and "runs" not in self.settings
        return self._effort.extra_work if is_open and self.time_limit == math.inf else 0

    def _recipes(self, train: Labelled) -> list[Recipe]:
        if self.model is None:
            recipes = self.problem.portfolio(train, self.effort)
        elif isinstance(self.problem.task, Numbers):  # a quantity's zero means nothing to a network
            recipes = replace(self.model, bias=True).variants()
        else:
            recipes = self.model.variants()
        return list(dict.fromkeys(recipe.changed(**self.settings) for recipe in recipes))

    def _candidates(self, split: Split, n_splits: int) -> Candidates:
        budget = min(self._effort.work / math.sqrt(n_splits), 2 * self.time_limit / (n_splits + 1))
        recipes = self._recipes(split.train)
        recipes = self.problem.runnable(
            recipes, split, self.settings, is_portfolio=self.model is None
        )
        return Candidates.within(
            self.problem, recipes[: 1 if split.val is None else None], split, budget
        )

    def _search(self, split: Split, candidates: Candidates) -> Search:
        return Search(self.problem, candidates, split, self.seed, self.watch)

    def _choose(self, searches: Sequence[Search], recipes: Sequence[Recipe]) -> _Choice:
        task, first = self.problem.task, recipes[0]
        if searches[0].split.val is None or (len(recipes) == 1 and not first.calibrate):
            return _Choice([Member(first, [])], task)
        most = self._effort.finalists if self.model is None else 1
        mix, truth = judge(self.problem, searches, recipes, most)
        weights = mix.weights
        portable = np.flatnonzero(
            [r.kind is not None and r.features != "identity" for r in recipes]
        )
        if len(portable) and not weights[portable].any():
            weights[portable[mix.losses[portable].mean(1).argmin()]] = _STAND_BY_WEIGHT
        members = [
            Member(recipes[k], [], float(weights[k]), mix.temperatures[k] if first.calibrate else 1)
            for k in np.argsort(-weights, kind="stable")[: np.count_nonzero(weights)]
        ]
        losses = dict(zip(recipes, mix.losses.mean(1).tolist(), strict=True))
        if not first.calibrate:
            return _Choice(members, task, 1.0, losses)
        task = with_decision_rule(task, mix.predictions, truth, searches[0].split.train.truth)
        return _Choice(members, task, mix.temperature, losses)

    def _runs(self, choice: _Choice, candidates: Candidates) -> dict[Recipe, int]:
        """Return each chosen network's number of runs, sharing the extra work out by weight."""
        shares: dict[Recipe, float] = {}
        for member in choice.members:
            base = member.recipe.unspread
            shares[base] = shares.get(base, 0) + member.weight
        return {
            base: base.runs
            + min(
                int(self._extra_work * share / candidates.costs[base].work),
                round((self._effort.most_runs - 1) * share),
            )
            if base.kind
            else base.runs
            for base, share in shares.items()
        }

    def _refit(
        self, choice: _Choice, searches: Sequence[Search], labelled: Labelled
    ) -> dict[Recipe, Job]:
        jobs, candidates = {}, searches[0].candidates
        for base, runs in self._runs(choice, candidates).items():
            finished = [s for s in searches if base not in s.dropped] or searches
            kept = [search.jobs[base].kept_epochs for search in finished]
            # More labels support longer training, so lean to the later of the splits' stops.
            limits = np.resize(np.ceil(np.quantile(kept, 0.75, axis=0)).astype(int), runs)
            jobs[base] = Job(
                self.problem, replace(base, runs=runs), candidates.costs[base], Split(labelled),
                self.seed, self.watch, limits.tolist(),
            )  # fmt: skip
        steps = [step for job in jobs.values() for step in job.steps(None, self._deadline)]
        run_all(steps, together=candidates.fit_together)
        return jobs

    def _assemble(self, choice: _Choice, jobs: dict[Recipe, Job], train: Labelled) -> Ensemble:
        members = [
            jobs[m.recipe.unspread].member(m.recipe, m.weight, m.temperature)
            for m in choice.members
        ]
        return Ensemble(members, choice.task, choice.temperature).taught(self.problem, train)

    def _own_ensemble(self, search: Search) -> Ensemble:
        choice = self._choose([search], search.candidates.recipes)
        return self._assemble(choice, search.jobs, search.split.train)

    def _held_out(
        self, fitted: Sequence[tuple[Ensemble, Split]], *, refitted: bool
    ) -> HeldOut | None:
        predictions: list[Array] = []
        decisions: list[Array] = []
        for ensemble, split in fitted:
            if split.test is None:
                return None
            predictions.append(ensemble.predict(self.problem, split.test.nodes))
            decisions.append(ensemble.task.decide(predictions[-1]))
        splits = [split for _, split in fitted]
        return HeldOut(splits, np.concatenate(predictions), np.concatenate(decisions), refitted)


def _lead(choice: _Choice) -> Recipe:
    recipes = [member.recipe for member in choice.members]
    return next((recipe for recipe in recipes if recipe.kind), recipes[0])


def _largest_alike(searches: Sequence[Search]) -> list[Search]:
    """Return the most searches that tried the same recipes; usually that is all of them."""
    groups = [
        [t for t in searches if t.candidates.recipes == s.candidates.recipes] for s in searches
    ]
    return max(groups, key=len)


def with_validation(history: pd.DataFrame, jobs: Sequence[Job]) -> pd.DataFrame:
    """Return a refit's history, with the splits' mean validation loss beside it."""
    keys = ["run", "epoch"]
    losses = pd.concat([job.history for job in jobs]).groupby(keys)["val_loss"].mean()
    return history.drop(columns="val_loss").join(losses, on=keys)


def _tried(searches: Sequence[Search], choice: _Choice) -> pd.DataFrame:
    weights = {member.recipe: member.weight for member in choice.members}
    rows = [
        {
            "model": recipe.describe(),
            "val_error": (choice.losses or {}).get(recipe, math.nan),
            "weight": weights.get(recipe, 0.0),
            "dropped_early": all(recipe.unspread in search.dropped for search in searches),
            "settings": recipe.settings(),
        }
        for recipe in searches[0].candidates.recipes
    ]
    ranked = pd.DataFrame(rows).sort_values(["weight", "val_error"], ascending=[False, True])
    return ranked.reset_index(drop=True)
