"""A pair's score: the networks' dot products, blended with degrees and shared neighbours."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy.sparse as sp
import torch
from scipy.special import expit

from gcnkit.arrays import Array
from gcnkit.graph.pairs import shared_neighbours
from gcnkit.sparse.cpu import pair_dots
from gcnkit.training.views import Labelled

# Sharing a larger hub says next to nothing, and would tie its neighbours' every pair together.
MOST_SHARED_DEGREE = 1000
N_CLUES = 4
_PENALTY, _NEWTON_STEPS = 2.0, 12


@dataclass(frozen=True, eq=False)
class Clues:
    """What is known of a graph's nodes: each member's vectors, and the edges."""

    vectors: Sequence[Array]
    links: sp.csr_array

    @cached_property
    def log_degrees(self) -> Array:
        return np.asarray(np.log1p(np.diff(self.links.indptr)), np.float32)

    @cached_property
    def rarities(self) -> Array:
        """What sharing each node as a neighbour is worth (Adamic & Adar 2003)."""
        is_hub = np.diff(self.links.indptr) > MOST_SHARED_DEGREE
        return np.where(is_hub, 0, 1 / np.maximum(self.log_degrees, 1)).astype(np.float32)

    def of(self, pairs: Array) -> Array:
        """Return a row for each pair: its dot products, and then `N_CLUES` more numbers."""
        ends, (first, second) = torch.from_numpy(pairs), self.log_degrees[pairs]
        dots = [pair_dots(torch.from_numpy(z[None]), ends).numpy().ravel() for z in self.vectors]
        shared = np.log1p(shared_neighbours(self.links, pairs, self.rarities))
        return np.column_stack([*dots, first + second, first * second, np.ones_like(first), shared])

    def factors(self, weights: Array) -> tuple[Array, Array]:
        """Return L and R, such that L_i · R_j is a pair's score without its shared neighbours."""
        (*shares, of_sum, of_product, constant, _), degrees = weights.tolist(), self.log_degrees
        left = [
            *map(np.multiply, self.vectors, shares),
            of_sum * degrees + constant,
            of_sum + of_product * degrees,
        ]
        return np.column_stack(left), np.column_stack(
            [*self.vectors, np.ones_like(degrees), degrees]
        )


def plain_weights(n_members: int) -> Array:
    return np.append(np.full(n_members, 1 / n_members), np.zeros(N_CLUES))


def fitted_weights(clues: Clues, val: Labelled) -> Array:
    """Return a logistic regression's weights, held near the plain ones where pairs are few."""
    x, y = clues.of(val.nodes.T).astype(np.float64), val.truth[:, 0]
    start = plain_weights(len(clues.vectors))
    penalties = _PENALTY * np.maximum(x.var(0), 1e-2)
    # Few non-edges share a neighbour, so this weight rightly grows far beyond its column's spread.
    penalties[-1] = _PENALTY * 1e-2
    weights = np.zeros_like(start)
    for _ in range(_NEWTON_STEPS):
        chances = expit(x @ weights)
        curvature = (x.T * (chances * (1 - chances))) @ x + np.diag(penalties)
        weights -= np.linalg.solve(curvature, x.T @ (chances - y) + penalties * (weights - start))
    return weights
