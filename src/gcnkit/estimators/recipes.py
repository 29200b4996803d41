"""A recipe is every setting of one model. A preset is a published recipe with a name."""

from __future__ import annotations

from dataclasses import asdict, dataclass, replace
from itertools import product
from typing import Any

from gcnkit.checks import (
    Check,
    amount,
    flag,
    one_of,
    positive,
    positive_or_exact,
    rate,
    real,
    share,
    whole,
    widths,
)
from gcnkit.errors import InputError, unknown
from gcnkit.features import FEATURE_SETS, SCALINGS
from gcnkit.nn.architecture import Architecture
from gcnkit.nn.layers import ACTIVATIONS, NORMS
from gcnkit.nn.networks import NETWORKS, Network
from gcnkit.spectral.rules import LEARNED, RULES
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
        """The network's class. Label propagation and ICA have none."""
        return NETWORKS.get(self.network)

    @property
    def n_hops(self) -> int:
        return self.kind.hops_taken(self) if self.kind else 0

    @property
    def spreads_labels(self) -> bool:
        return bool(self.correction or self.smoothing or self.kind is None)

    @property
    def knows_nodes(self) -> bool:
        """Whether the model remembers particular nodes, and so belongs to one graph."""
        return self.spreads_labels or self.features in ("identity", "own+identity", "walks")

    @property
    def unspread(self) -> Recipe:
        """The part of the recipe that is trained."""
        return replace(self, correction=0.0, smoothing=0.0)

    def changed(self, **settings: Any) -> Recipe:
        """Return the recipe with other settings, each of them checked."""
        recipe = replace(self, **{name: _checked(name, value) for name, value in settings.items()})
        if recipe.network in ("gcnii", "residual_gcn", "planetoid") and not recipe.hidden:
            raise InputError(f"The model {recipe.model!r} needs at least one width in `hidden`.")
        if recipe.model == "label_propagation" and not recipe.smoothing:
            raise InputError("Label propagation needs `smoothing` above 0.")
        if recipe.network == "planetoid" and not recipe.context:
            raise InputError("Planetoid needs `context` above 0.")
        is_plain = (recipe.network, recipe.propagation) == ("gcn", "renormalized")
        if recipe.loop_weight == LEARNED and not is_plain:
            raise InputError("A learned `loop_weight` needs model 'gcn' and its usual propagation.")
        if recipe.propagation in ("first_order", "chebyshev") and recipe.network != "gcn":
            raise InputError(f"The propagation {recipe.propagation!r} needs the model 'gcn'.")
        return recipe

    def variants(self) -> list[Recipe]:
        """Return the recipe with each mix of the settings that it leaves to validation."""
        choices = _CHOICES.get(self.model, {})
        mixes = product(*choices.values())
        return [replace(self, **dict(zip(choices, mix, strict=True))) for mix in mixes]

    def settings(self) -> dict[str, Any]:
        """Return the estimator's arguments that give this recipe."""
        preset = asdict(PRESETS[self.model]) | dict.fromkeys(_CHOICES.get(self.model, ()))
        return {"model": self.model} | {
            name: value for name, value in asdict(self).items() if value != preset[name]
        }

    def describe(self) -> str:
        """Return the model's name, with what sets it apart from others of that name."""
        usual = PRESETS[self.model]
        notes = [self.features] * (self.features != usual.features)
        notes += [self.propagation] * (
            self.model == "gcn" and self.propagation != usual.propagation
        )
        notes += ["consistency"] * (self.consistency > 0 and self.model != "grand")
        notes += ["labels spread"] * (self.spreads_labels and not usual.spreads_labels)
        return f"{self.model} ({', '.join(notes)})" if notes else self.model


_LINEAR: dict[str, Any] = {
    "network": "appnp", "hidden": (), "hops": 0, "scaling": "unit", "learning_rate": 0.1,
    "check_every": 5,
}  # fmt: skip
_PLANETOID: dict[str, Any] = {
    "network": "planetoid", "hidden": (64,), "input_dropout": 0.0, "scaling": "unit",
    "context": 3.0, "learning_rate": 0.02, "weight_decay": 5e-3, "patience": 50, "check_every": 5,
}  # fmt: skip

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
        Recipe(model="ica", network="none", scaling="unit", early_stopping=False),
        Recipe(model="manireg", **_LINEAR, input_dropout=0.2, smoothness=1.0),
        Recipe(
            model="semiemb", network="appnp", hidden=(32,), hops=0, input_dropout=0.2,
            scaling="unit", smoothness=1.0, margin=3.0, learning_rate=0.02, patience=50,
            check_every=5,
        ),
        Recipe(model="deepwalk", **_LINEAR, input_dropout=0.0, features="walks"),
        Recipe(model="planetoid", **_PLANETOID, features="own+identity"),
        Recipe(model="planetoid_inductive", **_PLANETOID),
    )
}  # fmt: skip

# The baselines' papers choose these on validation labels. Without any, the first of each serves.
_CHOICES: dict[str, dict[str, tuple[Any, ...]]] = {
    "ica": {
        "weight_decay": (1e-3, 1e-2, 1e-1),
        "scaling": ("unit", "tfidf"),
        "propagation": ("neighbour_mean", "unnormalized"),
    },
    "manireg": {"smoothness": (0.3, 0.03, 3.0)},
    "semiemb": {"smoothness": (0.03, 0.3, 1.0)},
    "deepwalk": {"weight_decay": (1e-3, 1e-2, 1e-4)},
    "planetoid": {"weight_decay": (5e-3, 1e-2), "shrinkage": (0.3, 0.08)},
    "planetoid_inductive": {"weight_decay": (5e-4, 5e-3)},
}


def preset(model: str) -> Recipe:
    if not isinstance(model, str) or model.lower().replace("-", "_") not in PRESETS:
        raise unknown("model", model, ["auto", *PRESETS])
    return PRESETS[model.lower().replace("-", "_")]


SETTINGS: dict[str, Check] = {
    "hidden": widths,
    "propagation": one_of(RULES),
    "loop_weight": real("of 0 or more", lambda x: x >= 0, LEARNED),
    "lambda_max": positive_or_exact,
    "hops": whole(0),
    "alpha": share,
    "identity_decay": amount,
    "activation": one_of(ACTIVATIONS),
    "norm": one_of(NORMS),
    "residual": flag,
    "bias": flag,
    "dropout": rate,
    "inner_dropout": rate,
    "input_dropout": rate,
    "node_dropout": rate,
    "learning_rate": positive,
    "weight_decay": amount,
    "later_decay": amount,
    "epochs": whole(1),
    "early_stopping": flag,
    "stop_on": one_of(("trend", "loss", "error")),
    "patience": whole(1),
    "check_every": whole(1),
    "consistency": amount,
    "sharpening": positive,
    "samples": whole(1),
    "smoothness": amount,
    "margin": amount,
    "context": amount,
    "shrinkage": amount,
    "features": one_of(FEATURE_SETS),
    "scaling": one_of(SCALINGS),
    "correction": rate,
    "smoothing": share,
    "runs": whole(1),
    "calibrate": flag,
}
"""The settings that a user may change, each with its check."""


def _checked(name: str, value: Any) -> Any:
    if name not in SETTINGS:
        raise unknown("setting", name, SETTINGS)
    return SETTINGS[name](name, value)
