"""What `fit`, `inspect` and `demo` do."""

import ast
import json
import shlex
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from gcnkit import report
from gcnkit.cli.arguments import Source, listed
from gcnkit.cli.display import say, say_all, say_notes, working
from gcnkit.cli.using import GRAPH_FILE, MODEL_FILE, read, refuse_overwriting, take_as_nodes
from gcnkit.datasets import write_digits
from gcnkit.errors import InputError, count, unknown
from gcnkit.estimators import NodeClassifier, NodeRegressor, scoring
from gcnkit.estimators.labels import column_named, read_labels
from gcnkit.estimators.node import NodeEstimator
from gcnkit.estimators.tasks import LabelSets, Numbers, infer_task
from gcnkit.estimators.user_splits import split_by
from gcnkit.files import staged
from gcnkit.graph import Graph
from gcnkit.io import write_graph, write_table
from gcnkit.report.inspection import describe_task
from gcnkit.report.page import roles_by_kind

_PREDICTIONS, _METRICS, _REPORT = "predictions.csv", "metrics.json", "report.html"
_DEFAULT_NEIGHBOURS = 10
_LISTED_CLASSES = 12


@dataclass
class Request:
    targets: list[str]
    out: Path
    ignore: list[str] | None = None
    no_features: bool = False
    task: str | None = None
    split_column: str | None = None
    report: bool = True


def model_settings(
    file: Path | None, assignments: list[str] | None, **flags: Any
) -> dict[str, Any]:
    """Return an estimator's arguments from a settings file, NAME=VALUE pairs and other options."""
    settings: dict[str, Any] = {}
    if file is not None:
        try:
            saved = json.loads(file.read_bytes())
            settings = dict(saved.get("settings", saved))
        except (ValueError, TypeError, AttributeError) as error:
            raise InputError(f"{file} is not a JSON object of settings: {error}") from error
    for assignment in assignments or ():
        name, _, text = (part.strip() for part in assignment.partition("="))
        try:
            value = ast.literal_eval({"true": "True", "false": "False"}.get(text.lower(), text))
        except (ValueError, SyntaxError):
            value = text
        settings[name.replace("-", "_")] = value
    for name in settings.keys() - (known := NodeRegressor().get_params()).keys():
        raise unknown("setting", name, known)
    return settings | {name: value for name, value in flags.items() if value is not None}


def fit(
    edges: Path | None, files: Source, request: Request, settings: dict[str, Any]
) -> pd.DataFrame:
    started, out = time.perf_counter(), request.out
    outputs = [out / name for name in (_PREDICTIONS, MODEL_FILE, _METRICS, _REPORT)]
    refuse_overwriting([*outputs, out / GRAPH_FILE], [edges, *files.paths])
    if out.exists() and not out.is_dir():
        raise InputError(f"--out must be a folder, and {out} is a file.")
    if "knn" in settings:
        edges = take_as_nodes(edges, files)
    if edges is None:
        settings.setdefault("knn", _DEFAULT_NEIGHBOURS)
    graph = read(edges, files)
    say("Read", "; ".join(graph.facts().values()))
    say_notes(graph.repairs)

    targets = _columns(graph, request.targets)
    y = targets[0] if len(targets) == 1 else targets
    ignore = list(graph.nodes) if request.no_features else _columns(graph, request.ignore)
    split: dict[str, Any] = {}
    if request.split_column is not None:
        ignore += (column := _columns(graph, [request.split_column]))
        split, sentence = split_by(graph, column[0], y)
        say("Split", sentence)
    model = _estimator(graph, y, request.task, {"ignore": ignore} | settings)
    with working("Training") as progress:
        model.fit(graph, y, **split, progress=progress)
    # Another file's separator and encoding are its own, but columns should be found the same way.
    layout = ("separator", "decimal", "encoding", "header")
    model.metadata_["reading"] = {k: v for k, v in files.reading().items() if k not in layout}
    model.metadata_["had_edges"] = graph.n_edges > 0

    with working("Writing"), staged(out) as scratch:
        predictions = model.predict_table(graph)
        if request.report:
            model.compare(graph)
        write_table(predictions, scratch / _PREDICTIONS)
        model.save(scratch / MODEL_FILE)
        write_graph(graph, scratch / GRAPH_FILE)
        text = json.dumps(_metrics(model, graph), indent=2, ensure_ascii=False, allow_nan=False)
        (scratch / _METRICS).write_text(text + "\n", encoding="utf-8")
        if request.report:
            report.write_report(model, graph, scratch / _REPORT, predictions)
    if not request.report:  # an earlier run's report would describe another model
        (out / _REPORT).unlink(missing_ok=True)
    _summarize(model, graph, inferred=request.task is None)
    written = ", ".join(path.name for path in outputs if path.exists())
    say("Wrote", f"{written} in {out} ({time.perf_counter() - started:.1f} s)")
    return predictions


def _columns(graph: Graph, wanted: list[str] | None) -> list[str]:
    """Return node columns by name. Commas separate several."""
    names = list(graph.nodes)
    if wanted and not names:
        raise InputError("The graph has no node columns. Give a table with --nodes or --labels.")
    parts = [
        part for name in wanted or () for part in ([name] if name in names else listed([name]))
    ]
    return [column_named(graph, part) for part in parts]


def _estimator(graph: Graph, y: Any, task: str | None, settings: dict[str, Any]) -> NodeEstimator:
    task = task or infer_task(read_labels(graph, y).values)
    if task == Numbers.name:
        return NodeRegressor(**settings)
    return NodeClassifier(**settings, multilabel=task == LabelSets.name)


def _metrics(model: NodeEstimator, graph: Graph) -> dict[str, Any]:
    tried = model.search_.astype(object).where(model.search_.notna(), None)
    return {
        "target": model.metadata_["target"],
        "task": model.task_.name,
        **(model.metrics_ or {"score": None}),
        "n_nodes": graph.n_nodes,
        "n_edges": graph.n_edges,
        "n_labels": model.n_labels_,
        "model": model.describe(),
        "settings": model.best_params_,
        "tried": tried.to_dict("records"),
        "repairs": [*graph.repairs, *model.notes_],
        "columns": model.roles_,
    }


def _summarize(model: NodeEstimator, graph: Graph, *, inferred: bool) -> None:
    hint = " (inferred; --task changes it)" if inferred else ""
    say("Task", f"{describe_task(model.task_)}, from {count(model.n_labels_, 'label')}{hint}")
    used = {
        role: names for role, names in roles_by_kind(model.roles_, 4).items() if ":" not in role
    }
    matrix = [graph.facts()["features"]] if graph.features is not None else []
    say("Features", *matrix, *(f"{role}: {names}" for role, names in used.items()))
    say_notes(model.notes_)
    tried = len(model.search_)
    say("Model", model.describe() + f", out of {tried} tried" * (tried > 1))
    if (metrics := model.metrics_) is None:
        return
    say("Score", scoring.sentence(metrics), style="bold")
    rivals = scoring.rivals(model.task_, metrics).items()
    text = "; ".join(
        f"{name.lower()} {scoring.formatted(metrics['metric'], v)}" for name, v in rivals
    )
    say("Beside", text, *filter(None, [scoring.verdict(metrics)]))
    if scored := [row for row in metrics.get("classes", ()) if row["n_scored"]]:
        worst = sorted(scored, key=lambda row: row["recall"])[:_LISTED_CLASSES]
        recalls = ", ".join(f"{row['class']} {row['recall']:.0%}" for row in worst)
        say("Recall" if len(worst) == len(scored) else "Lowest recall", recalls)


def inspect(
    edges: Path | None, files: Source, targets: list[str] | None, ignore: list[str] | None
) -> None:
    graph = read(edges, files)
    y = _columns(graph, targets)
    found = report.inspect(
        graph, y[0] if len(y) == 1 else y or None, ignore=_columns(graph, ignore)
    )
    say_all(found.facts)
    if (counts := found.label_counts) is not None:
        lines = [f"{n:>9,}  {name}" for name, n in counts.head(2 * _LISTED_CLASSES).items()]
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
    predictions = fit(edges, Source(nodes), Request(["digit"], out), {})
    hidden = pd.read_csv(nodes).digit.isna().to_numpy()
    right = (predictions.prediction.to_numpy() == truth.to_numpy())[hidden].mean()
    say("In truth", f"{right:.1%} of the {hidden.sum():,} unlabelled digits are right")
