"""A recipe is every setting of one model. A preset is a published recipe with a name."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, replace
from itertools import product
from typing import Any, ClassVar, Self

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
from gcnkit.nn.catalogue import NETWORKS
from gcnkit.nn.layers import ACTIVATIONS, NORMS
from gcnkit.nn.networks import Network
from gcnkit.nn.readouts import READOUTS
from gcnkit.nn.signals import FILTERS
from gcnkit.spectral.rules import LEARNED, RULES
from gcnkit.training.optimizers import OPTIMIZERS
from gcnkit.training.schedule import Schedule

_NEED_HIDDEN = ("gcnii", "residual_gcn", "planetoid", "ggnn", "mpnn")


@dataclass(frozen=True, kw_only=True)
class Recipe(Architecture, Schedule):
    """A subclass for each job holds that job's presets."""

    presets: ClassVar[dict[str, Recipe]]
    choices: ClassVar[dict[str, dict[str, tuple[Any, ...]]]] = {}
    """The settings that each model leaves to validation. Without any, the first of each serves."""

    model: str
    features: str = "own"
    scaling: str = "auto"
    correction: float = 0.0
    smoothing: float = 0.0
    runs: int = 1
    calibrate: bool = False

    @classmethod
    def define(cls, *presets: Recipe) -> dict[str, Recipe]:
        cls.presets = {recipe.model: recipe for recipe in presets}
        return cls.presets

    @classmethod
    def preset(cls, model: str) -> Recipe:
        if not isinstance(model, str) or model.lower().replace("-", "_") not in cls.presets:
            raise unknown("model", model, ["auto", *cls.presets])
        return cls.presets[model.lower().replace("-", "_")]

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

    def changed(self, **settings: Any) -> Self:
        """Return the recipe with other settings, each of them checked."""
        recipe = replace(self, **{name: _checked(name, value) for name, value in settings.items()})
        recipe.check()
        return recipe

    def check(self) -> None:
        """Refuse settings that do not go together."""
        self.check_features(FEATURE_SETS)
        self.check_network()

    def check_features(self, choices: Collection[str]) -> None:
        one_of(choices)("features", self.features)

    def check_network(self) -> None:
        if self.network in _NEED_HIDDEN and not self.hidden:
            raise InputError(f"The model {self.model!r} needs at least one width in `hidden`.")
        if self.network == "gat" and any(width % self.heads for width in self.hidden):
            raise InputError(f"Each `hidden` width must be a multiple of `heads`, {self.heads}.")
        is_plain = (self.network, self.propagation) == ("gcn", "renormalized")
        if self.loop_weight == LEARNED and not is_plain:
            raise InputError("A learned `loop_weight` needs model 'gcn' and its usual propagation.")
        if self.propagation in ("first_order", "chebyshev") and self.network != "gcn":
            raise InputError(f"The propagation {self.propagation!r} needs the model 'gcn'.")

    def variants(self) -> list[Recipe]:
        """Return the recipe with each mix of the settings that it leaves to validation."""
        choices = self.choices.get(self.model, {})
        mixes = product(*choices.values())
        return [replace(self, **dict(zip(choices, mix, strict=True))) for mix in mixes]

    def settings(self) -> dict[str, Any]:
        """Return the estimator's arguments that give this recipe."""
        preset = vars(self.presets[self.model]) | dict.fromkeys(self.choices.get(self.model, ()))
        return {"model": self.model} | {
            name: value for name, value in vars(self).items() if value != preset[name]
        }

    def describe(self) -> str:
        """Return the model's name, with what sets it apart from others of that name."""
        usual = self.presets[self.model]
        notes = [self.features] * (self.features != usual.features)
        notes += [self.propagation] * (
            self.model == "gcn" and self.propagation != usual.propagation
        )
        notes += ["consistency"] * (self.consistency > 0 and self.model != "grand")
        notes += ["labels spread"] * (self.spreads_labels and not usual.spreads_labels)
        return f"{self.model} ({', '.join(notes)})" if notes else self.model


def _readouts(name: str, value: Any) -> str:
    parts = value.split("+") if isinstance(value, str) else [value]
    return "+".join(one_of(READOUTS)(name, part) for part in dict.fromkeys(parts))


def _power_of_two(name: str, value: Any) -> int:
    if (size := int(whole(1)(name, value))) & (size - 1):
        raise InputError(f"`{name}` must be 1, 2, 4 or another power of two, not {value}.")
    return size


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
    "features": lambda name, value: value,  # each job has its own choices
    "heads": whole(1),
    "attention_dropout": rate,
    "radius": amount,
    "rate_decay": real("above 0, up to 1", lambda x: 0 < x <= 1, "cosine"),
    "optimizer": one_of(OPTIMIZERS),
    "batch_size": whole(1),
    "fan_out": widths,
    "readout": _readouts,
    "dense": widths,
    "field_size": whole(1),
    "filter": one_of(FILTERS),
    "pooling": one_of(("max", "mean", "min")),
    "pool_size": _power_of_two,
    "negatives": one_of(("sampled", "all")),
    "masking": real("from 0 to 0.5", lambda x: 0 <= x <= 0.5),
    "variational": flag,
    "dimensions": whole(1),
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
