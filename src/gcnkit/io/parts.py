"""A graph in pieces: what every format is read into, before the rules for edges apply."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp

from gcnkit.arrays import Matrix
from gcnkit.errors import InputError, some
from gcnkit.graph import Graph
from gcnkit.graph.attributes import by_name, same_column, take_rows, with_blank_rows
from gcnkit.graph.cells import as_text
from gcnkit.graph.edges import Coded
from gcnkit.graph.ids import as_series, find


@dataclass
class Parts:
    """The arguments of `Graph.from_edges`, and notes on how they were read."""

    source: Any = ()
    target: Any = ()
    weight: Any = None
    nodes: pd.DataFrame | None = None
    features: Matrix | None = None
    feature_names: Sequence[str] | None = None
    edge_attributes: pd.DataFrame | None = None
    notes: list[str] = field(default_factory=list)
    numbered: bool = False
    """Whether the ids only count the rows of a matrix."""

    @classmethod
    def of(cls, graph: Graph) -> Parts:
        if graph.edges is not None:
            source, target, weight, attributes = graph.edges
        else:
            links = graph.adjacency
            if graph.sources is not None:
                links = sp.diags_array(graph.sources, dtype=links.dtype) @ links
            elif not graph.directed:
                links = sp.triu(links)
            entries = links.tocoo()
            source, target, attributes = entries.row, entries.col, None
            weight = entries.data if graph.weighted else None
        starts, ends = (Coded("id", codes, graph.ids) for codes in (source, target))
        return cls(
            starts, ends, weight, graph.nodes, graph.features, graph.feature_names, attributes
        )

    def build(self, *, directed: bool) -> Graph:
        graph = Graph.from_edges(
            self.source,
            self.target,
            self.weight,
            None if self.nodes is None else self.nodes.rename_axis(self.nodes.index.name or "id"),
            directed,
            features=self.features,
            feature_names=self.feature_names,
            edge_attributes=self.edge_attributes,
        )
        return graph.with_repairs([*self.notes, *graph.repairs])

    def add_nodes(self, other: Parts, *, lead: bool = False) -> pd.Index:
        """Take in another file's columns and features, and return the ids that only it has.

        With `lead`, its order of rows comes first.
        """
        assert other.nodes is not None
        self.notes += other.notes
        if self.features is not None and other.features is not None:
            raise InputError("Two of the files hold a feature matrix. Give only one of them.")
        if self.nodes is None:
            self.nodes = other.nodes.iloc[:0, :0]
        first, second = (other, self) if lead else (self, other)
        ids = union(first.index, second.index)
        extra = other.index[find(self.index, other.index) < 0]
        ours, theirs = self._on(ids), other._on(ids)
        assert ours.nodes is not None
        assert theirs.nodes is not None
        replaced = ours.nodes.columns.intersection(theirs.nodes.columns)
        if len(replaced):
            self.notes.append(f"Two files have the column {some(replaced)}; the later one counts.")
        self.nodes = pd.concat([ours.nodes.drop(columns=replaced), theirs.nodes], axis=1)
        holder = ours if theirs.features is None else theirs
        self.features, self.feature_names = holder.features, holder.feature_names
        return extra

    def joined_to(self, graph: Graph) -> Parts:
        """Return the graph's parts followed by these. A node in both takes its new row."""
        old = Parts.of(graph)
        joined = replace(old, notes=self.notes)
        ends = [[_values(part.source), _values(part.target)] for part in (old, self)]
        sizes = [len(source) for source, _ in ends]
        joined.source, joined.target = (stacked(pair) for pair in zip(*ends, strict=True))
        if old.weight is not None or self.weight is not None:
            joined.weight = stacked(
                [
                    as_series(np.ones(size) if part.weight is None else part.weight)
                    for part, size in zip((old, self), sizes, strict=True)
                ]
            )
        if old.edge_attributes is not None:
            if self.edge_attributes is None and sizes[1]:
                raise InputError(f"The new edges lack {some(old.edge_attributes.columns)}.")
            joined.edge_attributes = pd.concat([old.edge_attributes, self.edge_attributes])
        if self.nodes is not None:
            ids = union(old.index, self.index)
            rows = find(self.index, ids)
            rows = np.where(rows < 0, np.arange(len(ids)), rows + graph.n_nodes)
            joined.nodes = _stacked_tables(graph.nodes, self.nodes).iloc[rows].set_axis(ids)
            if old.features is not None:
                features, joined.feature_names = _stacked_features(old, self)
                joined.features = features[rows]
        return joined

    @property
    def index(self) -> pd.Index:
        assert self.nodes is not None
        return self.nodes.index

    def _on(self, ids: pd.Index) -> Parts:
        """Return the nodes' columns and features for these ids, blank where there are none."""
        assert self.nodes is not None
        rows, nodes, features = find(self.index, ids), self.nodes, self.features
        if np.array_equal(rows, np.arange(len(nodes))):
            return replace(self, nodes=nodes.set_axis(ids))
        nodes = take_rows(nodes, rows).set_axis(ids)
        if features is not None:
            features = with_blank_rows(features, features.shape[0] + 1)[rows]
        return replace(self, nodes=nodes, features=features)


def union(first: pd.Index, second: pd.Index) -> pd.Index:
    extra = second[find(first, second) < 0]
    return pd.Index(stacked([first.to_series(), extra.to_series()]), name=first.name or second.name)


def _values(ends: Any) -> pd.Series:
    return pd.Series(ends.values[ends.codes]) if isinstance(ends, Coded) else as_series(ends)


def stacked(columns: Sequence[pd.Series]) -> pd.Series:
    """Join columns end to end, as text if one holds text and another numbers."""
    columns = [column for column in columns if len(column)] or columns[:1]
    if any(column.dtype == "str" for column in columns):
        columns = [column if column.dtype == "str" else as_text(column) for column in columns]
    return pd.concat(columns, ignore_index=True)


def _stacked_tables(old: pd.DataFrame, new: pd.DataFrame) -> pd.DataFrame:
    """Join two node tables. A column that the new one lacks is left out, not left blank."""
    renamed = new.rename(columns=lambda name: same_column(name, old.columns) or name)
    shared = [name for name in old.columns if name in renamed.columns]
    columns = {name: stacked([old[name], renamed[name]]) for name in shared}
    return pd.DataFrame(columns, index=pd.RangeIndex(len(old) + len(new)), copy=False)


def _stacked_features(old: Parts, new: Parts) -> tuple[Matrix, Sequence[str] | None]:
    if old.features is None or new.features is None:
        raise InputError("The graph has a feature matrix, and the new nodes come without one.")
    matrix = by_name(new.features, new.feature_names, old.feature_names, old.features.shape[1])
    if sp.issparse(old.features) or sp.issparse(matrix):
        return sp.vstack([sp.csr_array(old.features), matrix], format="csr"), old.feature_names
    return np.vstack([old.features, matrix]), old.feature_names
