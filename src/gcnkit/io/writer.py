"""Tables of results, in the format that the file's name asks for."""

from collections.abc import Iterable
from itertools import chain
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

from gcnkit.files import PathLike, replacing
from gcnkit.io.source import format_suffix
from gcnkit.io.spreadsheet import write_sheet
from gcnkit.sparse.workers import parallel_map

# Arrow's writer is ten times as fast as pandas', but puts quotes around all text or none.
_NEEDS_QUOTES = r'[",\t\r\n]'
_SEPARATORS, _CELLS_AT_ONCE = {".tsv": "\t"}, 1 << 19


def write_table(table: pd.DataFrame | Iterable[pd.DataFrame], path: PathLike) -> None:
    """Write CSV, TSV, Parquet or xlsx, from a table or its parts: whole or not at all."""
    suffix = format_suffix(Path(path))
    parts = (
        part.astype({name: str for name, kind in part.dtypes.items() if kind == "object"})
        for part in ([table] if isinstance(table, pd.DataFrame) else table)
    )
    with replacing(path) as scratch:
        if suffix == ".xlsx":
            write_sheet(pd.concat(parts), scratch)
        elif suffix in (".parquet", ".pq"):
            tables = (pa.Table.from_pandas(part, preserve_index=False) for part in parts)
            with pyarrow.parquet.ParquetWriter(scratch, (first := next(tables)).schema) as file:
                for rows in chain([first], tables):
                    file.write_table(rows)
        elif scratch.suffix.lower() == ".zip":  # which cannot be appended to
            pd.concat(parts).to_csv(scratch, sep=_SEPARATORS.get(suffix, ","), index=False)
        else:
            for number, part in enumerate(parts):
                _append_text(part, scratch, _SEPARATORS.get(suffix, ","), header=not number)


def _append_text(table: pd.DataFrame, path: Path, separator: str, *, header: bool) -> None:
    if path.suffix.lower() != format_suffix(path):  # compressed
        table.to_csv(path, sep=separator, index=False, mode="a", header=header)
        return
    table = table.astype(dict.fromkeys(table.select_dtypes("bool"), str))
    texts = (column for _, column in table.select_dtypes("str").items())
    quoted = any(column.str.contains(_NEEDS_QUOTES).any() for column in texts)
    options = pyarrow.csv.WriteOptions(
        include_header=False, delimiter=separator, quoting_style="needed" if quoted else "none"
    )
    cells = pa.Table.from_pandas(table, preserve_index=False)

    def formatted(start: int) -> pa.Buffer:
        pyarrow.csv.write_csv(cells.slice(start, step), sink := pa.BufferOutputStream(), options)
        return sink.getvalue()

    step = 1 + _CELLS_AT_ONCE // max(table.shape[1], 1)
    with path.open("ab") as file:
        table.head(0).to_csv(file, sep=separator, index=False, lineterminator="\n", header=header)
        for first in range(0, len(table), 8 * step):
            starts = range(first, min(first + 8 * step, len(table)), step)
            file.writelines(parallel_map(formatted, starts))
