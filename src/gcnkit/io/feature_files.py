"""Features that come in a file of their own."""

import io
import json
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp

from gcnkit.errors import InputError
from gcnkit.graph.attributes import feature_matrix
from gcnkit.graph.ids import node_ids
from gcnkit.io.npz import read_npz_features
from gcnkit.io.options import Options
from gcnkit.io.parts import Parts
from gcnkit.io.source import read_bytes, read_text


def read_feature_map(path: Path, options: Options) -> Parts:
    """Read {"node": [feature, ...]}, {"node": {"feature": value}}, or a vector for each node."""
    text, notes = read_text(path, options.encoding)
    entries = json.loads(text, object_pairs_hook=tuple)
    if not isinstance(entries, tuple):
        raise InputError('It must map each node to its features: {"a": [3, 17], "b": []}.')
    ids = pd.Series([node for node, _ in entries], dtype=str)
    if ids.str.fullmatch(r"0|-?[1-9]\d{0,17}").all():
        ids = ids.astype(np.int64)
    nodes = pd.DataFrame(index=node_ids(ids))
    rows: list[Any] = [[] if features is None else features for _, features in entries]
    for node, row in zip(ids, rows, strict=True):
        if not isinstance(row, list | tuple):
            raise InputError(f"The features of node {node!r} must be a list, not {row!r}.")

    cells, lengths = list(chain.from_iterable(rows)), [len(row) for row in rows]
    if len(set(lengths)) == 1 and isinstance(rows[0], list) and _are_vectors(rows, cells):
        return Parts(nodes=nodes, features=feature_matrix(rows, nodes.index), notes=notes)
    is_valued = any(isinstance(row, tuple) and row for row in rows)
    keys, values = zip(*cells, strict=True) if is_valued else (cells, np.ones(len(cells)))
    columns, names = pd.Series(keys).astype(str).factorize(sort=True)
    places = np.repeat(np.arange(len(rows)), lengths), columns
    matrix = sp.csr_array((np.array(values, np.float32), places), shape=(len(rows), len(names)))
    return Parts(nodes=nodes, features=matrix, feature_names=names.tolist(), notes=notes)


def _are_vectors(rows: list[list[object]], cells: list[object]) -> bool:
    """Feature ids are neither fractions nor repeated in most rows."""
    repeating = sum(len(set(row)) < len(row) for row in rows)
    return any(isinstance(cell, float) for cell in cells) or repeating > len(rows) / 2


def load_npy(path: Path) -> Any:
    return np.load(io.BytesIO(read_bytes(path)), allow_pickle=False)


def read_npy(path: Path, _: Options) -> Parts:
    return _numbered(load_npy(path))


def read_npz_matrix(path: Path, _: Options) -> Parts:
    return _numbered(read_npz_features(path))


def _numbered(matrix: Any) -> Parts:
    ids = pd.RangeIndex(matrix.shape[0])
    features = feature_matrix(matrix, ids)
    return Parts(nodes=pd.DataFrame(index=ids), features=features, numbered=True)
