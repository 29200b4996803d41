"""The arguments that estimators share. docs/models.md describes each."""

from __future__ import annotations

import math
from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, fields
from typing import Any, ClassVar, Self

import numpy as np
import torch

from gcnkit.checks import one_of, positive, whole
from gcnkit.errors import unknown
from gcnkit.estimators.recipes import SETTINGS, Recipe
from gcnkit.estimators.search import EFFORTS
from gcnkit.sparse import devices

_MOST_SEED = 2**62


@dataclass(eq=False, repr=False, kw_only=True)
class Settings:
    """A setting left at None takes the model's preset.

    These are scikit-learn's conventions without its base class, whose import outlasts most fits.
    """

    recipes: ClassVar[type[Recipe]]

    hidden: Sequence[int] | int | None = None
    lambda_max: float | str | None = None
    hops: int | None = None
    activation: str | None = None
    dropout: float | None = None
    learning_rate: float | None = None
    rate_decay: float | str | None = None
    optimizer: str | None = None
    weight_decay: float | None = None
    later_decay: float | None = None
    epochs: int | None = None
    early_stopping: bool | None = None
    stop_on: str | None = None
    patience: int | None = None
    check_every: int | None = None
    scaling: str | None = None
    runs: int | None = None
    effort: str = "normal"
    time_limit: float | None = None
    device: str = "auto"
    precision: str = "float32"
    random_state: int | np.random.RandomState | None = 0

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def set_params(self, **params: Any) -> Self:
        for name in params.keys() - (known := self.get_params()):
            raise unknown("setting", name, known)
        vars(self).update(params)
        return self

    def __repr__(self) -> str:
        given = ((f.name, getattr(self, f.name), f.default) for f in fields(self))
        changed = [
            f"{name}={value!r}" for name, value, usual in given if repr(value) != repr(usual)
        ]
        return f"{type(self).__name__}({', '.join(sorted(changed))})"

    def _checked_settings(self) -> dict[str, Any]:
        """Return the arguments of a `Procedure` that come from these settings."""
        given = {name: v for name in SETTINGS if (v := getattr(self, name, None)) is not None}
        limit, model = self.time_limit, self.get_params()["model"]
        return {
            "model": None if model == "auto" else self.recipes.preset(model),
            "settings": {name: SETTINGS[name](name, value) for name, value in given.items()},
            "effort": one_of(EFFORTS)("effort", self.effort),
            "time_limit": math.inf if limit is None else positive("time_limit", limit),
            "seed": self._seed(),
        }

    @property
    def _device(self) -> torch.device:
        return devices.resolve(self.device)

    def _running(self) -> AbstractContextManager[None]:
        precision = one_of(devices.PRECISIONS)("precision", self.precision)
        return devices.running_on(self._device, precision)

    def _seed(self) -> int:
        state = self.random_state
        if state is None or isinstance(state, np.random.RandomState):
            return int((state or np.random.RandomState()).randint(2**31 - 1))
        return int(whole(0)("random_state", state) % _MOST_SEED)


@dataclass(eq=False, repr=False, kw_only=True)
class NodeNetworkSettings(Settings):
    """Those of a network that computes a row for each node, from the nodes' columns."""

    propagation: str | None = None
    loop_weight: float | str | None = None
    alpha: float | None = None
    identity_decay: float | None = None
    heads: int | None = None
    norm: str | None = None
    residual: bool | None = None
    bias: bool | None = None
    inner_dropout: float | None = None
    input_dropout: float | None = None
    node_dropout: float | None = None
    attention_dropout: float | None = None
    features: str | None = None
    ignore: Sequence[str] | str = ()

    @property
    def _ignored(self) -> Sequence[str]:
        return [self.ignore] if isinstance(self.ignore, str) else self.ignore
