"""Figure 2: the time of an epoch against the number of edges, on random graphs without features."""

import time
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from gcnkit.estimators import NodeClassifier
from gcnkit.experiments.study import Cell, Record, Request, Study, summary
from gcnkit.graph import Graph

_WARM_UP = 4


def _time_epochs(n_edges: int, epochs: int) -> Record:
    """An epoch is the forward pass, the loss on every node, the backward pass and Adam's step."""
    n_nodes, stamps = n_edges // 2, []
    source, target = np.random.default_rng(0).integers(n_nodes, size=(2, n_edges))
    graph = Graph.from_edges(source, target, nodes=pd.DataFrame(index=pd.RangeIndex(n_nodes)))
    model = NodeClassifier(
        "gcn", hidden=32, dropout=0, input_dropout=0, weight_decay=0, early_stopping=False,
        epochs=_WARM_UP + epochs + 1,
    )  # fmt: skip
    model.fit(
        graph,
        np.arange(n_nodes) % 2,
        np.ones(n_nodes, np.bool_),
        progress=lambda _: stamps.append(time.perf_counter()),  # called as each epoch starts
    )
    seconds = np.diff(stamps[_WARM_UP:][: epochs + 1])
    return summary(seconds, unit=1000) | {"unit": "ms an epoch", "edges": n_edges}


def study(request: Request) -> Study:
    request.graphs(["random"])
    sizes = [10**power for power in range(3, 6 if request.quick else 8)]
    cells = [
        Cell(
            f"{n:,} edges",
            "gcn",
            None,
            request.n_runs(100 if n < 10**7 else 10, 20),
            partial(_time_epochs, n),
        )
        for n in sizes
    ]
    return Study(cells, _draw)


def _draw(results: pd.DataFrame, figure: Figure) -> None:
    figure.set_size_inches(5, 3.4)
    panel, edges, times = figure.subplots(), results.edges.to_numpy(), results["mean"].to_numpy()
    panel.loglog(edges, edges * times[-1] / edges[-1], ":", color="grey", label="linear")
    panel.loglog(edges, times, "o-", label="gcnkit, CPU")
    panel.set(xlabel="edges", ylabel="milliseconds an epoch")
    panel.legend(frameon=False)
