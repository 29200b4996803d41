"""How one column of a table becomes numbers. Each encoding is a plain record that can be saved."""

from __future__ import annotations

from dataclasses import dataclass
from typing import ClassVar, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import scipy.sparse as sp

from gcnkit.arrays import Array
from gcnkit.errors import InputError, shown, some
from gcnkit.features import dates, words
from gcnkit.graph.cells import as_text, folded, is_blank, is_number, settle

MOST_LEVELS = 10_000
_SKEWED, _ENOUGH_VALUES = 2.0, 1_000_000
_CYCLES = {"time of year": 365.2425, "day of the week": 7.0, "time of day": 1.0}


def numbers(column: pd.Series) -> Array:
    """Return a column as finite float64 numbers, with NaN for blanks."""
    if column.dtype.kind == "m":
        column = column.dt.total_seconds()
    elif column.dtype.kind not in "fiub":
        text = as_text(column).str.lower().replace({"true": "1", "false": "0"})
        cells = pa.chunked_array([pa.array(text, pa.string())])
        parsed = settle(cells, str(column.name))
        if parsed.dtype.kind not in "fiu":
            text = text.dropna()
            odd = text[[not (is_number(cell) or is_blank(cell)) for cell in text]]
            if len(odd) or not (parsed := pd.to_numeric(parsed, errors="coerce")).notna().any():
                node = (odd if len(odd) else text).index[0]
                raise InputError(
                    f"Column {column.name!r} holds numbers, but node {shown(node)} has "
                    f"{shown(column[node])}. Mend that cell, leave it blank, or ignore the column."
                )
        column = parsed.set_axis(column.index)
    values = np.asarray(column.to_numpy(np.float64, na_value=np.nan))
    if (infinite := np.isinf(values)).any():
        raise InputError(
            f"Column {column.name!r} is infinite for node {some(column.index[infinite], 1)}. "
            "Leave the cell blank if its value is not known."
        )
    return values


@dataclass(frozen=True)
class Number:
    """A measurement in any unit. Blanks take the median, and a long tail is compressed."""

    kind: ClassVar[str] = "number"
    name: str
    fill: float
    unit: float
    compressed: bool
    center: float
    spread: float

    @classmethod
    def fit(cls, name: str, values: Array) -> Number:
        known = values[~np.isnan(values)]
        sample = known[:: 1 + len(known) // _ENOUGH_VALUES]
        known = sample if np.ptp(sample) else known
        unit = float(np.median(np.abs(known[known != 0])))
        scaled = known / np.abs(known).max()
        deviations = (scaled - scaled.mean()) / scaled.std()
        compressed = bool(abs(np.mean(deviations * deviations * deviations)) > _SKEWED)
        shaped = np.arcsinh(known / unit) if compressed else known / unit
        fill = float(np.median(known))
        return cls(name, fill, unit, compressed, float(shaped.mean()), float(shaped.std()) or 1.0)

    @property
    def outputs(self) -> list[str]:
        return [self.name]

    def encode(self, column: pd.Series, *, raw: bool) -> Array:
        return self.scaled(numbers(column), raw=raw)[:, None]

    def scaled(self, values: Array, *, raw: bool) -> Array:
        values = np.where(np.isnan(values), self.fill, values)
        if raw:
            return values
        shaped = np.arcsinh(values / self.unit) if self.compressed else values / self.unit
        return (shaped - self.center) / self.spread


@dataclass(frozen=True)
class Count:
    """One of many columns that are mostly zero, which together act as a bag of words."""

    kind: ClassVar[str] = "count"
    name: str
    largest: float

    @property
    def outputs(self) -> list[str]:
        return [self.name]

    def entries(self, column: pd.Series, *, raw: bool) -> tuple[Array, Array]:
        """Return the rows that are neither zero nor blank, and their values."""
        values = numbers(column)
        rows = np.flatnonzero(np.abs(values) > 0)
        return rows, values[rows] / (1 if raw else self.largest)


@dataclass(frozen=True)
class Date:
    """A moment: its place in time, and in each cycle that the training dates span."""

    kind: ClassVar[str] = "date"
    name: str
    day_first: bool | None
    center: float
    spread: float
    cycles: list[str]

    @classmethod
    def fit(cls, column: pd.Series) -> Date:
        day_first = dates.day_comes_first(column)
        days = dates.to_seconds(column, day_first) / dates.DAY
        days = days[~np.isnan(days)]
        cycles = [
            cycle
            for cycle, period in _CYCLES.items()
            if np.ptp(days) > 2 * period and np.ptp(days % period) > 0
        ]
        return cls(str(column.name), day_first, float(days.mean()), float(days.std()) or 1, cycles)

    @property
    def outputs(self) -> list[str]:
        return [self.name, *(f"{self.name} ({cycle})" for cycle in self.cycles for _ in range(2))]

    def encode(self, column: pd.Series, *, raw: bool) -> Array:
        days = dates.to_seconds(column, dates.day_comes_first(column, self.day_first)) / dates.DAY
        angles = [2 * np.pi * days / _CYCLES[cycle] for cycle in self.cycles]
        waves = [wave(angle) for angle in angles for wave in (np.sin, np.cos)]
        return np.asarray(
            np.nan_to_num(np.column_stack([(days - self.center) / self.spread, *waves]))
        )


@dataclass(frozen=True)
class Category:
    """One of a set of values, whatever their letter case. A blank or an unseen one is all zeros."""

    kind: ClassVar[str] = "category"
    name: str
    levels: list[str]

    @property
    def outputs(self) -> list[str]:
        return [f"{self.name} = {level}" for level in self.levels]

    def encode(self, column: pd.Series) -> sp.csr_array:
        codes, values = as_text(column).factorize()
        known = folded(pd.Index(self.levels))
        found = known.get_indexer(folded(values))
        if column.dtype.kind in "fi":  # a few new rows of codes such as 007 may read as numbers
            digits = pd.Series(range(len(known)), known.str.lstrip("0")).groupby(level=0).first()
            found = np.where(found < 0, digits.reindex(values, fill_value=-1), found)
        shape = len(column), len(self.levels)
        return words.indicator(np.arange(len(column)), np.append(found, -1)[codes], shape)


@dataclass(frozen=True)
class Text:
    """Free text or a list of tags, as the words that it contains."""

    kind: ClassVar[str] = "text"
    name: str
    vocabulary: list[str]

    @property
    def outputs(self) -> list[str]:
        return [f"{self.name}: {word}" for word in self.vocabulary]

    def encode(self, column: pd.Series) -> sp.csr_array:
        return words.bag_of_words(as_text(column), self.vocabulary)


Encoding: TypeAlias = Number | Count | Date | Category | Text
ENCODINGS: dict[str, type[Encoding]] = {
    encoding.kind: encoding for encoding in (Number, Count, Date, Category, Text)
}
