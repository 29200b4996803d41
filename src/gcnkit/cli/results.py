"""The folder that a training command writes, and the summary that it prints."""

import json
import time
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd

from gcnkit import report
from gcnkit.cli.arguments import Training
from gcnkit.cli.display import say, say_notes, working
from gcnkit.errors import InputError, count
from gcnkit.estimators import scoring
from gcnkit.estimators.supervised import Supervised
from gcnkit.files import staged
from gcnkit.graph import Graph
from gcnkit.io import write_graph, write_table
from gcnkit.report.inspection import describe_task
from gcnkit.report.page import excerpt, roles_by_kind
from gcnkit.training.checkpoints import SUFFIX

MODEL_FILE, GRAPH_FILE, _METRICS, _REPORT = "model.gcn", "graph.npz", "metrics.json", "report.html"
LISTED_CLASSES = 12


def refuse_overwriting(outputs: Iterable[Path], inputs: Iterable[Path | None]) -> None:
    existing = [path for path in inputs if path is not None and path.exists()]
    for output in outputs:
        if output.exists() and any(map(output.samefile, existing)):
            raise InputError(f"Writing {output} would overwrite an input. Choose another --out.")


@dataclass
class Folder:
    """Made before the work starts, so that a bad --out fails at once. Rank 0 alone writes."""

    training: Training
    inputs: list[Path | None]
    table_name: str = "predictions.csv"
    rank: int | None = None
    started: float = field(default_factory=time.perf_counter)

    def __post_init__(self) -> None:
        self.path, self._names = self.training.out, (self.table_name, MODEL_FILE, _METRICS, _REPORT)
        refuse_overwriting([self.path / name for name in (*self._names, GRAPH_FILE)], self.inputs)
        if self.path.exists() and not self.path.is_dir():
            raise InputError(f"--out must be a folder, and {self.path} is a file.")
        self._checkpoints = self.path / "checkpoints"
        if self.training.resume and not any(self._checkpoints.glob(f"*{SUFFIX}")):
            say_notes([f"There is no checkpoint in {self._checkpoints}, so training starts anew."])

    def train(self, model: Any, *arguments: Any, **parts: Any) -> None:
        if not self.training.resume:
            self._forget_checkpoints()
        with working("Training") as progress:
            model.fit(*arguments, **parts, progress=progress, checkpoints=self._checkpoints)

    def _forget_checkpoints(self) -> None:
        if not self.rank:
            for path in self._checkpoints.glob(f"*{SUFFIX}"):
                path.unlink()
            with suppress(OSError):  # absent, or holding files that are not ours
                self._checkpoints.rmdir()

    def write(
        self, model: Any, data: Any, tables: Iterable[pd.DataFrame], facts: dict[str, Any]
    ) -> None:
        """Write all the files or none. `facts` go into metrics.json."""
        excerpts: list[pd.DataFrame] = []

        def noted() -> Iterator[pd.DataFrame]:
            for table in tables:
                excerpts.append(excerpt(table))
                yield table

        # The other ranks take part in every prediction, and their files are thrown away.
        with working("Writing"), TemporaryDirectory() if self.rank else staged(self.path) as place:
            scratch = Path(place)
            if self.rank:
                deque(noted(), 0)
            else:
                write_table(noted(), scratch / self.table_name)
            if self.training.report:  # which scores the baselines too
                report.write_report(
                    model, data, scratch / _REPORT, pd.concat(excerpts, ignore_index=True)
                )
            if isinstance(data, Graph) and data.folder is not None:
                model.metadata_["graph_folder"] = str(data.folder)
            elif isinstance(data, Graph) and not self.rank:
                write_graph(data, scratch / GRAPH_FILE)
            model.save(scratch / MODEL_FILE)
            facts |= {} if self.rank is None else {"ranks": model.ranks(data)}
            text = json.dumps(_metrics(model, facts), indent=2, ensure_ascii=False, allow_nan=False)
            (scratch / _METRICS).write_text(text + "\n", encoding="utf-8")
            stale = [name for name in (_REPORT, GRAPH_FILE) if not (scratch / name).exists()]
        for name in [] if self.rank else stale:  # an earlier run's would belong to another model
            (self.path / name).unlink(missing_ok=True)
        self._forget_checkpoints()

    def announce(self) -> None:
        written = ", ".join(name for name in self._names if (self.path / name).exists())
        say("Wrote", f"{written} in {self.path} ({time.perf_counter() - self.started:.1f} s)")


def graph_facts(graph: Graph) -> dict[str, Any]:
    return {"n_nodes": graph.n_nodes, "n_edges": graph.n_edges, "repairs": graph.repairs}


def _metrics(model: Any, facts: dict[str, Any]) -> dict[str, Any]:
    tried = model.search_.astype(object).where(model.search_.notna(), None)
    return {
        "target": model.metadata_.get("target"),
        "task": model.task_.name if isinstance(model, Supervised) else "links",
        **(model.metrics_ or {"score": None}),
        **facts,
        "n_labels": model.n_labels_,
        "model": model.describe(),
        "settings": model.best_params_,
        "tried": tried.to_dict("records"),
        "repairs": [*facts["repairs"], *model.notes_],
        "columns": getattr(model, "roles_", {}),
    }


def summarize(model: Any, graph: Graph | None = None, *, inferred: bool = False) -> None:
    if isinstance(model, Supervised):
        task, hint = describe_task(model.task_, model.noun), " (inferred; --task changes it)"
        say("Task", f"{task}, from {count(model.n_labels_, 'label')}{hint * inferred}")
    roles = roles_by_kind(getattr(model, "roles_", {}), 4).items()
    matrix = [] if graph is None or graph.features is None else [graph.facts()["features"]]
    say("Features", *matrix, *(f"{role}: {names}" for role, names in roles if ":" not in role))
    say_notes(model.notes_)
    say("Plan", *[model.plan_] if hasattr(model, "plan_") else [])
    tried = len(model.search_)
    say("Model", model.describe() + f", out of {tried} tried" * (tried > 1))
    if (metrics := model.metrics_) is None:
        return
    say("Score", scoring.sentence(metrics), style="bold")
    names = {"rmse": "RMSE", "average_precision": "average precision", "hits@100": "hits@100"}
    if others := [f"{name} {metrics[key]:.3g}" for key, name in names.items() if key in metrics]:
        say("", "; ".join(others))
    rivals = scoring.rivals(metrics).items()
    text = "; ".join(f"{n.lower()} {scoring.formatted(metrics['metric'], v)}" for n, v in rivals)
    say("Beside", text, *filter(None, [scoring.verdict(metrics)]))
    if scored := [row for row in metrics.get("classes", ()) if row["n_scored"]]:
        worst = sorted(scored, key=lambda row: row["recall"])[:LISTED_CLASSES]
        recalls = ", ".join(f"{row['class']} {row['recall']:.0%}" for row in worst)
        say("Recall" if len(worst) == len(scored) else "Lowest recall", recalls)
