"""What learning from labels is, for nodes, graphs and signals alike."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import pandas as pd

from gcnkit.arrays import Array
from gcnkit.errors import InputError, count, some, warn
from gcnkit.estimators import scoring, storage
from gcnkit.estimators.base import Estimator
from gcnkit.estimators.baselines import baseline_scores
from gcnkit.estimators.ensemble import Ensemble, summed_predictions
from gcnkit.estimators.job import Progress, Watch
from gcnkit.estimators.labels import Labels, Subjects, read_labels
from gcnkit.estimators.problem import Problem
from gcnkit.estimators.procedure import Procedure
from gcnkit.estimators.splits import FEWEST_LABELS, Split
from gcnkit.estimators.supervision import Supervision
from gcnkit.estimators.tasks import Classes, LabelSets, Numbers, Task, class_array, holds_sets
from gcnkit.files import PathLike
from gcnkit.graph.ids import select


class Supervised(Estimator):
    """A subclass says how its data becomes `Subjects` to label, and a `Problem` to solve."""

    noun: ClassVar[str]
    held_out_: scoring.HeldOut | None = None
    labelled_: pd.Index | None = None
    _ensemble: Ensemble

    def _task_for(self, labels: Labels) -> Task:
        raise NotImplementedError

    def _checked_data(self, data: Any) -> Any:
        """Return the data in the one form that the other methods take."""
        raise NotImplementedError

    def _subjects(self, data: Any) -> Subjects:
        raise NotImplementedError

    def _first_problem(
        self, data: Any, labels: Labels, task: Task, seed: int
    ) -> tuple[Problem, list[str]]:
        """Learn an encoding of the data, and return the problem under it, with notes on it."""
        raise NotImplementedError

    def _keep_encoding(self, problem: Any) -> None:
        raise NotImplementedError

    def _problem(self, data: Any) -> Problem:
        """Return the problem of this data under the fitted encoding."""
        raise NotImplementedError

    def _fit(
        self,
        data: Any,
        y: Any,
        parts: tuple[Any, Any, Any],
        progress: Progress | None,
        checkpoints: PathLike | None,
    ) -> None:
        settings, data = self._checked_settings(), self._checked_data(data)
        given = Supervision.read(self._subjects(data), y, *parts)
        labels = given.labels
        task = self._task_for(labels)
        problem, notes = self._first_problem(data, labels, task, settings["seed"])
        split, scored = given.split(task), all(part is None for part in parts)
        with self._running(), Watch(progress, checkpoints) as watch:
            procedure = Procedure(problem, **settings, watch=watch)
            if split.val is None:
                outcome = procedure.on_labels(split.train, scored=scored, test=split.test)
            else:
                outcome = procedure.on_split(split)
        if scored:
            notes += _scoring_notes(task, split, outcome.held_out is not None)

        self._keep_encoding(problem)
        self._ensemble, self.held_out_ = outcome.ensemble, outcome.held_out
        self.history_, self.search_ = outcome.history, outcome.tried
        self.metrics_ = outcome.held_out and scoring.summarize(task, outcome.held_out)
        self.n_labels_, self.notes_ = len(split.train.nodes), labels.notes + notes
        self.labelled_ = labels.ids.append(given.test.ids if given.test else [])
        self.metadata_ = {"target": ", ".join(labels.columns) or None}

    @property
    def task_(self) -> Task:
        self._require_fit()
        return self._ensemble.task

    @property
    def best_params_(self) -> dict[str, Any]:
        self._require_fit()
        return self._ensemble.members[0].recipe.settings()

    def describe(self) -> str:
        self._require_fit()
        members = [member for member in self._ensemble.members if member.weight >= 0.01]
        if len(members) == 1:
            return members[0].recipe.describe()
        return " + ".join(f"{m.weight:.0%} {m.recipe.describe()}" for m in members)

    def subjects(self, data: Any) -> Subjects:
        """Return the ids and columns of what the data gives to be labelled."""
        return self._subjects(self._checked_data(data))

    def _computed(self, data: Any, chosen: Any = None, *, embed: bool = False) -> Array:
        """Return predictions or embeddings for the `chosen` ids or mask, or for all."""
        self._require_fit()
        problem = self._problem(data := self._checked_data(data))
        compute = self._ensemble.embed if embed else self._ensemble.predict
        with self._running():
            if chosen is None:
                return compute(problem)
            rows = select(self._subjects(data).ids, chosen, f"{self.noun}s")
            distinct, order = np.unique(rows, return_inverse=True)
            return compute(problem, distinct if len(distinct) else np.zeros(1, np.int64))[order]

    def _decisions(self, data: Any, chosen: Any = None) -> Array:
        return self.task_.decode(self.task_.decide(self._computed(data, chosen)))

    def _table(self, data: Any, chosen: Any = None) -> pd.DataFrame:
        ids = self._subjects(data := self._checked_data(data)).ids
        ids = ids if chosen is None else ids[select(ids, chosen, f"{self.noun}s")]
        return self.task_.table(ids, self._computed(data, chosen))

    def _scores(self, data: Any, y: Any, chosen: Any = None, *, by_run: bool = False) -> Array:
        """Return the model's score, or that of each run of the leading network on its own."""
        task, subjects = self.task_, self._subjects(data := self._checked_data(data))
        rows = None if chosen is None else select(subjects.ids, chosen, f"{self.noun}s")
        if not len((labels := read_labels(subjects, y, rows)).values):
            raise InputError(f"None of these {self.noun}s has a label to score against.")
        problem, lead = self._problem(data), self._ensemble.members[0]
        with self._running():
            if by_run and not lead.recipe.spreads_labels:
                runs = np.concatenate(list(lead.outputs(problem, labels.nodes, embed=False)))
                predictions = [summed_predictions(task, run[None]) for run in runs]
            else:
                predictions = [self._ensemble.predict(problem, labels.nodes)]
        truth = task.encode(labels.values)
        return np.array([scoring.score(task, task.decide(each), truth) for each in predictions])

    def _compare(self, data: Any) -> dict[str, float]:
        self._require_fit()
        if self.metrics_ is None:
            return {}
        if self.held_out_ is not None and len(self.metrics_["baselines"]) == 1:
            problem = self._problem(self._checked_data(data))
            with self._running():
                self.metrics_["baselines"] |= baseline_scores(problem, self.held_out_, self._seed())
        return dict(self.metrics_["baselines"])

    def _facts(self) -> dict[str, str]:
        score = {} if self.metrics_ is None else {"score": scoring.sentence(self.metrics_)}
        return {"learned from": count(self.n_labels_, "label")} | score

    def _contents(self) -> storage.Contents:
        return self._ensemble.contents()

    def _restore(self, contents: storage.Contents) -> None:
        self._ensemble = Ensemble.restored(contents, self.recipes)


@dataclass(eq=False, repr=False, kw_only=True)
class Classifying:
    """One class, or a set of labels. `multilabel=None` looks at the labels to decide."""

    multilabel: bool | None = None
    if TYPE_CHECKING:
        task_: ClassVar[Any]

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import ClassifierTags, Tags, TargetTags

        return Tags("classifier", TargetTags(required=True), classifier_tags=ClassifierTags())

    def _task_for(self, labels: Labels) -> Task:
        several = holds_sets(labels.values) if self.multilabel is None else self.multilabel
        return (LabelSets if several else Classes).fit(labels.values, labels.notes)

    @property
    def classes_(self) -> Array:
        return class_array(self.task_.classes)


class Regressing:
    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import RegressorTags, Tags, TargetTags

        return Tags("regressor", TargetTags(required=True), regressor_tags=RegressorTags())

    def _task_for(self, labels: Labels) -> Task:
        return Numbers.fit(labels.values.set_axis(labels.ids), labels.notes)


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
