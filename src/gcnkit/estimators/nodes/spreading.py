"""Spreading known labels along the edges: label propagation, and Correct & Smooth."""

import numpy as np

from gcnkit.arrays import Array
from gcnkit.estimators.nodes.prepared import Prepared
from gcnkit.estimators.recipes import Recipe
from gcnkit.sparse.operator import Operator
from gcnkit.training.views import Labelled

ROUNDS = 50
# The mean label gets this weight everywhere, and so decides wherever no label reaches.
_PRIOR_WEIGHT = 1e-12


def spread(problem: Prepared, start: Array, alpha: float, labelled: Array) -> Array:
    """Iterate F ← α S F + (1 - α) start (Zhou et al. 2004).

    At α = 1, F ← D⁻¹ A F instead, with the labelled rows reset after each step (Zhu et al. 2003).
    """
    operator = _operator(problem, alpha)
    state = start = np.ascontiguousarray(start[None])
    if alpha == 1:  # a labelled row hears nothing, and gets its start back
        is_free = np.ones(operator.n_rows, np.bool_)
        is_free[labelled] = False
        start, sizes = start * ~is_free[:, None], np.diff(operator.indptr)
        indptr, kept = (
            np.append(0, (sizes * is_free).cumsum()).astype(np.int32),
            is_free.repeat(sizes),
        )
        operator = Operator(
            indptr, operator.indices[kept], operator.values[kept], operator.n_columns
        )
    for _ in range(ROUNDS):
        state = operator.apply(state, scale=alpha, base=start, base_scale=1 - alpha or 1)
    return np.asarray(state[0])


def _operator(problem: Prepared, alpha: float) -> Operator:
    rule = "neighbour_mean" if alpha == 1 else "first_order_term"
    return problem.channels(rule, real=True)[0].whole


def spread_labels(problem: Prepared, recipe: Recipe, known: Labelled, base: Array | None) -> Array:
    """Return predictions for all nodes, from the known labels and any `base` predictions.

    Correct & Smooth (Huang et al. 2021) spreads the base's errors, and then the result itself.
    """
    task, n_nodes = problem.task, problem.graph.n_nodes
    ideal = task.ideal(known.truth)
    if base is not None and recipe.correction:
        errors = np.zeros_like(base)
        errors[known.nodes] = ideal - base[known.nodes]
        typical = np.abs(errors[known.nodes]).sum(1).mean()
        errors = spread(problem, errors, recipe.correction, known.nodes)
        sizes = np.abs(errors).sum(1, keepdims=True)
        base = base + errors * (typical / np.maximum(sizes, max(typical / 1000, _PRIOR_WEIGHT)))
    if base is not None and not recipe.smoothing:
        return task.bounded(base)

    # A last column spreads the weight that has arrived, which turns each sum into a mean.
    start = np.zeros((n_nodes, task.n_outputs + 1), np.float32)
    if base is not None:
        start[:, :-1], start[:, -1] = base, 1
    start[known.nodes, :-1], start[known.nodes, -1] = ideal, 1
    sums = spread(problem, start, recipe.smoothing, known.nodes)
    fallback = ideal.mean(0) if base is None else base
    return task.bounded((sums[:, :-1] + _PRIOR_WEIGHT * fallback) / (sums[:, -1:] + _PRIOR_WEIGHT))


def reach(problem: Prepared, alpha: float, labelled: Array, node: int) -> Array:
    """Return the share that each labelled node has in what `spread` brings to one node."""
    operator = _operator(problem, alpha).transposed
    state = np.zeros((1, problem.graph.n_nodes, 1), np.float32)
    state[0, node] = 1
    arrived = np.zeros(len(labelled))
    for _ in range(ROUNDS + 1):
        arrived += state[0, labelled, 0]
        if alpha == 1:
            state[0, labelled] = 0
        state = operator.apply(state, scale=alpha)
    return np.asarray(arrived / (arrived.sum() or 1))
