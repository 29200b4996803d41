"""From the files on a command line to a graph, a list of graphs or signals."""

from pathlib import Path
from typing import Any

import pandas as pd

from gcnkit import io
from gcnkit.cli.arguments import Source
from gcnkit.cli.display import say, say_notes, working
from gcnkit.errors import InputError, count
from gcnkit.features.samples import Samples, as_samples
from gcnkit.graph import Graph, Graphs
from gcnkit.io import read_graph, read_graphs
from gcnkit.io.options import Options
from gcnkit.io.reader import is_graph_file
from gcnkit.io.samples import read_samples


def graph(edges: Path | None, files: Source, **more: Any) -> Graph:
    with working("Reading"):
        tables: dict[str, Any] = {"features": files.features, "labels": files.labels}
        return read_graph(edges, files.nodes, **tables, **more | files.reading())


def convert(edges: Path, files: Source, out: Path) -> None:
    with working("Converting"):
        tables: dict[str, Any] = {"features": files.features, "labels": files.labels}
        found = io.convert(edges, out, files.nodes, **tables, **files.reading())
    announced(found)
    say("Wrote", out)


def announced(found: Graph) -> Graph:
    say("Read", "; ".join(found.facts().values()))
    say_notes(found.repairs)
    return found


def take_as_nodes(edges: Path | None, files: Source) -> Path | None:
    """Where edges are found by similarity, a lone table is the node table. Return the edges."""
    if edges is None or files.nodes or files.features or is_graph_file(edges) or edges.is_dir():
        return edges
    files.nodes = edges
    return None


def graphs(path: Path, files: Source, **more: Any) -> Graphs:
    if files.features:
        raise InputError("The features of many graphs go in the node table, --nodes.")
    with working("Reading"):
        found, _ = read_graphs(path, files.nodes, labels=files.labels, **more | files.reading())
    say("Read", "; ".join(found.facts().values()))
    say_notes(found.union.repairs)
    return found


def signals(path: Path, labels: Path | None, on: Graph, files: Source) -> Samples:
    options = Options.checked(**files.layout())
    with working("Reading"):
        values, table = as_samples(read_samples(path, options), on.ids)
        if labels is not None:
            more = pd.DataFrame(read_samples(labels, options)).rename(columns={0: "label"})
            if len(more) != len(table):
                raise InputError(
                    f"There are {len(more):,} rows of labels for {len(table):,} signals."
                )
            table = table.assign(**more.rename(columns=str).set_axis(table.index))
    say("Read", count(len(values), "signal"))
    return Samples(values, table)
