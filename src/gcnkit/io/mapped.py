"""The on-disk graph: a folder of plain arrays, which are mapped instead of read.

graph.json has the format's version, the graph's facts, and the names of its columns. NAME.indptr,
NAME.indices and NAME.data hold a CSR matrix as little-endian int32, int32 and float32; dense
features are features.data. Ids and each column are Arrow files.
"""

import json
import math
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import scipy.sparse as sp

from gcnkit.arrays import Array
from gcnkit.errors import InputError
from gcnkit.graph import Graph
from gcnkit.graph.cells import as_text

FORMAT, FORMAT_VERSION, MANIFEST = "gcnkit graph", 1, "graph.json"
CSR = {"data": "<f4", "indices": "<i4", "indptr": "<i4"}
_CHECKED_AT_ONCE = 1 << 21


def is_mapped(path: Path) -> bool:
    return (path / MANIFEST).is_file()


def owns(file: Path) -> bool:
    """Tell whether a file in a graph's folder is part of the graph."""
    return file.name == MANIFEST or file.suffix[1:] in (*CSR, "arrow")


def matrix_names(*, directed: bool) -> tuple[str, ...]:
    return ("edges", "reversed", "undirected") if directed else ("edges",)


def write_column(column: pd.Series, path: Path) -> None:
    if column.dtype.kind == "f":  # with NaN for a blank, it can be mapped as it is
        kind = np.float32 if column.dtype.itemsize <= 4 else np.float64
        cells = pa.array(column.to_numpy(kind, na_value=np.nan))
    else:
        cells = pa.array(as_text(column) if column.dtype == object else column)
    table = pa.table({"cells": cells}).combine_chunks()
    with pa.ipc.new_file(path, table.schema) as file:
        file.write_table(table)


def read_column(path: Path) -> pd.Series:
    cells = pa.ipc.open_file(pa.memory_map(str(path))).read_all().column(0)
    cells.validate(full=True)
    if pa.types.is_integer(cells.type) and cells.null_count:
        return cells.cast(pa.int64()).to_pandas(types_mapper={pa.int64(): pd.Int64Dtype()}.get)
    if cells.num_chunks == 1 and pa.types.is_floating(cells.type):
        return pd.Series(cells.chunk(0).to_numpy(), copy=False)
    return cells.to_pandas()


def write_manifest(folder: Path, ids: pd.Index, **facts: Any) -> None:
    is_range = ids.dtype.kind in "iu" and ids.equals(pd.RangeIndex(len(ids)))
    if not is_range:
        write_column(ids.to_series(), folder / "ids.arrow")
    header = {"format": FORMAT, "format_version": FORMAT_VERSION, "n_nodes": len(ids)}
    (folder / MANIFEST).write_text(json.dumps(header | {"has_ids": not is_range} | facts, indent=1))


def open_mapped(folder: Path, more_columns: Any = None) -> Graph:
    """`more_columns` is given the ids, and returns a table to lay over the stored one."""
    try:
        facts = json.loads((folder / MANIFEST).read_bytes())
        if facts["format"] != FORMAT:
            raise ValueError(f"its format is {facts['format']!r}")
        if facts["format_version"] > FORMAT_VERSION:
            raise InputError(f"{folder} was written by a newer gcnkit. Upgrade gcnkit to open it.")
        n_nodes, width = facts["n_nodes"], facts["n_features"]
        names = matrix_names(directed=facts["directed"])
        matrices = {name: _matrix(folder, name, (n_nodes, n_nodes)) for name in names}
        features = None
        if facts["has_sparse_features"]:
            features = _matrix(folder, "features", (n_nodes, width))
        elif width:
            features = _array(folder / "features.data", "<f4", (n_nodes, width))
        ids = (
            pd.Index(read_column(folder / "ids.arrow")).rename(None)
            if facts["has_ids"]
            else pd.RangeIndex(n_nodes)
        )
        columns = {
            name: read_column(folder / f"{k}.arrow") for k, name in enumerate(facts["columns"])
        }
        if any(len(part) != n_nodes for part in (ids, *columns.values())):
            raise ValueError("a column has the wrong length")
    except InputError:
        raise
    except (OSError, LookupError, TypeError, ValueError, pa.ArrowException) as error:
        raise InputError(f"{folder} is damaged, or is no gcnkit graph: {error}.") from error
    if more_columns is not None:
        columns |= dict(more_columns(ids).items())
    nodes = pd.DataFrame(columns, index=pd.RangeIndex(n_nodes), copy=False)
    parts = {
        "ids": ids,
        "nodes": nodes,
        "features": features,
        "feature_names": facts["feature_names"],
    }
    return Graph.from_mapped(folder.resolve(), matrices, facts, **parts)


def _array(path: Path, dtype: str, shape: tuple[int, ...]) -> Array:
    if path.stat().st_size != 4 * math.prod(shape):
        raise ValueError(f"{path.name} has the wrong size")
    if not math.prod(shape):
        return np.frombuffer(b"", dtype).reshape(shape)
    return np.asarray(np.memmap(path, dtype, "r", shape=shape))


def _matrix(folder: Path, name: str, shape: tuple[int, int]) -> sp.csr_array:
    """The kernels check no bounds. Plain reads check them here, and leave no pages mapped."""
    indptr = _array(folder / f"{name}.indptr", "<i4", (shape[0] + 1,))
    if indptr[0] or (indptr[1:] < indptr[:-1]).any():
        raise ValueError(f"{name}.indptr is out of order")
    data, indices = (
        _array(folder / f"{name}.{p}", CSR[p], (int(indptr[-1]),)) for p in ("data", "indices")
    )
    with (folder / f"{name}.indices").open("rb") as file:
        while len(part := np.fromfile(file, "<u4", _CHECKED_AT_ONCE)):
            if part.max() >= shape[1]:
                raise ValueError(f"{name}.indices is out of range")
    return sp.csr_array((data, indices, indptr), shape)
