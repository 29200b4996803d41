"""A first look at a graph and its labels, before any training."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from gcnkit.errors import count
from gcnkit.estimators.labels import Subjects, column_named, read_labels
from gcnkit.estimators.nodes.portfolio import agreement
from gcnkit.estimators.tasks import TASKS, Classes, LabelSets, Task, infer_task
from gcnkit.features import Encoder
from gcnkit.graph import Graph
from gcnkit.graph.adjacency import components
from gcnkit.graph.summary import Summarised

_FEWEST_PAIRS = 10


@dataclass(frozen=True, repr=False)
class Inspection(Summarised):
    facts: dict[str, str]
    label_counts: pd.Series | None
    roles: dict[str, str]
    notes: list[str]

    def _summary(self) -> tuple[str, dict[str, str], Sequence[str]]:
        return "Inspection", self.facts, self.notes


def inspect(graph: Graph, y: Any = None, *, ignore: Sequence[str] = ()) -> Inspection:
    """Return the graph's size, components and degrees, its labels, and each column's role."""
    facts, notes = structure_facts(graph), list(graph.repairs)
    ignored = [column_named(graph.nodes, name) for name in ignore]
    if y is None or not len((labels := read_labels(Subjects(graph.nodes), y)).values):
        facts |= {} if y is None else {"labels": "none"}
        return Inspection(facts, None, Encoder.fit(graph, ignore=ignored).roles(), notes)

    task = TASKS[infer_task(labels.values)].fit(labels.values, labels.notes)
    truth = task.encode(labels.values)
    facts["labels"] = (
        f"{len(truth):,} nodes ({len(truth) / graph.n_nodes:.1%}); {describe_task(task)}"
    )
    facts["neighbours"] = _neighbour_sentence(graph, task, labels.nodes, task.ideal(truth))
    counts = None
    if isinstance(task, Classes | LabelSets):
        counts = pd.Series(task.ideal(truth).sum(0), task.classes).astype(int)
        counts = counts.sort_values(ascending=False, kind="stable")
    labelled = labels.nodes, labels.values
    encoder = Encoder.fit(graph, targets=labels.columns, ignore=ignored, labelled=labelled)
    return Inspection(facts, counts, encoder.roles(), notes + labels.notes)


def structure_facts(graph: Graph) -> dict[str, str]:
    links = graph.undirected.adjacency
    sizes = np.bincount(components(links))
    degrees = np.diff(links.indptr)
    facts = graph.facts()
    facts["components"] = (
        f"{np.count_nonzero(sizes):,}; the largest has {sizes.max() / graph.n_nodes:.1%} "
        f"of the nodes; {count(np.count_nonzero(degrees == 0), 'node')} without an edge"
    )
    facts["degrees"] = (
        f"least {degrees.min():,}, median {np.median(degrees):,g}, mean {degrees.mean():,.1f}, "
        f"most {degrees.max():,}"
    )
    return facts


def describe_task(task: Task, noun: str = "node") -> str:
    if isinstance(task, Classes):
        return f"one of {count(task.n_outputs, 'class')} for each {noun}"
    if isinstance(task, LabelSets):
        return f"any of {count(task.n_outputs, 'label')} for each {noun}"
    return f"a number for each {noun} (regression)"


def _neighbour_sentence(graph: Graph, task: Task, nodes: Any, ideal: Any) -> str:
    alike, n_pairs = agreement(graph, nodes, ideal)
    if n_pairs < _FEWEST_PAIRS or np.isnan(alike):
        return f"too few edges join labelled nodes ({n_pairs:,}) to say whether they agree"
    sentence = f"agreement {alike:.2f} (0 is chance, 1 is always) over {count(n_pairs, 'edge')}"
    if isinstance(task, Classes):
        first, second = graph.undirected.adjacency[nodes][:, nodes].nonzero()
        classes = ideal.argmax(1)
        sentence += (
            f"; {np.mean(classes[first] == classes[second]):.0%} of them join the same class"
        )
    return sentence
