"""The calls of an estimator whose examples come as a list, as in scikit-learn."""

from typing import Any, Self

import pandas as pd

from gcnkit.arrays import Array
from gcnkit.estimators.job import Progress
from gcnkit.estimators.supervised import Supervised
from gcnkit.files import PathLike


class Listed(Supervised):
    def fit(
        self,
        examples: Any,
        y: Any,
        train: Any = None,
        val: Any = None,
        *,
        test: Any = None,
        progress: Progress | None = None,
        checkpoints: PathLike | None = None,
    ) -> Self:
        """Learn from `y`, which has a label or a blank for each example, in order.

        `train`, `val` and `test` are ids or boolean masks; a list's ids are 0, 1, 2, ... Given
        `train`, only its labels are fitted, `val` only selects, and `test` only scores. Without it,
        the estimator scores itself on splits of its own, and then learns from all labels.
        """
        self._fit(examples, y, (train, val, test), progress, checkpoints)
        return self

    def predict(self, examples: Any) -> Array:
        return self._decisions(examples)

    def predict_table(self, examples: Any) -> pd.DataFrame:
        """Return the columns id and prediction, and for classes confidence and p_<class>."""
        return self._table(examples)

    def embed(self, examples: Any) -> Array:
        """Return each example's vector in the last hidden layer of the leading network."""
        return self._computed(examples, embed=True)

    def score(self, examples: Any, y: Any) -> float:
        """Return accuracy, micro-F1 or R² on the examples that have a label."""
        return float(self._scores(examples, y)[0])

    def compare(self, examples: Any) -> dict[str, float]:
        """Score a model that sees no edge as this one was scored, into `metrics_`.

        The examples must be those that were fitted.
        """
        return self._compare(examples)
