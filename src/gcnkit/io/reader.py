"""`read_graph`: one call for every format."""

import os
import warnings
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from gcnkit.errors import DataWarning, InputError, count, some
from gcnkit.graph import Graph
from gcnkit.graph.attributes import is_table, take_rows
from gcnkit.graph.core import NO_EDGES
from gcnkit.graph.ids import find, locate
from gcnkit.graph.triples import with_relation_nodes
from gcnkit.io import feature_files, mapped, networks, npz, tabular
from gcnkit.io.options import Column, Options
from gcnkit.io.parts import Parts
from gcnkit.io.source import format_suffix, reading
from gcnkit.io.table import load

Reader: TypeAlias = Callable[[Path, Options], Parts]

GRAPH_FORMATS: dict[str, Reader] = {**networks.FORMATS, ".npz": npz.read_npz}
FEATURE_FORMATS: dict[str, Reader] = {
    ".json": feature_files.read_feature_map,
    ".npy": feature_files.read_npy,
    ".npz": feature_files.read_npz_matrix,
}


def read_graph(
    edges: Any = None,
    nodes: Any = None,
    *,
    features: Any = None,
    labels: Any = None,
    directed: bool = False,
    id: Column | None = None,
    source: Column | None = None,
    dest: Column | None = None,
    weight: Column | bool | None = None,
    edge_attributes: Sequence[Column] | Column = (),
    relation: Column | None = None,
    bipartite: bool | None = None,
    header: bool | None = None,
    separator: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    onto: Graph | None = None,
) -> Graph:
    """Read a graph from files, or from pandas or Polars tables.

    Parameters
    ----------
    edges : an edge table (CSV, TSV, whitespace, Parquet, xlsx), or a whole graph (GraphML, GML,
        GEXF, Matrix Market, npz). Any file may be compressed. Or a folder that `convert` wrote,
        which is memory-mapped.
    nodes : a table with a row per node, which sets the nodes' order.
    features : another such table, a JSON map from node to feature ids, or an npy or npz matrix.
    labels : a table of ids and labels, for any part of the nodes.
    directed : keep the edges' direction.
    id, source, dest, weight : columns, by name or by number from 1, where the usual names do not
        find them. `weight=False` leaves weights out.
    edge_attributes : edge columns that the model should learn from.
    relation : the column that makes each edge an (entity, relation, entity) triple.
    bipartite : whether each end has ids of its own, so that user 1 is not item 1. Each id then
        starts with its column's name. By default, columns named like those that share ids do.
    header, separator, decimal, encoding : how text is laid out, where the guess is wrong.
    onto : a graph that these nodes and edges are added to.
    """
    if edges is None and nodes is None and features is None:
        raise InputError("There is nothing to read: give edges, a node table, or both.")
    if relation is not None:
        if edges is None or edge_attributes or directed or onto:
            raise InputError(
                "Triples need a whole edge table, without direction or other attributes."
            )
        edge_attributes = str(relation)
    options = Options.checked(
        id=id, source=source, dest=dest, weight=weight, header=header, separator=separator,
        edge_attributes=edge_attributes, bipartite=bipartite,
        directed=onto.directed if onto else directed, decimal=decimal, encoding=encoding,
    )  # fmt: skip
    if _is_path(edges) and mapped.is_mapped(Path(edges)):
        if features is not None or onto is not None or relation is not None:
            raise InputError(f"Only a table of nodes or labels can be added to the graph {edges}.")
        return _mapped_with(Path(edges), [t for t in (nodes, labels) if t is not None], options)
    parts, only_labelled = _read_parts(edges, nodes, features, labels, options, onto)
    with warnings.catch_warnings() if edges is None else nullcontext():
        if edges is None:  # nothing is amiss when no edges were offered
            warnings.filterwarnings("ignore", NO_EDGES, DataWarning)
        graph = (parts.joined_to(onto) if onto else parts).build(directed=options.directed)
    linked = graph.undirected.degrees > 0 if len(only_labelled) else None
    if linked is not None and len(lost := only_labelled[~linked[find(graph.ids, only_labelled)]]):
        raise InputError(f"The labels name {count(len(lost), 'unknown node')}: {some(lost)}.")
    if relation is not None:
        return with_relation_nodes(graph)
    return graph.with_repairs([r for r in graph.repairs if edges is not None or r != NO_EDGES])


def _mapped_with(folder: Path, tables: list[Any], options: Options) -> Graph:
    def more_columns(ids: pd.Index) -> pd.DataFrame:
        frames = [pd.DataFrame(index=range(len(ids)))]
        for file in tables:
            grid = load(file, options, "labels")
            with blaming(file):
                table = tabular.node_parts(grid, options, [pd.Series(ids)]).nodes
                assert table is not None
                rows = np.full(len(ids), -1)
                rows[locate(ids, table.index, "It")] = np.arange(len(table))
            frames.append(take_rows(table, rows).reset_index(drop=True))
        return pd.concat(frames, axis=1)

    graph = mapped.open_mapped(folder, more_columns if tables else None)
    if options.directed and not graph.directed:
        raise InputError(f"{folder} was converted without direction. Convert it again with it.")
    return graph


def _read_parts(
    edges: Any, nodes: Any, features: Any, labels: Any, options: Options, onto: Graph | None
) -> tuple[Parts, pd.Index]:
    """Return all the files as one set of parts, and the ids that only the labels have."""
    parts, grid = _read_as(edges, GRAPH_FORMATS, options), None
    if parts is None:
        parts, grid = Parts(), None if edges is None else load(edges, options, "edges")
    edge_cells = [] if grid is None else tabular.first_columns(grid)

    only_labelled = pd.Index([])
    for role, file in (("nodes", nodes), ("features", features), ("labels", labels)):
        if file is None:
            continue
        leads = role == "nodes" or parts.nodes is None
        more = _read_as(file, FEATURE_FORMATS, options)
        if more is None:
            table = load(file, options, role)
            with blaming(file):
                own = options if leads else replace(options, id=_if_named(options.id, table))
                more = tabular.node_parts(table, own, edge_cells)
        _match_numbering(parts, more)
        extra = parts.add_nodes(more, lead=leads)
        only_labelled = extra if role == "labels" and not leads else only_labelled

    if grid is not None:
        known = ([onto.ids] if onto else []) + ([] if parts.nodes is None else [parts.index])
        with blaming(edges):
            links = tabular.edge_parts(grid, options, known[0].append(known[1:]) if known else None)
        parts = replace(
            links,
            nodes=parts.nodes,
            features=parts.features,
            feature_names=parts.feature_names,
            notes=parts.notes + links.notes,
        )
    return parts, only_labelled


def is_graph_file(path: Path) -> bool:
    return format_suffix(path) in GRAPH_FORMATS


def _is_path(source: Any) -> bool:
    if isinstance(source, str | os.PathLike):
        return True
    if source is None or is_table(source):
        return False
    raise InputError(
        f"read_graph takes paths and tables, not {type(source).__name__}. See Graph, "
        "Graph.from_networkx and Graph.from_pyg."
    )


def blaming(source: Any) -> AbstractContextManager[None]:
    return reading(Path(source)) if _is_path(source) else nullcontext()


def _read_as(source: Any, formats: dict[str, Reader], options: Options) -> Parts | None:
    """Return the file's parts if it is in one of these formats."""
    if not _is_path(source) or (reader := formats.get(format_suffix(Path(source)))) is None:
        return None
    with reading(Path(source)):
        return reader(Path(source), options)


def _if_named(column: Column | None, table: Any) -> Column | None:
    """A further table shares the node table's id column only if it has one of that name."""
    names = table.names if hasattr(table, "names") else [c[0].as_py() for c in table.columns]
    return column if column in names and not str(column).isdecimal() else None


def _match_numbering(parts: Parts, more: Parts) -> None:
    """Give a matrix's numbered rows the ids of the table that comes with it."""
    if more.numbered and parts.nodes is not None:
        if len(more.index) != len(parts.index):
            raise InputError(
                f"The feature matrix has {len(more.index):,} rows, for {len(parts.index):,} nodes."
            )
        npz.renamed(more, parts.index)
    elif parts.numbered and (find(parts.index, more.index) < 0).any():
        from_one = pd.RangeIndex(1, len(parts.index) + 1)
        if (find(from_one, more.index) >= 0).all():
            npz.renamed(parts, from_one)
            parts.notes.append("Numbered the matrix's rows from 1, as the table does.")
        elif len(more.index) == len(parts.index):
            npz.renamed(parts, more.index)
            parts.notes.append("Took the table's rows to be in the order of the matrix's rows.")
        else:
            raise InputError(
                f"The table's ids ({some(more.index, 3)}) are not row numbers of the matrix, and "
                f"it has {len(more.index):,} rows where the matrix has {len(parts.index):,}."
            )
