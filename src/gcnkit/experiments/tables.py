"""Table 2 (the GCN beside six baselines) and Table 3 (seven propagation models)."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from gcnkit.arrays import Array
from gcnkit.datasets import Benchmark
from gcnkit.estimators import NodeClassifier
from gcnkit.experiments.study import CITATIONS, Cell, Record, Request, Study, load, summary
from gcnkit.sparse.workers import parallel_map

_GRAPHS = (*CITATIONS, "nell")
_BASELINES = {
    "manireg": (60.1, 59.5, 70.7, 21.8),
    "semiemb": (59.6, 59.0, 71.1, 26.7),
    "label_propagation": (45.3, 68.0, 63.0, 26.5),
    "deepwalk": (43.2, 67.2, 65.3, 58.1),
    "ica": (69.1, 75.1, 73.9, 23.1),
    # Yang et al. (2016) give both variants, of which Table 2 repeats the better.
    "planetoid": (62.9, 75.7, 75.7, 61.9),
    "planetoid_inductive": (64.7, 61.2, 77.2, None),
}
_GCN, _RANDOM_SPLITS = (70.3, 81.5, 79.0, 66.0), (67.9, 80.1, 78.9, 58.4)
_PROPAGATION: dict[str, tuple[dict[str, Any], tuple[float, ...]]] = {
    "chebyshev K=3": ({"propagation": "chebyshev", "hops": 3}, (69.8, 79.5, 74.4)),
    "chebyshev K=2": ({"propagation": "chebyshev", "hops": 2}, (69.6, 81.2, 73.8)),
    "first_order": ({"propagation": "first_order"}, (68.3, 80.0, 77.5)),
    "single_parameter": ({"propagation": "single_parameter"}, (69.3, 79.2, 77.4)),
    "renormalized": ({}, (70.3, 81.5, 79.0)),
    "first_order_term": ({"propagation": "first_order_term"}, (68.7, 80.5, 77.8)),
    "mlp": ({"propagation": "mlp"}, (46.5, 55.1, 71.4)),
}
_NELL = {"hidden": 64, "dropout": 0.1, "input_dropout": 0.1, "weight_decay": 1e-5}
_NO_VALIDATION = "fixed epochs and settings: this copy of NELL has no validation labels"
_SPLITS = 10


def _fitted(case: Benchmark, **settings: Any) -> NodeClassifier:
    if case.val is None:
        settings["early_stopping"] = False
    return NodeClassifier(**settings).fit(case.graph, case.y, case.train, case.val)


def _scores(case: Benchmark, **settings: Any) -> Array:
    return _fitted(case, **settings).score_runs(case.graph, case.y, case.test)


def _noted(name: str, record: Record) -> Record:
    return record | ({"note": _NO_VALIDATION} if load(name).val is None else {})


def _gcn(name: str, settings: dict[str, Any], runs: int) -> Record:
    return _noted(name, summary(_scores(load(name), model="gcn", runs=runs, **settings)))


def _baseline(name: str, model: str, given: dict[str, Any], runs: int) -> Record:
    """Choose the settings on validation once, and repeat them with further seeds."""
    case = load(name)
    first = _fitted(case, model=model, **given)
    settings = first.best_params_
    others = parallel_map(lambda seed: _scores(case, **settings, random_state=seed), range(1, runs))
    scores = [first.score(case.graph, case.y, case.test), *(score[0] for score in others)]
    return _noted(name, summary(scores) | {"settings": settings})


def _resplit(case: Benchmark, seed: int) -> Benchmark:
    """Draw as many training nodes of each class, and as many other nodes, as the public split."""
    nodes = np.random.default_rng(seed).permutation(np.flatnonzero(~np.isnan(case.y)))
    classes = pd.Series(case.y[nodes])
    quotas = classes.map(pd.Series(case.y[case.train]).value_counts())
    trains = (classes.groupby(classes).cumcount() < quotas).to_numpy()
    test, rest = np.split(nodes[~trains], [len(case.test)])
    val = None if case.val is None else rest[: len(case.val)]
    return replace(case, train=nodes[trains], val=val, test=test)


def _random_splits(name: str, settings: dict[str, Any], runs: int) -> Record:
    """The standard error is over the splits, among which the runs are shared out."""

    def mean(seed: int) -> float:
        case, share = _resplit(load(name), seed), len(range(seed, runs, _SPLITS))
        return float(
            _scores(case, model="gcn", runs=share, random_state=seed * runs, **settings).mean()
        )

    return _noted(name, summary(parallel_map(mean, range(min(runs, _SPLITS)))))


def table2(request: Request) -> Study:
    cells = []
    for name in request.graphs(_GRAPHS if request.datasets or not request.quick else CITATIONS):
        column, settings = _GRAPHS.index(name), _NELL if name == "nell" else {}
        runs = request.n_runs(10, 2) if name == "nell" else request.n_runs(100, 10)
        for model, published in _BASELINES.items():
            few = (
                1
                if model == "label_propagation" or name == "nell" or request.quick
                else min(runs, 3)
            )
            given = settings if model.startswith(("semiemb", "planetoid")) else {}  # hidden layers
            measure = partial(_baseline, name, model, given)
            cells.append(Cell(name, model, published[column], few, measure))
        for model, figures, gcn in (
            ("gcn", _GCN, _gcn),
            ("gcn, random splits", _RANDOM_SPLITS, _random_splits),
        ):
            cells.append(Cell(name, model, figures[column], runs, partial(gcn, name, settings)))
    return Study(cells, _draw)


def table3(request: Request) -> Study:
    runs = request.n_runs(100, 10)
    cells = [
        Cell(name, model, published[CITATIONS.index(name)], runs, partial(_gcn, name, settings))
        for name in request.graphs(CITATIONS)
        for model, (settings, published) in _PROPAGATION.items()
    ]
    return Study(cells, _draw)


def _draw(results: pd.DataFrame, figure: Figure) -> None:
    groups = results.groupby("dataset", sort=False)
    figure.set_size_inches(1.8 + 2.6 * len(groups), 3.6)
    panels = figure.subplots(1, len(groups), sharey=True, squeeze=False)[0]
    for panel, (name, rows) in zip(panels, groups, strict=True):
        panel.plot(
            rows.published, rows.model, "o", color="grey", fillstyle="none", ms=9, label="published"
        )
        panel.errorbar(
            rows["mean"], rows.model, xerr=rows.standard_error.fillna(0), fmt=".", label="gcnkit"
        )
        panel.set(title=name, xlabel="test accuracy (%)")
        panel.grid(axis="y", alpha=0.3)
    panels[0].invert_yaxis()
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=2)
