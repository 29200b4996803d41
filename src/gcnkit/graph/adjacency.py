"""The rules for edges, applied in one place whatever the input's format.

An edge counts once however often it is listed, unless it has weights, which add. When the graph
is undirected, the larger of the two directions wins. Self-loops and zero weights are dropped.
"""

from typing import Any

import numpy as np
import scipy.sparse as sp

from gcnkit.arrays import Array
from gcnkit.errors import InputError, count
from gcnkit.sparse.compiler import kernel
from gcnkit.sparse.workers import over_rows

MOST_ENTRIES = 2**31 - 1
LARGEST_WEIGHT = float(np.finfo(np.float32).max)


def build_adjacency(
    source: Array, target: Array, weight: Array | None, n_nodes: int, *, directed: bool
) -> tuple[sp.csr_array, list[str]]:
    """Return the clean adjacency of edges given as node positions, and the repairs made."""
    require_size(len(source) * (1 if directed else 2) + n_nodes)
    repairs = []
    keep = source != target
    if loops := len(keep) - np.count_nonzero(keep):
        repairs.append(f"Dropped {count(loops, 'self-loop')}: every node gets exactly one.")
    if weight is not None and (zeros := np.count_nonzero(keep & (weight == 0))):
        repairs.append(f"Dropped {count(zeros, 'edge')} of weight zero.")
        keep &= weight != 0
    if not keep.all():
        source, target = source[keep], target[keep]
        weight = None if weight is None else weight[keep]

    values = np.ones(len(source), np.bool_) if weight is None else weight
    ends = source.astype(np.int32, copy=False), target.astype(np.int32, copy=False)
    links = sp.csr_array((values, ends), shape=(n_nodes, n_nodes))
    if repeats := len(source) - links.nnz:
        how = "each counts once" if weight is None else "their weights were added"
        repairs.append(f"Merged {count(repeats, 'repeated edge')}: {how}.")
    if not directed:
        listed = links.nnz
        links = links.maximum(links.T)
        if 0 < (both_ways := listed - links.nnz // 2) < links.nnz // 2:
            how = "each counts once" if weight is None else "the larger weight counts"
            repairs.append(f"Merged {count(both_ways, 'edge')} listed in both directions: {how}.")
    if links.nnz and links.data.max() > LARGEST_WEIGHT:
        raise InputError(f"A repeated edge's weights add up to more than {LARGEST_WEIGHT:.1e}.")
    return frozen(links), repairs


def require_size(entries: int) -> None:
    if entries > MOST_ENTRIES:
        raise InputError(
            f"This graph needs {entries:,} matrix entries (one a node, two an undirected edge), "
            f"and the limit is {MOST_ENTRIES:,}."
        )


def frozen(matrix: Any) -> sp.csr_array:
    """Return a read-only float32 copy of a CSR matrix, with 32-bit indices."""
    parts = (
        matrix.data.astype(np.float32),
        matrix.indices.astype(np.int32),
        matrix.indptr.astype(np.int32),
    )
    result = sp.csr_array(parts, shape=matrix.shape)
    for part in (result.data, result.indices, result.indptr):
        part.flags.writeable = False
    return result


def is_clean(links: sp.csr_array, *, directed: bool) -> bool:
    """Tell, in one sequential pass, whether a `frozen` matrix already follows every rule."""
    weight_bits = links.data.view(np.uint32)
    findings = over_rows(
        lambda start, stop: _survey(links.indptr, links.indices, weight_bits, start, stop),
        links.shape[0],
        work=16 * links.nnz,
    )
    symmetric = sum(imbalance for _, imbalance in findings) % 2**64 == 0
    return all(tidy for tidy, _ in findings) and (directed or symmetric)


@kernel
def _survey(
    indptr: Array, indices: Array, weight_bits: Array, start: int, stop: int
) -> tuple[bool, int]:
    """Return whether these rows are tidy, and a sum of hashes in which mirrored entries cancel.

    An asymmetric matrix passes with odds of 2^-64, and no transpose has to be built.
    """
    tidy, imbalance = True, np.int64(0)
    for row in range(start, stop):
        previous = -1
        for edge in range(indptr[row], indptr[row + 1]):
            column, weight = np.int64(indices[edge]), np.int64(weight_bits[edge])
            positive_and_finite = 0 < weight < 0x7F800000
            tidy &= positive_and_finite & (previous < column < len(indptr) - 1) & (column != row)
            previous = int(column)
            bits = np.uint64((min(row, previous) << 32 | max(row, previous)) * 0x2545F4914F6CDD1D)
            bits = (bits ^ bits >> np.uint64(29) ^ np.uint64(weight)) * np.uint64(
                0x5851F42D4C957F2D
            )
            bits = (bits ^ bits >> np.uint64(32)) * np.uint64(0x14057B7EF767814F)
            mixed = np.int64(bits ^ bits >> np.uint64(29))
            imbalance += mixed if row < column else -mixed
    return tidy, int(imbalance)
