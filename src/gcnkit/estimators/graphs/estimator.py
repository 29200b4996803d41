"""`GraphClassifier` and `GraphRegressor`."""

from __future__ import annotations

from collections.abc import Sequence
from copy import copy
from dataclasses import KW_ONLY, dataclass
from typing import Any
from weakref import WeakKeyDictionary

from gcnkit.arrays import Array
from gcnkit.estimators import storage
from gcnkit.estimators.base import column_notes
from gcnkit.estimators.graphs.problem import GraphProblem
from gcnkit.estimators.graphs.recipes import GraphRecipe
from gcnkit.estimators.labels import Labels, Subjects, column_named
from gcnkit.estimators.listed import Listed
from gcnkit.estimators.settings import NodeNetworkSettings
from gcnkit.estimators.supervised import Classifying, Regressing
from gcnkit.estimators.tasks import Task
from gcnkit.features.whole_graphs import fit_encoder
from gcnkit.graph import Graphs
from gcnkit.io.many_graphs import as_graphs

# What was last prepared for each list, which never changes.
_PREPARED: WeakKeyDictionary[Graphs, GraphProblem] = WeakKeyDictionary()


@dataclass(eq=False, repr=False)
class GraphEstimator(NodeNetworkSettings, Listed):
    """Takes `read_graphs`' result, or a list of `Graph`s, NetworkX or PyG graphs, or SMILES."""

    recipes = GraphRecipe
    noun = "graph"

    model: str = "auto"
    _: KW_ONLY
    readout: str | None = None
    dense: Sequence[int] | int | None = None
    field_size: int | None = None
    batch_size: int | None = None
    calibrate: bool | None = None

    @property
    def roles_(self) -> dict[str, str]:
        """What became of each column of the nodes and edges."""
        self._require_fit()
        return self._encoder.roles()

    def _checked_data(self, data: Any) -> Graphs:
        return as_graphs(data)

    def _subjects(self, data: Graphs) -> Subjects:
        return Subjects(data.table, self.noun)

    def _first_problem(
        self, data: Graphs, labels: Labels, task: Task, seed: int
    ) -> tuple[GraphProblem, list[str]]:
        ignore = [column_named(data.union.nodes, name) for name in self._ignored]
        encoder = fit_encoder(data, ignore, (labels.nodes, labels.values), seed)
        problem = _PREPARED[data] = GraphProblem(copy(data), encoder, task, self._device)
        return problem, column_notes(encoder)

    def _keep_encoding(self, problem: GraphProblem) -> None:
        self._encoder = problem.encoder

    def _problem(self, data: Graphs) -> GraphProblem:
        problem = _PREPARED.get(data)
        if (
            problem is None
            or problem.encoder is not self._encoder
            or problem.device != self._device
        ):
            problem = _PREPARED[data] = GraphProblem(
                copy(data), self._encoder, self.task_, self._device
            )
        return problem

    def _contents(self) -> storage.Contents:
        return super()._contents().with_encoder(self._encoder)

    def _restore(self, contents: storage.Contents) -> None:
        super()._restore(contents)
        self._encoder = contents.encoder()


@dataclass(eq=False, repr=False)
class GraphClassifier(Classifying, GraphEstimator):
    """Predicts each graph's class, or its set of labels.

    >>> graphs, y = read_graphs("MUTAG.zip")  # doctest: +SKIP
    >>> GraphClassifier().fit(graphs, y).predict(graphs)  # doctest: +SKIP
    """

    name_in_file = "graph classifier"

    def predict_proba(self, graphs: Any) -> Array:
        """Return a probability for each graph and each of `classes_`."""
        return self._computed(graphs)


class GraphRegressor(Regressing, GraphEstimator):
    """Predicts a number for each graph. It takes `GraphClassifier`'s settings."""

    name_in_file = "graph regressor"
