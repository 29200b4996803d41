"""`read_graphs`, and the other forms that a list of graphs can take."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from gcnkit.arrays import Array
from gcnkit.errors import InputError, some
from gcnkit.graph import Graph, Graphs, interop
from gcnkit.graph.attributes import fold, is_table
from gcnkit.graph.cells import is_number
from gcnkit.graph.ids import as_index, blank_ids, find, node_ids
from gcnkit.io import tabular, tu
from gcnkit.io.molecules import from_smiles
from gcnkit.io.names import find_usual
from gcnkit.io.options import Column, Options
from gcnkit.io.reader import blaming
from gcnkit.io.table import Table, find_column, load, name_columns

_GRAPHS = (
    "graphid", "graph", "gid", "graphindex", "graphidx", "moleculeid", "molid", "molecule", "mol",
    "compoundid", "compound", "batch",
)  # fmt: skip
_LABELS = ("label", "labels", "class", "target", "y")


def read_graphs(
    graphs: Any,
    nodes: Any = None,
    *,
    labels: Any = None,
    target: Column | None = None,
    graph_id: Column | None = None,
    smiles: Column | None = None,
    **reading: Any,
) -> tuple[Graphs, Array | None]:
    """Read many graphs, and return them with their labels, or with None if they have none.

    Parameters
    ----------
    graphs : a TU folder or zip, a table with a column of SMILES, or a table of edges.
    nodes : beside edges, a table with a row for each node. At least one of the two tables has a
        column of graph ids; if both do, node ids need to be distinct only within a graph.
    labels : a table with a row for each graph, which sets their order.
    target : the column of labels, if there are several and none has a usual name such as "label".
    graph_id, smiles : columns, where the usual names do not find them.
    reading : the options of `read_graph` for columns, direction and layout. Edge columns other
        than the ends and weights are attributes, unless `edge_attributes` names some.
    """
    options = Options.checked(**reading)
    if isinstance(graphs, str | os.PathLike) and tu.is_tu(Path(graphs)):
        found = tu.read_tu(Path(graphs), directed=options.directed)
    else:
        table = named_table(graphs, options, "edges")
        usual = next((name for name in table.names if "smiles" in fold(name)), None)
        with blaming(graphs):
            column = usual if smiles is None else find_column(table.names, smiles)
        if column is not None:
            with blaming(graphs):
                found = _molecules(table, column, graph_id)
        else:
            node_table = None if nodes is None else named_table(nodes, options, "nodes")
            found = _from_tables(table, node_table, graph_id, target, options)
    if labels is not None:
        with blaming(labels):
            found = _with_labels(found, named_table(labels, options, "labels"), graph_id)
    name = label_column(found.table, target)
    return found, None if name is None else found.table[name].to_numpy(na_value=np.nan)


def named_table(source: Any, options: Options, role: str) -> Table:
    """Return a table whose first row is a header unless it holds numbers alone."""
    grid = load(source, options, role)
    with blaming(source):
        return name_columns(grid, options, lambda first: not all(map(is_number, first)))


def label_column(table: pd.DataFrame, target: Column | None) -> str | None:
    names = list(table.columns)
    if target is not None:
        return find_column(names, target, "column of labels")
    return names[0] if len(names) == 1 else find_usual(names, _LABELS)


def _molecules(table: Table, smiles: str, graph_id: Column | None) -> Graphs:
    """Molecules are numbered by row, unless `graph_id` names their ids."""
    column = None if graph_id is None else find_column(table.names, graph_id)
    others = table.frame([name for name in table.names if name not in (smiles, column)])
    ids = others.index if column is None else node_ids(_ids(table, column))
    return from_smiles(table.values(smiles), others.set_axis(ids))


def _graph_column(table: Table, wanted: Column | None, more: tuple[str, ...] = ()) -> str | None:
    if wanted is None:
        return find_usual(table.names, _GRAPHS + more)
    try:
        return find_column(table.names, wanted)
    except InputError:
        return None


def _ids(table: Table, name: str) -> pd.Index:
    _, codes, values = table.ids(name)
    return pd.Index(
        pd.Series(values).reindex(codes) if (codes < 0).any() else values[codes], name=name
    )


def _take_graph_ids(table: Table | None, wanted: Column | None) -> pd.Index | None:
    if table is None or (name := _graph_column(table, wanted)) is None:
        return None
    if (blank := blank_ids(ids := _ids(table, name))).any():
        raise InputError(f"Column {name!r} is blank in data row {blank.argmax() + 1}.")
    del table.columns[name]
    return ids


def _take_column(table: Table, name: str) -> pd.Series:
    values = table.values(name)
    del table.columns[name]
    return values


def _qualified(graph_ids: pd.Index, table: Table, name: str) -> pd.Series:
    """Return ids that are distinct across graphs."""
    ids = _ids(table, name)
    return pd.Series(
        (
            graph_ids.astype(str)
            + ": "
            + ids.astype(str).str.replace(r"^(\d+)\.0$", r"\1", regex=True)
        ).where(~blank_ids(ids)),
        name=name,
    )


def _from_tables(
    edges: Table,
    nodes: Table | None,
    graph_id: Column | None,
    target: Column | None,
    options: Options,
) -> Graphs:
    options = options.by_name(edges.names, nodes.names if nodes else [])
    edge_owners, node_owners = (_take_graph_ids(table, graph_id) for table in (edges, nodes))
    if edge_owners is None and node_owners is None:
        raise InputError(
            f"No column says which graph a row is in, or holds SMILES: {some(edges.names, 8)}. "
            "Name one with the `graph_id` or `smiles` option."
        )
    ends = tabular.end_columns(edges, options)
    options = replace(options, source=ends[0], dest=ends[1])
    if edge_owners is not None and (nodes is None or node_owners is not None):
        edges.columns |= {name: _qualified(edge_owners, edges, name) for name in ends}
        if nodes is not None and node_owners is not None:
            options = replace(options, id=tabular.id_column(nodes, options.id, []))
            nodes.columns[str(options.id)] = _qualified(node_owners, nodes, str(options.id))
    labels = [
        (owners, _take_column(table, name))
        for owners, table in ((node_owners, nodes), (edge_owners, edges))
        if table and owners is not None and target is not None
        for name in table.names
        if fold(name) == fold(target) and name not in ends
    ]
    if not options.edge_attributes:
        weight = tabular.weight_column(edges, edges.names, options.weight)
        others = [
            n for n in edges.names if n not in (*ends, weight) and not n.startswith("unnamed ")
        ]
        options = replace(options, edge_attributes=others)

    listed = (
        None if nodes is None else tabular.node_parts(nodes, options, tabular.first_columns(edges))
    )
    parts = tabular.edge_parts(edges, options, listed and listed.index)
    if listed is not None:
        parts.nodes, parts.notes = listed.nodes, listed.notes + parts.notes
    graph = parts.build(directed=options.directed)

    given = [(node_owners, listed.index)] if listed and node_owners is not None else []
    if edge_owners is not None:
        given += [(edge_owners, end.values[end.codes]) for end in (parts.source, parts.target)]
    codes, ids = pd.factorize(_alike([owners for owners, _ in given]))
    owners = np.full(graph.n_nodes, -1)
    owners[np.concatenate([find(graph.ids, members) for _, members in given])[::-1]] = codes[::-1]
    if (owners < 0).any():
        raise InputError(f"No row says which graph has the node {some(graph.ids[owners < 0], 1)}.")
    table = pd.DataFrame(index=as_index(ids))
    for label_owners, values in labels[:1]:
        table[values.name] = _one_label_each(values, find(table.index, label_owners), table.index)
    return Graphs.split(graph, owners, table, graph.ids)


def _alike(ids: Sequence[pd.Index]) -> pd.Index:
    if len({part.dtype for part in ids if len(part)}) > 1:
        ids = [part.astype(str) for part in ids]
    return ids[0].append([part for part in ids[1:] if len(part)])


def _one_label_each(values: pd.Series, rows: Array, ids: pd.Index) -> Any:
    groups = values.groupby(rows)
    if (varies := groups.nunique() > 1).any():
        raise InputError(
            f"Column {values.name!r} varies within the graph {some(ids[[varies.idxmax()]])}, "
            "and a graph has one label."
        )
    return groups.first().reindex(range(len(ids))).array


def _with_labels(graphs: Graphs, labels: Table, graph_id: Column | None) -> Graphs:
    """Return the graphs in the order of the table's rows, followed by those that it lacks."""
    column = _graph_column(labels, graph_id, ("id", "name")) or labels.names[0]
    if len(labels.names) < 2:
        raise InputError(
            f"It needs a column of graph ids and one of labels, but has {column!r} alone."
        )
    ids = node_ids(_ids(labels, column))
    if (rows := find(graphs.ids, ids)).min(initial=0) < 0:
        raise InputError(
            f"The labels name graphs that have no nodes: {some(ids[rows < 0])}. The graphs' ids "
            f"look like {some(graphs.ids, 3)}."
        )
    order = np.append(rows, np.setdiff1d(np.arange(len(graphs)), rows))
    table = labels.frame([name for name in labels.names if name != column]).convert_dtypes()
    table = table.reindex(range(len(order))).set_axis(graphs.ids[order])
    ordered = graphs[order]
    return replace(ordered, table=table, union=ordered.union.with_repairs(graphs.union.repairs))  # type: ignore[no-any-return]


def as_graphs(graphs: Any) -> Graphs:
    """Return `Graphs`, given a list of `Graph`s, NetworkX graphs, PyG `Data` or SMILES."""
    if isinstance(graphs, Graphs):
        return graphs
    is_one = isinstance(graphs, Graph | str) or hasattr(graphs, "adj") or is_table(graphs)
    items = [] if is_one or not np.iterable(graphs) else list(graphs)
    numbered = pd.DataFrame(index=range(len(items)))
    if items and all(isinstance(item, Graph) for item in items):
        return Graphs.joined(items)
    if any(isinstance(item, str) for item in items):
        return from_smiles(items, numbered)
    for mark, union_parts in (("edge_index", interop.pyg_union), ("adj", interop.networkx_union)):
        if items and all(hasattr(item, mark) for item in items):
            parts, sizes = union_parts(items)
            return Graphs.split(
                Graph.from_edges(**parts), np.arange(len(items)).repeat(sizes), numbered
            )
    kinds = some(dict.fromkeys(type(item).__name__ for item in items)) or "nothing"
    what = f"a list of {kinds}" if items or isinstance(graphs, list) else type(graphs).__name__
    raise InputError(
        f"Expected a list of Graphs, NetworkX graphs, PyG Data or SMILES, all of one kind, "
        f"not {what}. For files and tables, see read_graphs."
    )
