"""PATCHY-SAN's receptive fields: ordered neighbourhoods of a fixed size (Niepert et al. 2016)."""

import numpy as np
import scipy.sparse as sp

from gcnkit.arrays import Array, Matrix
from gcnkit.features.subtrees import colours
from gcnkit.sparse.compiler import kernel
from gcnkit.sparse.operator import Operator

_ROUNDS = 3


def receptive_fields(
    links: sp.csr_array, features: Matrix, starts: Array, n_fields: int, size: int
) -> Array:
    """Return (graphs, n_fields, size) node numbers within each graph, padded with -1.

    Nodes rank by falling degree and then by Weisfeiler-Lehman colour, coarsest first. Those that
    the colours cannot tell apart keep their order.
    """
    owners = np.arange(len(starts) - 1).repeat(np.diff(starts))
    keys = *list(colours(links, features, _ROUNDS))[::-1], -np.diff(links.indptr), owners
    ranked = np.lexsort(keys)
    fields = np.full((len(starts) - 1, n_fields, size), -1, np.int32)
    _grow(links.indptr, links.indices, starts, ranked, np.argsort(ranked), fields)
    return fields


def field_operator(fields: Array, sizes: Array) -> Operator:
    """Return the operator that `convolve_fields` takes, for these graphs end to end."""
    size, is_node = fields.shape[2], fields >= 0
    places = (fields + (sizes.cumsum() - sizes)[:, None, None]) * size + np.arange(size)
    indptr = np.append(0, is_node.sum(2).cumsum()).astype(np.int32)
    ones = np.ones(indptr[-1], np.float32)
    return Operator(indptr, places[is_node].astype(np.int32), ones, int(sizes.sum()) * size)


@kernel
def _grow(
    indptr: Array, indices: Array, starts: Array, ranked: Array, ranks: Array, fields: Array
) -> None:
    n_graphs, n_fields, size = fields.shape
    seen_by, queue = np.full(len(ranks), -1), np.empty(len(ranks), np.int64)
    for graph in range(n_graphs):
        for field in range(min(n_fields, starts[graph + 1] - starts[graph])):
            root = ranked[starts[graph] + field]
            queue[0], seen_by[root], ring, end = ranks[root], root, 0, 1
            while ring < end < size:  # a whole ring at a time
                previous = end
                for place in range(ring, previous):
                    node = ranked[queue[place]]
                    for other in indices[indptr[node] : indptr[node + 1]]:
                        if seen_by[other] != root:
                            queue[end], seen_by[other] = ranks[other], root
                            end += 1
                queue[previous:end].sort()
                ring = previous
            for place in range(min(end, size)):
                fields[graph, field, place] = ranked[queue[place]] - starts[graph]
