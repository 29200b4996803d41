"""The graph that every other part of gcnkit reads."""

from __future__ import annotations

from collections.abc import Sequence
from copy import copy
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import scipy.sparse as sp

from gcnkit.arrays import Array, Matrix
from gcnkit.errors import InputError, count, shown, warn
from gcnkit.graph import interop
from gcnkit.graph.adjacency import build_adjacency, frozen, is_clean, require_size, row_sums
from gcnkit.graph.attributes import as_table, feature_matrix, is_table, take_rows, with_blank_rows
from gcnkit.graph.edges import checked_weights, only_sources, resolve_ends
from gcnkit.graph.ids import as_series, find, node_ids
from gcnkit.graph.summary import Summarised

NO_EDGES = "The graph has no edges, so only the nodes' features are used."


class EdgeTable(NamedTuple):
    """Edge attributes: one row for each edge as it was listed, with its ends' positions."""

    source: Array
    target: Array
    weight: Array | None
    attributes: pd.DataFrame


class Graph(Summarised):
    """Nodes, edges and what they carry, checked once and never changed.

    Parameters
    ----------
    adjacency : SciPy sparse or NumPy array of shape (n_nodes, n_nodes)
        Weights, zero or more. Rows are sources.
    features : array, sparse matrix or DataFrame with a row per node, optional
    ids : sequence of n_nodes distinct ids, default 0 to n_nodes - 1
    directed : bool
        If false, the graph is made symmetric and the larger of two weights counts.
    nodes : DataFrame with a row per node, optional
        Named columns of any kind, beside a feature matrix. Labels may be among them.
    """

    _sources: Array | None = None
    folder: Path | None = None
    """Where the arrays are mapped from, for a graph that `convert` wrote."""

    def __init__(
        self,
        adjacency: Any,
        features: Any = None,
        ids: Any = None,
        directed: bool = False,
        *,
        nodes: Any = None,
        feature_names: Sequence[str] | None = None,
    ) -> None:
        links = _square_matrix(adjacency)
        if is_table(features) and nodes is None:
            features, nodes = None, features
        table = None if nodes is None else as_table(nodes, "The node table")
        if ids is None:
            ids = pd.RangeIndex(links.shape[0]) if table is None else table.index
        ids = node_ids(ids)
        for what, part in (("ids", ids), ("rows in the node table", table)):
            if part is not None and len(part) != links.shape[0]:
                raise InputError(f"There are {len(part):,} {what} for {links.shape[0]:,} nodes.")
        if table is not None and not isinstance(table.index, pd.RangeIndex):
            rows = find(node_ids(table.index), ids)
            table = table.iloc[rows] if (rows >= 0).all() else table

        repairs: list[str] = []
        with np.errstate(over="ignore"):
            clean = frozen(links)
        if not is_clean(clean, directed=directed):
            entries = links.tocoo()
            weight = checked_weights(
                pd.Series(entries.data, name="adjacency"),
                lambda k: f"the edge {shown(ids[entries.row[k]])} - {shown(ids[entries.col[k]])}",
            )
            clean, repairs = build_adjacency(
                entries.row, entries.col, weight, len(ids), directed=directed
            )
        features = None if features is None else feature_matrix(features, ids)
        self._assemble(clean, ids, directed, table, features, feature_names, None, repairs)

    @classmethod
    def from_edges(
        cls,
        source: Any,
        target: Any,
        weight: Any = None,
        nodes: Any = None,
        directed: bool = False,
        *,
        features: Any = None,
        feature_names: Sequence[str] | None = None,
        edge_attributes: Any = None,
    ) -> Graph:
        """Build a graph from two columns of ids.

        `nodes` is a DataFrame indexed by id (or with a column named "id"), and sets the order of
        the nodes. `features` is a matrix with a row for each of its rows. `edge_attributes` is a
        DataFrame with a row for each edge.
        """
        table = None if nodes is None else _indexed_by_id(as_table(nodes, "The node table"))
        known = None if table is None else node_ids(table.index)
        *ends, ids, repairs = resolve_ends(source, target, known)
        n_listed = len(ends[0])
        if weight is not None:
            weight = _one_per_edge(as_series(weight, "weight"), n_listed, "weights")
            weight = checked_weights(
                weight,
                lambda k: f"data row {k + 1} ({shown(ids[ends[0][k]])} - {shown(ids[ends[1][k]])})",
            )
        links, merges = build_adjacency(ends[0], ends[1], weight, len(ids), directed=directed)
        if features is not None:
            features = feature_matrix(features, ids if known is None else known)
            features = with_blank_rows(features, len(ids))
        if table is not None and len(table) < len(ids):
            table = take_rows(table, range(len(ids)))
        edges = None
        if edge_attributes is not None:
            attributes = as_table(edge_attributes, "The edge attributes").reset_index(drop=True)
            edges = EdgeTable(ends[0], ends[1], weight, _one_per_edge(attributes, n_listed, "rows"))
        graph = cls.__new__(cls)
        graph._assemble(
            links, ids, directed, table, features, feature_names, edges, repairs + merges
        )
        graph._sources = only_sources(ends[0], ends[1], len(ids))
        return graph

    @classmethod
    def from_networkx(
        cls,
        graph: Any,
        *,
        weight: str | None = "weight",
        directed: bool = False,
        edge_attributes: Sequence[str] = (),
    ) -> Graph:
        """Build a graph from a NetworkX one. Node attributes become the node table."""
        parts = interop.networkx_parts(graph, weight, directed, edge_attributes)
        return cls.from_edges(**parts, directed=directed)

    @classmethod
    def from_pyg(cls, data: Any, *, directed: bool = False) -> Graph:
        """Build a graph from a PyTorch Geometric `Data`. Its `y` and masks become columns."""
        return cls.from_edges(**interop.pyg_parts(data), directed=directed)

    def to_networkx(self) -> Any:
        """Return a NetworkX graph, with the node table's columns as node attributes."""
        return interop.to_networkx(self)

    def to_pyg(self) -> Any:
        """Return a PyTorch Geometric `Data`, with the feature matrix and the numeric columns."""
        return interop.to_pyg(self)

    def to_scipy(self) -> sp.csr_array:
        """Return a copy of the adjacency that may be changed."""
        return self._adjacency.copy()

    def _assemble(
        self,
        links: sp.csr_array,
        ids: pd.Index,
        directed: bool,
        table: pd.DataFrame | None,
        features: Matrix | None,
        feature_names: Sequence[str] | None,
        edges: EdgeTable | None,
        repairs: list[str] | None,
    ) -> None:
        if not len(ids):
            raise InputError("The graph has no nodes: there are no edges and no node rows.")
        if repairs is not None and not links.nnz:
            repairs.append(warn(NO_EDGES))
        if features is not None and not features.shape[1]:
            features = None
        if features is not None:
            (features.data if sp.issparse(features) else features).flags.writeable = False
        width = 0 if features is None else features.shape[1]
        if feature_names is not None and len(feature_names) != width:
            raise InputError(f"{count(len(feature_names), 'name')} do not fit the features.")
        self._adjacency, self._ids, self._directed = links, ids, bool(directed)
        self._table = pd.DataFrame(index=ids) if table is None else table.set_axis(ids)
        self._features, self._edges, self._repairs = features, edges, tuple(repairs or ())
        self._feature_names = None if feature_names is None else tuple(map(str, feature_names))

    @property
    def adjacency(self) -> sp.csr_array:
        """The read-only float32 weights, without self-loops. Rows are sources."""
        return self._adjacency

    @property
    def ids(self) -> pd.Index:
        """The nodes' ids, in the order of every array that gcnkit takes or returns."""
        return self._ids

    @property
    def directed(self) -> bool:
        return self._directed

    @property
    def n_nodes(self) -> int:
        return len(self._ids)

    @property
    def n_edges(self) -> int:
        """The number of edges; an undirected one counts once."""
        return int(self._adjacency.nnz) // (1 if self._directed else 2)

    @property
    def nodes(self) -> pd.DataFrame:
        """The node table, indexed by id. It may have no columns."""
        return self._table.copy(deep=False)

    @property
    def features(self) -> Matrix | None:
        """The read-only float32 feature matrix, dense or CSR, if one was given."""
        return self._features

    @property
    def feature_names(self) -> tuple[str, ...] | None:
        return self._feature_names

    @property
    def edges(self) -> EdgeTable | None:
        """The edge attributes, if any were given."""
        return self._edges

    @property
    def sources(self) -> Array | None:
        """A mask of the nodes that edges were listed from, if no edge was listed to one of them.

        That is how a list of users and their items looks.
        """
        return self._sources

    @property
    def repairs(self) -> tuple[str, ...]:
        """A sentence for each kind of change that was made to the input."""
        return self._repairs

    def with_repairs(self, repairs: Sequence[str]) -> Graph:
        """Return the same graph, with another list of repairs."""
        graph = copy(self)
        graph._repairs = tuple(repairs)
        return graph

    @cached_property
    def weighted(self) -> bool:
        return bool((self._adjacency.data != 1).any())

    @cached_property
    def has_blank_features(self) -> bool:
        if (features := self._features) is None:
            return False
        return bool(np.isnan((features.data if sp.issparse(features) else features).min(initial=0)))

    @cached_property
    def degrees(self) -> Array:
        """The sum of the weights that leave each node, in float64."""
        links = self._adjacency
        if not self.weighted:
            return np.asarray(np.diff(links.indptr), np.float64)
        return row_sums(links)

    @property
    def reversed(self) -> Graph:
        """The structure alone, with every edge turned round."""
        return self._reversed if self._directed else self

    @property
    def undirected(self) -> Graph:
        """The structure alone, made symmetric."""
        return self._undirected if self._directed else self

    @property
    def with_edge_nodes(self) -> Graph:
        """The structure in which each edge with attributes is a node between its two ends.

        The real nodes come first. Without edge attributes, this is the graph itself.
        """
        return self if self._edges is None else self._bipartite

    @cached_property
    def _reversed(self) -> Graph:
        return self.from_clean(self._adjacency.T.tocsr(), directed=True)

    @cached_property
    def _undirected(self) -> Graph:
        return self.from_clean(self._adjacency.maximum(self._adjacency.T), directed=False)

    @cached_property
    def _bipartite(self) -> Graph:
        assert self._edges is not None
        source, target, weight, _ = self._edges
        middle = self.n_nodes + np.arange(len(source))
        links, _ = build_adjacency(
            np.concatenate([source, middle]),
            np.concatenate([middle, target]),
            None if weight is None else np.tile(weight, 2),
            self.n_nodes + len(middle),
            directed=self._directed,
        )
        return self.from_clean(links, directed=self._directed)

    @classmethod
    def from_clean(
        cls,
        links: sp.csr_array,
        *,
        directed: bool = False,
        ids: pd.Index | None = None,
        nodes: pd.DataFrame | None = None,
        features: Matrix | None = None,
        feature_names: Sequence[str] | None = None,
        edges: EdgeTable | None = None,
    ) -> Graph:
        """Put together parts that are known to follow every rule, without checking them."""
        graph, ids = cls.__new__(cls), pd.RangeIndex(links.shape[0]) if ids is None else ids
        graph._assemble(frozen(links), ids, directed, nodes, features, feature_names, edges, None)
        return graph

    @classmethod
    def from_mapped(
        cls, folder: Path, matrices: dict[str, sp.csr_array], facts: dict[str, Any], **parts: Any
    ) -> Graph:
        """Put checked, read-only arrays together without a copy, or a pass over any of them.

        A directed graph's `matrices` include "reversed" and "undirected".
        """
        graphs = {name: cls.__new__(cls) for name in matrices}
        for name, graph in graphs.items():
            is_directed = facts["directed"] and name != "undirected"
            own = parts if name == "edges" else {"ids": pd.RangeIndex(len(parts["ids"]))}
            carried = (own.get(key) for key in ("nodes", "features", "feature_names"))
            graph._assemble(matrices[name], own["ids"], is_directed, *carried, None, None)  # type: ignore[call-arg]
            graph.weighted, graph.folder = facts["weighted"], folder
        graph = graphs.pop("edges")
        graph.has_blank_features = facts["has_blank_features"]
        vars(graph).update({f"_{name}": other for name, other in graphs.items()})
        if graphs:
            vars(graphs["reversed"])["_reversed"] = copy(graph)
        return graph.with_repairs(facts["repairs"])

    def unlinked(self, rows: Array | slice) -> Graph:
        """Return some of the nodes with what they carry, and no edges."""
        ids, features = self._ids[rows], None if self._features is None else self._features[rows]
        return self.from_clean(
            sp.csr_array((len(ids), len(ids))), ids=ids, nodes=self._table.iloc[rows],
            features=features, feature_names=self._feature_names,
        )  # fmt: skip

    def __deepcopy__(self, _: object) -> Graph:
        return self

    def _summary(self) -> tuple[str, dict[str, str], Sequence[str]]:
        return "Graph", self.facts(), self._repairs

    def facts(self) -> dict[str, str]:
        """Return the graph's size and contents in words."""
        kind = "directed " * self._directed + "weighted " * self.weighted
        facts = {"size": f"{count(self.n_nodes, 'node')}, {count(self.n_edges, kind + 'edge')}"}
        if self._features is not None:
            storage = "sparse" if sp.issparse(self._features) else "dense"
            facts["features"] = count(self._features.shape[1], f"{storage} feature")
        if len(self._table.columns):
            facts["node table"] = _describe_columns(self._table, "column")
        if self._edges is not None:
            facts["edge attributes"] = _describe_columns(self._edges.attributes, "edge attribute")
        return facts


def require_graph(graph: Any) -> Graph:
    if not isinstance(graph, Graph):
        raise InputError(
            f"Expected a gcnkit Graph, not {type(graph).__name__}. Make one with read_graph, "
            "Graph(adjacency), Graph.from_edges, Graph.from_networkx or Graph.from_pyg."
        )
    return graph


def _describe_columns(table: pd.DataFrame, noun: str) -> str:
    names = ", ".join(table.columns[:6]) + (", ..." if table.shape[1] > 6 else "")
    return f"{count(table.shape[1], noun)} ({names})"


def _square_matrix(adjacency: Any) -> Any:
    try:
        links = adjacency if sp.issparse(adjacency) else np.asarray(adjacency, np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(
            "The adjacency must be a SciPy or NumPy matrix of numbers. For other input, see "
            "Graph.from_edges, Graph.from_networkx, Graph.from_pyg and read_graph."
        ) from error
    if links.ndim != 2 or links.shape[0] != links.shape[1] or links.dtype.kind == "c":
        raise InputError(
            f"The adjacency must be a real, square matrix, but has shape {links.shape}. "
            "For a list of edges, use Graph.from_edges."
        )
    require_size(links.shape[0] + getattr(links, "nnz", 0))
    return sp.csr_array(links)


def _indexed_by_id(table: pd.DataFrame) -> pd.DataFrame:
    """Use an "id" column where the index only counts rows, as a Polars table's does."""
    counts_rows = table.index.name is None and isinstance(table.index, pd.RangeIndex)
    names = [name for name in table.columns if name.lower() == "id"]
    return table.set_index(names[0]) if counts_rows and names else table


def _one_per_edge(values: Any, n_edges: int, what: str) -> Any:
    if len(values) != n_edges:
        raise InputError(f"There are {len(values):,} {what} for {count(n_edges, 'edge')}.")
    return values
