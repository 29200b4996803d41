"""Graph layers as plain PyTorch modules, with PyTorch Geometric's arguments and state dicts."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from gcnkit.nn.convs import *  # noqa: F403
    from gcnkit.nn.relative_convs import *  # noqa: F403


def _layers() -> dict[str, Any]:
    homes = (import_module(f"{__name__}.{name}") for name in ("convs", "relative_convs"))
    return {name: getattr(home, name) for home in homes for name in home.__all__}


def __getattr__(name: str) -> Any:
    """The estimators use this package's other modules, and need not wait for the layers."""
    if name == "__all__":
        return __dir__()
    if name[0].isupper() and name in (layers := _layers()):
        return layers[name]
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return list(_layers())
