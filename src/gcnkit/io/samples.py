"""Files with a row for each signal or pair."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from gcnkit.graph.cells import is_number
from gcnkit.io import tabular
from gcnkit.io.feature_files import load_npy
from gcnkit.io.names import IDS, find_usual
from gcnkit.io.options import Options
from gcnkit.io.source import format_suffix, reading
from gcnkit.io.table import load, name_columns


def read_samples(path: Path, options: Options) -> Any:
    """Return an npy file's array, or a table. Its first row names the nodes."""
    if format_suffix(path) == ".npy":
        with reading(path):
            return load_npy(path)
    grid = load(path, options, "signals")
    with reading(path):
        table = name_columns(grid, options, _is_header)
        frame = table.frame(table.names)
    name = find_usual(table.names, ("sample", "signal", *IDS))
    return frame.set_index(name) if name and frame[name].is_unique else frame


def _is_header(first: list[str]) -> bool:
    """Numbers are node ids only if they are distinct whole numbers in rising order."""
    if not all(map(is_number, first)):
        return True
    return (
        len(first) > 2
        and all(map(str.isdecimal, first))
        and bool((np.diff(list(map(int, first))) > 0).all())
    )


def read_pairs(path: Path, options: Options, known: pd.Index) -> tuple[pd.Index, pd.Index]:
    """Return the two ends of each row of an edge table, in the file's order."""
    grid = load(path, options, "pairs")
    with reading(path):
        parts = tabular.edge_parts(grid, options, known)
    first, second = (
        pd.Index(pd.Series(end.values).reindex(end.codes)) for end in (parts.source, parts.target)
    )
    return first, second
