"""To and from the graph objects of NetworkX and PyTorch Geometric."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import scipy.sparse as sp

from gcnkit.errors import unknown

if TYPE_CHECKING:
    from gcnkit.graph.core import Graph


def networkx_parts(
    graph: Any, weight: str | None, directed: bool, edge_attributes: Sequence[str]
) -> dict[str, Any]:
    """Return the arguments of `Graph.from_edges`. An edge without a weight has weight 1."""
    edges = list(graph.edges(data=True))
    if directed and not graph.is_directed():
        edges += [(target, source, data) for source, target, data in edges]
    names = {name for _, _, data in edges for name in data}
    for name in [*edge_attributes, *([weight] if weight not in (None, "weight") else [])]:
        if name not in names:
            raise unknown("edge attribute", name, sorted(names))
    is_weighted = weight in names and weight not in edge_attributes
    weights = pd.Series([data.get(weight, 1) for _, _, data in edges], name=weight)
    attributes = pd.DataFrame([data for _, _, data in edges], columns=list(edge_attributes))
    return {
        "source": [source for source, _, _ in edges],
        "target": [target for _, target, _ in edges],
        "weight": weights if is_weighted else None,
        "nodes": node_table(graph),
        "edge_attributes": attributes if edge_attributes else None,
    }


def networkx_union(graphs: Sequence[Any]) -> tuple[dict[str, Any], list[int]]:
    """Return the arguments of `Graph.from_edges` for many graphs as one, and their sizes.

    Every edge attribute but "weight" is kept, and direction if all the graphs have it.
    """
    nodes, edges, ends = list[dict[str, Any]](), list[dict[str, Any]](), list[tuple[int, int]]()
    for graph in graphs:
        places = {node: place for place, node in enumerate(graph, start=len(nodes))}
        nodes += (dict(_flattened(data)) for _, data in graph.nodes(data=True))
        for source, target, data in graph.edges(data=True):
            ends.append((places[source], places[target]))
            edges.append(dict(_flattened(data)))
    node_rows, edge_rows = (pd.DataFrame(r, dtype=object).convert_dtypes() for r in (nodes, edges))
    source, target = np.array(ends, np.int64).reshape(-1, 2).T
    parts = {
        "source": source,
        "target": target,
        "weight": edge_rows.pop("weight").fillna(1) if "weight" in edge_rows else None,
        "nodes": node_rows.rename_axis("id"),
        "directed": all(graph.is_directed() for graph in graphs),
        "edge_attributes": edge_rows if len(edge_rows.columns) else None,
    }
    return parts, list(map(len, graphs))


def pyg_union(graphs: Sequence[Any]) -> tuple[dict[str, Any], list[int]]:
    """Return what `networkx_union` does. Each graph's `y` is its label, and so is left out."""
    from torch_geometric.data import Batch

    sizes = [graph.num_nodes for graph in graphs]
    parts = pyg_parts(Batch.from_data_list(list(graphs)))
    return parts | {"nodes": parts["nodes"].iloc[:, :0]}, sizes


def node_table(graph: Any) -> pd.DataFrame:
    """Return a NetworkX graph's node attributes, with a column for each place of a vector."""
    rows = [dict(_flattened(data)) for _, data in graph.nodes(data=True)]
    ids = pd.Index(list(graph), tupleize_cols=False, name="id")
    return pd.DataFrame(rows, index=ids, dtype=object).convert_dtypes()


def _flattened(data: dict[Any, Any]) -> list[tuple[str, Any]]:
    cells = []
    for name, value in data.items():
        is_vector = isinstance(value, list | tuple | np.ndarray) and len(value) > 0
        if is_vector and all(isinstance(part, int | float | np.number) for part in value):
            cells += [(f"{name}_{place}", part) for place, part in enumerate(value)]
        elif not isinstance(value, dict):  # nested blocks hold drawing hints
            cells.append((str(name), value))
    return cells


def to_networkx(graph: Graph) -> Any:
    import networkx as nx

    result = nx.DiGraph() if graph.directed else nx.Graph()
    ids = graph.ids.tolist()
    for node, row in zip(ids, graph.nodes.to_dict("index").values(), strict=True):
        result.add_nodes_from([(node, {k: v for k, v in row.items() if v is not None and v == v})])
    entries = graph.adjacency.tocoo()
    ends = graph.ids[entries.row].tolist(), graph.ids[entries.col].tolist()
    result.add_weighted_edges_from(zip(*ends, entries.data.tolist(), strict=True))
    return result


def pyg_parts(data: Any) -> dict[str, Any]:
    """Return the arguments of `Graph.from_edges`."""
    columns = {
        name: value.numpy(force=True).reshape(-1)
        for name, value in data
        if (name == "y" or name.endswith("_mask")) and value.numel() == data.num_nodes
    }
    features = data.x
    if features is not None and "sparse" in str(features.layout):
        entries = features.detach().cpu().to_sparse_coo().coalesce()
        places = tuple(entries.indices().numpy())
        features = sp.csr_array((entries.values().numpy(), places), shape=entries.shape)
    attributes = data.edge_attr
    if attributes is not None:
        attributes = pd.DataFrame(attributes.numpy(force=True).reshape(data.num_edges, -1))
    return {
        "source": data.edge_index[0],
        "target": data.edge_index[1],
        "weight": data.edge_weight,
        "nodes": pd.DataFrame(columns, index=pd.RangeIndex(data.num_nodes, name="id")),
        "features": features,
        "edge_attributes": attributes,
    }


def to_pyg(graph: Graph) -> Any:
    import torch
    from torch_geometric.data import Data

    entries = graph.adjacency.tocoo()
    data = Data(edge_index=torch.tensor(np.vstack(entries.coords)).long(), num_nodes=graph.n_nodes)
    if graph.weighted:
        data.edge_weight = torch.tensor(entries.data)
    if (features := graph.features) is not None:
        data.x = torch.tensor(features.toarray() if sp.issparse(features) else features)
    for name, column in graph.nodes.select_dtypes(["number", "bool"]).items():
        values = column.to_numpy(np.float64, na_value=np.nan) if column.hasnans else column
        data[f"{name}_" if name in data else name] = torch.tensor(np.asarray(values))
    return data
