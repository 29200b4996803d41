"""What is being predicted: one class, a set of labels, or a number.

A prediction is always an (n, outputs) array: probabilities, or a standardised value.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from gcnkit.arrays import Array
from gcnkit.errors import InputError, count, shown, some
from gcnkit.features.columns import numbers
from gcnkit.graph.cells import as_text, folded
from gcnkit.graph.ids import as_index, find
from gcnkit.sparse.workers import over_rows
from gcnkit.training.objectives import BinaryCrossEntropy, CrossEntropy, Objective, SquaredError

MOST_CLASSES = 10_000
_FEW_CLASSES = 20
_TINY = 1e-7


class Task(ABC):
    name: ClassVar[str]
    objective: ClassVar[Objective]

    @property
    @abstractmethod
    def n_outputs(self) -> int: ...

    @abstractmethod
    def encode(self, labels: pd.Series) -> Array:
        """Return labels as the truth that the objective reads."""

    @abstractmethod
    def decide(self, predictions: Array) -> Array:
        """Return decisions, in the form of the truth."""

    def decode(self, truth: Array) -> Array:
        """Return the truth, or decisions, in the user's terms."""
        return truth

    def table(self, ids: pd.Index, predictions: Array) -> pd.DataFrame:
        """Return the predictions as users receive them."""
        return pd.DataFrame({"id": ids, "prediction": self.decode(self.decide(predictions))})

    def ideal(self, truth: Array) -> Array:
        """Return the predictions that would be exactly right."""
        return truth

    def strata(self, truth: Array) -> Array:
        """Return groups of nodes that every split should share out evenly."""
        return np.zeros(len(truth), np.int64)

    def temper(self, predictions: Array, temperature: float) -> Array:
        """Return predictions made less certain by a temperature above 1, or more by one below."""
        return predictions

    def bounded(self, predictions: Array) -> Array:
        """Return the nearest valid predictions."""
        return predictions


@dataclass(frozen=True)
class Classes(Task):
    """`boosts` multiply the probabilities of rare classes when deciding, and only then."""

    name: ClassVar[str] = "classes"
    objective: ClassVar[Objective] = CrossEntropy()
    classes: list[Any]
    boosts: list[float] = field(default_factory=list)

    @classmethod
    def fit(cls, labels: pd.Series, notes: list[str]) -> Classes:
        counts = _plain(labels).value_counts().sort_index()
        if counts.index.dtype == "str":
            counts = _merged_spellings(counts, notes)
        if len(counts) < 2:
            raise InputError(
                f"Every label is {some(counts.index)}, and one class leaves nothing to learn. "
                "Label some nodes of another class."
            )
        is_quantity = counts.index.dtype.kind == "f" and len(counts) > _FEW_CLASSES
        if is_quantity or len(counts) > MOST_CLASSES:
            raise InputError(
                f"The labels have {len(counts):,} distinct values: {some(counts.index, 3)}. "
                f"Classes are limited to {MOST_CLASSES:,}; to predict a quantity, use regression."
            )
        return cls(counts.index.tolist())

    @property
    def n_outputs(self) -> int:
        return len(self.classes)

    def encode(self, labels: pd.Series) -> Array:
        """Return class numbers, with -1 for a class that training did not see."""
        codes, values = _plain(labels).factorize()
        return np.asarray(_class_numbers(self.classes, values)[codes])

    def decide(self, predictions: Array) -> Array:
        merits = predictions * self.boosts if self.boosts else predictions
        parts = over_rows(lambda a, b: merits[a:b].argmax(1), len(merits), work=32 * merits.size)
        return np.concatenate(parts)

    def decode(self, truth: Array) -> Array:
        return np.asarray(class_array(self.classes)[truth])

    def table(self, ids: pd.Index, predictions: Array) -> pd.DataFrame:
        decisions = self.decide(predictions)
        confidence = predictions[np.arange(len(decisions)), decisions]
        return _table(ids, pd.Index(self.classes)[decisions], confidence, self.classes, predictions)

    def ideal(self, truth: Array) -> Array:
        return np.asarray(truth[:, None] == np.arange(self.n_outputs), np.float32)

    def strata(self, truth: Array) -> Array:
        return truth

    def temper(self, predictions: Array, temperature: float) -> Array:
        if temperature == 1:
            return predictions
        ratios = np.maximum(predictions / predictions.max(1, keepdims=True), _TINY**4)
        return self.bounded(ratios ** np.float32(1 / temperature))

    def bounded(self, predictions: Array) -> Array:
        positive = np.maximum(predictions, np.float32(_TINY**4))
        return np.asarray(positive / positive.sum(1, keepdims=True))


@dataclass(frozen=True)
class LabelSets(Task):
    """`boosts` multiply the odds of rare labels when deciding, and only then."""

    name: ClassVar[str] = "labels"
    objective: ClassVar[Objective] = BinaryCrossEntropy()
    classes: list[Any]
    separator: str
    boosts: list[float] = field(default_factory=list)

    @classmethod
    def fit(cls, labels: pd.Series, notes: list[str]) -> LabelSets:
        separator = list_separator(labels) or _commonest_separator(labels)
        if "classes" in labels.attrs:
            return cls(labels.attrs["classes"], separator)
        return cls(Classes.fit(_members(labels, separator), notes).classes, separator)

    @property
    def n_outputs(self) -> int:
        return len(self.classes)

    def encode(self, labels: pd.Series) -> Array:
        members = _members(labels.reset_index(drop=True), self.separator)
        columns = Classes(self.classes).encode(members)
        truth = np.zeros((len(labels), self.n_outputs), np.float32)
        truth[members.index[columns >= 0], columns[columns >= 0]] = 1
        return truth

    def decide(self, predictions: Array) -> Array:
        return np.asarray(predictions > 1 / (1 + np.array(self.boosts or 1)), np.float32)

    def decode(self, truth: Array) -> Array:
        return truth.astype(np.int8)

    def table(self, ids: pd.Index, predictions: Array) -> pd.DataFrame:
        """The confidence is that of the least certain of a node's yes-or-no decisions."""
        chosen, names = self.decide(predictions) > 0, np.array(list(map(str, self.classes)), object)
        confidence = np.where(chosen, predictions, 1 - predictions).min(1)
        joined = [self.separator.join(names[row]) for row in chosen]
        return _table(ids, joined, confidence, self.classes, predictions)

    def temper(self, predictions: Array, temperature: float) -> Array:
        if temperature == 1:
            return predictions
        return np.asarray(expit(logit(self.bounded(predictions)) / np.float32(temperature)))

    def bounded(self, predictions: Array) -> Array:
        return np.asarray(predictions.clip(_TINY, 1 - _TINY))


@dataclass(frozen=True)
class Numbers(Task):
    name: ClassVar[str] = "regression"
    objective: ClassVar[Objective] = SquaredError()
    center: float
    spread: float

    @classmethod
    def fit(cls, labels: pd.Series, notes: list[str]) -> Numbers:
        values = numbers(labels)
        if not np.ptp(values):
            raise InputError(f"Every label is {values[0]:g}, which leaves nothing to learn.")
        return cls(float(values.mean()), float(values.std()))

    @property
    def n_outputs(self) -> int:
        return 1

    def encode(self, labels: pd.Series) -> Array:
        return ((numbers(labels) - self.center) / self.spread).astype(np.float32)[:, None]

    def decide(self, predictions: Array) -> Array:
        return predictions

    def decode(self, truth: Array) -> Array:
        return truth[:, 0].astype(np.float64) * self.spread + self.center


TASKS: dict[str, type[Classes | LabelSets | Numbers]] = {
    task.name: task for task in (Classes, LabelSets, Numbers)
}


def _table(
    ids: pd.Index, decisions: Any, confidence: Array, classes: list[Any], predictions: Array
) -> pd.DataFrame:
    chances = pd.DataFrame(predictions, columns=[f"p_{name}" for name in classes], copy=False)
    lead = pd.DataFrame({"id": ids, "prediction": decisions, "confidence": confidence})
    return pd.concat([lead, chances], axis=1)


def infer_task(labels: pd.Series) -> str:
    """Return the name of the task that these labels most likely stand for."""
    if holds_sets(labels):
        return LabelSets.name
    if labels.dtype.kind not in "fiu":
        return Classes.name
    values = np.unique(labels.to_numpy(np.float64))
    repeat = len(values) <= len(labels) / 2
    if (values % 1).any():
        return Numbers.name
    are_codes = repeat and values[0] in (0, 1) and len(values) > 0.9 * np.ptp(values)
    return Classes.name if len(values) <= _FEW_CLASSES or are_codes else Numbers.name


def holds_sets(labels: pd.Series) -> bool:
    if labels.dtype == object:
        return any(map(pd.api.types.is_list_like, labels))
    return list_separator(labels) is not None


def list_separator(labels: pd.Series) -> str | None:
    """Return the mark that joins several labels in a cell, if the parts recombine as labels do.

    "a|b" beside "a" or "b|c" is a list; "Portland, OR" beside "Salem, OR" is not.
    """
    if labels.dtype != "str":
        return None
    cells = pd.Series(labels.unique())
    for separator in "|;,":
        lists = [[part.strip() for part in cell.split(separator)] for cell in cells]
        combined = [parts for parts in lists if len(parts) > 1]
        leading = {parts[0] for parts in lists}
        alone = {parts[0] for parts in lists if len(parts) == 1 and separator != ","}
        recombined = sum(not leading.isdisjoint(p[1:]) or p[0] in alone for p in combined)
        if recombined > (0 if separator == "|" else len(combined) / 2):
            return separator
    return None


def _commonest_separator(labels: pd.Series) -> str:
    text = as_text(labels)
    return max("|;,", key=lambda mark: text.str.contains(mark, regex=False).sum())


def _members(labels: pd.Series, separator: str) -> pd.Series:
    """Return a row for each label of each node."""
    if labels.dtype == "str":
        members = labels.str.split(separator, regex=False).explode().astype(str).str.strip()
        return members[members != ""]
    return labels.explode().dropna().infer_objects()


def _plain(labels: pd.Series) -> pd.Series:
    """Return labels as integers, floats, booleans or text, which sort and can be saved."""
    values = as_index(labels)
    if values.dtype.kind == "f" and np.isinf(values).any():
        raise InputError(f"{shown(values[np.isinf(values)][0])} cannot be a class.")
    return pd.Series(values if values.dtype.kind in "iufb" else values.astype(str))


def _merged_spellings(counts: pd.Series, notes: list[str]) -> pd.Series:
    spellings = counts.groupby(_spelling_keys(counts.index))
    merged = spellings.sum().set_axis(pd.Index(spellings.idxmax(), dtype=str)).sort_index()
    if others := counts.index.difference(merged.index).tolist():
        what = count(len(others), "label")
        notes.append(f"Merged {what} with a commoner one that is spelled alike: {some(others)}.")
    return merged


def _spelling_keys(names: pd.Index) -> pd.Index:
    # Short codes such as "a" and "A", or "Co" and "CO", may well be different classes.
    is_code = (names.str.len() <= 2) & (names.str.lower() != "no")
    return names.str.normalize("NFC").where(is_code, folded(names).str.removesuffix("."))


def _class_numbers(classes: list[Any], values: pd.Index) -> Array:
    known = pd.Index(classes)
    if known.dtype == "str" and values.dtype == "str" and _spelling_keys(known).is_unique:
        known, values = _spelling_keys(known), _spelling_keys(values)
    return find(known, values).astype(np.int64)


def class_array(classes: list[Any]) -> Array:
    return np.array(classes, dtype=object if isinstance(classes[0], str) else None)
