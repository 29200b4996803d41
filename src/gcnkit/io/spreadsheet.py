"""Excel workbooks, in and out."""

import io
from datetime import datetime
from itertools import chain, zip_longest
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from gcnkit.errors import InputError
from gcnkit.io.delimited import Grid

MOST_ROWS, MOST_COLUMNS = 1_048_576, 16_384
_EXACT_INTEGERS = 10**15


def _openpyxl() -> Any:
    try:
        import openpyxl
    except ImportError:
        raise InputError("Workbooks need the xlsx extra: pip install openpyxl") from None
    return openpyxl


def read_sheet(data: bytes, role: str) -> Grid:
    """Return the sheet named after its role ("edges", "nodes"), or else the first with a table."""
    book = _openpyxl().load_workbook(io.BytesIO(data), read_only=True, data_only=True)
    sheets = sorted(book.worksheets, key=lambda sheet: role[:-1] not in sheet.title.lower())
    grid = Grid([], None, [])
    for sheet in sheets:
        sheet.reset_dimensions()  # some programs write the wrong ones
        rows = [row for row in sheet.values if any(cell is not None for cell in row)]
        is_table = sum(len(row) - row.count(None) > 1 for row in rows) > 1
        if is_table or (rows and not grid.columns):
            columns = [pa.chunked_array([list(map(_text, cells))]) for cells in zip_longest(*rows)]
            notes = [f"Read the {role} from sheet {sheet.title!r}."] if len(sheets) > 1 else []
            grid = Grid(columns, None, notes)
        if is_table or (rows and role[:-1] in sheet.title.lower()):
            break
    return grid


def _text(cell: object) -> str:
    if isinstance(cell, float) and cell.is_integer() and abs(cell) < _EXACT_INTEGERS:
        return str(int(cell))
    if isinstance(cell, datetime):
        return cell.isoformat().removesuffix("T00:00:00")
    return "" if cell is None else str(cell)


def write_sheet(table: pd.DataFrame, path: Path) -> None:
    """Write a workbook in which text is never a formula, and long ids keep their digits."""
    if len(table) >= MOST_ROWS or table.shape[1] > MOST_COLUMNS:
        raise InputError(f"A sheet cannot hold a table of shape {table.shape}. Write CSV instead.")
    openpyxl = _openpyxl()
    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet()

    def cell(value: object) -> object:
        if isinstance(value, float) or (isinstance(value, int) and abs(value) < _EXACT_INTEGERS):
            return value
        text = openpyxl.cell.cell.ILLEGAL_CHARACTERS_RE.sub("\ufffd", str(value))
        written = openpyxl.cell.WriteOnlyCell(sheet, text)
        written.data_type = "s"
        return written

    for row in chain([table.columns], table.itertuples(index=False)):
        sheet.append([cell(value) for value in row])
    book.save(path)
