"""Free text in any script as a bag of words."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import scipy.sparse as sp

from gcnkit.arrays import Array

MOST_WORDS = 50_000
# Scripts that put no spaces between words are cut into characters and pairs of characters.
_UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]"
_NOT_A_WORD = r"[^\p{L}\p{M}\p{N}]+"
_ASCII_WORDS = bytes(byte if bytes([byte]).isalnum() else ord(" ") for byte in range(256)).lower()


def tokens(text: pd.Series) -> tuple[Array, pa.Array]:
    """Return every word of the column, and beside it the row that it stands in."""
    cells = pa.chunked_array([pa.array(text.fillna(""), pa.large_string())]).combine_chunks()
    is_ascii = pc.all(pc.string_is_ascii(cells)).as_py()
    if is_ascii:  # a table of bytes is several times as fast as the pattern
        _, offsets, data = cells.buffers()
        spaced = pa.py_buffer(data.to_pybytes().translate(_ASCII_WORDS))
        cells = pa.LargeStringArray.from_buffers(len(cells), offsets, spaced, offset=cells.offset)
        lists = pc.ascii_split_whitespace(cells)
    else:
        cells = pc.utf8_normalize(cells, "NFKC")
        cells = pc.replace_substring_regex(cells, f"({_UNSPACED})", r" \1 ")
        lists = pc.split_pattern_regex(pc.utf8_lower(cells), _NOT_A_WORD)
    words = lists.flatten()
    filled = pc.not_equal(words, "")
    rows, words = pc.list_parent_indices(lists).filter(filled).to_numpy(), words.filter(filled)
    if is_ascii:
        return rows, words
    single = pc.match_substring_regex(words, _UNSPACED).to_numpy(zero_copy_only=False)
    first = np.flatnonzero(single[:-1] & single[1:] & (rows[:-1] == rows[1:]))
    nothing = pa.scalar("", words.type)
    pairs = pc.binary_join_element_wise(words.take(first), words.take(first + 1), nothing)
    return np.concatenate([rows, rows[first]]), pa.concat_arrays([words, pairs])


def indicator(rows: Array, columns: Array, shape: tuple[int, int]) -> sp.csr_array:
    """Return a matrix with a 1 at each (row, column); a negative column is skipped."""
    known = columns >= 0
    places = rows[known].astype(np.int32), columns[known].astype(np.int32)
    return sp.csr_array((np.ones(len(places[0]), np.bool_), places), shape).astype(np.float32)


def vocabulary(text: pd.Series, least_rows: int) -> list[str]:
    """Return, sorted, the commonest words that stand in at least `least_rows` rows but not all."""
    rows, words = tokens(text)
    coded = words.dictionary_encode()
    bag = indicator(rows, coded.indices.to_numpy(), (len(text), len(coded.dictionary)))
    counts = pd.Series(bag.sum(axis=0), coded.dictionary.to_pandas())
    useful = counts[(counts >= least_rows) & (counts < len(text))].sort_index()
    return sorted(useful.nlargest(MOST_WORDS).index)


def bag_of_words(text: pd.Series, known: list[str]) -> sp.csr_array:
    rows, words = tokens(text)
    columns = pc.index_in(words, pa.array(known, words.type)).fill_null(-1).to_numpy()
    return indicator(rows, columns, (len(text), len(known)))
