"""Deciding what each column is: a kind of feature, or something to leave out."""

import re
from typing import TypeAlias

import numpy as np
import pandas as pd

from gcnkit.arrays import Array
from gcnkit.features import dates, words
from gcnkit.features.columns import (
    MOST_LEVELS,
    Category,
    Count,
    Date,
    Encoding,
    Number,
    Text,
    numbers,
)
from gcnkit.graph.cells import as_text, folded, is_blank, is_number
from gcnkit.sparse.workers import parallel_map

Role: TypeAlias = Encoding | str
"""An encoding, or the reason why the column is left out."""

CONSTANT = "carries nothing (constant or blank)"
IDENTIFIER = "is an identifier"
SPLIT = "marks a split"

# Fewer distinct values than this could well be distinct by chance.
_FEW_ROWS = 20
_FEW_LEVELS = 50
BAG_WIDTH, BAG_DENSITY = 32, 0.2
_SAMPLE = 500
_ID_NAME = re.compile(r"(\b|_)(?i:id|uid|key|index|idx|row)$|[a-z]I[dD]$|^(?i:unnamed)")
_SPLIT_NAME = re.compile(r"(train|val|valid|validation|test)_masks?|split(_\d+)?", re.IGNORECASE)
_SPLIT_VALUES = {"", "0", "1", "true", "false", "train", "val", "valid", "validation", "test"}


def assign_roles(table: pd.DataFrame) -> dict[str, Role]:
    """Return each column's role. Labels play no part in this."""
    roles = dict(
        zip(
            table.columns,
            parallel_map(_role, [c for _, c in table.items()], len(table)),
            strict=True,
        )
    )
    numeric = {name: role for name, role in roles.items() if isinstance(role, _Profile)}
    has_bag = sum(profile.density < BAG_DENSITY for profile in numeric.values()) >= BAG_WIDTH

    def settled(name: str) -> Role:
        role = roles[name]
        if not isinstance(role, _Profile):
            return role
        if has_bag and role.counts_something:
            return Count(name, role.largest)
        return Number.fit(name, numbers(table[name]))

    return dict(zip(roles, parallel_map(settled, list(roles), len(table)), strict=True))


class _Profile:
    """What decides whether a column of numbers is a measurement, or one word of a bag."""

    def __init__(self, known: Array) -> None:
        self.largest = float(np.abs(known).max())
        self.density = np.count_nonzero(known) / len(known)
        is_flag = np.count_nonzero(known == self.largest) == np.count_nonzero(known)
        self.counts_something = self.density < BAG_DENSITY or (
            known.min() == 0 and (is_flag or self.density < 0.75)
        )


def _role(column: pd.Series) -> Role | _Profile:
    name = str(column.name)
    if _SPLIT_NAME.fullmatch(name) and set(as_text(column).dropna().str.lower()) <= _SPLIT_VALUES:
        return SPLIT
    if column.dtype.kind in "fium":
        return _numeric_role(name, numbers(column))
    counts = as_text(column).value_counts()
    if len(counts) < 1 or (len(counts) == 1 and counts.iloc[0] == len(column)):
        return CONSTANT
    if dates.holds_dates(column):
        return Date.fit(column)
    if _holds_numbers(counts):
        return _numeric_role(name, numbers(column))
    return _text_role(column, counts)


def _numeric_role(name: str, values: Array) -> Role | _Profile:
    known = values[~np.isnan(values)]
    if not len(known) or not (span := np.ptp(known)):
        return CONSTANT
    could_count_rows = span == len(known) - 1 or _ID_NAME.search(name)
    if could_count_rows and len(known) >= _FEW_ROWS and not (known % 1).any():
        distinct = len(pd.unique(known))
        if distinct == len(known) or (_ID_NAME.search(name) and distinct > 0.9 * len(known)):
            return IDENTIFIER
    return _Profile(known)


def _holds_numbers(counts: pd.Series) -> bool:
    """Tell whether text is numbers, perhaps with a slip in it, rather than codes."""
    step = max(1, len(counts) // _SAMPLE)
    cells = [cell for cell in counts.index[::step] if not is_blank(cell)]
    if not cells or any(re.match(r"0\d|\d{19}|\+?\d.*\d[ .]\d+[ .]\d", cell) for cell in cells):
        return False
    share = np.mean([is_number(cell) for cell in cells])
    return bool(share == 1 or (share >= 0.9 and len(cells) >= _FEW_ROWS))


def _text_role(column: pd.Series, counts: pd.Series) -> Role:
    name, n_known = str(column.name), int(counts.sum())
    sample = counts.index.to_series().iloc[:: max(1, len(counts) // _SAMPLE)]
    mostly_distinct = len(counts) > n_known / 2
    is_code = not sample.str.contains(r"\s").any() and sample.str.contains(r"\d").mean() > 0.9
    if n_known >= _FEW_ROWS and len(counts) > 0.95 * n_known and is_code:
        return IDENTIFIER
    has_phrases = len(words.tokens(sample)[0]) > 1.3 * len(sample)
    has_lists = sample.str.contains(r"[|;,]").mean() > 0.3
    if has_phrases and (mostly_distinct or has_lists or len(counts) > _FEW_LEVELS * 10):
        known = words.vocabulary(as_text(column), 1 if n_known < _FEW_ROWS else 2)
        return Text(name, known) if known else IDENTIFIER

    counts = counts.sort_index()
    spellings = counts.groupby(folded(counts.index))
    totals = spellings.sum().set_axis(spellings.idxmax())
    if len(totals) > _FEW_LEVELS or (mostly_distinct and n_known >= _FEW_ROWS):
        totals = totals[totals > 1].nlargest(MOST_LEVELS)
    if totals.sum() < 0.05 * n_known:
        return IDENTIFIER
    return Category(name, sorted(totals.index, key=str.lower))
