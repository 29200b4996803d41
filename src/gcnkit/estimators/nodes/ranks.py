"""A graph's nodes as a `Problem` that several processes solve together."""

from collections.abc import Collection, Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import torch

from gcnkit.arrays import Array
from gcnkit.errors import InputError
from gcnkit.estimators.nodes import batching
from gcnkit.estimators.nodes.problem import NodeProblem
from gcnkit.estimators.problem import Cost
from gcnkit.estimators.recipes import Recipe
from gcnkit.estimators.splits import Split
from gcnkit.graph.partition import partition
from gcnkit.nn.networks import Network
from gcnkit.sparse.plan import Propagation
from gcnkit.sparse.ranks import Share, Team
from gcnkit.training.course import Course
from gcnkit.training.distributed import RankBatch, RankInputs


class RankProblem(NodeProblem):
    """Every rank runs the same search, on numbers that they have agreed on, and gets one model."""

    team: Team

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.team, graph = Team(self.device), self.encoded.structure
        facts = self.team.each(
            [
                graph.n_nodes,
                graph.n_edges,
                self.encoder.seed % 2**52,
                self.free_bytes_here,
                super().budget(),
            ]
        )
        if np.ptp(facts[:, :3], axis=0).any():
            raise InputError("Every rank needs the same graph and the same `random_state`.")
        if graph.n_nodes < self.team.size or self.encoder.edge_columns:
            raise InputError(
                "A distributed fit needs a node for each rank, and no edge attributes."
            )
        self._free, self._budget = facts[:, 3:].min(0)

    @property
    def free_bytes_here(self) -> int:
        return super().free_bytes()

    def free_bytes(self) -> int:
        return int(self._free)

    def budget(self) -> float:
        return float(self._budget)

    @cached_property
    def share(self) -> Share:
        graph, team = self.encoded.structure, self.team
        owners = np.frombuffer(
            team.from_first(lambda: partition(graph, team.size).tobytes()), np.int32
        )
        return Share(team, owners, self.channels("unnormalized"))

    def report(self) -> list[dict[str, int]]:
        own, names = len(self.share.own), ("rank", "nodes", "boundary_nodes", "bytes_sent")
        rows = self.team.each(
            [self.team.rank, own, len(self.share.nodes) - own, self.team.bytes_sent]
        )
        return [dict(zip(names, row, strict=True)) for row in rows.astype(np.int64).tolist()]

    def _new_inputs(self, recipe: Recipe, matrices: list[Propagation]) -> RankInputs:
        if (key := self.encoded.key(recipe.features, recipe.scaling)) not in self._features:
            self._features[key] = self.encoded.rows(*key, self.share.own)
        return RankInputs(matrices, self._features[key], self.device, share=self.share)

    def runnable(
        self, recipes: list[Recipe], split: Split, fixed: Collection[str], *, is_portfolio: bool
    ) -> list[Recipe]:
        recipes = [recipe.changed(norm="layer") for recipe in recipes] if is_portfolio else recipes
        for recipe in recipes:
            name = batching.obstacle(recipe.changed(consistency=0.0))
            if name := name or ("batch_size" if recipe.batch_size or recipe.fan_out else None):
                raise InputError(f"A distributed fit cannot be used with `{name}`.")
        return recipes

    def cost(self, recipe: Recipe, split: Split) -> Cost:
        work, memory = self.team.each(super().cost(recipe, split)).mean(0) / self.team.size
        return Cost(float(work), float(memory))

    def course(
        self, recipe: Recipe, network: Network, split: Split, seeds: Sequence[int]
    ) -> Course:
        inputs = self.inputs(recipe)
        assert isinstance(inputs, RankInputs)
        return RankBatch(
            network, recipe, self.task.objective, inputs, split.train, split.val, seeds
        )

    def outputs(
        self, recipe: Recipe, networks: Sequence[Network], rows: Array | None, *, embed: bool
    ) -> Iterator[Array]:
        inputs, rows = self.inputs(recipe), np.arange(self.graph.n_nodes) if rows is None else rows
        assert isinstance(inputs, RankInputs)
        view = inputs.view(recipe.n_hops)
        for network in networks:
            with torch.no_grad():
                outputs = inputs.joined(view.run(network.to(self.device), embed=embed), rows)
            yield outputs.numpy(force=True)
