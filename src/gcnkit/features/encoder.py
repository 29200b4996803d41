"""The encoding of a whole graph: learned in `fit`, saved with the model, and reused by name."""

from __future__ import annotations

import threading
from collections.abc import Callable, Collection, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp

from gcnkit.arrays import Array, Matrix, aligned_empty
from gcnkit.errors import InputError, count, some
from gcnkit.features import structure, walks
from gcnkit.features.columns import ENCODINGS, Category, Count, Date, Encoding, Number, Text
from gcnkit.features.leaks import LeakFinder
from gcnkit.features.matrix import (
    MatrixEncoding,
    dense,
    moments,
    rarity,
    standardized,
    unit_rows,
    with_values,
)
from gcnkit.features.roles import assign_roles
from gcnkit.features.words import indicator
from gcnkit.graph import Graph
from gcnkit.graph.attributes import same_column
from gcnkit.graph.ids import find
from gcnkit.graph.nearest import nearest_neighbours
from gcnkit.sparse.plan import Propagation
from gcnkit.sparse.workers import parallel_map

SCALINGS = ("auto", "unit", "tfidf", "presence", "standard", "row", "none")
FEATURE_SETS = ("own", "own+structure", "structure", "identity", "own+identity", "walks")
TARGET, IGNORED = "is the target", "is ignored"
MOST_EDGE_FEATURES = 256
_DENSE_WIDTH, _DENSE_SHARE = 64, 0.5
_CHUNK_VALUES = 1 << 21


@dataclass(eq=False)
class Encoder:
    """`statistics` and `ids` are filled in from the training graph, as models come to need them."""

    columns: list[Encoding]
    edge_columns: list[Encoding]
    left_out: dict[str, str]
    matrix: MatrixEncoding | None
    directed: bool
    knn: int | None
    seed: int
    statistics: dict[str, Array] = field(default_factory=dict)
    ids: pd.Index | None = None

    @classmethod
    def fit(
        cls,
        graph: Graph,
        *,
        targets: Collection[str] = (),
        ignore: Collection[str] = (),
        labelled: tuple[Array, pd.Series] | None = None,
        knn: int | None = None,
        seed: int = 0,
    ) -> Encoder:
        """Learn the encoding. Columns that copy the `labelled` rows' labels are left out."""
        table = graph.nodes
        left_out = dict.fromkeys(ignore, IGNORED) | dict.fromkeys(targets, TARGET)
        if labelled is not None and (names := [name for name in table if name not in left_out]):
            finder = LeakFinder(*labelled, n_columns=len(names))
            left_out |= {name: reason for name in names if (reason := finder.reason(table[name]))}
        roles = assign_roles(table.drop(columns=list(left_out)))
        edge_roles = {} if graph.edges is None else assign_roles(graph.edges.attributes)
        left_out |= {name: role for name, role in roles.items() if isinstance(role, str)}
        left_out |= {f"edge {name}": r for name, r in edge_roles.items() if isinstance(r, str)}
        return cls(
            [role for role in roles.values() if not isinstance(role, str)],
            [role for role in edge_roles.values() if not isinstance(role, str)],
            left_out,
            None if graph.features is None else MatrixEncoding.fit(graph),
            graph.directed,
            knn,
            seed,
        )

    @property
    def has_features(self) -> bool:
        return bool(self.columns or self.edge_columns or self.matrix)

    @property
    def has_bags(self) -> bool:
        in_table = any(isinstance(column, Count | Text) for column in self.columns)
        return in_table or (self.matrix is not None and self.matrix.is_bag)

    def roles(self) -> dict[str, str]:
        """Return what became of each column: its kind, or why it was left out."""
        roles = {column.name: column.kind for column in self.columns}
        roles |= {f"edge {column.name}": column.kind for column in self.edge_columns}
        return roles | {name: f"left out: it {why}" for name, why in self.left_out.items()}

    def to_record(self) -> dict[str, Any]:
        """Return everything but `statistics` as JSON values."""
        return {
            "columns": [[column.kind, asdict(column)] for column in self.columns],
            "edge_columns": [[column.kind, asdict(column)] for column in self.edge_columns],
            "left_out": self.left_out,
            "matrix": self.matrix and asdict(self.matrix),
            "directed": self.directed,
            "knn": self.knn,
            "seed": self.seed,
            "ids": None if self.ids is None else ids_record(self.ids),
        }

    @classmethod
    def from_record(cls, record: dict[str, Any], statistics: dict[str, Array]) -> Encoder:
        restored: dict[str, Any] = {
            key: [ENCODINGS[kind](**fields) for kind, fields in record[key]]
            for key in ("columns", "edge_columns")
        }
        matrix = record["matrix"] and MatrixEncoding(**record["matrix"])
        ids = None if record["ids"] is None else pd.Index(record["ids"])
        restored |= {"matrix": matrix, "ids": ids, "statistics": statistics}
        return cls(**record | restored)


def ids_record(ids: pd.Index) -> list[Any]:
    """Return ids as JSON values; `find` matches any other kind of id by its text."""
    return list((ids if ids.dtype.kind in "iu" else ids.astype(str)).tolist())


class Encoded:
    """One graph under one encoder. Each matrix is computed once, on first use."""

    def __init__(self, encoder: Encoder, graph: Graph) -> None:
        self.encoder, self.graph = encoder, graph
        self._matrices: dict[tuple[str, str], Matrix] = {}
        self._lock = threading.RLock()

    @cached_property
    def structure(self) -> Graph:
        """The graph that networks run on. Its first nodes are the user's."""
        graph, k = self.graph, self.encoder.knn
        if self.encoder.edge_columns:
            self._edge_table()
            return graph.with_edge_nodes
        if k is None or graph.n_nodes < 2:
            return graph
        if not self.encoder.has_features:
            raise InputError("A nearest-neighbour graph needs features, and there are none.")
        ends = nearest_neighbours(self.matrix("own", "tfidf"), min(k, graph.n_nodes - 1))
        near = indicator(*ends, (graph.n_nodes, graph.n_nodes))
        return Graph(near.maximum(graph.adjacency), directed=graph.directed)

    def matrix(self, features: str, scaling: str) -> Matrix:
        """Return float32 features with a row for each node of `structure`."""
        with self._lock:
            if (key := self.key(features, scaling)) not in self._matrices:
                self._matrices[key] = self._build(*key)
            return self._matrices[key]

    def key(self, features: str, scaling: str) -> tuple[str, str]:
        """Return one name for all the scalings that come to the same."""
        return features, scaling if self.encoder.has_bags or scaling in ("row", "none") else "auto"

    def rows(self, features: str, scaling: str, nodes: Array | None = None) -> Matrix:
        """Return the rows of `matrix` for these nodes, or for all, encoding a few at a time.

        The result is the only large array, and `spilling` can put that on disk.
        """
        encoder, given = self.encoder, self.graph.features
        is_plain = features == "own" and encoder.has_features and not encoder.edge_columns
        is_sparse = (
            encoder.has_bags
            or sp.issparse(given)
            or len(self.names("own"))
            > (
                _DENSE_WIDTH
                + 2 * len(encoder.columns)
                + (encoder.matrix.width if encoder.matrix else 0)
            )
        )
        if not is_plain or is_sparse or self.key(features, scaling) in self._matrices:
            whole = self.matrix(features, scaling)
            return whole if nodes is None else whole[nodes]
        if encoder.matrix is not None and given is not None and scaling not in ("row", "none"):
            fill = (
                np.array(encoder.matrix.means, np.float32)
                if self.graph.has_blank_features
                else None
            )
            self._learned("matrix", lambda: moments(given, fill))
        n_rows, width = self.graph.n_nodes if nodes is None else len(nodes), len(self.names("own"))
        out, step = aligned_empty((n_rows, width), np.float32), 1 + _CHUNK_VALUES // width

        def fill_rows(start: int) -> None:
            rows = slice(start, start + step)
            part = self.graph.unlinked(rows if nodes is None else nodes[rows])
            out[rows] = dense(Encoded(encoder, part).matrix(features, scaling))

        parallel_map(fill_rows, range(0, n_rows, step))
        return out

    def names(self, features: str) -> list[str]:
        """Return what each column of `matrix` stands for."""
        encoder = self.encoder
        if features == "walks":
            return ["(where walks lead)"] * walks.DIMENSIONS
        identities = [] if encoder.ids is None else ["(which node it is)"] * len(encoder.ids)
        if self._is_identity(features):
            return identities
        own = [] if encoder.matrix is None else encoder.matrix.outputs
        own = own + [name for column in _ordered(encoder.columns) for name in column.outputs]
        own += [f"edge {name}" for c in _ordered(encoder.edge_columns) for name in c.outputs]
        profile = structure.profile_names(directed=encoder.directed, sized=encoder.has_bags)
        parts = {"own": own, "structure": profile, "identity": identities}
        return [name for part in features.split("+") for name in parts[part]]

    def _is_identity(self, features: str) -> bool:
        return features == "identity" or (
            features in ("own", "own+identity") and not self.encoder.has_features
        )

    def _build(self, features: str, scaling: str) -> Matrix:
        n_nodes = self.graph.n_nodes
        if self._is_identity(features):
            if self.encoder.ids is None:
                self.encoder.ids = self.graph.ids
            ids = self.encoder.ids
            shape = self.structure.n_nodes, len(ids)
            return indicator(np.arange(n_nodes), find(ids, self.graph.ids), shape)
        if features == "own":
            return self._own(scaling)
        if features == "walks":
            return self._walks()
        if features.startswith("own+") and self.encoder.has_features:
            return side_by_side([self.matrix(part, scaling) for part in features.split("+")])
        real = self.graph if self.encoder.edge_columns else self.structure
        profile = structure.degree_profile(real, self._sizes(), directed=self.encoder.directed)
        profile = standardized(profile, *self._learned("structure", lambda: moments(profile)))
        return np.pad(profile, ((0, self.structure.n_nodes - n_nodes), (0, 0)))

    def _walks(self) -> Array:
        """Return DeepWalk's vectors by id. A node that came later takes its neighbours' sum."""
        seed, identities = self.encoder.seed, self.matrix("identity", "auto")
        known = self._learned(
            "walks", lambda: walks.deepwalk(self.structure, seed)[: self.graph.n_nodes]
        )
        vectors, new = identities @ known, np.flatnonzero(identities.sum(axis=1) == 0)
        vectors[new] = unit_rows(self.structure.undirected.adjacency[new] @ vectors, 2)
        return np.asarray(vectors)

    def _sizes(self) -> Array | None:
        bags = [block for block, is_bag in self._blocks(raw=False) if is_bag]
        return np.sum([bag.count_nonzero(axis=1) for bag in bags], axis=0) if bags else None

    def _own(self, scaling: str) -> Matrix:
        raw = scaling in ("row", "none")
        blocks = [
            self._scaled(block, scaling, f"bag {place}") if is_bag else block
            for place, (block, is_bag) in enumerate(self._blocks(raw=raw))
        ]
        if not raw and self.encoder.matrix is not None and not self.encoder.matrix.is_bag:
            given = blocks[0]
            blocks[0] = standardized(given, *self._learned("matrix", lambda: moments(given)))
        matrix = side_by_side(blocks or [np.empty((self.graph.n_nodes, 0), np.float32)])
        if self.encoder.edge_columns:
            edges = self._edge_matrix(raw=raw)
            matrix = side_by_side([sp.block_diag([sp.csr_array(matrix), edges], format="csr")])
        return unit_rows(matrix, 1) if scaling == "row" else matrix

    def _blocks(self, *, raw: bool) -> list[tuple[Matrix, bool]]:
        """Return the node features before bags are scaled, and whether each block is a bag."""
        return self._raw_blocks if raw else self._shaped_blocks

    @cached_property
    def _raw_blocks(self) -> list[tuple[Matrix, bool]]:
        return self._given + _table_blocks(self.encoder.columns, self.graph.nodes, raw=True)

    @cached_property
    def _shaped_blocks(self) -> list[tuple[Matrix, bool]]:
        return self._given + _table_blocks(self.encoder.columns, self.graph.nodes, raw=False)

    @cached_property
    def _given(self) -> list[tuple[Matrix, bool]]:
        if (encoding := self.encoder.matrix) is None:
            return []
        if self.graph.features is None:
            raise InputError(
                f"The model was fitted on a matrix of {count(encoding.width, 'feature')}, and this "
                "graph has none."
            )
        return [(encoding.encode(self.graph), encoding.is_bag)]

    def _edge_matrix(self, *, raw: bool) -> Matrix:
        blocks = _table_blocks(self.encoder.edge_columns, self._edge_table(), raw=raw)
        return side_by_side([block for block, _ in blocks])

    def with_edge_features(self, channels: Sequence[Propagation]) -> list[Propagation]:
        sides = [(True, False), (False, True)] if len(channels) == 2 else [(True, True)]
        return [
            replace(channel, edge_features=self.entry_features(channel.links, *side))
            for channel, side in zip(channels, sides, strict=True)
        ]

    def entry_features(self, links: sp.csr_array, senders: bool, receivers: bool) -> Array:
        """Return the mean features of the listed edges behind each entry of `links`.

        A row's entries are the node's `senders`, its `receivers`, or both.
        """
        features, edges, n_nodes = self._edge_matrix(raw=False), self.graph.edges, links.shape[0]
        assert edges is not None
        if features.shape[1] > MOST_EDGE_FEATURES:
            raise InputError(
                f"The edge attributes come to {features.shape[1]:,} features, and a model with "
                f"messages for each takes {MOST_EDGE_FEATURES}. Leave out text and rare categories."
            )
        ends = [(edges.target, edges.source)] * senders + [(edges.source, edges.target)] * receivers
        wanted = np.concatenate([row.astype(np.int64) * n_nodes + column for row, column in ends])
        keys = np.arange(n_nodes).repeat(np.diff(links.indptr)) * n_nodes + links.indices
        places = np.searchsorted(keys, wanted)
        found = np.flatnonzero(np.append(keys, -1)[places] == wanted)
        listed = np.tile(np.arange(n_listed := features.shape[0]), len(ends))[found]
        listing = indicator(places[found], listed, (len(keys), n_listed))
        return dense(unit_rows(listing, 1) @ features)

    def _edge_table(self) -> pd.DataFrame:
        if self.graph.edges is None:
            names = some(column.name for column in self.encoder.edge_columns)
            raise InputError(f"The model needs the edge attributes {names}.")
        return self.graph.edges.attributes

    def _scaled(self, bag: sp.csr_array, scaling: str, name: str) -> sp.csr_array:
        if scaling == "tfidf":
            bag = with_values(bag, bag.data * self._learned(name, lambda: rarity(bag))[bag.indices])
        if scaling == "presence":
            bag = with_values(bag, np.sign(bag.data))
        power = {"auto": 1, "unit": 2, "tfidf": 2, "presence": 2}.get(scaling)
        return unit_rows(bag, power) if power else bag

    def _learned(self, name: str, compute: Callable[[], Array]) -> Array:
        if name not in self.encoder.statistics:
            self.encoder.statistics[name] = compute()
        return self.encoder.statistics[name]


def _ordered(columns: Sequence[Encoding]) -> list[Encoding]:
    """Sort by kind and name, so that the order of a file's columns changes nothing."""
    order = (Count, Text, Category, Number, Date)
    return sorted(columns, key=lambda c: (order.index(type(c)), len(c.name), c.name.lower()))


def _table_blocks(
    columns: Sequence[Encoding], table: pd.DataFrame, *, raw: bool
) -> list[tuple[Matrix, bool]]:
    names = {column.name: same_column(column.name, table.columns) for column in columns}
    if lost := [name for name, found in names.items() if found is None]:
        raise InputError(
            f"The model needs {count(len(lost), 'column')} that this table lacks: {some(lost)}."
        )
    cells = {name: table[found] for name, found in names.items()}

    def encode(column: Text | Category | Number | Date) -> tuple[Matrix, bool]:
        if isinstance(column, Text | Category):
            return column.encode(cells[column.name]), isinstance(column, Text)
        with np.errstate(over="ignore"):
            return column.encode(cells[column.name], raw=raw).astype(np.float32), False

    columns = _ordered(columns)
    blocks = parallel_map(encode, [c for c in columns if not isinstance(c, Count)], len(table))
    if entries := [c.entries(cells[c.name], raw=raw) for c in columns if isinstance(c, Count)]:
        rows, values = map(np.concatenate, zip(*entries, strict=True))
        starts = np.cumsum([0, *(len(part) for part, _ in entries)])
        bag = sp.csc_array((values, rows, starts), (len(table), len(entries)), dtype=np.float32)
        blocks.insert(0, (bag.tocsr(), True))
    return blocks


def side_by_side(blocks: list[Matrix]) -> Matrix:
    """Join blocks into one matrix, which is sparse unless it is narrow or mostly full."""
    width = sum(block.shape[1] for block in blocks)
    stored = sum(block.size for block in blocks)
    if width > _DENSE_WIDTH and stored < _DENSE_SHARE * width * blocks[0].shape[0]:
        return blocks[0] if len(blocks) == 1 else sp.hstack(list(map(sp.csr_array, blocks)), "csr")
    return dense(blocks[0]) if len(blocks) == 1 else np.hstack(list(map(dense, blocks)))
