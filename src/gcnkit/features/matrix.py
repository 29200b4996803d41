"""Scaling a whole matrix: bags of words by row, and measurements by column."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from gcnkit.arrays import Array, Matrix, aligned_empty
from gcnkit.features.roles import BAG_DENSITY, BAG_WIDTH
from gcnkit.graph import Graph
from gcnkit.graph.attributes import by_name
from gcnkit.sparse.workers import over_rows

_SAMPLE_ROWS = 20_000


@dataclass(frozen=True)
class MatrixEncoding:
    """What is remembered of a graph's feature matrix. Its blanks become the column's mean."""

    width: int
    names: list[str] | None
    is_bag: bool
    means: list[float]

    @classmethod
    def fit(cls, graph: Graph) -> MatrixEncoding:
        features = graph.features
        assert features is not None
        sample = features[:: max(1, graph.n_nodes // _SAMPLE_ROWS)]
        values = sample.data if sp.issparse(sample) else sample
        density = np.count_nonzero(np.abs(values) > 0) / np.prod(sample.shape)
        limit = BAG_DENSITY if (values < 0).any() else 0.5
        is_bag = bool(features.shape[1] >= BAG_WIDTH and density < limit)
        means = [] if is_bag else _means(dense(sample)).tolist()
        names = graph.feature_names and list(graph.feature_names)
        return cls(features.shape[1], names or None, is_bag, means)

    @property
    def outputs(self) -> list[str]:
        return self.names or [f"feature {column}" for column in range(self.width)]

    def encode(self, graph: Graph) -> Matrix:
        """Return the matrix unscaled and without blanks: CSR if it is a bag, or else dense."""
        matrix = by_name(graph.features, graph.feature_names, self.names, self.width)
        if self.is_bag:
            matrix = sp.csr_array(matrix)
            return with_values(matrix, np.nan_to_num(matrix.data))
        if graph.has_blank_features:
            return np.where(
                np.isnan(matrix := dense(matrix)), np.array(self.means, np.float32), matrix
            )
        # PyTorch and Numba want a writable array, though nothing writes to it.
        matrix = dense(matrix).view()
        if isinstance(matrix.base, np.ndarray) and matrix.base.flags.writeable:
            matrix.flags.writeable = True
        return np.require(matrix, requirements=["C", "W"])


def _means(sample: Array) -> Array:
    known = ~np.isnan(sample)
    return np.asarray(sample.sum(0, np.float64, where=known) / np.maximum(known.sum(0), 1))


def dense(matrix: Matrix) -> Array:
    return np.asarray(matrix.toarray() if sp.issparse(matrix) else matrix)


def with_values(matrix: sp.csr_array, values: Array) -> sp.csr_array:
    parts = values.astype(np.float32, copy=False), matrix.indices, matrix.indptr
    return sp.csr_array(parts, shape=matrix.shape)


def unit_rows(matrix: Matrix, power: int) -> Matrix:
    """Return each row divided by its L1 or L2 norm. A zero row stays zero, and signs are kept."""
    if not sp.issparse(matrix):
        norms = np.linalg.norm(matrix.astype(np.float64), power, axis=1, keepdims=True)
        return (matrix / np.where(norms > 0, norms, 1)).astype(np.float32)
    sizes = np.abs(matrix.data, dtype=np.float64) ** power
    norms = sp.csr_array((sizes, matrix.indices, matrix.indptr), matrix.shape).sum(1) ** (1 / power)
    return with_values(
        matrix, matrix.data / np.where(norms > 0, norms, 1).repeat(np.diff(matrix.indptr))
    )


def rarity(bag: sp.csr_array) -> Array:
    """Return each column's inverse document frequency."""
    rows_with = np.bincount(bag.indices, minlength=bag.shape[1])
    return np.asarray(np.log((1 + bag.shape[0]) / (1 + rows_with)) + 1)


def moments(matrix: Array, fill: Array | None = None) -> Array:
    """Return each column's mean and standard deviation; that of a constant column is infinite.

    Blanks count as `fill`.
    """

    def rows(start: int, stop: int) -> Array:
        part = matrix[start:stop]
        return part if fill is None else np.where(np.isnan(part), fill, part)

    def sums(start: int, stop: int) -> Array:
        shifted = rows(start, stop) - rows(0, 1).astype(np.float64)
        return np.stack([shifted.sum(0), np.einsum("ij,ij->j", shifted, shifted)])

    first, second = np.sum(over_rows(sums, len(matrix), 16 * matrix.size), axis=0) / len(matrix)
    spread = np.sqrt(np.maximum(second - first**2, 0))
    return np.stack([first + rows(0, 1)[0], np.where(spread > 0, spread, np.inf)])


def standardized(matrix: Array, center: Array, spread: Array) -> Array:
    out = aligned_empty(matrix.shape, np.float32)

    def fill(start: int, stop: int) -> None:
        out[start:stop] = (matrix[start:stop] - center) / spread

    over_rows(fill, len(matrix), 16 * matrix.size)
    return out
