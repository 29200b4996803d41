"""What the search needs to know of its data, whether that is nodes, graphs or signals."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
import torch

from gcnkit.arrays import Array, Matrix, digest
from gcnkit.estimators.recipes import Recipe
from gcnkit.estimators.splits import Split
from gcnkit.estimators.tasks import Task
from gcnkit.nn.networks import Network, Shape
from gcnkit.sparse.devices import CPU, free_bytes, map_on
from gcnkit.sparse.ranks import Team
from gcnkit.training.course import Course
from gcnkit.training.mini_batches import Examples
from gcnkit.training.views import Labelled

SPARSE_TERM, DENSE_TERM, ELEMENT, CALL = 1e-10, 3e-11, 2e-9, 1.5e-4
"""The nominal seconds of one core that each takes. Only their proportions need to be right."""


class Cost(NamedTuple):
    """Worked out from sizes alone, so that a seed repeats its choices under any load."""

    work: float
    """Nominal seconds of one run, for all its epochs."""
    memory: float
    """Bytes that one run needs while it trains, or while it predicts."""


class KnownLabels(NamedTuple):
    """Training labels by node id, to spread, and to recognise the graph that was fitted."""

    ids: pd.Index
    truth: Array
    fingerprints: Array


class Problem(ABC):
    task: Task
    device = CPU
    team: Team | None = None

    @property
    @abstractmethod
    def size(self) -> str:
        """For example "2,708 nodes"."""

    @abstractmethod
    def portfolio(self, train: Labelled, effort: str) -> list[Recipe]:
        """Return the candidates of `model="auto"`, the most promising first."""

    @abstractmethod
    def rivals(self) -> dict[str, Recipe]:
        """Return each baseline that a score is set beside."""

    @abstractmethod
    def cost(self, recipe: Recipe, split: Split) -> Cost: ...

    @abstractmethod
    def shape(self, recipe: Recipe) -> Shape: ...

    @abstractmethod
    def course(
        self, recipe: Recipe, network: Network, split: Split, seeds: Sequence[int]
    ) -> Course: ...

    @abstractmethod
    def outputs(
        self, recipe: Recipe, networks: Sequence[Network], rows: Array | None, *, embed: bool
    ) -> Iterator[Array]:
        """Yield each network's (runs, rows, width) outputs, for the distinct `rows` or for all."""

    @abstractmethod
    def contents(self, recipe: Recipe) -> Iterable[Matrix]:
        """Return all the data that a network of this recipe reads."""

    def digest(self, recipe: Recipe) -> str:
        if recipe not in self._digests:
            self._digests[recipe] = digest(self.contents(recipe))
        return self._digests[recipe]

    @cached_property
    def _digests(self) -> dict[Recipe, str]:
        return {}

    def runnable(
        self, recipes: list[Recipe], split: Split, fixed: Collection[str], *, is_portfolio: bool
    ) -> list[Recipe]:
        """Return the recipes as memory and the ranks allow them to run, bar the `fixed` settings.

        A portfolio may lose or change members; a user's own recipe never changes its model.
        """
        return recipes

    def free_bytes(self) -> int:
        return free_bytes(self.device)

    def budget(self) -> float:
        """Return the bytes that training should keep within."""
        return self.free_bytes()

    @property
    def runs_side_by_side(self) -> bool:
        """A GPU does one thing at a time, and ranks must do theirs in one order."""
        return self.device == CPU and self.team is None

    # Only nodes have neighbours whose labels can be used at prediction.

    def spreading_work(self, recipe: Recipe) -> float:
        return 0

    def spread(self, recipe: Recipe, known: Labelled, base: Callable[[], Array]) -> Array:
        """Return all predictions of a recipe that spreads labels, given its network's."""
        return base()

    def remember(self, train: Labelled) -> KnownLabels | None:
        return None

    def recall(self, labels: KnownLabels) -> Labelled | None:
        """Return those of the labels that belong to this data."""
        return None


def outputs_in_chunks(examples: Examples, network: Network, rows: Array, *, embed: bool) -> Array:
    @torch.no_grad()
    def run(chunk: Array) -> Array:
        return examples.view(chunk).run(network, embed=embed).numpy(force=True)

    network.to(examples.device)
    return np.concatenate(map_on(examples.device, run, examples.chunks(rows)), axis=1)
