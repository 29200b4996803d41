"""What a recipe will cost on a graph's nodes."""

from itertools import pairwise

import numpy as np
import scipy.sparse as sp

from gcnkit.estimators.nodes.prepared import Prepared
from gcnkit.estimators.nodes.spreading import ROUNDS
from gcnkit.estimators.problem import CALL, DENSE_TERM, ELEMENT, SPARSE_TERM, Cost
from gcnkit.estimators.recipes import Recipe
from gcnkit.estimators.splits import Split
from gcnkit.sparse.plan import receptive_field

_FLOAT = 4


def estimate(problem: Prepared, recipe: Recipe, split: Split) -> Cost:
    """Return the cost of training the recipe's network, without any spreading of labels."""
    if recipe.kind is None:
        return Cost(0, 6 * _FLOAT * problem.graph.n_nodes * problem.task.n_outputs)
    inputs, n_outputs = problem.inputs(recipe), problem.task.n_outputs
    n_nodes, n_features = inputs.features.shape
    n_entries = sum(channel.links.nnz + n_nodes for channel in inputs.channels)
    if recipe.sees_all_nodes or recipe.kind.couples_rows(recipe):
        shares = np.ones(recipe.n_hops + 1)
    else:
        shares = np.array(receptive_field(inputs.placed, recipe.n_hops, split.train.nodes)[1])
        shares = shares / n_nodes

    widths = [*recipe.hidden, n_outputs]
    n_paths = len(inputs.channels) + (recipe.network == "residual_gcn")
    n_paths += recipe.hops if recipe.propagation == "chebyshev" else 0
    later_weights = sum(n_in * n_out for n_in, n_out in pairwise(widths))
    if recipe.network in ("ggnn", "mpnn"):
        later_weights += 7 * recipe.hops * widths[0] ** 2
        widths += [8 * widths[0]] * recipe.hops
    n_weights = n_paths * (n_features * widths[0] + later_weights)
    hop_width = n_outputs if recipe.network == "appnp" else widths[0]
    input_term = SPARSE_TERM if sp.issparse(inputs.features) else DENSE_TERM
    epoch = (
        2 * shares[0] * n_paths * inputs.features.size * widths[0] * input_term
        + 2 * shares[1:].sum() * n_entries * max(hop_width, 32) * SPARSE_TERM
        + shares.mean() * n_nodes * (3 * n_paths * later_weights * DENSE_TERM)
        + (shares.mean() * n_nodes * sum(widths) + n_weights / 2) * ELEMENT * n_paths
        + (recipe.n_hops / 4 + len(widths)) * CALL
    )
    work = epoch * recipe.epochs * (recipe.samples + 0.5 / recipe.check_every)
    dropped = 2 * inputs.features.size * bool(recipe.input_dropout)
    training = shares.mean() * (n_nodes * 3 * n_paths * sum(widths) * recipe.samples + dropped)
    floats = max(training, n_nodes * 3 * max(widths)) + 5 * n_weights
    return Cost(float(work), float(_FLOAT * floats))


def spreading_work(problem: Prepared, recipe: Recipe) -> float:
    stages = bool(recipe.correction) + bool(recipe.smoothing)
    n_entries = problem.links.adjacency.nnz + problem.graph.n_nodes
    return float(stages * ROUNDS * n_entries * max(problem.task.n_outputs, 32) * SPARSE_TERM)
