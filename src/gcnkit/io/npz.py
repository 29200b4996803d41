"""NumPy archives: SciPy's sparse matrices, the benchmarks' layouts, and our own saved graphs."""

import io
import json
import zipfile
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp

from gcnkit.arrays import Array
from gcnkit.errors import InputError, some
from gcnkit.files import PathLike, replacing
from gcnkit.graph import Graph
from gcnkit.graph.cells import as_text
from gcnkit.graph.edges import Coded
from gcnkit.graph.ids import node_ids
from gcnkit.io.networks import matrix_parts, require_square
from gcnkit.io.options import Options
from gcnkit.io.parts import Parts
from gcnkit.io.pickles import unpickle_arrays
from gcnkit.io.source import read_bytes
from gcnkit.memory import require_memory

_ADJACENCIES = ("adj", "adj_matrix", "adjacency")
_EDGE_LISTS = ("edges", "edge_index")
_WEIGHTS = ("weights", "weight", "edge_weight")
_FEATURES = ("attr", "attr_matrix", "node_attr", "node_features", "features", "x")
_LABELS = ("labels", "node_labels", "node_label", "label", "y")
_NAMES = ("node_names", "ids")
_CSR = ("data", "indices", "indptr")


class _Archive:
    def __init__(self, path: Path) -> None:
        self._data = read_bytes(path)
        self._zip = zipfile.ZipFile(io.BytesIO(self._data))
        self.names = [name.removesuffix(".npy") for name in self._zip.namelist()]
        size = sum(member.file_size for member in self._zip.infolist())
        require_memory(2 * size, "Unpacking it", "Use a machine with more.")

    def __getitem__(self, name: str) -> Any:
        file = io.BytesIO(self._zip.read(f"{name}.npy"))
        if b"'|O'" not in file.getvalue()[:64]:
            return np.load(file, allow_pickle=False)
        np.lib.format.read_magic(file)
        np.lib.format.read_array_header_1_0(file)
        array = unpickle_arrays(file.read())
        return array if array.ndim else array.item()

    def first(self, names: tuple[str, ...]) -> Any:
        """Return the first of these arrays that is present, whole or as the parts of a CSR."""
        for name in names:
            if name in self.names:
                return _checked(self[name])
            if f"{name}_indptr" in self.names:
                parts = tuple(self[f"{name}_{part}"] for part in _CSR)
                return _checked(sp.csr_array(parts, shape=tuple(self[f"{name}_shape"])))
        return None

    def bare_matrix(self) -> Any:
        """Return the matrix of an archive that holds nothing else."""
        if "format" in self.names:
            return _checked(sp.load_npz(io.BytesIO(self._data)))
        return self[self.names[0]] if len(self.names) == 1 else None


def _checked(matrix: Any) -> Any:
    if hasattr(matrix, "check_format"):  # SciPy's own routines trust the indices
        matrix.check_format()
    return matrix


def read_npz(path: Path, options: Options) -> Parts:
    archive = _Archive(path)
    features = archive.first(_FEATURES)
    parts = _edges(archive, features, weighted=options.weight is not False)
    parts.features = features
    if "feature_names" in archive.names:
        parts.feature_names = json.loads(archive["feature_names"].tobytes())
    if "edge_table" in archive.names:
        parts.edge_attributes = _unpacked(archive["edge_table"])
    if "node_table" in archive.names:
        parts.nodes = _unpacked(archive["node_table"])
        return renamed(parts, parts.index)
    parts.nodes = pd.DataFrame(_label_column(archive) | _split_columns(archive), index=parts.index)
    names = archive.first(_NAMES)
    return parts if names is None else renamed(parts, node_ids(names))


def read_npz_features(path: Path) -> Any:
    archive = _Archive(path)
    matrix = archive.first(_FEATURES)
    if matrix is None and (matrix := archive.bare_matrix()) is None:
        raise InputError(f"None of its arrays ({some(archive.names)}) is named like features.")
    return matrix


def renamed(parts: Parts, ids: pd.Index) -> Parts:
    """Return numbered parts with an id for each number."""
    assert parts.nodes is not None
    parts.source, parts.target = (Coded("id", ends, ids) for ends in (parts.source, parts.target))
    parts.nodes, parts.numbered = parts.nodes.set_axis(ids), False
    return parts


def _edges(archive: _Archive, features: Any, *, weighted: bool) -> Parts:
    if (pairs := archive.first(_EDGE_LISTS)) is not None:
        if pairs.ndim != 2 or 2 not in pairs.shape or pairs.dtype.kind not in "iu":
            raise InputError(f"Its edges must be pairs of integers, not of shape {pairs.shape}.")
        in_rows = pairs.shape[1] == 2 and (len(pairs) != 2 or "edges" in archive.names)
        source, target = pairs.T if in_rows else pairs
        sized = [array for array in (features, archive.first(_LABELS)) if array is not None]
        n_nodes = max([int(pairs.max(initial=-1)) + 1, *(array.shape[0] for array in sized)])
        require_square(n_nodes, n_nodes)
        nodes = pd.DataFrame(index=pd.RangeIndex(n_nodes))
        weight = archive.first(_WEIGHTS) if weighted else None
        return Parts(source, target, weight, nodes, numbered=True)
    if (matrix := archive.first(_ADJACENCIES)) is None and (
        matrix := archive.bare_matrix()
    ) is None:
        raise InputError(
            f"None of its arrays ({some(archive.names)}) is named like edges: "
            f"{some(_EDGE_LISTS + _ADJACENCIES)}."
        )
    return matrix_parts(matrix, weighted=weighted)


def _label_column(archive: _Archive) -> dict[str, Any]:
    if (labels := archive.first(_LABELS)) is None:
        return {}
    labels = np.squeeze(labels.toarray() if sp.issparse(labels) else labels)
    if labels.ndim == 2:
        return {"label": ["|".join(map(str, np.flatnonzero(row))) or None for row in labels]}
    if labels.dtype.kind not in "iu":
        return {"label": labels}
    names = archive["class_names"][labels] if "class_names" in archive.names else labels
    return {"label": pd.Series(names).convert_dtypes().mask(labels < 0).array}


def _split_columns(archive: _Archive) -> dict[str, Array]:
    """Return a column "split", or "split_0", "split_1", ... for several sets of masks."""
    masks = {
        part: np.atleast_2d(mask).astype(bool)
        for part in ("train", "val", "test")
        if (mask := archive.first((f"{part}_masks", f"{part}_mask"))) is not None
    }
    splits: Any = np.select(list(masks.values()), list(masks), "") if masks else []
    return {f"split_{k}" if len(splits) > 1 else "split": split for k, split in enumerate(splits)}


def write_graph(graph: Graph, path: PathLike) -> None:
    """Save a graph as one npz file, which `read_graph` opens."""
    parts = Parts.of(graph)
    arrays: dict[str, Any] = {
        "edge_index": np.vstack([parts.source.codes, parts.target.codes]),
        "node_table": _packed(graph.nodes),
    }
    if parts.weight is not None:
        arrays["weights"] = parts.weight
    if parts.edge_attributes is not None:
        arrays["edge_table"] = _packed(parts.edge_attributes)
    if parts.feature_names is not None:
        arrays["feature_names"] = np.frombuffer(json.dumps(parts.feature_names).encode(), np.uint8)
    if (features := parts.features) is not None and sp.issparse(features):
        arrays |= {f"attr_{part}": getattr(features, part) for part in (*_CSR, "shape")}
    elif features is not None:
        arrays["features"] = features
    with replacing(path) as scratch, scratch.open("wb") as file:
        np.savez(file, **arrays)


def _packed(table: pd.DataFrame) -> Array:
    mixed = {name: as_text(column) for name, column in table.items() if column.dtype == object}
    ids = table.index.astype(str) if table.index.dtype == object else table.index
    return np.frombuffer(
        table.assign(**mixed).set_axis(ids).to_parquet(index=True, write_statistics=False), np.uint8
    )


def _unpacked(data: Array) -> pd.DataFrame:
    return pd.read_parquet(io.BytesIO(data.tobytes()))
