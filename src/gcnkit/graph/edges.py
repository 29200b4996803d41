"""From columns of ids and weights to checked node positions."""

import operator
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from gcnkit.arrays import Array
from gcnkit.errors import InputError, count, shown, some, warn
from gcnkit.graph.adjacency import LARGEST_WEIGHT
from gcnkit.graph.cells import folded
from gcnkit.graph.ids import as_index, as_series, blank_ids, find
from gcnkit.graph.numbering import factorize, sorting_order
from gcnkit.sparse.workers import parallel_map

_GLANCE = 20_000


class Ends(NamedTuple):
    """Edges as positions in `ids`, which starts with the node table's ids."""

    source: Array
    target: Array
    ids: pd.Index
    repairs: list[str]


class Coded(NamedTuple):
    """A column of ids as `values[codes]`, in which the code -1 is a blank."""

    name: str
    codes: Array
    values: pd.Index


def resolve_ends(source: Any, target: Any, known: pd.Index | None) -> Ends:
    """Find each edge's ends among the known ids. Without any, the nodes are the ends, sorted."""
    if isinstance(known, pd.RangeIndex) and _are_positions(source, target, known):
        return Ends(source.astype(np.int32), target.astype(np.int32), known, [])
    size = len(source.codes) if isinstance(source, Coded) else operator.length_hint(source)
    (_, source_codes, sources), (_, target_codes, targets) = parallel_map(
        lambda end: coded(*end), [(source, "source"), (target, "target")], size
    )
    if len(source_codes) != len(target_codes):
        raise InputError(f"There are {len(source_codes):,} sources, {len(target_codes):,} targets.")
    if sources.dtype != targets.dtype:
        common = str if "str" in (sources.dtype, targets.dtype) else object
        sources, targets = (_like(ids, common) for ids in (sources, targets))
    codes, ends = factorize(sources.append(targets))

    ids, positions, repairs = place_ids(ends, known)
    positions = positions.astype(np.int32)[codes]
    lookups = [(positions, source_codes), (positions[len(sources) :], target_codes)]
    source, target = parallel_map(lambda lookup: lookup[0][lookup[1]], lookups, size)
    return Ends(source, target, ids, repairs)


def _are_positions(source: Any, target: Any, known: pd.RangeIndex) -> bool:
    return known.equals(pd.RangeIndex(len(known))) and all(
        isinstance(end, np.ndarray) and end.dtype.kind in "iu" and end.shape == (len(source),)
        and (not len(end) or 0 <= end.min() <= end.max() < len(known))
        for end in (source, target)
    )  # fmt: skip


def _like(ids: pd.Index, kind: type) -> pd.Index:
    """Beside a column of integers, one that was saved as floats holds the same ids."""
    if ids.dtype == "str" and ids.str.fullmatch(r"-?\d+\.0").all():
        return ids.str.removesuffix(".0")
    return ids.astype(kind)


def coded(column: Any, name: str) -> Coded:
    if not isinstance(column, Coded):
        series = as_series(column, name)
        codes, values = factorize(series)
        column = Coded(str(series.name), codes, as_index(values))
    is_blank = np.append(blank_ids(column.values), True)
    may_be_blank = is_blank[:-1].any() or column.codes.min(initial=0) < 0
    if may_be_blank and (blank := is_blank[column.codes]).any():
        raise InputError(
            f"Column {column.name!r} is blank in {count(np.count_nonzero(blank), 'edge')}, first "
            f"in data row {blank.argmax() + 1}. An edge needs a node at each end."
        )
    return Coded(*column)


def place_ids(ends: pd.Index, known: pd.Index | None) -> tuple[pd.Index, Array, list[str]]:
    """Return all ids, the position of each distinct end among them, and the repairs made."""
    positions = np.full(len(ends), -1) if known is None else find(known, ends)
    absent = np.flatnonzero(positions < 0)
    if known is not None and not absent.size:
        return known, positions, []
    new = ends[absent]
    order = sorting_order(new)
    new = new[order]
    positions[absent[order]] = np.arange(len(new)) + (0 if known is None else len(known))
    if known is None or not len(known):
        return new, positions, _near_twins(new)
    if len(new) == len(ends):
        raise InputError(
            f"No edge touches the node table: the edges have ids like {some(ends, 3)} "
            f"({ends.inferred_type}) and the table like {some(known, 3)} ({known.inferred_type}). "
            "Check which columns hold the ids."
        )
    if new.dtype.kind == "O" and folded(new).isin(folded(known)).all():
        raise InputError(
            f"The edges have {some(new)}, which the node table has only in another letter case. "
            "Spell each id one way, or add rows to the table if these are other nodes."
        )
    repair = warn(
        f"Added {count(len(new), 'node')} that only the edges name, with blank features: "
        f"{some(new)}."
    )
    if known.dtype != new.dtype and "str" in (known.dtype, new.dtype):
        known, new = known.astype(str), new.astype(str)
    return known.append(new), positions, [repair]


def _near_twins(ids: pd.Index) -> list[str]:
    """Without a node table, nothing says whether "BOB" is a slip or another node."""
    if ids.dtype != "str" or (plain := folded(ids)).equals(ids):
        return []
    codes, distinct = factorize(plain)
    if len(distinct) == len(ids):
        return []
    twins = ids[codes == np.bincount(codes).argmax()]
    return [
        warn(f"Ids that differ only in letter case or form are different nodes: {some(twins)}.")
    ]


def only_sources(source: Array, target: Array, n_nodes: int) -> Array | None:
    """Return a mask of the sources, unless one of them is also a target."""
    is_source = np.zeros(n_nodes, np.bool_)
    for rows in (slice(_GLANCE), slice(None)):  # the first rows settle most graphs
        is_source[source[rows]] = True
        if not len(source) or is_source[target[rows]].any():
            return None
    return is_source


def checked_weights(weight: pd.Series, describe_edge: Callable[[int], str]) -> Array:
    """Return the weights as float64, all finite and not negative."""
    numbers = pd.to_numeric(weight, errors="coerce").to_numpy(np.float64, na_value=np.nan)
    faults = {
        "is not a finite number": ~np.isfinite(numbers),
        "is negative": numbers < 0,
        f"exceeds {LARGEST_WEIGHT:.1e}": numbers > LARGEST_WEIGHT,
    }
    for fault, mask in faults.items():
        if mask.any():
            first = int(mask.argmax())
            value = "blank" if pd.isna(weight.iloc[first]) else shown(weight.iloc[first])
            raise InputError(
                f"The weight {weight.name!r} {fault} in {np.count_nonzero(mask):,} of "
                f"{count(len(mask), 'edge')}, first in {describe_edge(first)}: {value}. A weight "
                "is the strength of a link, so it must be zero or more. Mend those edges, leave "
                "the weights out, or use the column as an edge attribute."
            )
    return np.asarray(numbers)
