"""What `predict`, `embed` and `explain` do."""

from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from gcnkit.cli import reading
from gcnkit.cli.arguments import Source
from gcnkit.cli.display import say, working
from gcnkit.cli.results import GRAPH_FILE, MODEL_FILE, refuse_overwriting
from gcnkit.errors import InputError, count
from gcnkit.estimators import LinkPredictor, SignalClassifier, load
from gcnkit.estimators.listed import Listed
from gcnkit.graph.ids import find
from gcnkit.io import read_graph, write_table
from gcnkit.io.options import Options
from gcnkit.io.samples import read_pairs

_VALUES_AT_ONCE = 1 << 24


class Run(NamedTuple):
    """A model, the data to use it on, and which nodes to write, as arguments (none, for all)."""

    model: Any
    data: Any
    chosen: dict[str, pd.Index]
    inputs: list[Path | None]


def open_run(
    path: Path,
    edges: Path | None,
    files: Source,
    *,
    new: bool,
    memory: str | None = None,
    device: str = "auto",
) -> Run:
    path = path / MODEL_FILE if path.is_dir() else path
    model, kept = load(path), path.with_name(GRAPH_FILE)
    model.device, model.memory = device, memory or getattr(model, "memory", None)
    kept = Path(model.metadata_.get("graph_folder") or kept)
    options, inputs = model.metadata_.get("reading", {}), [path, kept, edges, *files.paths]
    if isinstance(model, Listed):
        if edges is None:
            raise InputError(f"This model needs a file of {model.noun}s after its own name.")
        if isinstance(model, SignalClassifier):
            return Run(model, reading.signals(edges, None, model.graph, files), {}, inputs)
        return Run(model, reading.graphs(edges, files, **options), {}, inputs)

    if getattr(model, "knn", None) is not None and not model.metadata_.get("had_edges"):
        edges = reading.take_as_nodes(edges, files)
    has_files = edges is not None or any(files.paths)
    if has_files and not new:
        if edges is None and model.metadata_.get("had_edges"):
            raise InputError("The model was fitted with edges. Give an edge file, or use --new.")
        return Run(model, reading.announced(reading.graph(edges, files, **options)), {}, inputs)
    if not kept.exists():
        raise InputError(f"There is no {kept}. Give the whole graph's files, without --new.")
    with working("Reading"):
        old = read_graph(kept, directed=options.get("directed", False)).with_repairs([])
    if not has_files:
        return Run(model, reading.announced(old), {}, inputs)
    graph = reading.graph(edges, files, **options, onto=old)
    arrived = graph.ids[find(old.ids, graph.ids) < 0]
    return Run(model, reading.announced(graph), {"nodes": arrived} if len(arrived) else {}, inputs)


def predict(run: Run, out: Path, pairs: Path | None, top: int) -> None:
    model, data, chosen, inputs = run
    refuse_overwriting([out], [*inputs, pairs])
    if pairs is not None and not isinstance(model, LinkPredictor):
        raise InputError("--pairs needs a model that `gcnkit links` made.")
    with working("Predicting"):
        if hasattr(model, "predict_tables") and not chosen:
            write_table(model.predict_tables(data), out)
            return say("Wrote", f"{count(data.n_nodes, 'prediction')} to {out}")
        if pairs is not None:
            source, target = read_pairs(pairs, Options(weight=False), data.ids)
            chances = model.predict_proba(data, source, target)
            table = pd.DataFrame({"source": source, "target": target, "probability": chances})
        elif isinstance(model, LinkPredictor):
            table = model.recommend(data, top, **chosen)
        else:
            table = model.predict_table(data, **chosen)
        write_table(table, out)
    return say("Wrote", f"{count(len(table), 'prediction')} to {out}")


def embed(run: Run, out: Path) -> None:
    refuse_overwriting([out], run.inputs)
    with working("Embedding"):
        vectors, ids = (
            run.model.embed(run.data, **run.chosen),
            run.chosen.get("nodes", run.data.ids),
        )

        def part(start: int) -> pd.DataFrame:
            table = pd.DataFrame(vectors[start : start + step], copy=False).add_prefix("dim_")
            table.insert(0, "id", ids[start : start + step])
            return table

        step = 1 + _VALUES_AT_ONCE // vectors.shape[1]
        write_table(map(part, range(0, len(ids), step)), out)
    say("Wrote", f"{count(len(ids), 'vector')} of {vectors.shape[1]} numbers to {out}")


def explain(run: Run, node: str, top: int) -> None:
    if not hasattr(run.model, "explain"):
        raise InputError("Only a model that `gcnkit fit` made explains its predictions.")
    with working("Explaining"):
        found = run.model.explain(run.data, node, top)
        row = run.model.predict_table(run.data, [node]).iloc[0]
    confidence = f" (confidence {row.confidence:.0%})" if "confidence" in row else ""
    say("Prediction", f"{found.node} is {found.prediction}{confidence}")
    nodes = found.neighbours.itertuples(index=False)
    say("Nodes", *(f"{s:+6.1%}  {name}{' (itself)' * (name == found.node)}" for name, s in nodes))
    say("Features", *(f"{s:+6.1%}  {name}" for name, s in found.features.itertuples(index=False)))
    say("", "Shares of the influence: + supports the prediction, - speaks against it.")
