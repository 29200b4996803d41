"""Setting edges aside, each beside a non-edge. No pair, in either order, is in two parts."""

from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from gcnkit.arrays import Array
from gcnkit.errors import InputError, shown
from gcnkit.estimators.splits import Split
from gcnkit.graph import Graph
from gcnkit.graph.attributes import as_table, is_table
from gcnkit.graph.ids import locate
from gcnkit.graph.pairs import Universe, edge_pairs, pair_keys
from gcnkit.training.views import Labelled

FEWEST_EDGES = 20
_MOST_DRAWS = 10_000_000


def locate_pairs(ids: pd.Index, source: Any, target: Any) -> Array:
    """Return the positions of two columns of ids. A single id is paired with each of the others."""
    ends = [
        locate(ids, [end] if pd.api.types.is_scalar(end) else end, name)
        for name, end in (("source", source), ("target", target))
    ]
    if len({len(end) for end in ends} - {1}) > 1:
        raise InputError(f"There are {len(ends[0]):,} sources and {len(ends[1]):,} targets.")
    return np.stack(np.broadcast_arrays(*ends)).astype(np.int32)


def hold_out(graph: Graph, universe: Universe, val: Any, test: Any, seed: int) -> Split:
    """`val` and `test` are each a share of the edges, None, or the ids of particular edges."""
    edges, generator = edge_pairs(graph), np.random.default_rng([seed, 5])
    if not 0 < edges.shape[1] < universe.size:
        raise InputError("There is nothing to learn: that needs both edges and unlinked pairs.")
    parts = {"test": test, "val": val}
    held = {name: _given(graph, name, part) for name, part in parts.items() if _is_given(part)}
    if len(held) == 2 and np.isin(pair_keys(held["val"]), pair_keys(held["test"])).any():
        raise InputError("val and test share edges. Each edge can be in only one of them.")
    for pairs in held.values():
        edges = edges[:, ~np.isin(pair_keys(edges), pair_keys(pairs))]
    shares = {name: _share(name, part) for name, part in parts.items() if name not in held}
    if sum(shares.values()) >= 1 or not edges.size:
        raise InputError("val and test leave no edge to learn from.")

    order = generator.permutation(n_edges := edges.shape[1])
    for name, share in shares.items():
        if share and n_edges >= FEWEST_EDGES:
            rows, order = np.split(order, [min(max(1, int(share * n_edges)), len(order) - 1)])
            held[name] = edges[:, rows]
    taken = np.hstack([edges[:, :0], *held.values()])
    others = _non_edges(graph, universe, taken, generator)
    cuts = (
        np.cumsum([pairs.shape[1] for pairs in held.values()])
        * len(others.T)
        // (taken.shape[1] or 1)
    )
    labelled = {
        name: _labelled(pairs, non_edges)
        for (name, pairs), non_edges in zip(held.items(), np.split(others, cuts, 1), strict=False)
        if pairs.size and non_edges.size
    }
    return Split(
        _labelled(edges[:, np.sort(order)], edges[:, :0]), labelled.get("val"), labelled.get("test")
    )


def _labelled(edges: Array, non_edges: Array) -> Labelled:
    pairs = np.hstack([edges, non_edges]).T
    return Labelled(pairs, (np.arange(len(pairs)) < edges.shape[1]).astype(np.float32)[:, None])


def _is_given(part: Any) -> bool:
    return part is not None and not isinstance(part, Real)


def _share(name: str, part: Any) -> float:
    if not 0 <= (share := float(part or 0)) < 1:
        raise InputError(f"`{name}` must be a share of the edges from 0 to below 1, not {part}.")
    return share


def _given(graph: Graph, name: str, part: Any) -> Array:
    ends = [column for _, column in as_table(part, name).items()][:2] if is_table(part) else part
    if isinstance(ends, str) or len(ends) != 2:
        raise InputError(f"`{name}` must be a share, a table of edges, or (sources, targets).")
    pairs = locate_pairs(graph.ids, *ends)
    if (is_loop := pairs[0] == pairs[1]).any():
        raise InputError(f"`{name}` links {shown(graph.ids[pairs[0, is_loop][0]])} to itself.")
    return pairs[:, np.unique(pair_keys(pairs), return_index=True)[1]]


def _non_edges(
    graph: Graph, universe: Universe, held: Array, generator: np.random.Generator
) -> Array:
    """Return a distinct non-edge for each held edge, or fewer where few exist."""
    spare = max(universe.size - graph.undirected.n_edges - held.shape[1], 2)
    wanted, found, held_keys = min(held.shape[1], max(spare // 2, 2)), held[:, :0], pair_keys(held)
    n_draws = int(min(1.2 * wanted * universe.size / spare, _MOST_DRAWS)) + 16
    while found.shape[1] < wanted:
        drawn = np.empty((2, n_draws), np.int32)
        failed = universe.draw(graph.undirected.adjacency, generator, drawn)
        keys = pair_keys(drawn := np.hstack([found, drawn[:, ~failed]]))
        is_new = ~pd.Index(keys).duplicated() & ~np.isin(keys, held_keys)
        if is_new.sum() == found.shape[1]:
            break
        found = drawn[:, is_new]
    return found[:, :wanted]
