"""One search on one split: try the candidates, drop the weak early, and weigh the rest."""

from __future__ import annotations

import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gcnkit.arrays import Array
from gcnkit.estimators.blending import Blend, blend
from gcnkit.estimators.job import Job, Watch, run_all
from gcnkit.estimators.problem import Cost, Problem
from gcnkit.estimators.recipes import Recipe
from gcnkit.estimators.splits import Split
from gcnkit.memory import require_memory
from gcnkit.sparse.workers import THREADS

_PROBE_SHARE = 0.25
# A candidate is dropped when it trails the best by this many standard errors.
_CLEARLY_WORSE = 2.0


class Effort(NamedTuple):
    work: float
    """The most that one search may cost."""
    finalists: int
    """How many networks train to the end, and how many members the result may have."""
    extra_work: float
    """What further runs of the winners may cost."""
    most_runs: int


EFFORTS = {
    "low": Effort(work=6, finalists=2, extra_work=0, most_runs=1),
    "normal": Effort(work=100, finalists=3, extra_work=16, most_runs=4),
    "high": Effort(work=600, finalists=5, extra_work=80, most_runs=8),
}


@dataclass(frozen=True)
class Candidates:
    """Recipes to compare, with the cost of each network that they need."""

    recipes: list[Recipe]
    costs: dict[Recipe, Cost]
    problem: Problem

    @classmethod
    def within(
        cls, problem: Problem, recipes: Sequence[Recipe], split: Split, budget: float
    ) -> Candidates:
        """Return the recipes that fit the budget, taken in order, and always one network."""
        costs = {base: problem.cost(base, split) for base in {r.unspread: None for r in recipes}}
        networks = [r for r in recipes if r.kind and not r.spreads_labels] or list(recipes)
        graph_networks = [recipe for recipe in networks if recipe.n_hops] or networks
        affordable = [r for r in graph_networks if costs[r.unspread].work <= budget]
        lead = min(affordable[:1] or graph_networks, key=lambda r: costs[r.unspread].work)
        require_memory(
            costs[lead.unspread].memory,
            f"Fitting {lead.describe()} to {problem.size} and {problem.task.n_outputs:,} outputs",
            "Use smaller `hidden` widths, fewer classes, or a larger machine.",
            problem.free_bytes,
        )
        taken, spent = [lead], costs[lead.unspread].work
        for recipe in recipes:
            is_new = all(recipe.unspread != other.unspread for other in taken)
            cost = costs[recipe.unspread]
            work = cost.work * is_new + problem.spreading_work(recipe)
            # A candidate that adds next to nothing is welcome even once the budget is spent.
            fits = work <= max(budget - spent, spent / 20)
            if recipe != lead and fits and _fits_in_memory(cost.memory, problem):
                taken.append(recipe)
                spent += work
        return cls(taken, {recipe.unspread: costs[recipe.unspread] for recipe in taken}, problem)

    @property
    def work(self) -> float:
        return sum(cost.work * recipe.runs for recipe, cost in self.costs.items())

    @property
    def fit_together(self) -> bool:
        """Whether memory allows all of them, on every thread at once."""
        needed = 2 * THREADS * sum(cost.memory for cost in self.costs.values())
        return self.problem.runs_side_by_side and _fits_in_memory(needed, self.problem)


def _fits_in_memory(needed: float, problem: Problem) -> bool:
    return needed < problem.budget()


class Search:
    """Reads the split's training and validation labels, and never its test labels."""

    def __init__(
        self, problem: Problem, candidates: Candidates, split: Split, seed: int, watch: Watch
    ) -> None:
        self.candidates, self.split, self._problem = candidates, split, problem
        self.jobs = {
            recipe: Job(problem, recipe, cost, split, seed, watch)
            for recipe, cost in candidates.costs.items()
        }
        self.dropped: set[Recipe] = set()
        self._predictions: dict[tuple[Recipe, int], Array] = {}

    def run(self, n_finalists: int, seconds: float) -> None:
        """Train every network, the weak ones for only a part of their epochs."""
        deadline = time.monotonic() + seconds
        networks = [recipe for recipe in self.jobs if recipe.kind]
        # A run of fixed length shows its worth only at its end.
        probed = [recipe for recipe in networks if recipe.early_stopping]
        if len(probed) > 1 and self.split.val is not None:
            self.train(probed, deadline, _PROBE_SHARE)
            self.dropped = set(probed) - self._finalists(probed, n_finalists)
            for recipe in self.dropped:
                self.jobs[recipe].finish()
        self.train(networks, deadline)

    def train(self, recipes: Sequence[Recipe], deadline: float, share: float = 1) -> None:
        # The longest go first, so that the threads end together.
        ordered = sorted(recipes, key=lambda recipe: -self.candidates.costs[recipe].work)
        steps = [
            step
            for recipe in ordered
            for step in self.jobs[recipe].steps(_epochs(recipe, share), deadline)
        ]
        run_all(steps, together=self.candidates.fit_together)

    def _finalists(self, networks: list[Recipe], most: int) -> set[Recipe]:
        """Return those that add to the blend or are not clearly worse; the lead gets the doubt."""
        assert self.split.val is not None
        so_far = [self.jobs[recipe].val_predictions() for recipe in networks]
        mix = blend(self._problem.task, so_far, self.split.val.truth, len(networks))
        gaps = mix.losses - mix.losses[mix.losses.mean(1).argmin()]
        trailing = gaps.mean(1) / (gaps.std(1) / np.sqrt(gaps.shape[1]) + 1e-12)
        trailing[0] -= _CLEARLY_WORSE
        ranked = np.lexsort((trailing, -mix.weights, np.arange(len(networks)) > 0))
        hopeful = [k for k in ranked if mix.weights[k] > 0 or trailing[k] < _CLEARLY_WORSE]
        return {networks[k] for k in hopeful[:most]}

    def val_predictions(self, recipe: Recipe) -> Array:
        job = self.jobs[recipe.unspread]
        if not recipe.spreads_labels:
            return job.val_predictions()
        if (key := (recipe, job.recipe.runs)) not in self._predictions:
            assert self.split.val is not None
            member, (train, val, _) = job.member(recipe), self.split
            self._predictions[key] = member.predict(self._problem, train, val and val.nodes)
        return self._predictions[key]


def _epochs(recipe: Recipe, share: float) -> int | None:
    if share == 1:
        return None
    return recipe.check_every * max(1, round(share * recipe.epochs / recipe.check_every))


def judge(
    problem: Problem, searches: Sequence[Search], recipes: Sequence[Recipe], most: int
) -> tuple[Blend, Array]:
    """Return the blend of the recipes on the searches' pooled validation nodes, and their truth."""
    pooled = [np.concatenate([s.val_predictions(recipe) for s in searches]) for recipe in recipes]
    truth = np.concatenate([search.split.val.truth for search in searches if search.split.val])
    return blend(problem.task, pooled, truth, most), truth
