"""What `predict`, `embed` and `explain` do."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from gcnkit.cli.arguments import Source
from gcnkit.cli.display import say, say_notes, working
from gcnkit.errors import InputError, count
from gcnkit.estimators import load
from gcnkit.estimators.node import NodeEstimator
from gcnkit.graph import Graph
from gcnkit.graph.ids import find
from gcnkit.io import read_graph, write_table
from gcnkit.io.reader import is_graph_file

MODEL_FILE, GRAPH_FILE = "model.gcn", "graph.npz"


class Run(NamedTuple):
    """A model, a graph to use it on, and which of its nodes to write (all, if None)."""

    model: NodeEstimator
    graph: Graph
    nodes: pd.Index | None
    inputs: list[Path | None]


def read(edges: Path | None, files: Source, **more: Any) -> Graph:
    with working("Reading"):
        tables: dict[str, Any] = {"features": files.features, "labels": files.labels}
        return read_graph(edges, files.nodes, **tables, **more | files.reading())


def take_as_nodes(edges: Path | None, files: Source) -> Path | None:
    """Where edges are found by similarity, a lone table is the node table. Return the edges."""
    if edges is None or files.nodes or files.features or is_graph_file(edges):
        return edges
    files.nodes = edges
    return None


def refuse_overwriting(outputs: Iterable[Path], inputs: Iterable[Path | None]) -> None:
    existing = [path for path in inputs if path is not None and path.exists()]
    for output in outputs:
        if output.exists() and any(map(output.samefile, existing)):
            raise InputError(f"Writing {output} would overwrite an input. Choose another --out.")


def open_run(path: Path, edges: Path | None, files: Source, *, new: bool) -> Run:
    path = path / MODEL_FILE if path.is_dir() else path
    model, kept = load(path), path.with_name(GRAPH_FILE)
    reading = model.metadata_.get("reading", {})
    if model.knn is not None and not model.metadata_.get("had_edges"):
        edges = take_as_nodes(edges, files)
    inputs = [path, kept, edges, *files.paths]
    has_files = edges is not None or any(files.paths)
    if has_files and not new:
        if edges is None and model.metadata_.get("had_edges"):
            raise InputError("The model was fitted with edges. Give an edge file, or use --new.")
        graph, nodes = read(edges, files, **reading), None
    elif not kept.is_file():
        raise InputError(f"There is no {kept}. Give the whole graph's files, without --new.")
    else:
        with working("Reading"):
            old = read_graph(kept, directed=reading.get("directed", False)).with_repairs([])
        graph = read(edges, files, **reading, onto=old) if has_files else old
        arrived = graph.ids[find(old.ids, graph.ids) < 0]
        nodes = arrived if len(arrived) else None
    say("Read", "; ".join(graph.facts().values()))
    say_notes(graph.repairs)
    return Run(model, graph, nodes, inputs)


def predict(run: Run, out: Path) -> None:
    refuse_overwriting([out], run.inputs)
    with working("Predicting"):
        write_table(table := run.model.predict_table(run.graph, run.nodes), out)
    say("Wrote", f"{count(len(table), 'prediction')} to {out}")


def embed(run: Run, out: Path) -> None:
    refuse_overwriting([out], run.inputs)
    with working("Embedding"):
        table = pd.DataFrame(run.model.embed(run.graph, run.nodes), copy=False).add_prefix("dim_")
        table.insert(0, "id", run.graph.ids if run.nodes is None else run.nodes)
        write_table(table, out)
    say("Wrote", f"{count(len(table), 'vector')} of {table.shape[1] - 1} numbers to {out}")


def explain(run: Run, node: str, top: int) -> None:
    with working("Explaining"):
        found = run.model.explain(run.graph, node, top)
        row = run.model.predict_table(run.graph, [node]).iloc[0]
    confidence = f" (confidence {row.confidence:.0%})" if "confidence" in row else ""
    say("Prediction", f"{found.node} is {found.prediction}{confidence}")
    nodes = found.neighbours.itertuples(index=False)
    say("Nodes", *(f"{s:+6.1%}  {name}{' (itself)' * (name == found.node)}" for name, s in nodes))
    say("Features", *(f"{s:+6.1%}  {name}" for name, s in found.features.itertuples(index=False)))
    say("", "Shares of the influence: + supports the prediction, - speaks against it.")
