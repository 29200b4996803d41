"""Dividing the labels into those that fit, those that select, and those that only score."""

import math
from typing import NamedTuple

import numpy as np

from gcnkit.arrays import Array
from gcnkit.training.views import Labelled

FEWEST_LABELS = 10
# Scoring more labels than this would narrow the interval too little to repay another search.
_ENOUGH_SCORED = 1500
_MANY_LABELS = 3000


class Split(NamedTuple):
    train: Labelled
    val: Labelled | None = None
    test: Labelled | None = None


def make_splits(labelled: Labelled, strata: Array, *, scored: bool) -> list[Split]:
    """Return stratified splits, or none if the labels are too few.

    With few labels, each is validated once and tested once. A class's only example always trains.
    The folds depend on the labels alone, so that seeds and models are compared on the same ones.
    """
    shared = np.flatnonzero(np.bincount(strata)[strata] > 1)
    if len(shared) < FEWEST_LABELS:
        return []
    n_folds = 5 if len(shared) <= _MANY_LABELS else 8
    shuffled = np.random.default_rng(0).permutation(shared)
    folds = np.full(len(strata), -1)
    folds[shuffled[np.argsort(strata[shuffled], kind="stable")]] = np.arange(len(shared)) % n_folds

    splits = []
    for fold in range(min(n_folds, math.ceil(n_folds * _ENOUGH_SCORED / len(shared)))):
        # Two folds apart, so that a class with two examples keeps one to train on.
        val, test = folds == (fold + 2) % n_folds, (folds == fold) & scored
        parts = labelled.take(~val & ~test), labelled.take(val)
        splits.append(Split(*parts, labelled.take(test) if scored else None))
    return splits
