"""Fast graph convolutional networks: an edge list and a few labels in, predictions out."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from gcnkit import datasets, experiments, io, nn, report, spectral
    from gcnkit.errors import DataWarning, InputError
    from gcnkit.estimators import NodeClassifier, NodeRegressor, load
    from gcnkit.graph import Graph
    from gcnkit.io import read_graph
    from gcnkit.spectral import propagate

__version__ = "0.1.0"
__all__ = [
    "DataWarning",
    "Graph",
    "InputError",
    "NodeClassifier",
    "NodeRegressor",
    "datasets",
    "experiments",
    "io",
    "load",
    "nn",
    "propagate",
    "read_graph",
    "report",
    "spectral",
]

# PyTorch and Numba take seconds to import, so each name is loaded when it is first used.
_HOMES = {
    "DataWarning": "errors",
    "Graph": "graph",
    "InputError": "errors",
    "NodeClassifier": "estimators",
    "NodeRegressor": "estimators",
    "load": "estimators",
    "propagate": "spectral",
    "read_graph": "io",
}


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(f"gcnkit.{_HOMES[name]}"), name)
    if name in __all__:
        return import_module(f"gcnkit.{name}")
    raise AttributeError(f"module 'gcnkit' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
