"""Node ids: one form for each id, and finding ids among others."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from gcnkit.arrays import Array
from gcnkit.errors import InputError, count, shown, some


def is_other_text(dtype: Any) -> bool:
    """Tell whether this is a text type other than "str", the only one that later code knows."""
    return bool(dtype.type is str and dtype != "str")


def as_series(values: Any, name: str | None = None) -> pd.Series:
    """Return any one-dimensional collection as a Series; `name` serves if it has none."""
    if hasattr(values, "to_pandas"):  # Polars and Arrow
        values = values.to_pandas()
    elif hasattr(values, "numpy"):  # PyTorch
        values = values.numpy(force=True)
    if getattr(values, "ndim", 1) != 1:
        raise InputError(f"{name or 'This'} must be one-dimensional, not of shape {values.shape}.")
    if isinstance(values, np.ndarray) and values.dtype.kind == "S":
        values = np.char.decode(values)
    elif not hasattr(values, "dtype"):
        values = list(values)
        if len({type(value) for value in values}) > 1:  # a None must not turn integers into floats
            values = pd.Series(values, dtype=object)
    series = pd.Series(values, copy=False)
    series = series.astype(str) if is_other_text(series.dtype) else series
    return series if series.name is not None else series.rename(name)


def as_index(values: Any) -> pd.Index:
    """Return ids as an Index, in which whole numbers are integers."""
    if isinstance(values, pd.RangeIndex):
        return values.rename(None)
    if isinstance(values, np.ndarray) and values.ndim == 1 and values.dtype.kind == "i":
        return pd.Index(values.astype(np.int64))
    series = as_series(values.to_flat_index() if isinstance(values, pd.Index) else values, "Ids")
    if isinstance(series.dtype, pd.CategoricalDtype):
        series = series.astype(object)
    series = series.infer_objects()
    if series.dtype.kind in "fi" and not series.hasnans:
        numbers = series.to_numpy()
        if numbers.dtype.kind == "i" or (np.abs(numbers) <= 2**53).all() & (series % 1 == 0).all():
            series = series.astype(np.int64)
    return pd.Index(series, tupleize_cols=False, copy=True).rename(None)


def blank_ids(ids: pd.Index) -> Array:
    """Return a mask of the ids that are missing or empty."""
    blank = np.array(ids.isna())
    if ids.dtype.kind == "O":
        blank |= np.asarray(ids.astype(str).str.strip() == "")
    return blank


def node_ids(values: Any) -> pd.Index:
    """Return the ids of a node table, which must be distinct and not blank."""
    ids = as_index(values)
    name = getattr(values, "name", None)
    where = "The node table" if name is None else f"Column {name!r} of the node table"
    if (blank := np.flatnonzero(blank_ids(ids))).size:
        raise InputError(
            f"{where} has {count(blank.size, 'blank id')}, first in data row {blank[0] + 1}. "
            "Give each node an id, or delete the row."
        )
    if not ids.is_unique:
        repeated = ids[ids.duplicated()][0]
        first, second = ids.get_indexer_for([repeated])[:2] + 1
        raise InputError(
            f"{where} repeats the id {shown(repeated)}, in data rows {first} and {second}. "
            "Each node needs exactly one row."
        )
    return ids


def find(known: pd.Index, wanted: pd.Index) -> Array:
    """Return each wanted id's position, or -1. The number 1 and the text "1" are one id.

    So are the two ways to write an accent in Unicode.
    """
    positions = np.array(known.get_indexer(wanted))
    missing = positions < 0
    if missing.any() and (known.dtype != wanted.dtype or known.dtype == object):
        text, spelled = known.astype(str), wanted[missing].astype(str)
        if {known.dtype.kind, wanted.dtype.kind} & {"i", "u"}:
            # A column of integers with a blank in it is saved as floats.
            text, spelled = text.str.removesuffix(".0"), spelled.str.removesuffix(".0")
    elif missing.any() and known.dtype == "str" and not wanted[missing].str.isascii().all():
        text, spelled = known.str.normalize("NFC"), wanted[missing].str.normalize("NFC")
    else:
        return positions
    if text.is_unique:
        positions[missing] = text.get_indexer(spelled)
    return positions


def locate(known: pd.Index, wanted: Iterable[Any], what: str) -> Array:
    """Return the position of each wanted id, all of which must be known."""
    ids = as_index(wanted)
    positions = find(known, ids)
    if (unknown := ids[positions < 0]).size:
        raise InputError(
            f"{what} names {count(unknown.size, 'id')} that the data does not have: "
            f"{some(unknown)}. Its ids look like {some(known, 3)}."
        )
    return positions


def select(known: pd.Index, nodes: Any, what: str) -> Array:
    """Return the positions that one id, several ids or a boolean mask stand for."""
    if isinstance(nodes, np.ndarray) and nodes.dtype.kind == "i":
        return locate(known, nodes, what)
    chosen = as_series([nodes] if pd.api.types.is_scalar(nodes) else nodes, what)
    if chosen.dtype.kind != "b":
        return locate(known, chosen, what)
    mask = chosen.fillna(False).to_numpy(bool)
    if isinstance(nodes, pd.Series) and not _is_positional(nodes.index, known):
        return np.sort(locate(known, nodes.index, what)[mask])
    if len(mask) != len(known):
        raise InputError(
            f"{what} is a mask of {len(mask):,} values, but there are {len(known):,} ids."
        )
    return np.flatnonzero(mask)


def _is_positional(index: pd.Index, known: pd.Index) -> bool:
    """Tell whether a mask's index is only 0, 1, 2, ... and cannot be meant as ids."""
    return index.equals(pd.RangeIndex(len(index))) and bool((find(known, index) < 0).any())
