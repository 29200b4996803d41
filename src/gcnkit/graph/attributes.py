"""Checking and copying what nodes carry: a feature matrix and a table."""

import re
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp

from gcnkit.arrays import Matrix, aligned_empty
from gcnkit.errors import InputError, shown
from gcnkit.graph.ids import is_other_text
from gcnkit.sparse.workers import over_rows


def as_table(table: Any, what: str) -> pd.DataFrame:
    """Return a pandas, Polars or Arrow table as a DataFrame of our own with text column names."""
    if hasattr(table, "to_pandas"):
        table = table.to_pandas()
    if isinstance(table, pd.Series):
        table = table.to_frame()
    if not isinstance(table, pd.DataFrame):
        raise InputError(f"{what} must be a DataFrame, not {type(table).__name__}.")
    table = table.rename(columns=str)
    if not table.columns.is_unique:
        repeated = table.columns[table.columns.duplicated()][0]
        raise InputError(f"{what} has two columns named {repeated!r}.")
    text = {name: str for name, dtype in table.dtypes.items() if is_other_text(dtype)}
    return table.astype(text) if text else table


def is_table(value: object) -> bool:
    return hasattr(value, "columns")


def feature_matrix(features: Any, ids: pd.Index) -> Matrix:
    """Return a float32 copy with a row per node. NaN marks a blank; infinity is refused."""
    if hasattr(features, "numpy"):
        features = features.numpy(force=True)
    try:
        if not sp.issparse(features):
            features = np.asarray(features)
            features = features if features.dtype.kind in "fiub" else features.astype(np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(
            f"The features must be numbers ({error}). Pass a DataFrame for other kinds of column."
        ) from error
    if features.ndim == 1:
        features = features.reshape(-1, 1)
    if features.ndim != 2 or features.shape[0] != len(ids):
        raise InputError(
            f"The features have shape {features.shape}, but need one row for each of the "
            f"{len(ids):,} nodes."
        )
    matrix, infinite = _sparse_copy(features) if sp.issparse(features) else _dense_copy(features)
    if infinite:
        entries = sp.coo_array(matrix)
        first = np.isinf(entries.data).argmax()
        raise InputError(
            f"Feature column {entries.col[first]} is infinite, or too large for float32, for node "
            f"{shown(ids[entries.row[first]])}. Use NaN for a value that is not known."
        )
    return matrix


def _sparse_copy(features: Any) -> tuple[Matrix, bool]:
    with np.errstate(over="ignore"):
        matrix = sp.csr_array(features, dtype=np.float32, copy=True)
    try:
        matrix.check_format()
    except ValueError as error:
        raise InputError(f"The sparse feature matrix is damaged: {error}.") from error
    matrix.sum_duplicates()
    return matrix, bool(np.isinf(matrix.data).any())


def _dense_copy(features: Any) -> tuple[Matrix, bool]:
    matrix = aligned_empty(features.shape, np.float32)

    def copy(start: int, stop: int) -> bool:
        with np.errstate(over="ignore"):
            matrix[start:stop] = features[start:stop]
        return bool(np.isinf(matrix[start:stop]).any())

    return matrix, any(over_rows(copy, len(matrix), work=8 * matrix.size))


def with_blank_rows(matrix: Matrix, n_rows: int) -> Matrix:
    """Return the matrix lengthened by rows of NaN, or by empty rows if it is sparse."""
    shape = n_rows - matrix.shape[0], matrix.shape[1]
    if not shape[0]:
        return matrix
    if sp.issparse(matrix):
        return sp.vstack([matrix, sp.csr_array(shape, dtype=np.float32)], format="csr")
    return np.vstack([matrix, np.full(shape, np.nan, np.float32)])


def take_rows(table: pd.DataFrame, rows: Any) -> pd.DataFrame:
    """Return the rows at these positions, blank outside the table. No integer becomes a float."""
    exact = [name for name, dtype in table.dtypes.items() if dtype.kind in "iub"]
    nullable = table.astype(table[exact].convert_dtypes().dtypes.to_dict())
    return nullable.reset_index(drop=True).reindex(rows)


def fold(name: object) -> str:
    """Return a name without letter case, spaces or punctuation."""
    return re.sub(r"[\W_]", "", str(name).casefold())


def same_column(name: str, names: Collection[str]) -> str | None:
    """Return the name itself if it is among `names`, or else the only one spelled much like it."""
    if name in names:
        return name
    wanted = fold(name)
    alike = [other for other in names if fold(other) == wanted]
    return alike[0] if len(alike) == 1 and wanted else None


def by_name(
    matrix: Matrix, names: Sequence[str] | None, wanted: Sequence[str] | None, width: int
) -> Matrix:
    """Return the matrix with the wanted columns. A sparse one's missing columns are empty."""
    if names is None or wanted is None or tuple(names) == tuple(wanted):
        if matrix.shape[1] != width:
            raise InputError(f"There are {matrix.shape[1]:,} features, but {width:,} are expected.")
        return matrix
    columns = pd.Index(names).get_indexer(wanted)
    if sp.issparse(matrix):
        padded = sp.hstack([matrix, sp.csr_array((matrix.shape[0], 1), dtype=matrix.dtype)])
        return sp.csr_array(padded)[:, columns].sorted_indices()
    if (columns < 0).any():
        raise InputError(f"The feature {wanted[int(columns.argmin())]!r} is missing.")
    return np.ascontiguousarray(matrix[:, columns])
