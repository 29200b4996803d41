"""Fast graph convolutional networks: an edge list and a few labels in, predictions out."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from gcnkit import datasets, experiments, io, nn, report, spectral
    from gcnkit.errors import DataWarning, InputError
    from gcnkit.estimators import (
        GraphClassifier,
        GraphRegressor,
        LinkPredictor,
        NodeClassifier,
        NodeRegressor,
        SignalClassifier,
        load,
    )
    from gcnkit.graph import Graph, Graphs
    from gcnkit.io import convert, read_graph, read_graphs
    from gcnkit.spectral import propagate

__version__ = "0.2.0"
__all__ = [
    "DataWarning",
    "Graph",
    "GraphClassifier",
    "GraphRegressor",
    "Graphs",
    "InputError",
    "LinkPredictor",
    "NodeClassifier",
    "NodeRegressor",
    "SignalClassifier",
    "convert",
    "datasets",
    "experiments",
    "io",
    "load",
    "nn",
    "propagate",
    "read_graph",
    "read_graphs",
    "report",
    "spectral",
]

# PyTorch and Numba take seconds to import, so each name is loaded when it is first used.
_HOMES = {
    "DataWarning": "errors",
    "Graph": "graph",
    "GraphClassifier": "estimators",
    "GraphRegressor": "estimators",
    "Graphs": "graph",
    "InputError": "errors",
    "LinkPredictor": "estimators",
    "NodeClassifier": "estimators",
    "NodeRegressor": "estimators",
    "SignalClassifier": "estimators",
    "convert": "io",
    "load": "estimators",
    "propagate": "spectral",
    "read_graph": "io",
    "read_graphs": "io",
}


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(f"gcnkit.{_HOMES[name]}"), name)
    if name in __all__:
        return import_module(f"gcnkit.{name}")
    raise AttributeError(f"module 'gcnkit' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
