"""GraphML, GML and GEXF through NetworkX, and Matrix Market through SciPy."""

import gc
import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import scipy.io
import scipy.sparse as sp

from gcnkit.errors import InputError
from gcnkit.graph.adjacency import require_size
from gcnkit.graph.interop import networkx_parts
from gcnkit.io.options import Options
from gcnkit.io.parts import Parts
from gcnkit.io.source import read_bytes, read_text
from gcnkit.memory import require_memory

_BYTES_PER_NODE = 100


@contextmanager
def _without_collector() -> Iterator[None]:
    """A parser makes many lasting objects, which the collector would go over again and again."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


@_without_collector()
def read_graphml(path: Path, options: Options) -> Parts:
    import networkx as nx

    graph = nx.read_graphml(io.BytesIO(read_bytes(path)))
    for _, data in graph.nodes(data=True):
        data.update({**graph.graph.get("node_default", {}), **data})
    for _, _, data in graph.edges(data=True):
        data.update({**graph.graph.get("edge_default", {}), **data})
    return _parts(graph, options, "weight")


@_without_collector()
def read_gexf(path: Path, options: Options) -> Parts:
    import networkx as nx

    return _parts(nx.read_gexf(io.BytesIO(read_bytes(path))), options, "weight")


@_without_collector()
def read_gml(path: Path, options: Options) -> Parts:
    import networkx as nx

    text, notes = read_text(path, options.encoding)
    # NetworkX refuses a repeated edge unless the file declares a multigraph, and few do.
    text = re.sub(r"(?m)^\s*multigraph\s+\d+\s*$", "", text)
    text = re.sub(r"(?m)^(\s*graph\s*\[)", r"\1 multigraph 1 ", text, count=1)
    graph = nx.parse_gml(text.encode("ascii", "xmlcharrefreplace").decode(), label="id")
    has_weight = any("weight" in data for _, _, data in graph.edges(data=True))
    has_value = any("value" in data for _, _, data in graph.edges(data=True))
    parts = _parts(graph, options, "value" if has_value and not has_weight else "weight")
    parts.notes += notes
    return parts


def _parts(graph: Any, options: Options, usual_weight: str) -> Parts:
    import networkx as nx

    if options.id is not None and options.id != "id":
        names = nx.get_node_attributes(graph, options.id)
        if len(set(names.values())) == len(graph):
            graph = nx.relabel_nodes(graph, names)
            for _, data in graph.nodes(data=True):
                del data[options.id]
        elif names:
            raise InputError(f"The node attribute {options.id!r} is repeated or missing somewhere.")
    weight = options.weight if isinstance(options.weight, str) else usual_weight
    attributes = [str(name) for name in options.edge_attributes]
    parts = Parts(
        **networkx_parts(
            graph, None if options.weight is False else weight, options.directed, attributes
        )
    )
    if graph.is_directed() and not options.directed:
        parts.notes.append("Ignored the edges' direction; the `directed` option keeps it.")
    return parts


def read_matrix_market(path: Path, options: Options) -> Parts:
    data = read_bytes(path).removeprefix(b"\xef\xbb\xbf")
    n_rows, n_columns, n_entries, _, kind, _ = scipy.io.mminfo(io.BytesIO(data))
    if n_entries > len(data):
        raise InputError(f"It declares {n_entries:,} entries, more than it can hold.")
    require_square(n_rows, n_columns)
    matrix = scipy.io.mmread(io.BytesIO(data), spmatrix=False)
    # Rows in order are the quickest to build, but sorting them must not hide a repeat.
    if sp.issparse(matrix) and (by_row := matrix.tocsr()).nnz == matrix.nnz:
        matrix = by_row
    return matrix_parts(matrix, weighted=kind != "pattern" and options.weight is not False)


FORMATS = {
    ".graphml": read_graphml,
    ".gexf": read_gexf,
    ".gml": read_gml,
    ".mtx": read_matrix_market,
}


def require_square(n_rows: int, n_columns: int) -> None:
    if n_rows != n_columns:
        raise InputError(f"An adjacency matrix must be square, not {n_rows:,} x {n_columns:,}.")
    require_size(n_rows)
    require_memory(n_rows * _BYTES_PER_NODE, f"A graph of {n_rows:,} nodes", "Check its size.")


def matrix_parts(matrix: Any, *, weighted: bool) -> Parts:
    """Return the edges of an adjacency matrix, whose nodes are numbered from 0."""
    require_square(*matrix.shape)
    entries = sp.coo_array(matrix)
    if np.iscomplexobj(entries.data):
        raise InputError("Its entries are complex numbers, which cannot be weights.")
    nodes = pd.DataFrame(index=pd.RangeIndex(matrix.shape[0]))
    return Parts(entries.row, entries.col, entries.data if weighted else None, nodes, numbered=True)
