"""A graph's own edges as a `Problem`. A split's "nodes" are (n, 2) pairs here."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import scipy.sparse as sp
import torch

from gcnkit.arrays import Array
from gcnkit.errors import InputError
from gcnkit.estimators.links.recipes import portfolio
from gcnkit.estimators.nodes.problem import NodeProblem
from gcnkit.estimators.problem import CALL, DENSE_TERM, ELEMENT, SPARSE_TERM, Cost
from gcnkit.estimators.recipes import Recipe
from gcnkit.estimators.splits import Split
from gcnkit.estimators.tasks import LabelSets
from gcnkit.features import Encoder
from gcnkit.graph import Graph
from gcnkit.graph.pairs import Universe, without
from gcnkit.nn.networks import Network, Shape
from gcnkit.sparse.devices import CPU
from gcnkit.sparse.plan import Plan
from gcnkit.spectral.rules import Tuning, channels
from gcnkit.training.course import Course
from gcnkit.training.links import Puzzle, Reconstruction
from gcnkit.training.views import Labelled

MOST_PAIRS = 10**10
_MOST_PUZZLES = 8


class LinkProblem(NodeProblem):
    """`graph` is undirected, and holds only the edges that may be learned from."""

    def __init__(
        self, graph: Graph, encoder: Encoder, universe: Universe, device: torch.device = CPU
    ) -> None:
        super().__init__(graph, encoder, LabelSets(["link"], "|"), device)
        self.universe = universe

    def portfolio(self, train: Labelled, effort: str) -> list[Recipe]:
        encoder = self.encoder
        return portfolio(effort, has_features=encoder.has_features, has_bags=encoder.has_bags)

    def _fits(self, needed: float) -> bool:
        return True  # every pair's score needs all the vectors at hand

    def shape(self, recipe: Recipe) -> Shape:
        return self.inputs(recipe).shape(recipe.dimensions * (1 + recipe.variational))

    def cost(self, recipe: Recipe, split: Split) -> Cost:
        features, n_nodes = self.inputs(recipe).features, self.graph.n_nodes
        widths, n_entries = [*recipe.hidden, self.shape(recipe).n_outputs], self.graph.adjacency.nnz
        n_weights = features.shape[1] * widths[0]
        epoch = (
            2 * features.size * widths[0] * (SPARSE_TERM if sp.issparse(features) else DENSE_TERM)
            + (2 * recipe.n_hops + 4) * (n_entries + n_nodes) * max(widths) * SPARSE_TERM
            + (n_nodes * sum(widths) * 2 + n_weights / 2) * ELEMENT
            + 3 * CALL
        )
        if recipe.negatives == "all":
            if 2 * self.universe.size > MOST_PAIRS:
                raise InputError(
                    f"The loss over all pairs is limited to {MOST_PAIRS:.0e}, and this graph "
                    f"has {2 * self.universe.size:.1e}. Use negatives='sampled'."
                )
            epoch += 4 * self.universe.size * ELEMENT
        memory = 4 * (8 * n_nodes * sum(widths) + 5 * n_weights + 20 * n_entries)
        return Cost(epoch * recipe.epochs, memory)

    def course(
        self, recipe: Recipe, network: Network, split: Split, seeds: Sequence[int]
    ) -> Course:
        inputs, edges = self.inputs(recipe), split.train.nodes.T
        whole = inputs.view(recipe.n_hops, reused=True)
        puzzles = [Puzzle(whole, edges)]
        if recipe.masking and (n_parts := min(round(1 / recipe.masking), edges.shape[1])) > 1:
            # A link that is yet to come is not among the edges, so practise on hidden ones.
            order = np.random.default_rng([seeds[0], 4]).permutation(edges.shape[1])
            tuning, puzzles = Tuning(recipe.loop_weight, recipe.lambda_max), []
            for rows in np.array_split(order, n_parts)[:_MOST_PUZZLES]:
                rest = without(self.graph, hidden := edges[:, np.sort(rows)])
                matrices = channels(rest, recipe.propagation, tuning, two_way=False)
                plan = Plan.whole(replace(inputs, channels=matrices).placed, recipe.n_hops)
                puzzles.append(Puzzle(replace(whole, plan=plan), hidden))
        links = self.graph.adjacency
        return Reconstruction(
            network, recipe, links, self.universe, whole, puzzles, split.val, seeds
        )

    def outputs(
        self, recipe: Recipe, networks: Sequence[Network], rows: Array | None, *, embed: bool
    ) -> Iterator[Array]:
        """Yield the nodes' vectors: for a variational network, their means."""
        vectors = super().outputs(recipe, networks, rows, embed=False)
        return (z[:, :, : recipe.dimensions] for z in vectors)
