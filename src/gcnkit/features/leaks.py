"""Columns that give the labels away, and so must never become features."""

import numpy as np
import pandas as pd

from gcnkit.arrays import Array
from gcnkit.graph.cells import as_text

COPY = "is a copy of the target"
ONLY_WHERE_LABELLED = "is filled in only where the target is"

# Chance must be this unlikely (e^-7, for the whole table) before a match is called a copy.
_EVIDENCE = 7.0
_FIRST_LOOK = 256


class LeakFinder:
    """Compares columns with the labels at `rows`. No other node's label is read."""

    def __init__(self, rows: Array, labels: pd.Series, n_columns: int) -> None:
        self._rows, self._labels = rows, labels.reset_index(drop=True)
        self._text = as_text(self._labels).str.lower()
        self._codes = self._text.factorize()[0]
        self._needed = _EVIDENCE + np.log(max(n_columns, 1))

    def reason(self, column: pd.Series) -> str | None:
        """Return why the column is a leak, if it is one."""
        if column.dtype == np.int64 and self._labels.dtype.kind not in "fiu":
            # A bag has thousands of such columns, and their first rows clear nearly all of them.
            first = column.to_numpy()[self._rows[:_FIRST_LOOK]]
            if not _one_to_one(first, self._codes[:_FIRST_LOOK]):
                return None
        filled = column.notna().to_numpy()
        shared = np.flatnonzero(filled[self._rows])
        if not len(shared):
            return None
        # Nothing can be predicted from such a column, but it could flatter the score.
        same_blanks = len(shared) == filled.sum() and len(self._rows) < len(column)
        values = column.iloc[self._rows[shared]]
        if self._is_copy(values, shared, same_blanks):
            return COPY
        evidence = len(shared) * np.log(len(column) / len(self._rows))
        return ONLY_WHERE_LABELLED if same_blanks and evidence > self._needed else None

    def _is_copy(self, values: pd.Series, shared: Array, same_blanks: bool) -> bool:
        codes, is_numeric = self._codes[shared], values.dtype.kind in "fiub"
        if is_numeric and self._labels.dtype.kind in "fiu" and self._is_rescaled(values, shared):
            return True
        own = pd.factorize(values.to_numpy() if is_numeric else as_text(values).str.lower())[0]
        if not all(_one_to_one(own[:size], codes[:size]) for size in (_FIRST_LOOK, None)):
            return False
        counts = np.bincount(pd.factorize(codes)[0])
        # The log of the number of other ways to group these rows into groups of these sizes.
        evidence = -(counts - 1) @ np.log(counts / len(codes))
        if evidence > self._needed:
            return True
        is_equal = (as_text(values).str.lower().to_numpy() == self._text.to_numpy()[shared]).all()
        is_flag = is_numeric and values.isin([0, 1]).all()
        return bool(is_equal and (same_blanks or not is_flag))

    def _is_rescaled(self, values: pd.Series, shared: Array) -> bool:
        """Tell whether the numbers are the labels in another unit, or otherwise rise with them."""
        x, y = values.to_numpy(np.float64), self._labels.to_numpy(np.float64)[shared]
        if len(pd.unique(y)) < self._needed or not np.isfinite(x).all():
            return False
        for size in (_FIRST_LOOK, None):
            ranks = [pd.Series(series[:size]).rank().to_numpy() for series in (x, y)]
            if min(map(np.ptp, ranks)) > 0 and abs(np.corrcoef(ranks)[0, 1]) < 0.9999:
                return False
        return bool(np.ptp(x) > 0)


def _one_to_one(first: Array, second: Array) -> bool:
    return np.array_equal(pd.factorize(first)[0], pd.factorize(second)[0])
