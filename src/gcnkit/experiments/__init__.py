"""The experiments of the GCN and ChebNet papers, with our figures beside the published ones."""

from collections.abc import Callable, Sequence
from pathlib import Path

import pandas as pd

from gcnkit.checks import one_of, whole
from gcnkit.errors import InputError, unknown
from gcnkit.experiments import depth, karate, mnist, tables, timing
from gcnkit.experiments.study import Record, Request, Study, carry_out
from gcnkit.files import PathLike

__all__ = ["EXPERIMENTS", "reproduce"]

EXPERIMENTS: dict[str, Callable[[Request], Study]] = {
    "table2": tables.table2,
    "table3": tables.table3,
    "depth": depth.study,
    "karate": karate.study,
    "timing": timing.study,
    "mnist": mnist.study,
}


def reproduce(
    experiment: str,
    out: PathLike,
    *,
    quick: bool = False,
    runs: int | None = None,
    datasets: Sequence[str] = (),
    models: Sequence[str] = (),
    data: PathLike | None = None,
    epochs: int | None = None,
    device: str = "auto",
    on_cell: Callable[[Record, float], None] = lambda *_: None,
    progress: Callable[[float], None] | None = None,
) -> pd.DataFrame:
    """Run an experiment, write results.json and its figure into `out`, and return its cells.

    Cells that an earlier call finished in `out` are not run again. `on_cell` is told each record,
    and the share of the cells that are done. `models` keeps the cells whose names have one of these
    texts. For "mnist", `data` is a copy of the images, and `progress` follows each training.
    """
    make = EXPERIMENTS[one_of(EXPERIMENTS)("experiment", experiment)]
    if experiment != "mnist" and (data or epochs or device not in ("auto", "cpu")):
        raise InputError("Only the experiment 'mnist' takes `data`, `epochs` and a GPU.")
    runs, epochs = (
        None if n is None else whole(1)(name, n) for name, n in (("runs", runs), ("epochs", epochs))
    )
    request = Request(quick, runs, datasets, Path(out), data, epochs, device, progress)
    study = make(request)
    cells = [c for c in study.cells if any(m.lower() in c.model.lower() for m in models or [""])]
    if not cells:
        raise unknown("model", models[0], [cell.model for cell in study.cells])
    return carry_out(experiment, study._replace(cells=cells), request, on_cell)
