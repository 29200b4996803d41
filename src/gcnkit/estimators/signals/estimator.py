"""`SignalClassifier`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

import pandas as pd
import scipy.sparse as sp

from gcnkit.arrays import Array
from gcnkit.estimators import storage
from gcnkit.estimators.labels import Labels, Subjects
from gcnkit.estimators.listed import Listed
from gcnkit.estimators.signals.problem import SignalEncoder, SignalProblem
from gcnkit.estimators.signals.recipes import SignalRecipe
from gcnkit.estimators.supervised import Classifying
from gcnkit.estimators.tasks import Task
from gcnkit.features.encoder import ids_record
from gcnkit.features.samples import Samples, as_samples
from gcnkit.graph import Graph
from gcnkit.graph.core import require_graph

_CSR = ("data", "indices", "indptr")


@dataclass(eq=False, repr=False)
class SignalClassifier(Classifying, Listed):
    """Classifies signals that all lie on one `graph`, with ChebNet (Defferrard et al. 2016).

    Signals are an array of (samples, nodes) or (samples, nodes, channels) in the graph's node
    order, or a DataFrame with a column for each node id.
    """

    recipes = SignalRecipe
    noun = "signal"
    name_in_file = "signal classifier"

    graph: Graph
    model: str = "auto"
    _: KW_ONLY
    filter: str | None = None
    pooling: str | None = None
    pool_size: int | None = None
    dense: Sequence[int] | int | None = None
    batch_size: int | None = None
    calibrate: bool | None = None

    def predict_proba(self, signals: Any) -> Array:
        """Return a probability for each signal and each of `classes_`."""
        return self._computed(signals)

    def _checked_data(self, data: Any) -> Samples:
        return as_samples(data, require_graph(self.graph).ids)

    def _subjects(self, data: Samples) -> Subjects:
        return Subjects(data.table, self.noun)

    def _first_problem(
        self, data: Samples, labels: Labels, task: Task, seed: int
    ) -> tuple[SignalProblem, list[str]]:
        encoder = SignalEncoder.fit(self.graph, data.values, seed)
        return SignalProblem(data.values, encoder, task, self._device), data.notes(labels.columns)

    def _keep_encoding(self, problem: SignalProblem) -> None:
        self._encoder = problem.encoder

    def _problem(self, data: Samples) -> SignalProblem:
        data.require_shape(self._encoder.means.shape)
        return SignalProblem(data.values, self._encoder, self.task_, self._device)

    def _contents(self) -> storage.Contents:
        (record, arrays), encoder = super()._contents(), self._encoder
        links = encoder.graph.undirected.adjacency
        arrays |= {f"graph/{part}": getattr(links, part) for part in _CSR}
        arrays |= {f"parents/{level}": parents for level, parents in enumerate(encoder.parents)}
        arrays |= {"means": encoder.means, "spreads": encoder.spreads}
        record |= {"ids": ids_record(encoder.graph.ids), "seed": encoder.seed}
        return storage.Contents(record | {"params": {"graph": None}}, arrays)

    def _restore(self, contents: storage.Contents) -> None:
        super()._restore(contents)
        (record, arrays), parents = contents, contents.below("parents/")
        parts, size = tuple(arrays[f"graph/{part}"] for part in _CSR), len(record["ids"])
        links = sp.csr_array(parts, shape=(size, size))
        links.check_format()
        self.graph = Graph(links, ids=pd.Index(record["ids"]))
        self._encoder = SignalEncoder(
            self.graph, record["seed"], arrays["means"], arrays["spreads"],
            [parents[str(level)] for level in range(len(parents))],
        )  # fmt: skip
