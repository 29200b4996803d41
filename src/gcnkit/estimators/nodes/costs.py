"""What a recipe will cost on a graph's nodes."""

from itertools import pairwise

import numpy as np
import scipy.sparse as sp

from gcnkit.arrays import Array
from gcnkit.estimators.nodes.prepared import Prepared
from gcnkit.estimators.nodes.spreading import ROUNDS
from gcnkit.estimators.problem import CALL, DENSE_TERM, ELEMENT, SPARSE_TERM, Cost
from gcnkit.estimators.recipes import Recipe
from gcnkit.estimators.splits import Split
from gcnkit.sparse.plan import receptive_field
from gcnkit.sparse.sampling import usual_fan_out

_FLOAT, _SAMPLED_ENTRY = 4, 5e-8


def estimate(problem: Prepared, recipe: Recipe, split: Split) -> Cost:
    """Return the cost of training the recipe's network, without any spreading of labels."""
    if recipe.kind is None:
        return Cost(0, spreading_bytes(problem))
    inputs, n_outputs = problem.inputs(recipe), problem.task.n_outputs
    n_nodes, (n_rows, n_features) = inputs.channels[0].n_nodes, inputs.features.shape
    n_entries, n_values = _n_entries(problem, recipe), inputs.features.size * n_nodes / n_rows
    n_steps, heard = 1, 1.0
    if recipe.batch_size:
        n_steps = -(-len(split.train.nodes) // recipe.batch_size)
        degree = n_entries / n_nodes / len(inputs.channels)
        fan_out = np.resize(recipe.fan_out or usual_fan_out(n_nodes), recipe.n_hops).clip(
            max=degree
        )
        rings = np.cumprod([len(split.train.nodes) / n_steps, *fan_out * len(inputs.channels)])
        shares, heard = (
            (rings.cumsum()[::-1] / n_nodes).clip(max=1),
            fan_out.max(initial=1) / degree,
        )
    elif n_rows < n_nodes or recipe.sees_all_nodes or recipe.kind.couples_rows(recipe):
        shares = np.ones(recipe.n_hops + 1)
    else:
        shares = np.array(receptive_field(inputs.channels, recipe.n_hops, split.train.nodes)[1])
        shares = shares / n_nodes

    widths = _widths(problem, recipe)
    n_paths = len(inputs.channels) + (recipe.network == "residual_gcn")
    n_paths += recipe.hops if recipe.propagation == "chebyshev" else 0
    later_weights = sum(n_in * n_out for n_in, n_out in pairwise([*recipe.hidden, n_outputs]))
    later_weights += 7 * recipe.hops * widths[0] ** 2 * (recipe.network in ("ggnn", "mpnn"))
    n_weights = n_paths * (n_features * widths[0] + later_weights)
    hop_width = n_outputs if recipe.network == "appnp" else widths[0]
    input_term = SPARSE_TERM if sp.issparse(inputs.features) else DENSE_TERM
    n_heard = heard * n_entries * shares[1:]
    step = (
        2 * shares[0] * n_paths * n_values * widths[0] * input_term
        + 2 * n_heard.sum() * max(hop_width, 32) * SPARSE_TERM
        + n_heard.max(initial=0) * _SAMPLED_ENTRY * bool(recipe.batch_size)
        + shares.mean() * n_nodes * (3 * n_paths * later_weights * DENSE_TERM)
        + (shares.mean() * n_nodes * sum(widths) + n_weights / 2) * ELEMENT * n_paths
        + (recipe.n_hops / 4 + len(widths)) * CALL
    )
    work = step * n_steps * recipe.epochs * (recipe.samples + 0.5 / recipe.check_every)
    dropped = 2 * n_values * bool(recipe.input_dropout)
    floats = shares.mean() * (n_nodes * 3 * n_paths * sum(widths) * recipe.samples + dropped)
    floats += 5 * n_heard.max(initial=0)  # the operators of training and of validation
    return Cost(float(work), float(_FLOAT * (floats + 5 * n_weights)))


def _widths(problem: Prepared, recipe: Recipe) -> list[int]:
    gates = [8 * recipe.hidden[0]] * recipe.hops if recipe.network in ("ggnn", "mpnn") else []
    return [*recipe.hidden, problem.task.n_outputs, *gates]


def _n_entries(problem: Prepared, recipe: Recipe) -> int:
    return sum(channel.links.nnz + channel.n_nodes for channel in problem.channels_of(recipe))


def predicting_bytes(problem: Prepared, recipe: Recipe, rows: Array | None, n_runs: int) -> float:
    """Return the memory that one exact pass for these rows, or for all, takes in one piece."""
    matrices = problem.channels_of(recipe)
    width = 3 * max(_widths(problem, recipe)) * n_runs + min(problem.shape(recipe).n_features, 256)
    whole = _FLOAT * (matrices[0].n_nodes * width + 2 * _n_entries(problem, recipe))
    if rows is None or whole < problem.host_budget:
        return whole
    return whole * receptive_field(matrices, recipe.n_hops, rows)[1][0] / matrices[0].n_nodes


def spreading_bytes(problem: Prepared) -> float:
    n_nodes = problem.graph.n_nodes
    return float(_FLOAT * (6 * n_nodes * problem.task.n_outputs + 2 * problem.links.adjacency.nnz))


def spreading_work(problem: Prepared, recipe: Recipe) -> float:
    stages = bool(recipe.correction) + bool(recipe.smoothing)
    n_entries = problem.links.adjacency.nnz + problem.graph.n_nodes
    return float(stages * ROUNDS * n_entries * max(problem.task.n_outputs, 32) * SPARSE_TERM)
