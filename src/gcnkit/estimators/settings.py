"""The arguments that every node estimator takes."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np

from gcnkit.checks import one_of, positive, whole
from gcnkit.errors import InputError
from gcnkit.estimators.portfolio import EFFORTS
from gcnkit.estimators.recipes import SETTINGS, preset

_MOST_SEED = 2**62


@dataclass(eq=False, repr=False)
class Settings:
    """A setting left at None takes the model's preset. docs/models.md describes each."""

    model: str = "auto"
    _: KW_ONLY
    hidden: Sequence[int] | int | None = None
    propagation: str | None = None
    loop_weight: float | str | None = None
    lambda_max: float | str | None = None
    hops: int | None = None
    alpha: float | None = None
    identity_decay: float | None = None
    activation: str | None = None
    norm: str | None = None
    residual: bool | None = None
    bias: bool | None = None
    dropout: float | None = None
    inner_dropout: float | None = None
    input_dropout: float | None = None
    node_dropout: float | None = None
    learning_rate: float | None = None
    weight_decay: float | None = None
    later_decay: float | None = None
    epochs: int | None = None
    early_stopping: bool | None = None
    stop_on: str | None = None
    patience: int | None = None
    check_every: int | None = None
    consistency: float | None = None
    sharpening: float | None = None
    samples: int | None = None
    smoothness: float | None = None
    margin: float | None = None
    context: float | None = None
    shrinkage: float | None = None
    features: str | None = None
    scaling: str | None = None
    correction: float | None = None
    smoothing: float | None = None
    runs: int | None = None
    calibrate: bool | None = None
    ignore: Sequence[str] | str = ()
    knn: int | None = None
    effort: str = "normal"
    time_limit: float | None = None
    device: str = "auto"
    random_state: int | np.random.RandomState | None = 0

    def _checked_settings(self) -> dict[str, Any]:
        """Return the arguments of a `Procedure` that come from these settings."""
        if str(self.device) not in ("auto", "cpu"):
            raise InputError(f"gcnkit runs on the CPU only, so `device` cannot be {self.device!r}.")
        if self.knn is not None:
            whole(1)("knn", self.knn)
        if self.model != "auto":
            preset(self.model)
        given = {name: value for name in SETTINGS if (value := getattr(self, name)) is not None}
        limit = self.time_limit
        return {
            "model": self.model,
            "settings": {name: SETTINGS[name](name, value) for name, value in given.items()},
            "effort": one_of(EFFORTS)("effort", self.effort),
            "time_limit": math.inf if limit is None else positive("time_limit", limit),
            "seed": self._seed(),
        }

    def _seed(self) -> int:
        state = self.random_state
        if state is None or isinstance(state, np.random.RandomState):
            return int((state or np.random.RandomState()).randint(2**31 - 1))
        return int(whole(0)("random_state", state) % _MOST_SEED)
