"""Tables of results, in the format that the file's name asks for."""

from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.csv

from gcnkit.files import PathLike, replacing
from gcnkit.io.source import format_suffix
from gcnkit.io.spreadsheet import write_sheet

# Arrow's writer is ten times as fast as pandas', but puts quotes around all text or none.
_NEEDS_QUOTES = r'[",\t\r\n]'


def write_table(table: pd.DataFrame, path: PathLike) -> None:
    """Write CSV, TSV, Parquet or xlsx. The file appears whole or not at all."""
    suffix = format_suffix(Path(path))
    table = table.astype({name: str for name, kind in table.dtypes.items() if kind == "object"})
    with replacing(path) as scratch:
        if suffix == ".xlsx":
            write_sheet(table, scratch)
        elif suffix in (".parquet", ".pq"):
            table.to_parquet(scratch, index=False)
        else:
            _write_text(table, scratch, "\t" if suffix == ".tsv" else ",")


def _write_text(table: pd.DataFrame, path: Path, separator: str) -> None:
    if path.suffix.lower() != format_suffix(path):  # compressed
        table.to_csv(path, sep=separator, index=False)
        return
    table = table.astype(dict.fromkeys(table.select_dtypes("bool"), str))
    texts = (column for _, column in table.select_dtypes("str").items())
    quoted = any(column.str.contains(_NEEDS_QUOTES).any() for column in texts)
    options = pyarrow.csv.WriteOptions(
        include_header=False, delimiter=separator, quoting_style="needed" if quoted else "none"
    )
    with path.open("wb") as file:
        table.head(0).to_csv(file, sep=separator, index=False, lineterminator="\n")
        pyarrow.csv.write_csv(pa.Table.from_pandas(table, preserve_index=False), file, options)
