"""The objects that fit and predict: choosing a model, scoring it and saving it."""

from typing import Any

from gcnkit.estimators import storage
from gcnkit.estimators.graphs.estimator import GraphClassifier, GraphRegressor
from gcnkit.estimators.links.estimator import LinkPredictor
from gcnkit.estimators.nodes.estimator import NodeClassifier, NodeRegressor
from gcnkit.estimators.signals.estimator import SignalClassifier
from gcnkit.files import PathLike

__all__ = [
    "GraphClassifier",
    "GraphRegressor",
    "LinkPredictor",
    "NodeClassifier",
    "NodeRegressor",
    "SignalClassifier",
    "load",
]

_KINDS = (
    NodeClassifier, NodeRegressor, GraphClassifier, GraphRegressor, SignalClassifier, LinkPredictor,
)  # fmt: skip


def load(path: PathLike) -> Any:
    """Open a saved model of any kind. No code in the file is ever run."""
    with storage.opened(path) as contents:
        kinds = {kind.name_in_file: kind for kind in _KINDS}
        return kinds[contents.record["extras"]["estimator"]].restored(contents)
