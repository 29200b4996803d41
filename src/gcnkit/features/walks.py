"""Random walks, and DeepWalk's vectors: skip-gram on those walks (Perozzi et al. 2014)."""

import numpy as np
import scipy.sparse as sp

from gcnkit.arrays import Array
from gcnkit.graph import Graph
from gcnkit.sparse.compiler import kernel
from gcnkit.sparse.workers import parallel_map

DIMENSIONS = 128
WALKS_PER_NODE, WALK_LENGTH, WINDOW, NEGATIVES = 10, 40, 5, 5
# Threads that share vectors would not repeat, so each learns columns of its own, on its own walks.
_PARTS = 2
_RATE = 0.025
_BATCH = 1024


class Walker:
    """Takes each step with odds that follow the weights. A node without edges stays put."""

    def __init__(self, links: sp.csr_array) -> None:
        totals = np.empty(0)
        if (links.data != 1).any():  # scaled by row, or one huge weight would drown later sums
            largest = links.max(axis=1).toarray().repeat(np.diff(links.indptr))
            totals = np.cumsum(links.data / largest, dtype=np.float64)
        self._links = links.indptr, links.indices, totals

    def walk(self, starts: Array, length: int, generator: np.random.Generator) -> Array:
        """Return a row of `length` nodes for each start, beginning with it."""
        walks = np.empty((len(starts), length), np.int32)
        walks[:, 0] = starts
        _walk(*self._links, generator.random((length, len(starts))), walks)
        return walks


@kernel
def _walk(indptr: Array, indices: Array, totals: Array, draws: Array, walks: Array) -> None:
    for step in range(1, walks.shape[1]):  # all walks abreast, so that their loads overlap
        for k in range(len(walks)):
            node = walks[k, step - 1]
            first, end = indptr[node], indptr[node + 1]
            edge = first + int(draws[step, k] * (end - first))
            if len(totals) and end > first:
                before = totals[first - 1] if first else 0.0
                aim = before + draws[step, k] * (totals[end - 1] - before)
                edge = first + int(np.searchsorted(totals[first : end - 1], aim))
            walks[k, step] = indices[edge] if end > first else node


def deepwalk(graph: Graph, seed: int) -> Array:
    """Return a vector of unit length for each node, or zeros for one without edges."""
    links = graph.undirected.adjacency
    walker, degrees = Walker(links), np.diff(links.indptr)
    linked = np.flatnonzero(degrees)
    # Negatives are drawn by frequency to the power 3/4, and walks visit a node by its degree.
    pool = np.repeat(np.arange(graph.n_nodes, dtype=np.int32), np.ceil(degrees**0.75).astype(int))

    def learn(generator: np.random.Generator) -> Array:
        shape = graph.n_nodes, DIMENSIONS // _PARTS
        vectors = (generator.random(shape, np.float32) - 0.5) / shape[1] * (degrees > 0)[:, None]
        contexts = np.zeros(shape, np.float32)
        starts = np.concatenate([generator.permutation(linked) for _ in range(WALKS_PER_NODE)])
        for done in range(0, len(starts), _BATCH):
            walks = walker.walk(starts[done : done + _BATCH], WALK_LENGTH, generator)
            negatives = pool[generator.integers(len(pool), size=(*walks.shape, NEGATIVES))]
            reach = generator.integers(1, WINDOW + 1, walks.shape)
            _skip_gram(walks, negatives, reach, _RATE * (1 - done / len(starts)), vectors, contexts)
        return np.asarray(vectors)

    vectors = np.hstack(parallel_map(learn, np.random.default_rng(seed).spawn(_PARTS)))
    return np.asarray(vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-12))


@kernel
def _skip_gram(
    walks: Array, negatives: Array, reach: Array, rate: float, vectors: Array, contexts: Array
) -> None:
    """Take a step for each window, whose nodes share its negatives: those stay in the cache."""
    width, length = DIMENSIONS // _PARTS, walks.shape[1]
    targets, slopes = np.empty(NEGATIVES + 1, np.uint32), np.empty(NEGATIVES + 1, np.float32)
    own, change = np.empty(width, np.float32), np.empty(width, np.float32)
    for walk in range(len(walks)):
        for centre in range(length):
            targets[0] = walks[walk, centre]
            for t in range(NEGATIVES):
                targets[t + 1] = negatives[walk, centre, t]
            span = reach[walk, centre]
            for place in range(max(0, centre - span), min(length, centre + span + 1)):
                if place == centre:
                    continue
                node = np.uint32(walks[walk, place])
                for c in range(width):
                    own[c], change[c] = vectors[node, c], 0
                for t in range(NEGATIVES + 1):
                    target, score = targets[t], np.float32(0)
                    for c in range(width):
                        score += own[c] * contexts[target, c]
                    slopes[t] = rate * ((t == 0) - _sigmoid(score))
                for t in range(NEGATIVES + 1):
                    target, slope = targets[t], slopes[t]
                    for c in range(width):
                        change[c] += slope * contexts[target, c]
                        contexts[target, c] += slope * own[c]
                for c in range(width):
                    vectors[node, c] += change[c]


@kernel
def _sigmoid(score: np.float32) -> np.float32:
    """Within 0.013, by a rational approximation of tanh that is exactly 0 or 1 beyond ±6."""
    single = np.float32
    half = min(max(score * single(0.5), single(-3)), single(3))
    square = half * half
    return single(single(0.5) + half * (single(27) + square) / (single(54) + single(18) * square))
