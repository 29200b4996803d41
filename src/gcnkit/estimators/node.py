"""`NodeClassifier` and `NodeRegressor`."""

from __future__ import annotations

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass
from typing import Any, Self
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.exceptions import NotFittedError

from gcnkit.arrays import Array
from gcnkit.errors import InputError, count, some, warn
from gcnkit.estimators import scoring, storage
from gcnkit.estimators.baselines import baseline_scores
from gcnkit.estimators.ensemble import summed_predictions
from gcnkit.estimators.explanation import Explanation, explain
from gcnkit.estimators.job import Progress, Watch
from gcnkit.estimators.labels import Labels, column_named, read_labels
from gcnkit.estimators.problem import Problem
from gcnkit.estimators.procedure import Procedure
from gcnkit.estimators.settings import Settings
from gcnkit.estimators.splits import FEWEST_LABELS, Split
from gcnkit.estimators.supervision import Supervision
from gcnkit.estimators.tasks import Classes, LabelSets, Numbers, Task, class_array, holds_sets
from gcnkit.features import Encoder
from gcnkit.features.encoder import IGNORED, TARGET
from gcnkit.features.leaks import COPY, ONLY_WHERE_LABELLED
from gcnkit.files import PathLike
from gcnkit.graph import Graph
from gcnkit.graph.ids import select
from gcnkit.graph.summary import summary_html
from gcnkit.sparse.workers import serial_libraries
from gcnkit.spectral.rules import LEARNED

# What was last prepared for each graph. Graphs never change, so it can serve the next call too.
_PREPARED: WeakKeyDictionary[Graph, Problem] = WeakKeyDictionary()


class NodeEstimator(Settings, BaseEstimator):  # type: ignore[misc]
    """What classifying and regressing nodes have in common.

    Attributes
    ----------
    metrics_ : dict or None
        The score on labels that played no part in the fit, with its 95% interval.
    history_ : DataFrame
        The columns run, epoch, train_loss and val_loss, for the leading network.
    search_ : DataFrame
        Each recipe that was tried, with its validation error and its weight in the model.
    best_params_ : dict
        The leading recipe, as arguments for a new estimator.
    roles_ : dict
        What became of each column.
    notes_ : list of str
        Repairs to the labels, and columns that were left out.
    metadata_ : dict
        Any JSON values; they are saved with the model.
    """

    def _task_for(self, labels: Labels) -> Task:
        raise NotImplementedError

    def fit(
        self,
        graph: Graph,
        y: Any,
        train: Any = None,
        val: Any = None,
        *,
        test: Any = None,
        progress: Progress | None = None,
    ) -> Self:
        """Learn from the labels `y`: a column's name, an array in node order, a Series or a dict.

        `train`, `val` and `test` are ids or boolean masks. Given `train`, only its labels are
        fitted, `val` only selects, and `test` only scores. Without it, the estimator scores itself
        on splits of its own, and then learns from all labels.
        """
        settings = self._checked_settings()
        given = Supervision.read(_require_graph(graph), y, train, val, test)
        labels = given.labels
        task = self._task_for(labels)
        names = [self.ignore] if isinstance(self.ignore, str) else self.ignore
        encoder = Encoder.fit(
            graph,
            targets=labels.columns,
            ignore=[column_named(graph, name) for name in names],
            labelled=(labels.nodes, labels.values),
            knn=self.knn and int(self.knn),
            seed=settings["seed"],
        )
        problem = _PREPARED[graph] = Problem(copy(graph), encoder, task)
        split = given.split(task)
        notes = labels.notes + _column_notes(encoder)
        scored = train is None and val is None and test is None
        with serial_libraries(), Watch(progress) as watch:
            procedure = Procedure(problem, **settings, watch=watch)
            if split.val is None:
                outcome = procedure.on_labels(split.train, scored=scored, test=split.test)
            else:
                outcome = procedure.on_split(split)
        if scored:
            notes += _scoring_notes(task, split, outcome.held_out is not None)

        self._ensemble, self._encoder, self.held_out_ = outcome.ensemble, encoder, outcome.held_out
        self.history_, self.search_ = outcome.history, outcome.tried
        self.metrics_ = outcome.held_out and scoring.summarize(task, outcome.held_out)
        self.n_labels_, self.notes_ = len(split.train.nodes), notes
        self.labelled_: pd.Index | None = labels.ids.append(given.test.ids if given.test else [])
        self.metadata_: dict[str, Any] = {"target": ", ".join(labels.columns) or None}
        return self

    @property
    def task_(self) -> Task:
        self._require_fit()
        return self._ensemble.task

    @property
    def roles_(self) -> dict[str, str]:
        self._require_fit()
        return self._encoder.roles()

    @property
    def best_params_(self) -> dict[str, Any]:
        self._require_fit()
        return self._ensemble.members[0].recipe.settings()

    @property
    def loop_weights_(self) -> Array:
        """The λ of A + λI for each run and layer, after a fit with `loop_weight="learned"`."""
        self._require_fit()
        member = self._ensemble.members[0]
        if member.recipe.loop_weight != LEARNED:
            raise AttributeError("This model has no learned `loop_weight`.")
        groups = [
            [layer.state_dict()["log_loop_weight"][:, 0] for layer in n.layers]
            for n in member.networks
        ]
        return np.asarray(np.exp(np.vstack([np.hstack(layers) for layers in groups])))

    def predict(self, graph: Graph, nodes: Any = None) -> Array:
        """Return a prediction for each of `nodes` (ids or a mask), or for all in node order."""
        return self.task_.decode(self.task_.decide(self._predictions(graph, nodes)))

    def predict_table(self, graph: Graph, nodes: Any = None) -> pd.DataFrame:
        """Return the columns id and prediction, and for classes confidence and p_<class>."""
        predictions = self._predictions(graph, nodes)
        ids = graph.ids if nodes is None else graph.ids[select(graph.ids, nodes, "nodes")]
        return self.task_.table(ids, predictions)

    def embed(self, graph: Graph, nodes: Any = None) -> Array:
        """Return each node's vector in the last hidden layer of the leading network."""
        return self._for_nodes(graph, nodes, embed=True)

    def explain(self, graph: Graph, node: Any, top: int | None = 20) -> Explanation:
        """Return the `top` nodes and features that drove one node's prediction."""
        problem = self._problem(graph)
        with serial_libraries():
            return explain(self._ensemble, problem, int(select(graph.ids, [node], "node")[0]), top)

    def score(self, graph: Graph, y: Any, nodes: Any = None) -> float:
        """Return accuracy, micro-F1 or R² on those of `nodes`, or of all, that have a label."""
        labels = _labels_to_score(graph, y, nodes)
        return self._scores([self._predictions(graph, graph.ids[labels.nodes])], labels)[0]

    def score_runs(self, graph: Graph, y: Any, nodes: Any = None) -> Array:
        """Return the `score` of each run of the leading network on its own."""
        problem, labels = self._problem(graph), _labels_to_score(graph, y, nodes)
        if (member := self._ensemble.members[0]).recipe.spreads_labels:
            return np.array([self.score(graph, y, nodes)])
        with serial_libraries():
            runs = np.concatenate(list(member.outputs(problem, labels.nodes, embed=False)))
            predictions = [summed_predictions(self.task_, run[None]) for run in runs]
        return np.array(self._scores(predictions, labels))

    def _scores(self, predictions: Sequence[Array], labels: Labels) -> list[float]:
        task, truth = self.task_, self.task_.encode(labels.values)
        return [scoring.score(task, task.decide(each), truth) for each in predictions]

    def compare(self, graph: Graph) -> dict[str, float]:
        """Score features alone and the graph alone as the model was scored, into `metrics_`.

        `graph` must be the one that was fitted.
        """
        problem = self._problem(graph)
        if self.metrics_ is None:
            return {}
        if self.held_out_ is not None and len(self.metrics_["baselines"]) == 1:
            with serial_libraries():
                self.metrics_["baselines"] |= baseline_scores(problem, self.held_out_, self._seed())
        return dict(self.metrics_["baselines"])

    def save(self, path: PathLike) -> None:
        """Write the model to one file, which appears whole or not at all."""
        self._require_fit()
        params = self.get_params()
        if isinstance(self.random_state, np.random.RandomState):
            params["random_state"] = None
        extras = {
            "estimator": "regressor" if isinstance(self, NodeRegressor) else "classifier",
            "params": params | {"device": str(self.device)},
            "tables": {name: getattr(self, name).to_dict("list") for name in _TABLES},
            "values": {name: getattr(self, name) for name in _VALUES},
        }
        storage.write(path, self._ensemble, self._encoder, extras)

    def _require_fit(self) -> None:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet: call fit first.")

    def __sklearn_is_fitted__(self) -> bool:
        return "_ensemble" in vars(self)

    def _problem(self, graph: Graph) -> Problem:
        self._require_fit()
        problem = _PREPARED.get(_require_graph(graph))
        if problem is None or problem.encoder is not self._encoder:
            problem = _PREPARED[graph] = Problem(copy(graph), self._encoder, self.task_)
        return problem

    def _predictions(self, graph: Graph, nodes: Any) -> Array:
        return self._for_nodes(graph, nodes, embed=False)

    def _for_nodes(self, graph: Graph, nodes: Any, *, embed: bool) -> Array:
        problem = self._problem(graph)
        compute = self._ensemble.embed if embed else self._ensemble.predict
        with serial_libraries():
            if nodes is None:
                return compute(problem)
            distinct, order = np.unique(select(graph.ids, nodes, "nodes"), return_inverse=True)
            return compute(problem, distinct if len(distinct) else np.zeros(1, np.int64))[order]

    def describe(self) -> str:
        """Return the model's members and their weights."""
        self._require_fit()
        members = [member for member in self._ensemble.members if member.weight >= 0.01]
        if len(members) == 1:
            return members[0].recipe.describe()
        return " + ".join(f"{m.weight:.0%} {m.recipe.describe()}" for m in members)

    def _repr_html_(self) -> str:
        facts = {"settings": repr(self)}
        if not self.__sklearn_is_fitted__():
            return summary_html(f"{type(self).__name__}, not fitted", facts, [])
        facts |= {"model": self.describe(), "learned from": count(self.n_labels_, "label")}
        if self.metrics_ is not None:
            facts["score"] = scoring.sentence(self.metrics_)
        return summary_html(type(self).__name__, facts, self.notes_)

    def _repr_mimebundle_(self, **_: object) -> dict[str, str]:
        return {"text/plain": repr(self), "text/html": self._repr_html_()}


@dataclass(eq=False, repr=False, kw_only=True)
class NodeClassifier(ClassifierMixin, NodeEstimator):  # type: ignore[misc]
    """Predicts each node's class, or its set of labels.

    `model="auto"` searches a portfolio; a name such as "gcn" trains that model's preset, with any
    settings given here laid over it. `multilabel=None` looks at the labels to decide.

    >>> model = NodeClassifier().fit(graph, "topic")  # doctest: +SKIP
    >>> model.predict(graph), model.metrics_["score"]  # doctest: +SKIP
    """

    multilabel: bool | None = None
    score = NodeEstimator.score

    def _task_for(self, labels: Labels) -> Task:
        several = holds_sets(labels.values) if self.multilabel is None else self.multilabel
        return (LabelSets if several else Classes).fit(labels.values, labels.notes)

    @property
    def classes_(self) -> Array:
        assert isinstance(self.task_, Classes | LabelSets)
        return class_array(self.task_.classes)

    def predict_proba(self, graph: Graph, nodes: Any = None) -> Array:
        """Return a probability for each node and each of `classes_`."""
        return self._predictions(graph, nodes)


class NodeRegressor(RegressorMixin, NodeEstimator):  # type: ignore[misc]
    """Predicts a number for each node. It takes `NodeClassifier`'s settings."""

    score = NodeEstimator.score

    def _task_for(self, labels: Labels) -> Task:
        return Numbers.fit(labels.values.set_axis(labels.ids), labels.notes)


_TABLES = ("history_", "search_")
_VALUES = ("metrics_", "n_labels_", "notes_", "metadata_")


def load(path: PathLike) -> NodeEstimator:
    """Open a saved model. No code in the file is ever run."""
    ensemble, encoder, extras = storage.read(path)
    kind = NodeRegressor if extras["estimator"] == "regressor" else NodeClassifier
    model = kind(**_with_tuples(extras["params"]))
    model._ensemble, model._encoder, model.held_out_ = ensemble, encoder, None
    model.labelled_ = None
    for name in _TABLES:
        setattr(model, name, pd.DataFrame(extras["tables"][name]))
    for name in _VALUES:
        setattr(model, name, extras["values"][name])
    model.search_["settings"] = model.search_["settings"].map(_with_tuples)
    return model


def _with_tuples(settings: dict[str, Any]) -> dict[str, Any]:
    return {name: tuple(v) if isinstance(v, list) else v for name, v in settings.items()}


def _require_graph(graph: Graph) -> Graph:
    if not isinstance(graph, Graph):
        raise InputError(
            f"Expected a gcnkit Graph, not {type(graph).__name__}. Make one with read_graph, "
            "Graph(adjacency), Graph.from_edges, Graph.from_networkx or Graph.from_pyg."
        )
    return graph


def _labels_to_score(graph: Graph, y: Any, nodes: Any) -> Labels:
    rows = None if nodes is None else select(_require_graph(graph).ids, nodes, "nodes")
    if not len((labels := read_labels(graph, y, rows)).values):
        raise InputError("None of these nodes has a label to score against.")
    return labels


def _column_notes(encoder: Encoder) -> list[str]:
    reasons: dict[str, list[str]] = {}
    for name, reason in encoder.left_out.items():
        if reason not in (TARGET, IGNORED):
            reasons.setdefault(reason, []).append(name)
    notes = [
        f"Left out {some(names)}, {'each of ' * (len(names) > 1)}which {reason}."
        for reason, names in reasons.items()
    ]
    leaks = (COPY, ONLY_WHERE_LABELLED)
    return [warn(note) if why in leaks else note for why, note in zip(reasons, notes, strict=True)]


def _scoring_notes(task: Task, split: Split, has_score: bool) -> Sequence[str]:
    notes = []
    if isinstance(task, Classes):
        counts = np.bincount(split.train.truth, minlength=task.n_outputs)
        if len(single := class_array(task.classes)[counts == 1]):
            notes.append(
                f"A class with one example is learned but cannot be scored: {some(single)}."
            )
    if not has_score:
        notes.append(f"There is no score: that needs {FEWEST_LABELS} labels, and two in a class.")
    return list(map(warn, notes))
