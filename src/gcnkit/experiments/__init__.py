"""The experiments of Kipf & Welling (2017), each with our figures beside the published ones."""

from collections.abc import Callable, Sequence
from pathlib import Path

import pandas as pd

from gcnkit.checks import one_of, whole
from gcnkit.experiments import depth, karate, tables, timing
from gcnkit.experiments.study import Record, Request, Study, carry_out
from gcnkit.files import PathLike

__all__ = ["EXPERIMENTS", "reproduce"]

EXPERIMENTS: dict[str, Callable[[Request], Study]] = {
    "table2": tables.table2,
    "table3": tables.table3,
    "depth": depth.study,
    "karate": karate.study,
    "timing": timing.study,
}


def reproduce(
    experiment: str,
    out: PathLike,
    *,
    quick: bool = False,
    runs: int | None = None,
    datasets: Sequence[str] = (),
    on_cell: Callable[[Record, float], None] = lambda *_: None,
) -> pd.DataFrame:
    """Run an experiment, write results.json and its figure into `out`, and return its cells.

    Cells that an earlier call finished in `out` are not run again. `on_cell` is told each record,
    and the share of the cells that are done.
    """
    make = EXPERIMENTS[one_of(EXPERIMENTS)("experiment", experiment)]
    request = Request(quick, None if runs is None else whole(1)("runs", runs), datasets)
    return carry_out(experiment, make(request), Path(out), on_cell)
