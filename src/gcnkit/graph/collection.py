"""Many graphs, held as one whose adjacency is block-diagonal."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp

from gcnkit.arrays import Array, ranges
from gcnkit.errors import InputError, count, shown, some
from gcnkit.graph.adjacency import require_size
from gcnkit.graph.attributes import by_name
from gcnkit.graph.core import EdgeTable, Graph
from gcnkit.graph.summary import Summarised


@dataclass(frozen=True, eq=False, repr=False)
class Graphs(Summarised, Sequence[Graph]):
    """A read-only list of graphs. A position gives a `Graph`; a slice or an array gives `Graphs`.

    Graph k holds the nodes `starts[k]` to `starts[k + 1]` of `union`. `table` has a row for each
    graph, indexed by its id, and `node_ids` has each node's id within its graph.
    """

    union: Graph
    starts: Array
    table: pd.DataFrame
    node_ids: pd.Index | None = None

    @classmethod
    def split(
        cls, graph: Graph, owners: Array, table: pd.DataFrame, node_ids: pd.Index | None = None
    ) -> Graphs:
        """Cut a graph into its parts, given the row of `table` that each node belongs to."""
        links, sizes = graph.adjacency, np.bincount(owners, minlength=len(table))
        if not sizes.all():
            raise InputError(f"The graph {some(table.index[sizes == 0], 1)} has no nodes.")
        if (crossing := owners.repeat(np.diff(links.indptr)) != owners[links.indices]).any():
            entry = crossing.argmax()
            ends = [np.searchsorted(links.indptr, entry, "right") - 1, links.indices[entry]]
            raise InputError(
                f"The edge {' - '.join(map(shown, graph.ids[ends]))} joins two graphs, "
                f"{some(table.index[owners[ends]])}. Each edge must stay within one."
            )
        order = np.argsort(owners, kind="stable")
        position, edges = np.argsort(order).astype(np.int32), graph.edges
        if edges is not None:
            edges = _edge_rows(edges, np.argsort(owners[edges.source], kind="stable"))
            edges = edges._replace(source=position[edges.source], target=position[edges.target])
        if (np.diff(owners) < 0).any():
            links = links[order][:, order].sorted_indices()
        union = _part(graph, order, links, edges).with_repairs(graph.repairs)
        ids = None if node_ids is None else node_ids[order]
        return cls(union, np.append(0, sizes.cumsum()), table, ids)

    @classmethod
    def joined(cls, graphs: Sequence[Graph]) -> Graphs:
        first = graphs[0]
        for place, graph in enumerate(graphs):
            if (graph.features is None) != (first.features is None):
                raise InputError(f"Only one of the graphs 0 and {place} has a feature matrix.")
        matrices = [graph.adjacency for graph in graphs]
        starts = np.cumsum([0, *(graph.n_nodes for graph in graphs)])
        entries = np.cumsum([0, *(len(links.indices) for links in matrices)])
        require_size(starts[-1] + entries[-1])
        parts = (
            np.concatenate([links.data for links in matrices]),
            np.concatenate([links.indices for links in matrices])
            + starts[:-1].repeat(np.diff(entries)),
            np.concatenate(
                [[0], *(m.indptr[1:] + n for m, n in zip(matrices, entries, strict=False))]
            ),
        )
        tables = [graph.nodes for graph in graphs]
        has_columns = any(len(table.columns) for table in tables)
        union = Graph.from_clean(
            sp.csr_array(parts, shape=(starts[-1], starts[-1])),
            directed=any(graph.directed for graph in graphs),
            nodes=pd.concat(tables, ignore_index=True) if has_columns else None,
            features=None if first.features is None else _joined_features(graphs),
            feature_names=first.feature_names,
            edges=_joined_edges(graphs, starts),
        )
        return cls(union, starts, pd.DataFrame(index=range(len(graphs))))

    @property
    def ids(self) -> pd.Index:
        return self.table.index

    @property
    def shape(self) -> tuple[int]:
        """With this, scikit-learn takes each fold in one step."""
        return (len(self),)

    @cached_property
    def sizes(self) -> Array:
        return np.diff(self.starts)

    @cached_property
    def owners(self) -> Array:
        """The graph of each node of `union`."""
        return np.arange(len(self)).repeat(self.sizes)

    def nodes_of(self, rows: Array) -> Array:
        return ranges(self.starts[rows], self.starts[rows + 1]).astype(np.int32)

    def __len__(self) -> int:
        return len(self.starts) - 1

    def __iter__(self) -> Iterator[Graph]:
        return (self._taken(np.array([row]), alone=True) for row in range(len(self)))

    def __getitem__(self, key: Any) -> Any:
        key = key[0] if isinstance(key, tuple) else key
        if isinstance(key, int | np.integer):
            return self._taken(np.array([range(len(self))[key]]), alone=True)
        if not len(rows := np.arange(len(self))[key]):
            raise InputError("That selects no graph.")
        table, starts = self.table.iloc[rows], np.append(0, self.sizes[rows].cumsum())
        if isinstance(self.ids, pd.RangeIndex) or not table.index.is_unique:
            table = table.reset_index(drop=True)
        ids = None if self.node_ids is None else self.node_ids[self.nodes_of(rows)]
        return replace(self, union=self._taken(rows), starts=starts, table=table, node_ids=ids)

    @cached_property
    def _edge_starts(self) -> Array:
        assert self.union.edges is not None
        return np.searchsorted(self.owners[self.union.edges.source], np.arange(len(self) + 1))

    def _taken(self, rows: Array, *, alone: bool = False) -> Graph:
        nodes, links, sizes = self.nodes_of(rows), self.union.adjacency, self.sizes[rows]
        shifts = (sizes.cumsum() - self.starts[rows + 1]).astype(np.int32)
        first, last = links.indptr[self.starts[rows]], links.indptr[self.starts[rows + 1]]
        entries = ranges(first, last)
        indptr = np.append(0, (links.indptr[nodes + 1] - links.indptr[nodes]).cumsum())
        parts = links.data[entries], links.indices[entries] + shifts.repeat(last - first), indptr
        if (edges := self.union.edges) is not None:
            first, last = self._edge_starts[rows], self._edge_starts[rows + 1]
            edges, moves = _edge_rows(edges, ranges(first, last)), shifts.repeat(last - first)
            edges = edges._replace(source=edges.source + moves, target=edges.target + moves)
        ids = self.node_ids[nodes] if alone and self.node_ids is not None else None
        return _part(self.union, nodes, sp.csr_array(parts, (len(nodes),) * 2), edges, ids)

    def facts(self) -> dict[str, str]:
        facts = self.union.facts()
        return facts | {"size": f"{count(len(self), 'graph')}, {facts['size']}"}

    def _summary(self) -> tuple[str, dict[str, str], Sequence[str]]:
        return "Graphs", self.facts(), self.union.repairs


def _part(
    graph: Graph,
    nodes: Array,
    links: sp.csr_array,
    edges: EdgeTable | None,
    ids: pd.Index | None = None,
) -> Graph:
    return Graph.from_clean(
        links,
        directed=graph.directed,
        ids=ids,
        nodes=graph.nodes.take(nodes),
        features=None if graph.features is None else graph.features[nodes],
        feature_names=graph.feature_names,
        edges=edges,
    )


def _edge_rows(edges: EdgeTable, rows: Array) -> EdgeTable:
    weight = None if edges.weight is None else edges.weight[rows]
    attributes = edges.attributes.take(rows).reset_index(drop=True)
    return EdgeTable(edges.source[rows], edges.target[rows], weight, attributes)


def _joined_features(graphs: Sequence[Graph]) -> Any:
    names, blocks = graphs[0].feature_names, list[Any]()
    for place, graph in enumerate(graphs):
        assert graph.features is not None
        width = (blocks[0] if blocks else graph.features).shape[1]
        try:
            blocks.append(by_name(graph.features, graph.feature_names, names, width))
        except InputError as error:
            raise InputError(f"Graph {place} differs from graph 0. {error}") from None
    if any(map(sp.issparse, blocks)):
        return sp.vstack(list(map(sp.csr_array, blocks)), format="csr")
    return np.concatenate(blocks)


def _joined_edges(graphs: Sequence[Graph], starts: Array) -> EdgeTable | None:
    listed = [(g.edges, start) for g, start in zip(graphs, starts, strict=False) if g.edges]
    if not listed:
        return None
    return EdgeTable(
        np.concatenate([edges.source + start for edges, start in listed]).astype(np.int32),
        np.concatenate([edges.target + start for edges, start in listed]).astype(np.int32),
        np.concatenate(
            [np.ones(len(e.source)) if e.weight is None else e.weight for e, _ in listed]
        ),
        pd.concat(
            [e.attributes for e, _ in listed if len(e.source)] or [listed[0][0].attributes],
            ignore_index=True,
        ),
    )
