"""`NodeClassifier` and `NodeRegressor`."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from copy import copy
from dataclasses import KW_ONLY, dataclass
from typing import Any, Self
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd

from gcnkit.arrays import Array
from gcnkit.checks import whole
from gcnkit.errors import InputError, count
from gcnkit.estimators import storage
from gcnkit.estimators.base import column_notes
from gcnkit.estimators.job import Progress
from gcnkit.estimators.labels import Labels, Subjects, column_named
from gcnkit.estimators.nodes.explanation import Explanation, explain
from gcnkit.estimators.nodes.problem import NodeProblem
from gcnkit.estimators.nodes.ranks import RankProblem
from gcnkit.estimators.nodes.recipes import NodeRecipe
from gcnkit.estimators.settings import NodeNetworkSettings
from gcnkit.estimators.supervised import Classifying, Regressing, Supervised
from gcnkit.estimators.tasks import Task
from gcnkit.features import Encoder
from gcnkit.files import PathLike
from gcnkit.graph import Graph
from gcnkit.graph.core import require_graph
from gcnkit.graph.ids import select
from gcnkit.memory import as_bytes
from gcnkit.spectral.rules import LEARNED

# What was last prepared for each graph. Graphs never change, so it can serve the next call too.
_PREPARED: WeakKeyDictionary[Graph, NodeProblem] = WeakKeyDictionary()


@dataclass(eq=False, repr=False)
class NodeEstimator(NodeNetworkSettings, Supervised):
    """What classifying and regressing nodes have in common."""

    recipes = NodeRecipe
    noun = "node"

    model: str = "auto"
    _: KW_ONLY
    consistency: float | None = None
    sharpening: float | None = None
    samples: int | None = None
    smoothness: float | None = None
    margin: float | None = None
    context: float | None = None
    shrinkage: float | None = None
    correction: float | None = None
    smoothing: float | None = None
    calibrate: bool | None = None
    knn: int | None = None
    batch_size: int | None = None
    fan_out: Sequence[int] | int | None = None
    memory: float | str | None = None
    distributed: bool = False

    def fit(
        self,
        graph: Graph,
        y: Any,
        train: Any = None,
        val: Any = None,
        *,
        test: Any = None,
        progress: Progress | None = None,
        checkpoints: PathLike | None = None,
    ) -> Self:
        """Learn from the labels `y`: a column's name, an array in node order, a Series or a dict.

        `train`, `val` and `test` are ids or boolean masks. Given `train`, only its labels are
        fitted, `val` only selects, and `test` only scores. Without it, the estimator scores itself
        on splits of its own, and then learns from all labels.

        A long fit saves its state in the folder `checkpoints`, and the same fit resumes from it.
        """
        self._fit(graph, y, (train, val, test), progress, checkpoints)
        return self

    @property
    def plan_(self) -> str:
        """How the leading network was trained, in words."""
        self._require_fit()
        if size := self._ensemble.members[0].recipe.batch_size:
            return f"mini-batches of {count(size, 'node')}"
        return "the whole graph"

    def ranks(self, graph: Graph) -> list[dict[str, int]]:
        """Return each rank's nodes, and the bytes that it has sent. All ranks must call this."""
        problem = self._problem(graph)
        return problem.report() if isinstance(problem, RankProblem) else []

    @property
    def roles_(self) -> dict[str, str]:
        """What became of each column."""
        self._require_fit()
        return self._encoder.roles()

    @property
    def loop_weights_(self) -> Array:
        """The λ of A + λI for each run and layer, after a fit with `loop_weight="learned"`."""
        self._require_fit()
        member = self._ensemble.members[0]
        if member.recipe.loop_weight != LEARNED:
            raise AttributeError("This model has no learned `loop_weight`.")
        groups = [
            [layer.state_dict()["log_loop_weight"][:, 0].cpu() for layer in n.layers]
            for n in member.networks
        ]
        return np.asarray(np.exp(np.vstack([np.hstack(layers) for layers in groups])))

    def predict(self, graph: Graph, nodes: Any = None) -> Array:
        """Return a prediction for each of `nodes` (ids or a mask), or for all in node order."""
        return self._decisions(graph, nodes)

    def predict_table(self, graph: Graph, nodes: Any = None) -> pd.DataFrame:
        """Return the columns id and prediction, and for classes confidence and p_<class>."""
        return self._table(graph, nodes)

    def predict_tables(self, graph: Graph) -> Iterator[pd.DataFrame]:
        """Yield `predict_table` in parts that fit the memory, for `io.write_table` to stream."""
        problem, task = self._problem(require_graph(graph)), self.task_
        n_parts = -(-graph.n_nodes * 64 * (task.n_outputs + 4) // max(int(problem.budget()), 1))
        if n_parts < 2 or any(member.recipe.spreads_labels for member in self._ensemble.members):
            yield self.predict_table(graph)
            return
        for rows in np.array_split(np.arange(graph.n_nodes), min(n_parts, graph.n_nodes)):
            with self._running():
                predictions = self._ensemble.predict(problem, rows)
            yield task.table(graph.ids[rows], predictions)

    def embed(self, graph: Graph, nodes: Any = None) -> Array:
        """Return each node's vector in the last hidden layer of the leading network."""
        return self._computed(graph, nodes, embed=True)

    def explain(self, graph: Graph, node: Any, top: int | None = 20) -> Explanation:
        """Return the `top` nodes and features that drove one node's prediction."""
        self._require_fit()
        problem = self._problem(require_graph(graph))
        if isinstance(problem, RankProblem):
            raise InputError("To explain, set `distributed` to False, on one rank.")
        with self._running():
            return explain(self._ensemble, problem, int(select(graph.ids, [node], "node")[0]), top)

    def score(self, graph: Graph, y: Any, nodes: Any = None) -> float:
        """Return accuracy, micro-F1 or R² on those of `nodes`, or of all, that have a label."""
        return float(self._scores(graph, y, nodes)[0])

    def score_runs(self, graph: Graph, y: Any, nodes: Any = None) -> Array:
        """Return the `score` of each run of the leading network on its own."""
        return self._scores(graph, y, nodes, by_run=True)

    def compare(self, graph: Graph) -> dict[str, float]:
        """Score features alone and the graph alone as the model was scored, into `metrics_`.

        `graph` must be the one that was fitted.
        """
        return self._compare(graph)

    def _checked_data(self, data: Any) -> Graph:
        return require_graph(data)

    def _subjects(self, data: Graph) -> Subjects:
        return Subjects(data.nodes)

    def _first_problem(
        self, data: Graph, labels: Labels, task: Task, seed: int
    ) -> tuple[NodeProblem, list[str]]:
        encoder = Encoder.fit(
            data,
            targets=labels.columns,
            ignore=[column_named(data.nodes, name) for name in self._ignored],
            labelled=(labels.nodes, labels.values),
            knn=None if self.knn is None else whole(1)("knn", self.knn),
            seed=seed,
        )
        if self.distributed and self.time_limit is not None:
            raise InputError("A distributed fit takes no `time_limit`: the ranks' clocks differ.")
        return self._prepared(data, encoder, task), column_notes(encoder)

    def _prepared(self, graph: Graph, encoder: Encoder, task: Task) -> NodeProblem:
        memory = None if self.memory is None else as_bytes(self.memory)
        kind, setting = RankProblem if self.distributed else NodeProblem, (self._device, memory)
        problem = _PREPARED.get(graph)
        if not (
            type(problem) is kind
            and problem.encoder is encoder
            and (problem.device, problem.memory) == setting
        ):
            problem = _PREPARED[graph] = kind(copy(graph), encoder, task, *setting)
        return problem

    def _keep_encoding(self, problem: NodeProblem) -> None:
        self._encoder = problem.encoder

    def _problem(self, data: Graph) -> NodeProblem:
        return self._prepared(data, self._encoder, self.task_)

    def _contents(self) -> storage.Contents:
        return super()._contents().with_encoder(self._encoder)

    def _restore(self, contents: storage.Contents) -> None:
        super()._restore(contents)
        self._encoder, self.distributed = contents.encoder(), False


@dataclass(eq=False, repr=False)
class NodeClassifier(Classifying, NodeEstimator):
    """Predicts each node's class, or its set of labels.

    `model="auto"` searches a portfolio; a name such as "gcn" trains that model's preset, with any
    settings given here laid over it. `multilabel=None` looks at the labels to decide.

    >>> model = NodeClassifier().fit(graph, "topic")  # doctest: +SKIP
    >>> model.predict(graph), model.metrics_["score"]  # doctest: +SKIP
    """

    name_in_file = "classifier"

    def predict_proba(self, graph: Graph, nodes: Any = None) -> Array:
        """Return a probability for each node and each of `classes_`."""
        return self._computed(graph, nodes)


class NodeRegressor(Regressing, NodeEstimator):
    """Predicts a number for each node. It takes `NodeClassifier`'s settings."""

    name_in_file = "regressor"
