"""Tables of any size, a block of rows at a time: text, Parquet, or a folder of such shards."""

import io
import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd
import pyarrow as pa
import pyarrow.parquet

from gcnkit.errors import InputError
from gcnkit.io.delimited import Grid
from gcnkit.io.options import Options
from gcnkit.io.source import format_suffix, open_text, reading
from gcnkit.io.table import Table, from_frame, load, name_columns, text_grid

Namer: TypeAlias = Callable[[Table | Grid, Options], Table]
"""Decides whether a grid has a header."""

BLOCK_CHARACTERS = 1 << 26
_HEAD_LINES, _CHARACTERS_PER_CELL = 256, 8
_NULLABLE = {pa.int64(): pd.Int64Dtype(), pa.int32(): pd.Int32Dtype()}


def shards(path: Path) -> list[Path]:
    """Return a folder's files in natural order, without markers such as _SUCCESS."""
    if not path.is_dir():
        return [path]
    found = [
        f
        for f in path.rglob("*")
        if f.is_file() and not any(p[0] in "._" for p in f.relative_to(path).parts)
    ]
    if not (found := [file for file in found if file.stat().st_size]):
        raise InputError(f"The folder {path} has no files.")
    return sorted(found, key=lambda file: re.sub(r"\d+", lambda n: n[0].zfill(20), str(file)))


def each_block(
    path: Path, options: Options, role: str, name: Namer, use: Callable[[Table], None]
) -> None:
    """Call `use` on each block. An error says which file and which rows it was in."""
    names: list[str] = []
    for file in shards(path):
        done = 0
        with reading(file):
            try:
                for table in _blocks(file, options, role, name):
                    if not table.has_header and len(names) == len(table.names):
                        table.columns = dict(zip(names, table.columns.values(), strict=True))
                    names, size = names or table.names, table.n_rows
                    if size or not done:
                        use(table)
                    done += size
            except InputError as error:
                where = f" (Rows are counted from about {done:,} on.)" if done else ""
                raise InputError(f"{error}{where}") from None


def first_block(path: Path, options: Options, role: str) -> Table | Grid:
    """Return the start of the first shard, before its header is judged."""
    with reading(file := shards(path)[0]):
        block: Table | Grid = next(_blocks(file, options, role, None))
    return block


def _blocks(path: Path, options: Options, role: str, name: Any) -> Iterator[Any]:
    suffix = format_suffix(path)
    if suffix in (".xlsx", ".xlsm") or path.suffix.lower() != suffix in (".parquet", ".pq"):
        grid = load(path, options, role)
        yield name(grid, options) if name else grid
    elif suffix in (".parquet", ".pq"):
        file = pyarrow.parquet.ParquetFile(path, buffer_size=1 << 20)
        size = BLOCK_CHARACTERS // _CHARACTERS_PER_CELL // len(file.schema_arrow) + 1
        for batch in file.iter_batches(size) if file.metadata.num_rows else [file.read()]:
            has_blanks = any(column.null_count for column in batch.columns)
            yield from_frame(batch.to_pandas(types_mapper=_NULLABLE.get if has_blanks else None))
    else:
        with open_text(path, options.encoding) as text:
            yield from _text_blocks(text, options, name)


def _text_blocks(text: io.TextIOBase, options: Options, name: Any) -> Iterator[Any]:
    """Each block is parsed below the file's first lines, so that all are laid out alike."""
    head = _to_row_end("".join(islice(iter(text.readline, ""), _HEAD_LINES)), text)
    if not name:
        yield text_grid(head, options)
        return
    first = name(text_grid(head + _to_row_end(text.read(BLOCK_CHARACTERS), text), options), options)
    options = replace(options, header=first.has_header)
    yield first
    n_repeated = name_columns(text_grid(head, options), options, bool).n_rows
    while block := _to_row_end(text.read(BLOCK_CHARACTERS), text):
        table = name_columns(text_grid(head + block, options), options, bool)
        table.columns = {key: cells[n_repeated:] for key, cells in table.columns.items()}
        yield table


def _to_row_end(start: str, text: io.TextIOBase) -> str:
    """Read on to a line's end that is not inside quotes. A stray quote is given up on."""
    lines = [start] if start.endswith("\n") else [start, text.readline()]
    n_quotes = sum(line.count('"') for line in lines)
    while n_quotes % 2 and len(lines) < 10_000 and (line := text.readline()):
        lines.append(line)
        n_quotes += line.count('"')
    return "".join(lines)
