"""`report.html`: one file, without scripts or links, in which users' text is always escaped."""

from typing import Any

import numpy as np
import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined

from gcnkit.estimators.node import NodeEstimator
from gcnkit.estimators.scoring import formatted, rivals, sentence, verdict
from gcnkit.estimators.tasks import Classes, LabelSets, Numbers
from gcnkit.files import PathLike, replacing
from gcnkit.graph import Graph
from gcnkit.graph.ids import find
from gcnkit.report import charts
from gcnkit.report.inspection import describe_task, structure_facts

_MAP_POINTS, _LEGEND_CLASSES, _MATRIX_CLASSES, _ROWS = 2000, 20, 20, 15


def write_report(
    model: NodeEstimator, graph: Graph, path: PathLike, predictions: pd.DataFrame | None = None
) -> None:
    """Write the report of a model on the graph that it was fitted to.

    `predictions` spares computing `model.predict_table(graph)` again.
    """
    table = model.predict_table(graph) if predictions is None else predictions
    environment = Environment(
        loader=PackageLoader("gcnkit.report", "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    page = environment.get_template("report.html").render(
        target=model.metadata_.get("target") or "the labels",
        model=model,
        task=describe_task(model.task_),
        score=_score(model, graph),
        confusion=_confusion(model),
        fit=_fit_chart(model),
        curves=charts.learning_curves(model.history_),
        map=_map(model, graph, table),
        uncertain=_least_certain(model, graph, table),
        facts=structure_facts(graph),
        notes=[*graph.repairs, *model.notes_],
        roles=roles_by_kind(model.roles_),
        width=charts.WIDTH,
        height=charts.HEIGHT,
    )
    with replacing(path) as scratch:
        scratch.write_text(page, encoding="utf-8")


def roles_by_kind(roles: dict[str, str], most: int = 12) -> dict[str, str]:
    """Return, for each role, the first few columns that have it."""
    kinds: dict[str, list[str]] = {}
    for name, role in roles.items():
        kinds.setdefault(role, []).append(name)
    return {
        role: ", ".join(names[:most]) + f" and {len(names) - most:,} more" * (len(names) > most)
        for role, names in kinds.items()
    }


def _score(model: NodeEstimator, graph: Graph) -> dict[str, Any] | None:
    if (metrics := model.metrics_) is None:
        return None
    model.compare(graph)
    scores = {"This model": metrics["score"]} | rivals(model.task_, metrics)
    return {
        "value": formatted(metrics["metric"], metrics["score"]),
        "sentence": sentence(metrics),
        "verdict": verdict(metrics),
        "interval": np.clip(metrics["interval"], 0, 1).tolist(),
        "bars": [(n, max(v, 0), formatted(metrics["metric"], v)) for n, v in scores.items()],
        "metrics": metrics,
    }


def _confusion(model: NodeEstimator) -> dict[str, Any] | None:
    """Return the matrix of the commonest classes, and the commonest mistakes if it is cut."""
    task, held_out = model.task_, model.held_out_
    if not isinstance(task, Classes) or held_out is None:
        return None
    pairs = pd.DataFrame({"truth": held_out.truth, "decision": held_out.decisions})
    pairs = pairs[pairs.truth >= 0]
    shown = np.arange(task.n_outputs)
    if is_cut := task.n_outputs > _MATRIX_CLASSES:
        shown = np.sort(pairs.truth.value_counts().index[:_MATRIX_CLASSES])
    place = np.full(task.n_outputs, len(shown))
    place[shown] = np.arange(len(shown))
    counts = np.zeros((len(shown) + 1, len(shown) + 1), np.int64)
    np.add.at(counts, (place[pairs.truth], place[pairs.decision]), 1)
    counts = counts[:-1, : len(shown) + is_cut]
    mistakes = pairs[pairs.truth != pairs.decision].value_counts().head(_ROWS * is_cut)
    return {
        "names": [task.classes[k] for k in shown] + ["any other"] * is_cut,
        "counts": counts.tolist(),
        "shares": (counts / np.maximum(counts.sum(1, keepdims=True), 1)).round(2).tolist(),
        "mistakes": [(task.classes[a], task.classes[b], n) for (a, b), n in mistakes.items()],
    }


def _fit_chart(model: NodeEstimator) -> dict[str, Any] | None:
    task, held_out = model.task_, model.held_out_
    if not isinstance(task, Numbers) or held_out is None:
        return None
    rows = _sample(len(held_out.decisions))
    actual, predicted = task.decode(held_out.truth)[rows], task.decode(held_out.decisions)[rows]
    x, y = charts.axes(*[np.append(actual, predicted)] * 2)
    return {"x": x, "y": y, "points": list(zip(x.place(actual), y.place(predicted), strict=True))}


def _sample(size: int) -> Any:
    return np.sort(np.random.default_rng(0).permutation(size)[:_MAP_POINTS])


def _map(model: NodeEstimator, graph: Graph, table: pd.DataFrame) -> dict[str, Any]:
    rows = _sample(graph.n_nodes)
    places = charts.layout(model.embed(graph, graph.ids[rows]))
    x = charts.Axis(places[:, 0].min(), places[:, 0].max(), 8, charts.WIDTH - 8)
    y = charts.Axis(places[:, 1].min(), places[:, 1].max(), 8, charts.WIDTH * 0.75 - 8)
    values, task = table.prediction.iloc[rows], model.task_
    if isinstance(task, Classes | LabelSets):
        ranked = values.value_counts().index
        colours = [charts.colour(rank) for rank in ranked.get_indexer(values)]
        legend = [(name, charts.colour(k)) for k, name in enumerate(ranked[:_LEGEND_CLASSES])]
    else:
        colours = list(map(charts.shade, values.rank(pct=True)))
        legend = [(f"{values.quantile(q):,.4g}", charts.shade(q)) for q in np.linspace(0, 1, 5)]
        values = values.map("{:,.4g}".format)
    columns = x.place(places[:, 0]), y.place(places[:, 1]), colours, graph.ids[rows], values
    return {"points": list(zip(*columns, strict=True)), "legend": legend}


def _least_certain(model: NodeEstimator, graph: Graph, table: pd.DataFrame) -> list[Any]:
    """Return the unlabelled nodes whose labels would teach the most; ties go to the best linked."""
    if "confidence" not in table:
        return []
    table = table[["id", "prediction", "confidence"]].assign(
        degree=np.diff(graph.undirected.adjacency.indptr), doubt=-table.confidence.round(3)
    )
    if model.labelled_ is not None:
        table = table.drop(find(graph.ids, model.labelled_), errors="ignore")
    return list(table.nlargest(_ROWS, ["doubt", "degree"]).itertuples())
