"""How well held-out edges are ranked above non-edges, beside two rules of thumb."""

from typing import Any

import numpy as np

from gcnkit.arrays import Array
from gcnkit.estimators.links.ranker import Clues
from gcnkit.estimators.scoring import beaten
from gcnkit.graph.pairs import shared_neighbours
from gcnkit.training.views import Labelled

HITS = (10, 50, 100)
_Z = 1.96


def measures(scores: Array, is_edge: Array) -> dict[str, float]:
    """hits@k is the share of the edges that outscore all but k - 1 of the non-edges."""
    edges, others = np.sort(scores[is_edge]), np.sort(scores[~is_edge])
    hits, misses = (len(side) - side.searchsorted(edges) for side in (edges, others))
    return {
        "auc": float(beaten(edges, others).mean()),
        "average_precision": float(np.mean(hits / (hits + misses))),
        **{f"hits@{k}": float(np.mean(edges > others[-k])) for k in HITS if k <= len(others)},
    }


def summarize(clues: Clues, weights: Array, test: Labelled) -> dict[str, Any]:
    pairs, is_edge = test.nodes.T, test.truth[:, 0] > 0
    scores, degrees = clues.of(pairs) @ weights, np.diff(clues.links.indptr).astype(np.float64)
    rivals = {
        "common_neighbours": shared_neighbours(clues.links, pairs, np.ones_like(clues.rarities)),
        "popularity": degrees[pairs].prod(0),
    }
    own = measures(scores, is_edge)
    others = {name: measures(values, is_edge) for name, values in rivals.items()}
    # DeLong's variance, with a floor for the few pairs that are all ranked right.
    sides = scores[is_edge], scores[~is_edge]
    variance = sum(
        (beaten(a, b).var() + 1 / (4 * len(a))) / len(a) for a, b in (sides, sides[::-1])
    )
    bounds = own["auc"] + _Z * np.sqrt(variance) * np.array([-1, 1])
    return {
        "metric": "AUC",
        "score": own["auc"],
        "interval": bounds.clip(0, 1).tolist(),
        "n_scored": int(is_edge.sum()),
        "method": "held-out edges",
        **own,
        "baselines": {name: found["auc"] for name, found in others.items()},
        "baseline_measures": others,
    }
