"""Appendix B: accuracy against depth, with and without residual connections."""

from functools import partial
from itertools import product

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from gcnkit.estimators import NodeClassifier
from gcnkit.experiments.study import CITATIONS, Cell, Record, Request, Study, load, summary
from gcnkit.sparse.workers import parallel_map

_FOLDS, _EPOCHS = 5, 400


def _cross_validate(name: str, layers: int, residual: bool, runs: int) -> Record:
    """Each run holds out another fifth of all the labels."""
    case = load(name)

    def scores(run: int) -> list[float]:
        nodes = np.random.default_rng(run // _FOLDS).permutation(np.flatnonzero(~np.isnan(case.y)))
        held = np.arange(len(nodes)) % _FOLDS == run % _FOLDS
        model = NodeClassifier(
            "gcn", hidden=(16,) * (layers - 1), residual=residual, inner_dropout=0, epochs=_EPOCHS,
            early_stopping=False, random_state=run,
        ).fit(case.graph, case.y, nodes[~held])  # fmt: skip
        return [model.score(case.graph, case.y, nodes[part]) for part in (~held, held)]

    train, test = np.transpose(parallel_map(scores, range(runs)))
    training = {f"train_{key}": value for key, value in summary(train).items()}
    return summary(test) | training | {"layers": layers, "residual": residual}


def study(request: Request) -> Study:
    depths = (1, 2, 4, 10) if request.quick else range(1, 11)
    cells = [
        Cell(
            name,
            f"depth {layers}" + ", residual" * residual,
            None,
            request.n_runs(_FOLDS, 2),
            partial(_cross_validate, name, layers, residual),
        )
        for name, residual, layers in product(request.graphs(CITATIONS), (False, True), depths)
    ]
    return Study(cells, _draw)


def _draw(results: pd.DataFrame, figure: Figure) -> None:
    groups = results.groupby("dataset", sort=False)
    figure.set_size_inches(3.4 * len(groups) + 0.6, 3.6)
    panels = figure.subplots(1, len(groups), squeeze=False)[0]
    for panel, (name, rows) in zip(panels, groups, strict=True):
        for (residual, line), part in product(rows.groupby("residual"), ("train_", "")):
            panel.errorbar(
                line.layers,
                line[f"{part}mean"],
                line[f"{part}standard_error"].astype(float).fillna(0),
                color=f"C{int(residual)}",
                linestyle="--" if part else "-",
                label=("train" if part else "test") + ", residual" * residual,
            )
        panel.set(title=name, xlabel="layers", ylabel="accuracy (%)")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=4)
