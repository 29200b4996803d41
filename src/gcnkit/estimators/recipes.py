"""A recipe is every setting of one model. A preset is a published recipe with a name."""

from __future__ import annotations

from collections.abc import Callable, Collection
from dataclasses import asdict, dataclass, replace
from numbers import Integral, Real
from typing import Any

import numpy as np

from gcnkit.errors import InputError, unknown
from gcnkit.features import FEATURE_SETS, SCALINGS
from gcnkit.nn.architecture import Architecture
from gcnkit.nn.layers import NORMS
from gcnkit.nn.networks import NETWORKS, Network
from gcnkit.spectral import RULES
from gcnkit.training.schedule import Schedule


@dataclass(frozen=True, kw_only=True)
class Recipe(Architecture, Schedule):
    model: str
    features: str = "own"
    scaling: str = "auto"
    correction: float = 0.0
    smoothing: float = 0.0
    runs: int = 1
    calibrate: bool = False

    @property
    def kind(self) -> type[Network] | None:
        """The network's class. Label propagation has none."""
        return NETWORKS.get(self.network)

    @property
    def n_hops(self) -> int:
        return self.kind.hops_taken(self) if self.kind else 0

    @property
    def spreads_labels(self) -> bool:
        return bool(self.correction or self.smoothing)

    @property
    def knows_nodes(self) -> bool:
        """Whether the model remembers particular nodes, and so belongs to one graph."""
        return self.spreads_labels or self.features == "identity"

    @property
    def unspread(self) -> Recipe:
        """The part of the recipe that is trained."""
        return replace(self, correction=0.0, smoothing=0.0)

    def changed(self, **settings: Any) -> Recipe:
        """Return the recipe with other settings, each of them checked."""
        recipe = replace(self, **{name: _checked(name, value) for name, value in settings.items()})
        if recipe.network in ("gcnii", "residual_gcn") and not recipe.hidden:
            raise InputError(f"The model {recipe.model!r} needs at least one width in `hidden`.")
        if recipe.kind is None and not recipe.smoothing:
            raise InputError("Label propagation needs `smoothing` above 0.")
        return recipe

    def settings(self) -> dict[str, Any]:
        """Return the estimator's arguments that give this recipe."""
        preset = asdict(PRESETS[self.model])
        return {"model": self.model} | {
            name: value for name, value in asdict(self).items() if value != preset[name]
        }

    def describe(self) -> str:
        """Return the model's name, with what sets it apart from others of that name."""
        notes = [self.features] * (self.features != "own")
        notes += ["consistency"] * (self.consistency > 0 and self.model != "grand")
        notes += ["labels spread"] * (self.spreads_labels and not PRESETS[self.model].smoothing)
        return f"{self.model} ({', '.join(notes)})" if notes else self.model


PRESETS = {
    recipe.model: recipe
    for recipe in (
        Recipe(model="gcn", bias=False, stop_on="trend", patience=10),
        Recipe(
            model="mlp", network="appnp", hidden=(64,), hops=0, input_dropout=0.2, scaling="unit",
            patience=50,
        ),
        Recipe(
            model="sgc", network="sgc", hidden=(), input_dropout=0.0, learning_rate=0.2,
            weight_decay=2e-5, epochs=100,
        ),
        Recipe(model="appnp", network="appnp", hidden=(64,), hops=10, epochs=500),
        Recipe(
            model="gcnii", network="gcnii", hidden=(64,) * 32, dropout=0.6, input_dropout=0.6,
            later_decay=0.01, epochs=1500, stop_on="loss",
        ),
        Recipe(
            model="residual_gcn", network="residual_gcn", hidden=(64,) * 3, residual=True,
            input_dropout=0.2, scaling="unit", later_decay=5e-4, epochs=300,
        ),
        Recipe(
            model="grand", network="grand", hidden=(32,), hops=8, node_dropout=0.5, consistency=1.0,
            samples=4, later_decay=5e-4, epochs=1000, patience=200, check_every=5,
        ),
        Recipe(
            model="correct_and_smooth", network="appnp", hidden=(64,), hops=0, input_dropout=0.2,
            scaling="unit", patience=50, correction=0.8, smoothing=0.8,
        ),
        Recipe(model="label_propagation", network="none", smoothing=1.0, early_stopping=False),
    )
}  # fmt: skip


def preset(model: str) -> Recipe:
    if not isinstance(model, str) or model.lower().replace("-", "_") not in PRESETS:
        raise unknown("model", model, ["auto", *PRESETS])
    return PRESETS[model.lower().replace("-", "_")]


Check = Callable[[str, Any], Any]


def whole(least: int) -> Check:
    def check(name: str, value: Any) -> int:
        if not isinstance(value, Integral) or isinstance(value, bool) or int(value) < least:
            raise InputError(f"`{name}` must be a whole number, {least} or more, not {value!r}.")
        return int(value)

    return check


def real(meaning: str, accepts: Callable[[float], bool]) -> Check:
    def check(name: str, value: Any) -> float:
        if (
            not isinstance(value, Real)
            or not np.isfinite(float(value))
            or not accepts(float(value))
        ):
            raise InputError(f"`{name}` must be a number {meaning}, not {value!r}.")
        return float(value)

    return check


def one_of(choices: Collection[str]) -> Check:
    def check(name: str, value: Any) -> str:
        if not isinstance(value, str) or value not in choices:
            raise unknown(f"choice of `{name}` called", value, choices)
        return value

    return check


def _flag(name: str, value: Any) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise InputError(f"`{name}` must be True or False, not {value!r}.")
    return bool(value)


def _widths(name: str, value: Any) -> tuple[int, ...]:
    widths = value if isinstance(value, list | tuple | np.ndarray) else [value]
    return tuple(whole(1)(name, width) for width in widths)


positive = real("above 0", lambda x: x > 0)
_rate = real("from 0 to below 1", lambda x: 0 <= x < 1)
_share = real("from 0 to 1", lambda x: 0 <= x <= 1)
_amount = real("of 0 or more", lambda x: x >= 0)

SETTINGS: dict[str, Check] = {
    "hidden": _widths,
    "propagation": one_of(RULES),
    "hops": whole(0),
    "alpha": _share,
    "identity_decay": _amount,
    "norm": one_of(NORMS),
    "residual": _flag,
    "bias": _flag,
    "dropout": _rate,
    "input_dropout": _rate,
    "node_dropout": _rate,
    "learning_rate": positive,
    "weight_decay": _amount,
    "later_decay": _amount,
    "epochs": whole(1),
    "early_stopping": _flag,
    "stop_on": one_of(("trend", "loss", "error")),
    "patience": whole(1),
    "check_every": whole(1),
    "consistency": _amount,
    "sharpening": positive,
    "samples": whole(1),
    "features": one_of(FEATURE_SETS),
    "scaling": one_of(SCALINGS),
    "correction": _rate,
    "smoothing": _share,
    "runs": whole(1),
    "calibrate": _flag,
}
"""The settings that a user may change, each with its check."""


def _checked(name: str, value: Any) -> Any:
    if name not in SETTINGS:
        raise unknown("setting", name, SETTINGS)
    return SETTINGS[name](name, value)
