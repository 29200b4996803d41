"""Delimited text to a grid of cells: finding the separator, and where the table starts."""

import csv
import io
import re
from collections import Counter
from itertools import islice
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.csv

from gcnkit.errors import InputError, count
from gcnkit.io.names import is_usual

_SEPARATORS = ("\t", ";", "|", ",")
_SAMPLE_ROWS = 200
_SAMPLE_CHARACTERS = 1 << 22
_COMMENT = re.compile(r"[#%](\s|$|[#%=-])")
_DECLARATION = re.compile(r'"?sep=(.)"?\r?\n', re.IGNORECASE)


class Grid(NamedTuple):
    """Columns of text cells, with the header (if there is one) still among them."""

    columns: list[pa.ChunkedArray]
    decimal: str | None
    notes: list[str]


class _Row(NamedTuple):
    cells: list[str]
    start: int  # where the row begins in the text, and where the next does
    end: int


def read_delimited(text: str, separator: str | None) -> Grid:
    """Split text into cells. A row with too few or too many is an error, never a silent loss."""
    if "\0" in text[:1000]:
        raise InputError("It is not a text file, and its name gives no other format.")
    if declared := _DECLARATION.match(text):
        separator, text = separator or declared[1], text[declared.end() :]
    separator = {"\\t": "\t", "tab": "\t", "space": " "}.get(separator or "", separator)
    separator = separator or _find_separator(text[:_SAMPLE_CHARACTERS])
    if len(separator.encode()) != 1:
        raise InputError(f"The separator must be one plain character, not {separator!r}.")
    if separator == " ":
        text = _single_spaced(text)
    rows = _sample(text[:_SAMPLE_CHARACTERS], separator)
    body = [row for row in rows if not _COMMENT.match(row.cells[0])]
    if not body:
        return Grid([], None, [])

    width = _width(body)
    first = next(row for row in body if len(row.cells) == width)
    above = rows[: rows.index(first)]
    header = _irregular_header(above[-1].cells, first.cells, separator) if above else None
    titles = [row for row in above[: -1 if header else None] if row in body]
    notes = [skipped_note([separator.join(row.cells) for row in titles])] if titles else []
    columns = _parse(text, first.start, separator, width)
    if header:
        columns = [
            pa.chunked_array([pa.array([name], column.type), *column.chunks])
            for name, column in zip(header, columns, strict=True)
        ]
    return Grid(columns, {";": ",", ",": "."}.get(separator), notes)


def skipped_note(lines: list[str]) -> str:
    return f"Skipped {count(len(lines), 'line')} above the table, starting {lines[0][:40]!r}."


def _sample(head: str, separator: str) -> list[_Row]:
    """Return the first rows that are not empty."""
    is_plain = '"' not in (start_text := head[: 1 << 14]) and start_text.count("\n") > _SAMPLE_ROWS
    stream = io.StringIO(start_text if is_plain else head, newline="")
    reader = csv.reader(iter(stream.readline, ""), delimiter=separator, skipinitialspace=True)
    rows, start = [], 0
    try:
        for cells in islice(reader, _SAMPLE_ROWS):
            if any(stripped := list(map(str.strip, cells))):
                rows.append(_Row(stripped, start, stream.tell()))
            start = stream.tell()
    except csv.Error:  # a cell longer than the csv module allows ends the sample, not the file
        pass
    return rows[:-1] if len(head) == _SAMPLE_CHARACTERS and len(rows) > 1 else rows


def _width(rows: list[_Row]) -> int:
    """Return a plain header's number of cells, or else the most common number."""
    widths = Counter(len(row.cells) for row in reversed(rows))
    common = max(widths, key=lambda width: (width > 1, widths[width], width))
    if widths[1] > 2 * len(rows) / 3 and len(rows[-1].cells) == 1 and len(rows[0].cells) == 1:
        return 1
    named = next((row.cells for row in rows[:1] if any(map(is_usual, row.cells))), [])
    return max(common, len(named))


def _find_separator(head: str) -> str:
    """Return the separator that splits the most rows into one same number of cells."""

    def agreement(rows: list[_Row]) -> float:
        rows = [row for row in rows if not _COMMENT.match(row.cells[0])]
        widths = Counter(len(row.cells) for row in rows if len(row.cells) > 1)
        if rows and len(rows[0].cells) > 1 and any(map(is_usual, rows[0].cells)):
            return 2
        return max(widths.values(), default=0) / max(len(rows), 1)

    shares = {mark: agreement(_sample(head, mark)) for mark in _SEPARATORS if mark in head}
    best = max(shares, key=shares.__getitem__, default=",")
    share = shares.get(best, 0)
    if share >= 1 or (best != "\t" and share >= 0.4):
        return best
    spaced = _sample(_single_spaced(head[: _SAMPLE_CHARACTERS // 8]), " ")
    is_one_column = bool(spaced) and len(spaced[0].cells) == 1 and is_usual(spaced[0].cells[0])
    return " " if agreement(spaced) > max(share, 0.5) and not is_one_column else best


def _single_spaced(text: str) -> str:
    """Return a whitespace table with one space between cells, and no trailing comments."""
    text = text.replace("\t", " ").replace("\r\n", "\n").replace("\r", "\n")
    if " #" in text:
        text = re.sub(r" # .*", "", text)
    while "  " in text:
        text = text.replace("  ", " ")
    return text.replace(" \n", "\n").replace("\n ", "\n").strip(" ")


def _irregular_header(above: list[str], first: list[str], separator: str) -> list[str] | None:
    """Return the names in a header that is a comment, or that is one cell short."""
    if above[0].startswith(("#", "%")):
        names = [above[0].lstrip("#% "), *above[1:]][separator == " " and len(above[0]) == 1 :]
        named = len(names) == len(first) and all(map(is_usual, names[:2]))
        return names if named and not any(map(is_usual, first)) else None
    if len(above) == len(first) - 1 and len(above) > 1 and not any(map(is_usual, first)):
        if not first[-1] and any(map(is_usual, above)):  # each data row ends in a separator
            return [*above, ""]
        if first[0].isdigit() and not any(cell.isdigit() or " " in cell for cell in above):
            return ["", *above]  # R names every column but the row numbers
    return None


def _parse(text: str, start: int, separator: str, width: int) -> list[pa.ChunkedArray]:
    if f'{separator} "' in text[:_SAMPLE_CHARACTERS]:  # Arrow knows a quote only straight after
        pattern = rf'("[^"]*")|({re.escape(separator)}) +(?=")'
        text = text[:start] + re.sub(pattern, r"\1\2", text[start:])
    if separator in " \t" and ("\n#" in text or "\n%" in text) and '"' not in text:
        text = text[:start] + re.sub(r"\n[#%](?=\s|[#%=-]).*", "\n", text[start:])
    ragged = []

    def judge(row: Any) -> str:
        if not row.text.strip(f"{separator} \t") or row.text.lstrip().startswith("#"):
            return "skip"
        ragged.append(row)
        return "error"

    data = pa.py_buffer(text.encode() + b"\n" * (not text.endswith("\n")))
    names = [str(k) for k in range(width)]
    try:
        table = pyarrow.csv.read_csv(
            data[len(text[:start].encode()) :],
            pyarrow.csv.ReadOptions(column_names=names, block_size=1 << 24),
            pyarrow.csv.ParseOptions(
                delimiter=separator, newlines_in_values='"' in text, invalid_row_handler=judge
            ),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.string()), check_utf8=False
            ),
        )
    except pa.ArrowInvalid:
        if not ragged:
            raise
        row = ragged[0]
        place = re.search(rf"(?m)^{re.escape(row.text)}\r?$", text)
        line = text.count("\n", 0, place.start() if place else text.find(row.text)) + 1
        raise InputError(
            f"Line {line:,} has {count(row.actual_columns, 'cell')}, but the table has {width:,} "
            f"columns: {row.text[:80]!r}. Give every row the same number of {separator!r}, and "
            "put quotes around a value that contains one."
        ) from None
    _require_closed_quotes(text, table)
    return list(table.columns)


def _require_closed_quotes(text: str, table: pa.Table) -> None:
    """An unclosed quote in the last column would swallow the rest of the file unnoticed."""
    last = table.columns[-1][-1].as_py() if table.num_rows else ""
    if last.endswith(("\n", "\r")) and not text.rstrip().endswith('"'):
        raise InputError(f"A quote is opened and never closed, before {last[:40]!r}.")
