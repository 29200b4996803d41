"""From blocks of edges to an adjacency on disk, with only a part of it in memory at a time."""

from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd

from gcnkit.arrays import Array
from gcnkit.errors import shown
from gcnkit.graph.adjacency import Findings, merged_rows, require_size
from gcnkit.graph.edges import checked_weights, coded, place_ids
from gcnkit.graph.ids import find
from gcnkit.io import mapped, tabular
from gcnkit.io.options import Options
from gcnkit.io.parts import stacked
from gcnkit.io.table import Table

PILE_ENTRIES = 1 << 24
_EDGE = np.dtype([("source", "i4"), ("target", "i4"), ("weight", "f8")])


class EdgeStore:
    """Keeps blocks of edges as positions. An id that is not known yet waits as -1 - its place."""

    def __init__(self, scratch: Path, options: Options, known: pd.Index | None) -> None:
        self._scratch, self._options, self._known = scratch, options, known
        self._n_blocks, self._strangers, self._example = 0, list[pd.Series](), pd.Index([])
        self._found, self._is_weighted, self.notes = Findings(), False, list[str]()

    def add(self, table: Table) -> None:
        if self._options.bipartite is None:
            listed = map(table.ids, tabular.end_columns(table, self._options))
            self._options = replace(
                self._options,
                bipartite=tabular.have_own_ids(next(listed), next(listed), self._known),
            )
        parts = tabular.edge_parts(table, self._options, self._known)
        ends, arrays = (coded(parts.source, "source"), coded(parts.target, "target")), {}
        for name, (_, codes, values) in zip(("source", "target"), ends, strict=True):
            positions = (
                np.full(len(values), -1) if self._known is None else find(self._known, values)
            )
            absent = np.flatnonzero(positions < 0)
            self._example = self._example if len(self._example) else values[positions >= 0][:1]
            positions[absent] = -1 - np.arange(len(absent))
            arrays[name] = positions.astype(np.int32)[codes]
            mapped.write_column(
                strangers := values[absent].to_series(), self._path(self._n_blocks, name)
            )
            self._note(strangers)
        if parts.weight is not None:
            self._is_weighted = True
            arrays["weight"] = checked_weights(
                parts.weight,
                lambda k: f"the edge {' - '.join(shown(e.values[e.codes[k]]) for e in ends)}",
            )
        np.savez(self._path(self._n_blocks, "npz"), **arrays)  # type: ignore[arg-type]
        self._n_blocks += 1
        self.notes = self.notes if self._n_blocks > 1 else parts.notes

    def _path(self, block: int, suffix: str) -> Path:
        return self._scratch / f"edges-{block}.{suffix}"

    def _note(self, strangers: pd.Series) -> None:
        """Merging only when the list has doubled keeps the whole work linear."""
        self._strangers.append(strangers)
        if sum(map(len, self._strangers)) > 2 * len(self._strangers[0]):
            self._strangers = [stacked(self._strangers).drop_duplicates()]

    def all_ids(self) -> pd.Index:
        """Return the known ids, and then those that only the edges name."""
        ends = pd.Index(stacked([self._example.to_series(), *self._strangers]).drop_duplicates())
        ids, _, repairs = place_ids(ends.rename(None), self._known)
        self.notes += repairs
        return ids

    def _blocks(self) -> Iterator[dict[str, Array]]:
        for block in range(self._n_blocks):
            with np.load(self._path(block, "npz")) as arrays:
                yield dict(arrays)

    def write(self, ids: pd.Index, folder: Path) -> bool:
        """Write the matrices, and tell whether they are weighted."""
        degrees, directed = np.zeros(len(ids), np.int64), self._options.directed
        for block, edges in enumerate(self._blocks()):
            is_changed = False
            for name in ("source", "target"):
                if len(strangers := mapped.read_column(self._path(block, name))):
                    places, waits = find(ids, pd.Index(strangers)), edges[name] < 0
                    edges[name][waits], is_changed = places[-1 - edges[name][waits]], True
                np.add.at(degrees, edges[name], 1)
            if is_changed:
                np.savez(self._path(block, "npz"), **edges)  # type: ignore[arg-type]
            self._found = self._found.plus(
                Findings.of_list(edges["source"], edges["target"], edges.get("weight"))
            )
        require_size(int(degrees.sum()) + len(ids))
        cuts = np.flatnonzero(np.diff(degrees.cumsum() // PILE_ENTRIES)) + 1
        ranges = [range(*bounds) for bounds in pairwise([0, *cuts.tolist(), len(ids)])]
        self._deal(np.repeat(np.arange(len(ranges), dtype=np.int16), list(map(len, ranges))))

        is_weighted = False
        for name in mapped.matrix_names(directed=directed):
            n_entries, found = 0, self._found
            with ExitStack() as stack:
                files = [
                    stack.enter_context((folder / f"{name}.{p}").open("wb")) for p in mapped.CSR
                ]
                np.zeros(1, "<i4").tofile(files[2])
                for number, rows in enumerate(ranges):
                    (data, indices, indptr), more = self._merged(number, rows, name)
                    for file, part, kind in zip(
                        files,
                        (data, indices, indptr[1:] + n_entries),
                        mapped.CSR.values(),
                        strict=True,
                    ):
                        part.astype(kind, copy=False).tofile(file)
                    n_entries, found = n_entries + len(data), found.plus(more)
                    is_weighted = is_weighted or bool((data != 1).any())
            if name == "edges":
                self.notes += found.repairs(n_entries, weighted=self._is_weighted)
        return is_weighted

    def _record(self) -> np.dtype[np.void]:
        return _EDGE if self._is_weighted else np.dtype(_EDGE.descr[:2])

    def _deal(self, pile_of: Array) -> None:
        """Put each edge on the piles of both its ends."""
        for number in range(pile_of[-1] + 1):
            self._path(number, "pile").touch()
        for block, edges in enumerate(self._blocks()):
            first, second = pile_of[edges["source"]], pile_of[edges["target"]]
            piles = np.append(first, second[crossing := np.flatnonzero(first != second)])
            rows = np.append(np.arange(len(first)), crossing)[piles.argsort(kind="stable")]
            records = np.empty(len(rows), self._record())
            for name in records.dtype.names or ():
                records[name] = edges[name][rows] if name in edges else 1
            for number, part in enumerate(np.split(records, np.bincount(piles).cumsum()[:-1])):
                with self._path(number, "pile").open("ab") as file:
                    part.tofile(file)
            self._path(block, "npz").unlink()

    def _merged(self, number: int, rows: range, name: str) -> tuple[tuple[Array, ...], Findings]:
        pile = np.fromfile(self._path(number, "pile"), self._record())
        source, target = (pile["source"], pile["target"])[:: -1 if name == "reversed" else 1]
        is_directed = self._options.directed and name != "undirected"
        return merged_rows(
            source, target, pile["weight"] if self._is_weighted else None, rows, is_directed
        )
