"""Does the graph help? The features alone and the graph alone, scored as the model was."""

import math
from functools import partial
from typing import Any

import numpy as np

from gcnkit.arrays import Array
from gcnkit.estimators.job import Watch
from gcnkit.estimators.problem import Problem
from gcnkit.estimators.procedure import Procedure
from gcnkit.estimators.recipes import Recipe
from gcnkit.estimators.scoring import HeldOut, score
from gcnkit.estimators.splits import Split
from gcnkit.sparse.workers import parallel_map


def baseline_scores(problem: Problem, held_out: HeldOut, seed: int) -> dict[str, float]:
    """Return the score of each of the problem's rivals."""

    def decide(model: Recipe, split: Split) -> Array:
        procedure = Procedure(problem, model, {}, "low", math.inf, seed, watch)
        outcome = procedure.on_split(split).held_out
        assert outcome is not None
        return outcome.decisions

    scores = {}
    with Watch() as watch:
        for name, model in problem.rivals().items():
            each: Any = parallel_map if problem.runs_side_by_side else map
            decisions = list(each(partial(decide, model), held_out.splits))
            scores[name] = score(problem.task, np.concatenate(decisions), held_out.truth)
    return scores
