"""A split that the user's own column gives: by name, by time or by group."""

from typing import Any

import numpy as np
import pandas as pd

from gcnkit.arrays import Array
from gcnkit.errors import InputError, some
from gcnkit.estimators.labels import Subjects, read_labels
from gcnkit.features import dates
from gcnkit.features.columns import numbers
from gcnkit.graph.cells import as_text

_PARTS = {
    "train": ("train", "training"),
    "val": ("val", "valid", "validation", "validate", "dev"),
    "test": ("test", "testing", "holdout"),
}
_NO_PART = ("none", "unlabelled", "unlabeled", "unused", "predict", "na", "nan")
_ENDS = np.array([0.7, 0.85])


def split_by(subjects: Subjects, column: str, y: Any) -> tuple[dict[str, Array], str]:
    """Return the masks `train`, `val` and `test` for `fit`, and a sentence that describes them.

    The column holds those words; or dates or numbers, of which the latest test; or the names of
    groups, which are kept whole. About 70% of the labels train, 15% select and 15% test.
    """
    values, labelled = subjects.table[column], np.zeros(len(subjects.ids), np.bool_)
    labelled[read_labels(subjects, y).nodes] = True
    words = as_text(values).str.lower()
    masks = {part: words.isin(names).to_numpy() for part, names in _PARTS.items()}
    if masks["train"].any():
        odd = words[~words.isin([*_NO_PART, *sum(_PARTS.values(), ())])].dropna()
        if len(odd):
            raise InputError(
                f"Column {column!r} should say train, val, test or nothing, but "
                f"{some(odd.index, 1)} has {some(odd, 1)}."
            )
        how = "as named"
    elif values.dtype.kind in "fiu" or dates.holds_dates(values):
        is_number = values.dtype.kind in "fiu"
        times = (
            numbers(values)
            if is_number
            else dates.to_seconds(values, dates.day_comes_first(values))
        )
        masks, how = _cut(pd.factorize(times, sort=True)[0], labelled, column), "in rising order"
    else:
        groups, names = words.factorize(sort=True)
        order = np.append(np.random.default_rng(0).permutation(len(names)), -1)
        masks, how = _cut(order[groups], labelled, column), "in whole groups"
    masks = {part: mask & labelled for part, mask in masks.items() if (mask & labelled).any()}
    if "train" not in masks:
        raise InputError(f"None of the rows that column {column!r} marks for training has a label.")
    sizes = ", ".join(f"{mask.sum():,} {part}" for part, mask in masks.items())
    return masks, f"by {column!r}, {how}: {sizes} labels"


def _cut(ranks: Array, labelled: Array, column: str) -> dict[str, Array]:
    """Cut the ranks into consecutive parts. Equal ranks stay together; -1 is in no part."""
    present, sizes = np.unique(ranks[labelled & (ranks >= 0)], return_counts=True)
    if len(present) < 2:
        raise InputError(f"Column {column!r} needs two values among the labelled rows to split by.")
    shares = np.cumsum(sizes)[:-1] / sizes.sum()
    first, second = np.abs(shares - _ENDS[:, None]).argmin(1)
    if first == second and len(present) > 2:
        first, second = (first - 1, second) if first else (first, second + 1)
    train_end, val_end = present[first], present[second]
    return {
        "train": (ranks >= 0) & (ranks <= train_end),
        "val": (ranks > train_end) & (ranks <= val_end),
        "test": ranks > val_end,
    }
