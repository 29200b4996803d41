"""Dates in a column of text, however they are spelled."""

import re
import warnings

import numpy as np
import pandas as pd

from gcnkit.arrays import Array
from gcnkit.errors import InputError
from gcnkit.graph.cells import NOT_KNOWN, as_text

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}\.?"
_NUMERIC = r"(\d{1,2})([-/.])(\d{1,2})[-/.](?:\d{4}|\d{2})"
_DATE = re.compile(
    rf"(?:[a-z]{{3,9}},? )?(?:\d{{4}}[-/.]\d{{1,2}}[-/.]\d{{1,2}}|\d{{4}}-[01]\d|{_NUMERIC}"
    rf"|\d{{1,2}}(?:st|nd|rd|th)?[-. ]+{_MONTH}[-, ]+\d{{2,4}}"
    rf"|{_MONTH} (?:\d{{1,2}}(?:st|nd|rd|th)?,? )?\d{{4}})(?:(?:t|,? )\d{{1,2}}:\d\d.{{0,20}})?",
    re.IGNORECASE,
)
_SAMPLE = 100
DAY = 86_400.0


def _known(column: pd.Series) -> pd.Series:
    text = as_text(column)
    return text.mask(text.str.lower().isin(NOT_KNOWN))


def holds_dates(column: pd.Series) -> bool:
    if column.dtype.kind == "M":
        return True
    sample = _known(column.dropna().head(_SAMPLE)).dropna()
    return sum(_DATE.fullmatch(cell) is not None for cell in sample) > 0.8 * len(sample)


def day_comes_first(column: pd.Series, otherwise: bool | None = None) -> bool | None:
    """Tell whether 01/02/2024 is in February here, or None if no date is of that form."""
    if column.dtype.kind == "M":
        return otherwise
    spellings = _known(column).dropna().drop_duplicates()
    spellings = spellings[spellings.str.match(_NUMERIC)]
    if spellings.empty:
        return otherwise
    parts = spellings.str.extract(_NUMERIC)
    first, second = parts[0].astype(int), parts[2].astype(int)
    if (first.max() > 12) != (second.max() > 12):
        return bool(first.max() > 12)
    if first.max() <= 12 and otherwise is not None:
        return otherwise
    if (first == second).all() or (first.max() <= 12 and (parts[1] == ".").all()):
        return True
    raise InputError(
        f"Column {column.name!r} has dates like {spellings[first != second].iloc[0]!r}, which "
        "could start with the day or the month. Write them as 2024-02-01, or ignore the column."
    )


def to_seconds(column: pd.Series, day_first: bool | None) -> Array:
    """Return seconds since 1970 in UTC, with NaN for blanks."""
    if column.dtype.kind == "M":
        moments = pd.to_datetime(column, utc=True)
    else:
        text = _known(column)
        moments = pd.to_datetime(text, format="ISO8601", utc=True, errors="coerce")
        for spelling in (None, "mixed"):  # one guessed format is far faster than one for each cell
            if (rest := moments.isna() & text.notna()).any():
                with warnings.catch_warnings(action="ignore", category=UserWarning):
                    parsed = pd.to_datetime(
                        text[rest], format=spelling, dayfirst=bool(day_first), utc=True,
                        errors="coerce",
                    )  # fmt: skip
                moments = moments.dt.as_unit("us").fillna(parsed.dt.as_unit("us"))
        if (rest := moments.isna() & text.notna()).any():
            raise InputError(
                f"Column {column.name!r} holds dates, but node {text[rest].index.tolist()[0]!r} "
                f"has {text[rest].iloc[0]!r}. Mend that cell or leave it blank."
            )
    seconds = (moments - pd.Timestamp(0, tz="UTC")).dt.total_seconds()
    return np.asarray(seconds.to_numpy(np.float64, na_value=np.nan))
