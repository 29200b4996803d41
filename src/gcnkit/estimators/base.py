"""What every estimator has: settings, a summary and a model file."""

from __future__ import annotations

from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from gcnkit.errors import InputError, some, warn
from gcnkit.estimators import storage
from gcnkit.estimators.settings import Settings
from gcnkit.features import Encoder
from gcnkit.features.encoder import IGNORED, TARGET
from gcnkit.features.leaks import COPY, ONLY_WHERE_LABELLED
from gcnkit.files import PathLike
from gcnkit.graph.summary import summary_html
from gcnkit.sparse import devices

_TABLES = ("history_", "search_")
_VALUES = ("metrics_", "n_labels_", "notes_", "metadata_")


class Estimator(Settings):
    """The base of every estimator.

    Attributes
    ----------
    metrics_ : dict or None
        The score on labels that played no part in the fit, with its 95% interval.
    history_ : DataFrame
        The columns run, epoch, train_loss and val_loss, for the leading network.
    search_ : DataFrame
        Each recipe that was tried, with its validation error and its weight in the model.
    best_params_ : dict
        The leading recipe, as arguments for a new estimator.
    notes_ : list of str
        Repairs to the labels, and columns that were left out.
    metadata_ : dict
        Any JSON values; they are saved with the model.
    """

    name_in_file: ClassVar[str]
    metrics_: dict[str, Any] | None
    history_: pd.DataFrame
    search_: pd.DataFrame
    n_labels_: int
    notes_: list[str]
    metadata_: dict[str, Any]

    def describe(self) -> str:
        """Return the model's members and their weights."""
        raise NotImplementedError

    def _facts(self) -> dict[str, str]:
        raise NotImplementedError

    def _contents(self) -> storage.Contents:
        raise NotImplementedError

    def _restore(self, contents: storage.Contents) -> None:
        raise NotImplementedError

    def save(self, path: PathLike) -> None:
        """Write the model to one file, which appears whole or not at all."""
        self._require_fit()
        params = self.get_params() | {"device": str(self.device)}
        if isinstance(self.random_state, np.random.RandomState):
            params["random_state"] = None
        contents = self._contents()
        contents.record["extras"] = {
            "estimator": self.name_in_file,
            "params": params | contents.record.pop("params", {}),
            "tables": {name: getattr(self, name).to_dict("list") for name in _TABLES},
            "values": {name: getattr(self, name) for name in _VALUES},
        }
        storage.write(path, contents)

    @classmethod
    def restored(cls, contents: storage.Contents) -> Self:
        extras = contents.record["extras"]
        model = cls(**storage.with_tuples(extras["params"]))
        try:
            devices.resolve(model.device)
        except InputError:  # it was fitted on a GPU that this machine lacks
            model.device = "auto"
        for name in _TABLES:
            setattr(model, name, pd.DataFrame(extras["tables"][name]))
        for name in _VALUES:
            setattr(model, name, extras["values"][name])
        model.search_["settings"] = model.search_["settings"].map(storage.with_tuples)
        model._restore(contents)
        return model

    def _require_fit(self) -> None:
        if not self.__sklearn_is_fitted__():
            from sklearn.exceptions import NotFittedError

            raise NotFittedError(f"This {type(self).__name__} is not fitted yet: call fit first.")

    def __sklearn_is_fitted__(self) -> bool:
        return "metadata_" in vars(self)

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import Tags, TargetTags

        return Tags(None, TargetTags(required=False))

    def _repr_html_(self) -> str:
        facts = {"settings": repr(self)}
        if not self.__sklearn_is_fitted__():
            return summary_html(f"{type(self).__name__}, not fitted", facts, [])
        facts |= {"model": self.describe()} | self._facts()
        return summary_html(type(self).__name__, facts, self.notes_)

    def _repr_mimebundle_(self, **_: object) -> dict[str, str]:
        return {"text/plain": repr(self), "text/html": self._repr_html_()}


def column_notes(encoder: Encoder) -> list[str]:
    """Return a sentence for each reason why columns were left out, and warn of leaks."""
    reasons: dict[str, list[str]] = {}
    for name, reason in encoder.left_out.items():
        if reason not in (TARGET, IGNORED):
            reasons.setdefault(reason, []).append(name)
    notes = [
        f"Left out {some(names)}, {'each of ' * (len(names) > 1)}which {reason}."
        for reason, names in reasons.items()
    ]
    leaks = (COPY, ONLY_WHERE_LABELLED)
    return [warn(note) if why in leaks else note for why, note in zip(reasons, notes, strict=True)]
