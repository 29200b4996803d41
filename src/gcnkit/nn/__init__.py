"""Graph layers as plain PyTorch modules, with PyTorch Geometric's arguments and state dicts."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from gcnkit.nn.convs import APPNP, ChebConv, GCNConv, SGConv
    from gcnkit.nn.relative_convs import GATConv, GatedGraphConv, NNConv, PatchySAN

__all__ = [
    "APPNP", "ChebConv", "GATConv", "GCNConv", "GatedGraphConv", "NNConv", "PatchySAN", "SGConv",
]  # fmt: skip


def __getattr__(name: str) -> Any:
    """The estimators use this package's other modules, and need not wait for these."""
    for home in ("convs", "relative_convs") if name in __all__ else ():
        if hasattr(module := import_module(f"{__name__}.{home}"), name):
            return getattr(module, name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
