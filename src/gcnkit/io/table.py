"""A table from any source, whose cells stay text until their column's role is known."""

from __future__ import annotations

import io
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from gcnkit.arrays import Array
from gcnkit.errors import InputError, count, unknown
from gcnkit.graph.attributes import as_table, is_table, same_column
from gcnkit.graph.cells import NULL, is_blank, is_number, settle
from gcnkit.graph.edges import Coded
from gcnkit.graph.ids import as_index
from gcnkit.graph.numbering import factorize, number_texts
from gcnkit.io.delimited import Grid, read_delimited, skipped_note
from gcnkit.io.names import is_usual
from gcnkit.io.options import Column, Options
from gcnkit.io.source import format_suffix, read_bytes, read_text, reading
from gcnkit.io.spreadsheet import read_sheet
from gcnkit.sparse.workers import parallel_map

_SAMPLE = 50
_MOST_TITLES = 10


@dataclass
class Table:
    """Columns by name: Arrow text from a file of text, or Series that already have a type."""

    columns: dict[str, Any]
    has_header: bool = True
    decimal: str | None = None
    notes: list[str] = field(default_factory=list)

    @property
    def names(self) -> list[str]:
        return list(self.columns)

    @property
    def n_rows(self) -> int:
        return len(next(iter(self.columns.values())))

    def values(self, name: str) -> pd.Series:
        cells = self.columns[name]
        return cells if isinstance(cells, pd.Series) else settle(cells, name, self.decimal)

    def frame(self, names: Sequence[str]) -> pd.DataFrame:
        columns = dict(zip(names, parallel_map(self.values, names, self.n_rows), strict=True))
        return pd.DataFrame(columns, index=pd.RangeIndex(self.n_rows), copy=False)

    def ids(self, name: str, *, probing: bool = False) -> Coded:
        """Return a column of ids. Text becomes integers only if they would read back the same.

        When `probing` a column that may hold something else, nothing in it is an error.
        """
        cells = self.columns[name]
        if isinstance(cells, pd.Series):
            codes, values = factorize(cells)
            return Coded(name, codes, as_index(values))
        codes, values = number_texts(cells)
        values = _typed_ids(pc.utf8_trim_whitespace(values), name, probing)
        return Coded(name, codes, pd.Index(values.to_pandas()))

    def null_rows(self, names: Sequence[str]) -> Array:
        """Return a mask of the rows with a database's explicit null in any of these columns."""
        masks = [
            cells.isin([NULL]) if isinstance(cells, pd.Series) else pc.equal(cells, NULL)
            for cells in map(self.columns.__getitem__, names)
        ]
        return np.asarray(np.any([mask.to_numpy() for mask in masks], axis=0))

    def keep_rows(self, mask: Array) -> None:
        self.columns = {
            name: cells[mask].reset_index(drop=True)
            if isinstance(cells, pd.Series)
            else cells.filter(mask)
            for name, cells in self.columns.items()
        }


def _typed_ids(ids: pa.Array, name: str, probing: bool) -> pa.Array:
    number = r"^(0|-?[1-9]\d{0,17}|\d(\.\d+)?[eE]\+\d+)$"
    if not all(pc.all(pc.match_substring_regex(part, number)).as_py() for part in (ids[:9], ids)):
        return ids
    # R writes 100000 as 1e+05, exactly. A spreadsheet writes 1.23457E+11, and has lost digits.
    is_short = pc.match_substring(ids, "+")
    short = ids.filter(is_short).to_pylist()
    if rounded := [text for text in short if "E" in text or float(text) > 1e15 or float(text) % 1]:
        if probing:
            return ids
        raise InputError(
            f"Column {name!r} has the id {rounded[0]!r}, a number that may have been rounded. "
            "Save the ids as text, or with all their digits."
        )
    spelled = pa.array([str(int(float(text))) for text in short], ids.type)
    return pc.replace_with_mask(ids, is_short, spelled).cast(pa.int64())


def find_column(names: Sequence[str], wanted: Column, kind: str = "column") -> str:
    """Return the name that a user means: itself, itself in another case, or a number from 1."""
    if (name := same_column(str(wanted), names)) is not None:
        return name
    if str(wanted).isdecimal() and 0 < int(wanted) <= len(names):
        return names[int(wanted) - 1]
    raise unknown(kind, wanted, names)


def load(source: Any, options: Options, role: str) -> Table | Grid:
    """Return a typed table, or a grid whose first row is still to be judged by `name_columns`."""
    if is_table(source):
        return from_frame(as_table(source, f"The table of {role}"))
    path = Path(source)
    with reading(path):
        suffix = format_suffix(path)
        if suffix in (".parquet", ".pq"):
            frame = pd.read_parquet(io.BytesIO(read_bytes(path)), dtype_backend="numpy_nullable")
            return from_frame(as_table(frame, "It"))
        if suffix in (".xlsx", ".xlsm"):
            return _tidied(read_sheet(read_bytes(path), role))
        text, notes = read_text(path, options.encoding)
        grid = text_grid(text, options)
        return grid._replace(notes=notes + grid.notes)


def text_grid(text: str, options: Options) -> Grid:
    return _tidied(read_delimited(text, options.separator))


def from_frame(frame: pd.DataFrame) -> Table:
    holds_ids = frame.index.name is not None or frame.index.dtype.kind not in "iu"
    frame = frame.reset_index(drop=not holds_ids or frame.index.name in frame.columns)
    return Table(dict(frame.items()))


def _tidied(grid: Grid) -> Grid:
    """Return the grid without empty rows and columns, and without titles padded to its width."""
    columns, notes = grid.columns, list(grid.notes)
    empty = None
    for cells in columns:  # nearly always settled by the first column
        blank = pc.or_(pc.equal(cells, ""), pc.utf8_is_space(cells))
        empty = blank if empty is None else pc.and_(empty, blank)
        if not pc.any(empty).as_py():
            break
    else:
        columns = [cells.filter(pc.invert(empty)) for cells in columns]
    if not columns or not len(columns[0]):
        raise InputError("It is empty.")

    head = list(zip(*(cells[:_MOST_TITLES].to_pylist() for cells in columns), strict=True))
    filled = [[cell.strip() for cell in row if cell.strip()] for row in head]
    fullest = max(map(len, filled))
    start = next(k for k, row in enumerate(filled) if len(row) == fullest)
    is_title = not any(is_usual(cell) for row in filled[:start] if len(row) > 1 for cell in row)
    is_header = any(map(is_usual, filled[start])) or (
        all(len(row) == 1 and " " in row[0] for row in filled[:start])
        and not any(map(is_number, filled[start]))
    )
    if start and is_title and is_header:
        notes.append(skipped_note([" ".join(row) for row in filled[:start]]))
        columns = [cells[start:] for cells in columns]
    columns = [
        cells
        for cells in columns
        if cells[0].as_py().strip() or pc.max(pc.binary_length(cells)).as_py()
    ]
    return Grid(columns, grid.decimal, notes)


def name_columns(
    grid: Table | Grid, options: Options, is_header: Callable[[list[str]], bool]
) -> Table:
    """Return the table under its header, or with columns named "1", "2", ... if it has none."""
    if isinstance(grid, Table):
        return grid
    first = [cells[0].as_py().strip() for cells in grid.columns]
    has_header = is_header(first) if options.header is None else options.header
    names = [str(k + 1) for k in range(len(first))]
    columns, notes = grid.columns, grid.notes
    if has_header:
        names = [
            " ".join(cell.split()) or f"unnamed {k}" for k, cell in zip(names, first, strict=True)
        ]
        columns = [cells[1:] for cells in columns]
        repeats = pc.equal(columns[0], grid.columns[0][0])  # as in files that were concatenated
        if len(columns) > 1 and pc.any(repeats).as_py():
            repeats = pc.and_(repeats, pc.equal(columns[1], grid.columns[1][0]))
            if found := pc.sum(repeats).as_py():
                columns = [cells.filter(pc.invert(repeats)) for cells in columns]
                notes = [*notes, f"Skipped {count(found, 'repeated header')}."]
    if len(set(names)) < len(names):
        repeated = next(name for name in names if names.count(name) > 1)
        raise InputError(f"Two columns are named {repeated!r}. Rename one of them.")
    decimal = options.decimal or grid.decimal
    return Table(dict(zip(names, columns, strict=True)), has_header, decimal, notes)


def heads_numbers(grid: Grid) -> bool:
    """Tell whether a word stands above a column of numbers, as only a header's would."""
    for cells in grid.columns:
        top, *below = (cell.strip() for cell in cells[:_SAMPLE].to_pylist())
        below = [cell for cell in below if not is_blank(cell)]
        if below and not is_number(top) and not is_blank(top) and all(map(is_number, below)):
            return True
    return False


def occurs(cell: str, columns: Sequence[Any]) -> bool:
    """Tell whether the text stands in any of these columns."""
    return any(
        (cells.astype(str) == cell).any()
        if isinstance(cells, pd.Series | pd.Index)
        else pc.any(pc.equal(pc.utf8_trim_whitespace(cells), cell)).as_py()
        for cells in columns
    )
