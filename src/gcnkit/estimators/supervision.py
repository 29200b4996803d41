"""Which labels a fit may read, and for what."""

from __future__ import annotations

from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from gcnkit.arrays import Array
from gcnkit.errors import InputError, count, some
from gcnkit.estimators.labels import Labels, Subjects, read_labels
from gcnkit.estimators.splits import Split
from gcnkit.estimators.tasks import Task
from gcnkit.graph.ids import select
from gcnkit.training.views import Labelled


class Supervision(NamedTuple):
    """`labels` are those that fit or select; `is_val` marks the latter. `test` only scores."""

    labels: Labels
    is_val: Array | None
    test: Labels | None

    @classmethod
    def read(cls, subjects: Subjects, y: Any, train: Any, val: Any, test: Any) -> Supervision:
        ids, noun = subjects.ids, subjects.noun
        parts = {"train": train, "val": val, "test": test}
        rows = {name: select(ids, v, name) for name, v in parts.items() if v is not None}
        for (first, a), (second, b) in combinations(rows.items(), 2):
            if len(both := np.unique(a[np.isin(a, b)])):
                raise InputError(
                    f"{first} and {second} share {count(len(both), noun)}: "
                    f"{some(ids[both])}. Each {noun} can be in only one of them."
                )
        readable = np.full(len(ids), "train" not in rows)
        for name, positions in rows.items():
            readable[positions] = name != "test"
        labels = read_labels(subjects, y, np.flatnonzero(readable) if rows else None)
        is_val = np.isin(labels.nodes, rows["val"]) if "val" in rows else None
        if not len(labels.values) or (is_val is not None and is_val.all()):
            where = f" in column {some(labels.columns)}" if labels.columns else ""
            raise InputError(
                f"There are no labels{where}{f' among the training {noun}s' * bool(rows)}: every "
                f"value is blank. Label at least a few {noun}s."
            )
        held = read_labels(subjects, y, rows["test"]) if "test" in rows else None
        if is_val is not None and not is_val.any():
            raise InputError(f"No {noun} in val has a label.")
        if held is not None and not len(held.values):
            raise InputError(f"No {noun} in test has a label.")
        return cls(labels, is_val, held)

    def split(self, task: Task) -> Split:
        known = _encoded(task, self.labels)
        test = self.test and _encoded(task, self.test)
        if self.is_val is None:
            return Split(known, None, test)
        train = known.take(~self.is_val)
        if (train.truth == train.truth[0]).all():
            raise InputError("All training labels are the same, which leaves nothing to learn.")
        return Split(train, known.take(self.is_val), test)


def _encoded(task: Task, labels: Labels) -> Labelled:
    return Labelled(labels.nodes, task.encode(labels.values.set_axis(labels.ids)))
