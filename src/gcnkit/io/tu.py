"""The TUDataset layout (Morris et al. 2020): NAME_A.txt and its companions, in a folder or zip."""

import io
import zipfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from gcnkit.errors import InputError, some
from gcnkit.graph import Graph, Graphs
from gcnkit.io.source import read_bytes, reading
from gcnkit.memory import require_memory

_MARK = "_graph_indicator.txt"


def _members(path: Path) -> dict[str, Callable[[], bytes]]:
    """Return a reader for each file, by its name in lower case."""
    if path.is_dir():
        found = [*path.glob("*"), *path.glob("*/*"), *path.glob("*/*/*")]
        return {file.name.lower(): partial(read_bytes, file) for file in reversed(found)}
    if path.suffix.lower() != ".zip" or not zipfile.is_zipfile(path):
        return {}
    archive = zipfile.ZipFile(io.BytesIO(path.read_bytes()))
    size = sum(member.file_size for member in archive.infolist())
    require_memory(4 * size, f"Unpacking {path.name}", "Use a machine with more.")
    return {Path(name).name.lower(): partial(archive.read, name) for name in archive.namelist()}


def _names(members: dict[str, Callable[[], bytes]]) -> list[str]:
    return [n.removesuffix(_MARK) for n in members if n.endswith(_MARK) and not n.startswith("._")]


def is_tu(path: Path) -> bool:
    return path.is_dir() or bool(_names(_members(path)))


def read_tu(path: Path, *, directed: bool) -> Graphs:
    """The graphs' labels become the column "label", or "label_1", "label_2", ... if several."""
    members = _members(path)
    if len(names := _names(members)) != 1:
        found = f"those of {some(names)}" if names else f"no file that ends in {_MARK}"
        raise InputError(f"{path} should hold one TU data set, but has {found}.")

    def part(suffix: str, n_rows: int | None, column: str, kind: type) -> pd.DataFrame:
        if (name := f"{names[0]}_{suffix}.txt") not in members:
            if n_rows is None:
                raise InputError(f"{path} lacks {name}.")
            return pd.DataFrame(index=range(n_rows))
        with reading(path, name):
            data = io.BytesIO(members[name]())
            table = pd.read_csv(data, header=None, dtype=kind, skipinitialspace=True)
            if n_rows not in (None, len(table)):
                raise InputError(f"It has {len(table):,} rows, where {n_rows:,} are expected.")
        numbered = [f"{column}_{k + 1}" for k in range(table.shape[1])]
        return table.set_axis(numbered if numbered[1:] else [column], axis=1)

    pairs = part("a", None, "end", np.int64).to_numpy() - 1
    owners, ids = pd.factorize(
        part("graph_indicator", None, "graph", np.int64).iloc[:, 0], sort=True
    )
    if pairs.shape[1] != 2 or pairs.min() < 0 or pairs.max() >= len(owners):
        raise InputError(f"Each edge of {path} must be two node numbers from 1 to {len(owners):,}.")
    # Labels of nodes and edges are kinds, not quantities, so they get a letter.
    nodes, edges = (
        pd.concat(
            [
                "k" + part(f"{what}_labels", size, "kind", str).apply(lambda c: c.str.strip()),
                part(f"{what}_attributes", size, "attribute", np.float64),
            ],
            axis=1,
        )
        for what, size in (("node", len(owners)), ("edge", len(pairs)))
    )
    labels = part("graph_labels", len(ids), "label", np.float64)
    if labels.empty:
        labels = part("graph_attributes", len(ids), "label", np.float64)
    elif not (labels % 1).any(axis=None) and labels.notna().all(axis=None):
        labels = labels.astype(np.int64)
    attributes = edges if len(edges.columns) else None
    graph = Graph.from_edges(
        pairs[:, 0], pairs[:, 1], None, nodes, directed, edge_attributes=attributes
    )
    return Graphs.split(graph, owners, labels)
