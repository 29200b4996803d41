"""What the commands that train do, and `inspect`."""

import shlex
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import pandas as pd

from gcnkit import estimators, report
from gcnkit.cli import reading
from gcnkit.cli.arguments import Source, Training, listed
from gcnkit.cli.display import say, say_all, say_notes, working
from gcnkit.cli.results import LISTED_CLASSES, Folder, graph_facts, summarize
from gcnkit.datasets import write_digits
from gcnkit.errors import InputError, some, unknown
from gcnkit.estimators.labels import Subjects, column_named, read_labels
from gcnkit.estimators.tasks import LabelSets, Numbers, infer_task
from gcnkit.estimators.user_splits import split_by
from gcnkit.io.many_graphs import label_column
from gcnkit.report.page import roles_by_kind

_DEFAULT_NEIGHBOURS = 10


@dataclass
class Request:
    """What to learn, and from which columns."""

    targets: list[str]
    ignore: list[str] | None = None
    no_features: bool = False
    task: str | None = None
    split_column: str | None = None


def fit(
    edges: Path | None,
    files: Source,
    request: Request,
    training: Training,
    rank: int | None = None,
    **flags: Any,
) -> None:
    settings = _settings(training, estimators.NodeRegressor, **flags, distributed=rank is not None)
    folder = Folder(training, [edges, *files.paths], rank=rank)
    if "knn" in settings:
        edges = reading.take_as_nodes(edges, files)
    if edges is None:
        settings.setdefault("knn", _DEFAULT_NEIGHBOURS)
    graph = reading.announced(reading.graph(edges, files))
    table = graph.nodes
    y = _target(table, request.targets)
    ignore = list(table) if request.no_features else _columns(table, request.ignore)
    split = _split(Subjects(table), request, y)
    ignore += _columns(table, [request.split_column] if request.split_column else [])
    kinds = estimators.NodeClassifier, estimators.NodeRegressor
    model = _estimator(kinds, Subjects(table), y, request.task, {"ignore": ignore} | settings)
    folder.train(model, graph, y, **split)
    model.metadata_ |= {"reading": files.remembered(), "had_edges": graph.n_edges > 0}
    facts = graph_facts(graph) | {"plan": model.plan_}
    folder.write(model, graph, model.predict_tables(graph), facts)
    summarize(model, graph, inferred=request.task is None)
    folder.announce()


def links(
    edges: Path, files: Source, request: Request, training: Training, top: int, sides: str | None
) -> None:
    settings = _settings(training, estimators.LinkPredictor, sides=sides)
    if str(settings.get("sides", "")).lower() == "none" or files.bipartite is False:
        settings["sides"] = False
    folder = Folder(training, [edges, *files.paths], "links.csv")
    graph = reading.announced(reading.graph(edges, files))
    ignore = list(graph.nodes) if request.no_features else _columns(graph.nodes, request.ignore)
    settings.setdefault("ignore", ignore)
    model = estimators.LinkPredictor(**settings)
    folder.train(model, graph)
    model.metadata_ |= {"reading": files.remembered(), "had_edges": True}
    folder.write(model, graph, [model.recommend(graph, top)], graph_facts(graph))
    summarize(model, graph)
    folder.announce()


def graphs(
    path: Path, files: Source, request: Request, training: Training, columns: dict[str, Any]
) -> None:
    """`columns` are the options of `read_graphs` that name the graph ids and the SMILES."""
    settings = _settings(training, estimators.GraphRegressor)
    folder = Folder(training, [path, *files.paths])
    columns |= {"target": request.targets[0] if len(listed(request.targets)) == 1 else None}
    found = reading.graphs(path, files, **columns)
    if not request.targets and label_column(found.table, None) is None:
        raise InputError(
            f"Name the labels with --target. The graphs' columns are {some(found.table, 12)}."
            if len(found.table.columns)
            else "The graphs have no labels. Name their column with --target, or give --labels."
        )
    y = _target(found.table, request.targets or [str(label_column(found.table, None))], "graph")
    subjects, nodes = Subjects(found.table, "graph"), found.union.nodes
    ignore = list(nodes) if request.no_features else _columns(nodes, request.ignore)
    kinds = estimators.GraphClassifier, estimators.GraphRegressor
    model = _estimator(kinds, subjects, y, request.task, {"ignore": ignore} | settings)
    split = _split(subjects, request, y)
    folder.train(model, found, y, **split)
    model.metadata_["reading"] = files.remembered() | columns | {"target": None}
    facts = {"n_graphs": len(found)} | graph_facts(found.union)
    folder.write(model, found, [model.predict_table(found)], facts)
    summarize(model, found.union, inferred=request.task is None)
    folder.announce()


def signals(edges: Path, path: Path, files: Source, request: Request, training: Training) -> None:
    settings = _settings(training, estimators.SignalClassifier)
    folder = Folder(training, [edges, path, *files.paths])
    labels, files.labels = files.labels, None
    graph = reading.announced(reading.graph(edges, files))
    samples = reading.signals(path, labels, graph, files)
    y = _target(samples.table, request.targets, "signal")
    model = estimators.SignalClassifier(graph, **settings)
    split = _split(Subjects(samples.table, "signal"), request, y)
    folder.train(model, samples, y, **split)
    facts = {"n_signals": len(samples.table)} | graph_facts(graph)
    folder.write(model, samples, [model.predict_table(samples)], facts)
    summarize(model)
    folder.announce()


def _settings(training: Training, kind: Any, **flags: Any) -> dict[str, Any]:
    settings = training.given() | {name: v for name, v in flags.items() if v is not None}
    for name in settings.keys() - (
        known := {f.name for f in fields(kind)} - {"graph", "multilabel"}
    ):
        raise unknown("setting", name, sorted(known))
    return settings


def _columns(table: pd.DataFrame, wanted: list[str] | None, noun: str = "node") -> list[str]:
    """Return columns by name. Commas separate several."""
    if wanted and not len(table.columns):
        tables = "--nodes or --labels" if noun == "node" else "--labels"
        raise InputError(f"The graph has no {noun} columns. Give a table with {tables}.")
    parts = [
        part for name in wanted or () for part in ([name] if name in table else listed([name]))
    ]
    return [column_named(table, part, noun) for part in parts]


def _target(table: pd.DataFrame, wanted: list[str] | None, noun: str = "node") -> Any:
    names = _columns(table, wanted, noun)
    return names[0] if len(names) == 1 else names or None


def _split(subjects: Subjects, request: Request, y: Any) -> dict[str, Any]:
    if request.split_column is None:
        return {}
    column = _columns(subjects.table, [request.split_column], subjects.noun)[0]
    masks, sentence = split_by(subjects, column, y)
    say("Split", sentence)
    return masks


def _estimator(
    kinds: tuple[Any, Any], subjects: Subjects, y: Any, task: str | None, settings: dict[str, Any]
) -> Any:
    task, (classifier, regressor) = task or infer_task(read_labels(subjects, y).values), kinds
    if task == Numbers.name:
        return regressor(**settings)
    return classifier(**settings, multilabel=task == LabelSets.name)


def inspect(
    edges: Path | None, files: Source, targets: list[str] | None, ignore: list[str] | None
) -> None:
    graph = reading.graph(edges, files)
    found = report.inspect(
        graph, _target(graph.nodes, targets), ignore=_columns(graph.nodes, ignore)
    )
    say_all(found.facts)
    if (counts := found.label_counts) is not None:
        lines = [f"{n:>9,}  {name}" for name, n in counts.head(2 * LISTED_CLASSES).items()]
        rest = len(counts) - len(lines)
        say("Label counts", *lines, *[f"and {rest:,} more"] * (rest > 0))
    say("Columns", *(f"{role}: {names}" for role, names in roles_by_kind(found.roles, 30).items()))
    say_notes(found.notes)


def demo(out: Path) -> None:
    with working("Preparing"):
        truth = write_digits(out)
    edges, nodes = out / "edges.csv", out / "nodes.csv"
    command = ["gcnkit", "fit", edges, "--nodes", nodes, "--target", "digit", "--out", out]
    say("Running", shlex.join(map(str, command)))
    fit(edges, Source(nodes), Request(["digit"]), Training(out))
    predictions = pd.read_csv(out / "predictions.csv")
    hidden = pd.read_csv(nodes).digit.isna().to_numpy()
    right = (predictions.prediction.to_numpy() == truth.to_numpy())[hidden].mean()
    say("In truth", f"{right:.1%} of the {hidden.sum():,} unlabelled digits are right")
