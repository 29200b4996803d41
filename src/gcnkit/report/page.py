"""`report.html`: one file, without scripts or links, in which users' text is always escaped."""

from typing import Any

import numpy as np
import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined

from gcnkit.arrays import Array
from gcnkit.errors import count
from gcnkit.estimators import LinkPredictor
from gcnkit.estimators.base import Estimator
from gcnkit.estimators.scoring import formatted, rivals, sentence, verdict
from gcnkit.estimators.supervised import Supervised
from gcnkit.estimators.tasks import Classes, LabelSets, Numbers
from gcnkit.files import PathLike, replacing
from gcnkit.graph import Graph, Graphs
from gcnkit.graph.ids import find
from gcnkit.io.many_graphs import as_graphs
from gcnkit.report import charts
from gcnkit.report.inspection import describe_task, structure_facts

_MAP_POINTS, _LEGEND_CLASSES, _MATRIX_CLASSES, _ROWS = 2000, 20, 20, 15


def write_report(
    model: Estimator, data: Any, path: PathLike, predictions: pd.DataFrame | None = None
) -> None:
    """Write the report of a model on the graph, graphs or signals that it was fitted to.

    `predictions` spares computing `model.predict_table` or `model.recommend` again.
    """
    if isinstance(model, LinkPredictor):
        parts = _of_links(model, data, predictions)
    else:
        parts = _of_labels(model, data, predictions)
    environment = Environment(
        loader=PackageLoader("gcnkit.report", "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    page = environment.get_template("report.html").render(
        dict.fromkeys(("confusion", "fit", "uncertain", "links")) | parts,
        model=model,
        score=_score(model),
        curves=charts.learning_curves(model.history_),
        roles=roles_by_kind(getattr(model, "roles_", {})),
        width=charts.WIDTH,
        height=charts.HEIGHT,
    )
    with replacing(path) as scratch:
        scratch.write_text(page, encoding="utf-8")


def excerpt(table: pd.DataFrame) -> pd.DataFrame:
    """Return those of a long table's rows that a report can show: a sample, and the extremes."""
    if len(table) <= 10 * _MAP_POINTS:
        return table.assign(is_sampled=True)
    rows = sampled = _sample(len(table))
    for name, sign in (("confidence", 1), ("probability", -1)):
        if name in table:
            rows = np.union1d(
                rows, np.argpartition(sign * table[name].to_numpy(), _MAP_POINTS)[:_MAP_POINTS]
            )
    return table.iloc[rows].assign(is_sampled=np.isin(rows, sampled))


def _of_labels(model: Any, data: Any, predictions: pd.DataFrame | None) -> dict[str, Any]:
    data = as_graphs(data) if model.noun == "graph" else data
    table = model.predict_table(data) if predictions is None else predictions
    model.compare(data)
    subjects = model.subjects(data).ids
    shown, degrees = table[table.is_sampled] if "is_sampled" in table else table, None
    rows = find(subjects, pd.Index((shown := shown.iloc[_sample(len(shown))]).id))
    if isinstance(data, Graph):
        facts, repairs = structure_facts(data), data.repairs
        vectors, degrees = (
            model.embed(data, data.ids[rows]),
            np.diff(data.undirected.adjacency.indptr)[find(subjects, pd.Index(table.id))],
        )
    elif isinstance(data, Graphs):
        facts, repairs, vectors = data.facts(), data.union.repairs, model.embed(data[rows])
    else:
        facts, repairs = structure_facts(model.graph), model.graph.repairs
        facts["size"] = f"{count(len(subjects), 'signal')} on {facts['size']}"
        vectors = model.embed(data)[rows]
    is_named = isinstance(model.task_, Classes | LabelSets)
    return {
        "target": model.metadata_.get("target") or "the labels",
        "noun": model.noun,
        "evidence": "labels",
        "task": describe_task(model.task_, model.noun),
        "confusion": _confusion(model),
        "fit": _fit_chart(model),
        "map": _map(vectors, shown.id, shown.prediction, is_named=is_named),
        "uncertain": _least_certain(model, table, degrees),
        "facts": facts,
        "notes": [*repairs, *model.notes_],
    }


def _of_links(model: LinkPredictor, graph: Graph, links: pd.DataFrame | None) -> dict[str, Any]:
    links, rows = model.recommend(graph, 1) if links is None else links, _sample(graph.n_nodes)
    best = links.nlargest(2 * _ROWS, "probability")
    ends = pd.Series(map(frozenset, zip(best.source, best.target, strict=True)), best.index, object)
    degrees = pd.Series(np.diff(graph.undirected.adjacency.indptr)[rows], name="degree")
    return {
        "target": "links",
        "noun": "node",
        "evidence": "edges",
        "task": "which pairs of nodes will link",
        "links": list(best[~ends.duplicated()].head(_ROWS).itertuples()),
        "map": _map(model.embed(graph, graph.ids[rows]), graph.ids[rows], degrees, is_named=False),
        "facts": structure_facts(graph),
        "notes": [*graph.repairs, *model.notes_],
    }


def roles_by_kind(roles: dict[str, str], most: int = 12) -> dict[str, str]:
    """Return, for each role, the first few columns that have it."""
    kinds: dict[str, list[str]] = {}
    for name, role in roles.items():
        kinds.setdefault(role, []).append(name)
    return {
        role: ", ".join(names[:most]) + f" and {len(names) - most:,} more" * (len(names) > most)
        for role, names in kinds.items()
    }


def _score(model: Estimator) -> dict[str, Any] | None:
    if (metrics := model.metrics_) is None:
        return None
    scores = {"This model": metrics["score"]} | rivals(metrics)
    return {
        "value": formatted(metrics["metric"], metrics["score"]),
        "sentence": sentence(metrics),
        "verdict": verdict(metrics),
        "interval": np.clip(metrics["interval"], 0, 1).tolist(),
        "bars": [(n, max(v, 0), formatted(metrics["metric"], v)) for n, v in scores.items()],
        "metrics": metrics,
    }


def _confusion(model: Supervised) -> dict[str, Any] | None:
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


def _fit_chart(model: Supervised) -> dict[str, Any] | None:
    task, held_out = model.task_, model.held_out_
    if not isinstance(task, Numbers) or held_out is None:
        return None
    rows = _sample(len(held_out.decisions))
    actual, predicted = task.decode(held_out.truth)[rows], task.decode(held_out.decisions)[rows]
    x, y = charts.axes(*[np.append(actual, predicted)] * 2)
    return {"x": x, "y": y, "points": list(zip(x.place(actual), y.place(predicted), strict=True))}


def _sample(size: int) -> Any:
    return np.sort(np.random.default_rng(0).choice(size, min(size, _MAP_POINTS), replace=False))


def _map(vectors: Array, ids: Any, values: pd.Series, *, is_named: bool) -> dict[str, Any]:
    places, meaning = charts.layout(vectors), values.name
    x = charts.Axis(places[:, 0].min(), places[:, 0].max(), 8, charts.WIDTH - 8)
    y = charts.Axis(places[:, 1].min(), places[:, 1].max(), 8, charts.WIDTH * 0.75 - 8)
    if is_named:
        ranked = values.value_counts().index
        colours = [charts.colour(rank) for rank in ranked.get_indexer(values)]
        legend = [(name, charts.colour(k)) for k, name in enumerate(ranked[:_LEGEND_CLASSES])]
    else:
        colours = list(map(charts.shade, values.rank(pct=True)))
        legend = [(f"{values.quantile(q):,.4g}", charts.shade(q)) for q in np.linspace(0, 1, 5)]
        values = values.map("{:,.4g}".format)
    columns = x.place(places[:, 0]), y.place(places[:, 1]), colours, ids, values
    return {"points": list(zip(*columns, strict=True)), "legend": legend, "meaning": meaning}


def _least_certain(model: Supervised, table: pd.DataFrame, degrees: Array | None) -> list[Any]:
    """Return the unlabelled whose labels would teach the most; ties go to the best linked."""
    if "confidence" not in table:
        return []
    table = table[["id", "prediction", "confidence"]].assign(
        degree=0 if degrees is None else degrees, doubt=-table.confidence.round(3)
    )
    if model.labelled_ is not None:
        table = table[~table.id.isin(model.labelled_)]
    return list(table.nlargest(_ROWS, ["doubt", "degree"]).itertuples())
