"""A study is a list of cells and a figure. Each finished cell is saved, so that a run resumes."""

import json
import time
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from gcnkit import __version__, datasets
from gcnkit.checks import one_of
from gcnkit.errors import InputError
from gcnkit.files import PathLike, replacing

Record: TypeAlias = dict[str, Any]
CITATIONS = ("citeseer", "cora", "pubmed")
load = cache(datasets.load)


class Request(NamedTuple):
    quick: bool
    runs: int | None
    datasets: Sequence[str]
    out: Path
    data: PathLike | None = None
    epochs: int | None = None
    device: str = "auto"
    progress: Callable[[float], None] | None = None
    """Told how far a long cell has come."""

    def n_runs(self, full: int, quick: int) -> int:
        return self.runs or (quick if self.quick else full)

    def graphs(self, choices: Sequence[str]) -> list[str]:
        wanted = [one_of(choices)("datasets", name.lower()) for name in self.datasets]
        return list(dict.fromkeys(wanted or choices))


class Cell(NamedTuple):
    """`measure(runs)` returns at least a `summary`."""

    dataset: str
    model: str
    published: float | None
    runs: int
    measure: Callable[[int], Record]


class Study(NamedTuple):
    cells: list[Cell]
    draw: Callable[[pd.DataFrame, Figure], None]


def summary(values: Any, unit: float = 100) -> Record:
    """Return the mean and its standard error, in percent unless another `unit` is given."""
    values = unit * np.asarray(values, np.float64)
    error = float(values.std(ddof=1) / np.sqrt(len(values))) if len(values) > 1 else None
    return {"mean": float(values.mean()), "standard_error": error}


def carry_out(
    name: str, study: Study, request: Request, on_cell: Callable[[Record, float], None]
) -> pd.DataFrame:
    out, records = request.out, []
    ledger, size = out / f"{name}-progress.json", (request.quick, request.epochs)
    try:
        finished = dict(json.loads(ledger.read_bytes())) if ledger.exists() else {}
    except (ValueError, TypeError) as error:
        raise InputError(f"{ledger} is damaged. Delete it to start again.") from error
    _write(ledger, finished)  # an unwritable folder should fail before the work, not after it
    for dataset, model, published, runs, measure in study.cells:
        if (key := f"{__version__}, {dataset}, {model}, {runs}, {size}") not in finished:
            start = time.perf_counter()
            record = {"dataset": dataset, "model": model, "published": published, "runs": runs}
            finished[key] = record | measure(runs) | {"seconds": time.perf_counter() - start}
            _write(ledger, finished)
        records.append(finished[key])
        on_cell(records[-1], len(records) / len(study.cells))
    _write(out / "results.json", records)
    results, figure = pd.DataFrame(records), Figure(layout="constrained")
    study.draw(results.astype(dict.fromkeys(["published", "standard_error"], float)), figure)
    with replacing(out / f"{name}.png") as scratch:
        figure.savefig(scratch, dpi=110)
    return results


def _write(path: Path, content: object) -> None:
    with replacing(path) as scratch:
        scratch.write_text(json.dumps(content, indent=1) + "\n", encoding="utf-8")
