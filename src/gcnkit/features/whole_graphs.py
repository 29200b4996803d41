"""The encoding of many graphs: a row for each node, or a summary of each graph."""

from collections.abc import Collection
from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd
import scipy.sparse as sp

from gcnkit.arrays import Array, Matrix
from gcnkit.features import subtrees
from gcnkit.features.columns import Category, Encoding, Number
from gcnkit.features.encoder import Encoded, Encoder, side_by_side
from gcnkit.features.fields import receptive_fields
from gcnkit.features.matrix import dense, moments, standardized
from gcnkit.features.words import indicator
from gcnkit.graph import Graphs
from gcnkit.graph.cells import as_text

NODE_FEATURES = ("own", "own+structure", "structure")
SUMMARIES = ("sums", "subtrees")
_FEW_CODES = 40
_MOST_FIELDS = 200


def fit_encoder(
    graphs: Graphs, ignore: Collection[str], labelled: tuple[Array, pd.Series], seed: int
) -> Encoder:
    """Learn the encoding. `labelled` holds graphs' positions and labels, to find copies of them."""
    (rows, labels), union = labelled, graphs.union
    nodes = graphs.nodes_of(rows)
    spread = labels.repeat(graphs.sizes[rows]).set_axis(nodes)
    targets = [name for name in union.nodes if name == labels.name and _is_constant(graphs, name)]
    encoder = Encoder.fit(
        union, targets=targets, ignore=ignore, labelled=(nodes, spread), seed=seed
    )
    encoder.columns += _as_codes(encoder.columns, union.nodes)
    if union.edges is not None:
        encoder.edge_columns += _as_codes(encoder.edge_columns, union.edges.attributes)
    return encoder


def _is_constant(graphs: Graphs, name: str) -> bool:
    return bool(graphs.union.nodes[name].groupby(graphs.owners).nunique().max() <= 1)


def _as_codes(columns: list[Encoding], table: pd.DataFrame) -> list[Category]:
    """A few whole numbers may well name kinds, such as elements, so they count as both."""
    whole = [c.name for c in columns if isinstance(c, Number) and table[c.name].dtype.kind in "iu"]
    levels = {name: pd.Series(table[name].dropna().unique()) for name in whole}
    return [Category(n, sorted(as_text(v))) for n, v in levels.items() if 2 < len(v) <= _FEW_CODES]


class EncodedGraphs(Encoded):
    """Edges stay edges here. Each node's row ends in the sums of its edges' features."""

    def __init__(self, encoder: Encoder, graphs: Graphs) -> None:
        super().__init__(encoder, graphs.union)
        self.graphs = graphs
        self._nodes = Encoded(replace(encoder, edge_columns=[]), graphs.union)

    @property
    def mean_size(self) -> float:
        """Of the training graphs."""
        return float(self._learned("mean size", lambda: self.graphs.sizes.mean(keepdims=True))[0])

    @property
    def n_fields(self) -> int:
        return min(round(self.mean_size), _MOST_FIELDS)

    def _build(self, features: str, scaling: str) -> Matrix:
        if features == "sums":
            return self._sums(scaling)
        if features.startswith("subtrees"):
            return self._subtrees(int(features.removeprefix("subtrees ")))
        has_own = self._nodes.encoder.has_features
        blocks = [self._nodes.matrix(features if has_own else "structure", scaling)]
        if self.encoder.edge_columns and features != "structure":
            links = self.graph.undirected.adjacency
            ends = np.arange(self.graph.n_nodes).repeat(np.diff(links.indptr))
            incidence = indicator(ends, np.arange(links.nnz), (self.graph.n_nodes, links.nnz))
            blocks.append(incidence @ self.entry_features(links, True, True) / np.float32(2))
        return side_by_side(blocks)

    def _sums(self, scaling: str) -> Array:
        """Return each graph's size, and the sum and the mean of its nodes' rows, standardised."""
        sizes, rows = self.graphs.sizes[:, None], self.matrix("own", scaling)
        members = indicator(
            self.graphs.owners, np.arange(rows.shape[0]), (len(sizes), rows.shape[0])
        )
        sums = dense(members @ rows)
        summary = np.hstack([np.log(sizes), np.arcsinh(sums), sums / sizes])
        centre, spread = self._learned(f"sums {scaling}", lambda: moments(summary))
        return standardized(summary, centre, np.maximum(spread, 0.1))

    @cached_property
    def _kinds(self) -> Matrix:
        """What colours start from."""
        if not self.encoder.has_features:
            return np.zeros((self.graph.n_nodes, 1), np.float32)
        rows = self.matrix("own", "standard")
        return rows[:, self._learned("discrete", lambda: subtrees.discrete_columns(rows))]

    def _subtrees(self, rounds: int) -> Matrix:
        graphs, links = self.graphs, self.graph.undirected.adjacency
        words = subtrees.words(subtrees.colours(links, self._kinds, rounds), graphs.owners)
        known = self._learned(f"subtrees {rounds}", lambda: subtrees.vocabulary(words))
        scales = (graphs.sizes * words.shape[1]).astype(np.float32) ** -0.5
        bags = sp.diags_array(scales) @ subtrees.bags(words, graphs.owners, known)
        sums = self.matrix("sums", "standard")
        return side_by_side([sp.csr_array(bags), sums * np.float32(0.3 / sums.shape[1] ** 0.5)])

    def fields(self, size: int) -> Array:
        links = self.graph.undirected.adjacency
        with self._lock:
            if (key := ("fields", str(size))) not in self._matrices:
                shape = self.n_fields, size
                self._matrices[key] = receptive_fields(
                    links, self._kinds, self.graphs.starts, *shape
                )
            return np.asarray(self._matrices[key])
