"""Weisfeiler-Lehman colours, and each graph as the bag of its colours (Kriege et al. 2016)."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
import scipy.sparse as sp

from gcnkit.arrays import Array, Matrix

MOST_WORDS = 200_000
_MOST_LEVELS = 12


def _mixed(numbers: Array) -> Array:
    return np.asarray(pd.util.hash_array(numbers.astype(np.uint64)))


def _row_sums(indptr: Array, hashes: Array) -> Array:
    """Sums wrap around, which makes each a hash of a multiset."""
    return np.diff(np.append(np.uint64(0), hashes.cumsum())[indptr])


def discrete_columns(features: Matrix) -> Array:
    """Return the columns that take few values. The others would give each node its own colour."""
    entries = sp.coo_array(features)
    bits = entries.col.astype(np.int64) << 32 | entries.data.view(np.uint32)
    levels = np.bincount(pd.unique(bits) >> 32, minlength=features.shape[1])
    return np.flatnonzero(levels <= _MOST_LEVELS)


def colours(links: sp.csr_array, features: Matrix, rounds: int) -> Iterator[Array]:
    """Yield each node's colour at the start, and after each round of hearing its neighbours'."""
    rows = sp.csr_array(features)
    values = np.rint(rows.data * 64.0).astype(np.int64)
    current = _row_sums(rows.indptr, _mixed(_mixed(rows.indices) + values.view(np.uint64)))
    yield current
    for _ in range(rounds):
        heard = _row_sums(links.indptr, _mixed(current + np.uint64(1))[links.indices])
        yield (current := _mixed(_mixed(current + np.uint64(2)) + heard))


def words(levels: Iterator[Array], owners: Array) -> Array:
    """Return a word for each round and node: "the k-th node of this colour in its graph".

    The dot product of two graphs' bags is then the size of the best match between their nodes.
    """
    places, salts, rows = np.arange(len(owners)), _mixed(owners), []
    for colour in levels:
        order = np.argsort(keys := colour ^ salts)
        is_first = np.append(True, keys[order][1:] != keys[order][:-1])
        ranks = np.empty(len(owners), np.uint64)
        ranks[order] = places - np.maximum.accumulate(places * is_first)
        rows.append(_mixed(colour + ranks))
    return np.stack(rows, axis=1)


def vocabulary(all_words: Array) -> Array:
    """Return the commonest of the words that more than one graph has, and always at least one."""
    known, counts = np.unique(all_words, return_counts=True)
    size = np.clip(np.count_nonzero(counts > 1), 1, MOST_WORDS)
    return np.sort(known[np.argsort(-counts, kind="stable")[:size]])


def bags(all_words: Array, owners: Array, known: Array) -> sp.csr_array:
    columns = pd.Index(known).get_indexer(all_words.ravel())
    rows = owners.repeat(all_words.shape[1])[columns >= 0]
    entries = np.ones(len(rows), np.float32), (rows, columns[columns >= 0])
    return sp.csr_array(entries, shape=(owners[-1] + 1, len(known)))
