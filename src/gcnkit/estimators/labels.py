"""From the many forms of `y` to one label, or none, for each node, graph or signal."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import scipy.sparse as sp

from gcnkit.arrays import Array
from gcnkit.errors import InputError, count, shown, some, unknown
from gcnkit.graph.attributes import is_table, same_column
from gcnkit.graph.cells import NOT_KNOWN
from gcnkit.graph.ids import as_series, locate, node_ids


class Subjects(NamedTuple):
    """What can be labelled: a table indexed by id, with a row for each node, graph or signal."""

    table: pd.DataFrame
    noun: str = "node"

    @property
    def ids(self) -> pd.Index:
        return self.table.index

    def is_listed(self, y: pd.Series | pd.DataFrame) -> bool:
        """Tell whether y is in the subjects' order whatever its index, as scikit-learn has it."""
        if self.noun == "node" or len(y) != len(self.ids):
            return False
        return isinstance(self.ids, pd.RangeIndex) or not y.index.isin(self.ids).all()


class Labels(NamedTuple):
    """Known labels indexed by node position, in rising order, and where they came from."""

    values: pd.Series
    ids: pd.Index
    columns: list[str]
    notes: list[str]

    @property
    def nodes(self) -> Array:
        return np.asarray(self.values.index, np.int64)


def column_named(table: pd.DataFrame, name: str, noun: str = "node") -> str:
    """Return the table's own spelling of a column's name."""
    if (found := same_column(name, table.columns)) is None:
        raise unknown(f"{noun} column", name, list(table.columns))
    return found


def read_labels(subjects: Subjects, y: Any, rows: Array | None = None) -> Labels:
    """Return the known labels among `rows`, or among all nodes. No other label is looked at."""
    (table, noun), ids, columns = subjects, subjects.ids, list[str]()
    is_names = isinstance(y, list | tuple) and 0 < len(y) != len(ids)
    if isinstance(y, str) or (is_names and all(str(name) in table for name in y)):
        columns = [column_named(table, name, noun) for name in ([y] if isinstance(y, str) else y)]
        y = table[columns].reset_index(drop=True)
        values = y.iloc[:, 0] if len(columns) == 1 else y
    elif isinstance(y, Mapping):
        values = as_series(list(y.values())).set_axis(locate(ids, node_ids(list(y)), "y"))
    elif isinstance(y, pd.Series | pd.DataFrame):
        names = [y.name] if isinstance(y, pd.Series) else y.columns
        columns = [name for name in names if isinstance(name, str) and name in table]
        is_listed = subjects.is_listed(y)
        values = y.set_axis(
            range(len(y)) if is_listed else locate(ids, node_ids(y.index), "The index of y")
        )
    else:
        values = _in_order(subjects, y)
    values = values.sort_index()
    if rows is not None:
        values = values[np.isin(values.index, rows, kind="table")]
    if isinstance(values, pd.DataFrame):
        values = values.iloc[:, 0] if values.shape[1] == 1 else _label_sets(values)
    values, notes = _without_blanks(values)
    return Labels(values, ids[values.index], columns, notes)


def _in_order(subjects: Subjects, y: Any) -> pd.Series | pd.DataFrame:
    if y is None or pd.api.types.is_scalar(y):
        raise InputError(f"y must be a column's name, an array, a Series or a dict, not {y!r}.")
    if is_table(y):
        values = y.to_pandas()
    elif getattr(y, "ndim", 1) == 2:
        values = pd.DataFrame(y.toarray() if sp.issparse(y) else np.asarray(y))
    else:
        values = as_series(y, "y").reset_index(drop=True)
    if len(values) != len(subjects.ids):
        raise InputError(
            f"y has {len(values):,} values, but there are "
            f"{count(len(subjects.ids), subjects.noun)}. "
            "Use None or NaN for an unknown label, or pass a dict from id to label."
        )
    return values


def _label_sets(table: pd.DataFrame) -> pd.Series:
    """Return a table of 0s and 1s as a tuple of column names for each row that is not blank."""
    table = table.dropna(how="all")
    if not (valid := table.isin([0, 1])).all(axis=None):
        name = valid.all().idxmin()
        raise InputError(
            f"With several label columns, a labelled node needs 0 or 1 in each, but {shown(name)} "
            f"has {some(table[name][~valid[name]], 1)}."
        )
    names = table.columns.to_numpy()
    sets = pd.Series([tuple(names[row].tolist()) for row in table.to_numpy(bool)], table.index)
    sets.attrs["classes"] = names.tolist()
    return sets


def _without_blanks(values: pd.Series) -> tuple[pd.Series, list[str]]:
    has_blanks = values.hasnans
    values = values.dropna()
    if isinstance(values.dtype, pd.CategoricalDtype):
        values = values.astype(object)
    values = as_series(values.infer_objects())
    if values.dtype != "str":
        return values, []
    values = values.str.strip()
    has_blanks = has_blanks or bool((values == "").any())
    values = values[values != ""]
    return _without_markers(values, has_blanks)


def _without_markers(values: pd.Series, has_blanks: bool) -> tuple[pd.Series, list[str]]:
    """Drop "NA" and its like, unless they are a class: among codes, or beside real blanks."""
    names = pd.Series(values.unique())
    is_marker = names.str.lower().isin(set(NOT_KNOWN) - {"none", "-", "."})
    if has_blanks or names[~is_marker].str.fullmatch(r"[A-Z]{2}").all():
        is_marker &= ~names.isin(["NA", "null", "Null"])
    if not is_marker.any():
        return values, []
    markers = names[is_marker]
    return values[~values.isin(markers)], [f"Took the label {some(markers)} to mean unknown."]
