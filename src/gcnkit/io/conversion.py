"""`convert`: files of any size to the on-disk graph."""

import os
import tempfile
from collections import defaultdict
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.feather
import scipy.sparse as sp

from gcnkit.arrays import Array
from gcnkit.errors import InputError, count, some
from gcnkit.files import PathLike
from gcnkit.graph import Graph
from gcnkit.graph.attributes import feature_matrix, take_rows
from gcnkit.graph.ids import find, node_ids
from gcnkit.io import mapped, tabular
from gcnkit.io.blocks import each_block, first_block
from gcnkit.io.edge_piles import EdgeStore
from gcnkit.io.names import IDS, find_usual
from gcnkit.io.options import Options
from gcnkit.io.parts import stacked, union
from gcnkit.io.reader import FEATURE_FORMATS, is_graph_file, read_graph
from gcnkit.io.source import format_suffix, reading
from gcnkit.io.table import Table

_CHUNK_VALUES = 1 << 23


def convert(
    edges: Any,
    out: PathLike,
    nodes: Any = None,
    *,
    features: Any = None,
    labels: Any = None,
    **options: Any,
) -> Graph:
    """Write the folder `out`, which `read_graph` opens memory-mapped, and return that graph.

    The arguments are those of `read_graph`, and any table may be a folder of shards. Files of
    tables and an npy matrix are streamed; all else, such as a `Graph`, passes through memory.
    """
    out, given = Path(out), {"nodes": nodes, "features": features, "labels": labels}
    tables = {role: table for role, table in given.items() if table is not None}
    if isinstance(edges, Graph) and (tables or options):
        raise InputError(f"A Graph is converted as it is, without {some([*tables, *options])}.")
    if out.exists() and not (out.is_dir() and (mapped.is_mapped(out) or not any(out.iterdir()))):
        raise InputError(f"{out} exists, and is no graph that convert wrote. Choose another name.")
    if out.is_dir() and (others := [f.name for f in out.iterdir() if not mapped.owns(f)]):
        raise InputError(f"Replacing {out} would delete {some(others)}. Choose another name.")
    has_attributes = isinstance(edges, Graph) and edges.edges
    if has_attributes or options.get("edge_attributes") or options.get("relation"):
        raise InputError("An on-disk graph holds no edge attributes or relations.")
    out.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=out.parent, prefix=".gcnkit-") as scratch:
        (folder := Path(scratch, "graph")).mkdir()
        if isinstance(edges, Graph):
            _write_whole(edges, folder)
        elif _can_stream(edges, tables):
            files = {role: Path(file) for role, file in tables.items()}
            _stream(Path(edges), files, Options.checked(**options), Path(scratch), folder)
        else:
            _write_whole(read_graph(edges, **tables, **options), folder)
        if out.exists():
            out.rename(Path(scratch, "old"))
        folder.rename(out)
    return mapped.open_mapped(out)


def _can_stream(edges: Any, tables: dict[str, Any]) -> bool:
    if not all(isinstance(source, str | os.PathLike) for source in (edges, *tables.values())):
        return False
    matrices = [f for f in map(Path, tables.values()) if format_suffix(f) in FEATURE_FORMATS]
    return not is_graph_file(Path(edges)) and all(f.suffix.lower() == ".npy" for f in matrices)


def _write_whole(graph: Graph, folder: Path) -> None:
    sides = graph, graph.reversed, graph.undirected
    matrices = dict(
        zip(
            mapped.matrix_names(directed=graph.directed), (g.adjacency for g in sides), strict=False
        )
    )
    if (features := graph.features) is not None and sp.issparse(features):
        matrices["features"] = features
    elif features is not None:
        features.astype("<f4", copy=False).tofile(folder / "features.data")
    for name, matrix in matrices.items():
        for part, kind in mapped.CSR.items():
            getattr(matrix, part).astype(kind, copy=False).tofile(folder / f"{name}.{part}")
    for number, (_, column) in enumerate(graph.nodes.items()):
        mapped.write_column(column, folder / f"{number}.arrow")
    mapped.write_manifest(
        folder, graph.ids, directed=graph.directed, weighted=graph.weighted, repairs=graph.repairs,
        columns=list(graph.nodes), n_features=0 if features is None else features.shape[1],
        has_sparse_features="features" in matrices, has_blank_features=graph.has_blank_features,
        feature_names=graph.feature_names,
    )  # fmt: skip


class _NodeStore:
    """Keeps a node table's blocks on disk, and gives back one whole column at a time."""

    def __init__(self, path: Path, options: Options, edge_cells: list[Any]) -> None:
        self._path, self._options, self._edge_cells = path, options, edge_cells
        self._spans = defaultdict[str, list[tuple[int, int]]](list)
        self._ids: list[pd.Series] = []
        self.names: list[str] = []
        self.notes: list[str] = []

    def add(self, table: Table) -> None:
        if self._options.id is None and (usual := find_usual(table.names, IDS[:5])):
            # One block has too few of the edges' ids to be recognised by them.
            self._options = replace(self._options, id=usual)
        parts = tabular.node_parts(table, self._options, self._edge_cells)
        assert parts.nodes is not None
        if not self._ids:
            self.names, self.notes = list(parts.nodes), parts.notes
            self._options = replace(self._options, id=parts.index.name)
        if odd := {n for n in set(self.names) ^ set(parts.nodes) if not n.startswith("unnamed ")}:
            raise InputError(f"Only some of the shards have the column {some(sorted(odd))}.")
        with self._path.open("ab") as file:
            for name, column in parts.nodes.reindex(columns=self.names).items():
                start, cells = file.tell(), column.reset_index(drop=True).to_frame("cells")
                pyarrow.feather.write_feather(cells, file, "uncompressed")
                self._spans[name].append((start, file.tell()))
        self._ids.append(pd.Series(parts.index))

    def ids(self) -> pd.Index:
        return node_ids(stacked(self._ids))

    def column(self, name: str) -> pd.Series:
        with pa.memory_map(str(self._path)) as file:
            stored = file.read_buffer()
        blocks = (pa.ipc.open_file(stored[start:stop]) for start, stop in self._spans[name])
        return stacked([block.read_pandas()["cells"] for block in blocks]).rename(name)


def _stream(
    edges: Path, files: dict[str, Path], options: Options, scratch: Path, folder: Path
) -> None:
    edge_cells, stores, matrix = (
        tabular.first_columns(first_block(edges, options, "edges")),
        dict[str, _NodeStore](),
        None,
    )
    for role, path in files.items():
        if path.suffix.lower() == ".npy":
            with reading(path):
                matrix = np.load(path, "r", allow_pickle=False)
            continue
        own = options if not stores else replace(options, id=None)
        stores[role] = _NodeStore(scratch / role, own, edge_cells)
        each_block(
            path, own, role, partial(tabular.node_table, edge_cells=edge_cells), stores[role].add
        )
    indexes = {role: store.ids() for role, store in stores.items()}
    known = None if matrix is None or indexes.keys() - {"labels"} else pd.RangeIndex(len(matrix))
    for role, index in indexes.items():
        if role != "labels" or known is None:
            known = index if known is None else union(known, index)
    if matrix is not None and known is not None and len(matrix) != len(known):
        raise InputError(f"The feature matrix has {len(matrix):,} rows, for {len(known):,} nodes.")

    store = EdgeStore(scratch, options, known)
    each_block(edges, options, "edges", partial(tabular.edge_table, known=known), store.add)
    if not len(ids := store.all_ids()):
        raise InputError("The graph has no nodes: there are no edges and no node rows.")
    if "labels" in indexes and len(lost := indexes["labels"][find(ids, indexes["labels"]) < 0]):
        raise InputError(f"The labels name {count(len(lost), 'unknown node')}: {some(lost)}.")
    is_weighted = store.write(ids, folder)

    homes = {name: role for role, table in stores.items() for name in table.names}
    rows = {
        role: None if index.equals(ids) else find(index, ids) for role, index in indexes.items()
    }
    for number, (name, role) in enumerate(homes.items()):
        column = stores[role].column(name)
        column = column if rows[role] is None else take_rows(column.to_frame(), rows[role])[name]
        mapped.write_column(column, folder / f"{number}.arrow")
    has_blanks = matrix is not None and _copy_matrix(matrix, ids, folder / "features.data")
    mapped.write_manifest(
        folder, ids, directed=options.directed, weighted=is_weighted, columns=list(homes),
        repairs=[*(note for table in stores.values() for note in table.notes), *store.notes],
        n_features=0 if matrix is None else matrix[0].size, has_sparse_features=False,
        has_blank_features=has_blanks, feature_names=None,
    )  # fmt: skip


def _copy_matrix(matrix: Array, ids: pd.Index, path: Path) -> bool:
    """Write float32 rows, and blank ones for the nodes beyond them. Tell whether any is blank."""
    step, has_blanks = 1 + _CHUNK_VALUES // matrix[0].size, len(ids) > len(matrix)
    with path.open("wb") as file:
        for start in range(0, len(matrix), step):
            rows = matrix[start : start + step]
            rows = feature_matrix(rows, ids[start : start + len(rows)])
            has_blanks = has_blanks or bool(np.isnan(rows.min()))
            rows.astype("<f4", copy=False).tofile(file)
        np.full((len(ids) - len(matrix), matrix[0].size), np.nan, "<f4").tofile(file)
    return has_blanks
