"""Each node's best new links, a block of nodes at a time."""

from collections.abc import Iterator
from math import isqrt

import numpy as np

from gcnkit.arrays import Array
from gcnkit.estimators.links.ranker import Clues
from gcnkit.sparse.compiler import kernel
from gcnkit.sparse.workers import THREADS, parallel_map

MOST_EXACT_PAIRS = 2_500_000_000
SHORTLIST = 4096
_BLOCK_SCORES, _LEAST_ROWS = 1 << 19, 16


def best_links(
    clues: Clues, weights: Array, sources: Array, targets: Array, k: int
) -> tuple[Array, Array]:
    """Return (sources, k) targets and scores, the best first, and -1 where there are too few.

    Beyond `MOST_EXACT_PAIRS`, a source meets its neighbours' neighbours and a shortlist only.
    """
    left, right = clues.factors(weights)
    best, scores = (
        np.full((len(sources), k), -1, np.int32),
        np.full((len(sources), k), -np.inf, "f4"),
    )
    is_target = np.zeros(len(left), np.bool_)
    is_target[targets] = True
    graph = clues.links.indptr, clues.links.indices, clues.rarities, is_target
    size = max(SHORTLIST, 8 * k)
    is_exact = len(sources) * len(targets) <= MOST_EXACT_PAIRS or size >= len(targets)
    rows, offers = np.arange(len(sources)), right[targets]
    groups = np.array_split(rows, 4 * THREADS) if is_exact else list(_alike(left[sources]))

    def serve(group: Array) -> None:
        listed, vectors = targets, offers
        if not is_exact:
            places = np.sort(np.argpartition(offers @ -left[sources[group]].mean(0), size)[:size])
            listed, vectors = targets[places], offers[places]
        seen_by, shared = np.zeros(len(left), np.int32), np.zeros(len(left), np.float32)
        n_blocks = -(-len(group) // max(_LEAST_ROWS, _BLOCK_SCORES // len(listed)))
        for block in np.array_split(group, n_blocks):
            products = left[sources[block]] @ vectors.T
            _keep_best(
                graph, left, right, float(weights[-1]), sources[block], listed, products,
                seen_by, shared, block, best, scores,
            )  # fmt: skip

    parallel_map(serve, [group for group in groups if len(group)])
    order = np.lexsort((best, -scores))
    return np.take_along_axis(best, order, 1), np.take_along_axis(scores, order, 1)


def _alike(vectors: Array) -> Iterator[Array]:
    """Yield groups of rows, each of those nearest to one of a few random rows."""
    centres = vectors[np.random.default_rng(0).permutation(len(vectors))[: 2 * isqrt(len(vectors))]]
    halves = np.square(centres).sum(1) / 2
    blocks = np.array_split(vectors, -(-len(vectors) * len(centres) // _BLOCK_SCORES))
    nearest = np.concatenate(parallel_map(lambda x: (x @ centres.T - halves).argmax(1), blocks))
    yield from np.split(np.argsort(nearest, kind="stable"), np.bincount(nearest).cumsum()[:-1])


@kernel
def _offer(best: Array, scores: Array, node: int, score: np.float32) -> None:
    """Put a node in the place of a heap's lowest."""
    place = 0
    while 2 * place + 1 < len(best):
        child = 2 * place + 1
        if child + 1 < len(best) and scores[child + 1] < scores[child]:
            child += 1
        if scores[child] >= score:
            break
        best[place], scores[place], place = best[child], scores[child], child
    best[place], scores[place] = node, score


@kernel
def _keep_best(
    graph: tuple[Array, ...], left: Array, right: Array, of_shared: float, sources: Array,
    listed: Array, products: Array, seen_by: Array, shared: Array, rows: Array, best: Array,
    scores: Array,
) -> None:  # fmt: skip
    indptr, indices, rarities, is_target = graph
    for place, node in enumerate(sources):
        heap, keys, mark = best[rows[place]], scores[rows[place]], rows[place] + 1
        neighbours = indices[indptr[node] : indptr[node + 1]]
        seen_by[node] = mark
        for other in neighbours:
            seen_by[other] = mark
        for is_adding in (True, False):
            for middle in neighbours:
                if not rarities[middle]:
                    continue
                for other in indices[indptr[middle] : indptr[middle + 1]]:
                    if seen_by[other] == mark or not is_target[other]:
                        continue
                    if is_adding:
                        shared[other] += rarities[middle]
                        continue
                    score = np.float32(of_shared * np.log1p(shared[other]))
                    for column in range(left.shape[1]):
                        score += left[node, column] * right[other, column]
                    seen_by[other], shared[other] = mark, 0
                    if score > keys[0]:
                        _offer(heap, keys, other, score)
        row, lowest = products[place], keys[0]
        for column in range(len(row)):
            if row[column] > lowest and seen_by[listed[column]] != mark:
                _offer(heap, keys, listed[column], row[column])
                lowest = keys[0]
