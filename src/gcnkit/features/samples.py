"""Many signals on one graph, from an array or from a table with a column for each node."""

from collections.abc import Collection
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import scipy.sparse as sp

from gcnkit.arrays import Array
from gcnkit.errors import InputError, count, shown, some
from gcnkit.features.columns import numbers
from gcnkit.graph.attributes import as_table, is_table, same_column
from gcnkit.graph.ids import find
from gcnkit.memory import require_memory


class Samples(NamedTuple):
    values: Array
    """Float32, of shape (samples, nodes, channels). NaN is a blank."""
    table: pd.DataFrame
    """The samples' other columns, indexed by id."""

    @property
    def ids(self) -> pd.Index:
        return self.table.index

    def notes(self, targets: Collection[str]) -> list[str]:
        others = [name for name in self.table if name not in targets]
        return [f"Left out {some(others)}: only the nodes' columns are used."] if others else []

    def require_shape(self, shape: tuple[int, ...]) -> None:
        if (given := self.values.shape[1:]) != shape:
            raise InputError(f"The model takes {shape} nodes and channels, not {given}.")


def as_samples(signals: Any, ids: pd.Index) -> Samples:
    """Return checked signals on the nodes that have these ids."""
    if isinstance(signals, Samples):
        return signals
    table = None
    if is_table(signals):
        signals, table = _from_table(as_table(signals, "The signals"), ids)
    elif sp.issparse(signals):
        require_memory(4 * np.prod(signals.shape, dtype=float), "Unpacking them", "Use fewer.")
        signals = signals.astype(np.float32).toarray()
    try:
        with np.errstate(over="ignore"):
            values = np.asarray(signals, np.float32)
    except (TypeError, ValueError) as error:
        raise InputError(f"The signals must be an array of numbers: {error}.") from error
    if values.ndim not in (2, 3) or values.shape[1] != len(ids) or not values.size:
        raise InputError(
            f"The signals have shape {values.shape}, but must be (samples, {len(ids)}) or "
            f"(samples, {len(ids)}, channels), for the graph's {count(len(ids), 'node')}."
        )
    values = values.reshape(len(values), len(ids), -1)
    if np.isinf([np.fmax.reduce(values, axis=None), np.fmin.reduce(values, axis=None)]).any():
        sample, node, _ = np.argwhere(np.isinf(values))[0]
        raise InputError(f"Signal {sample} is infinite, or too large, at node {shown(ids[node])}.")
    return Samples(values, pd.DataFrame(index=range(len(values))) if table is None else table)


def _from_table(table: pd.DataFrame, ids: pd.Index) -> tuple[Array, pd.DataFrame]:
    """Match columns to nodes by name, or by order if the nodes are only numbered."""
    names = table.columns
    places = find(names, ids)
    if (places < 0).all() and ids.equals(pd.RangeIndex(len(names))):
        places = np.arange(len(names))
    for node in np.flatnonzero(places < 0):
        if (name := same_column(str(ids[node]), names.delete(places[places >= 0]))) is None:
            raise InputError(
                f"The signals need a column for each node, and lack {some(ids[node:], 1)}. "
                f"Their columns are {some(names)}."
            )
        places[node] = names.get_loc(name)
    values = np.empty((len(table), len(ids)), np.float32)
    with np.errstate(over="ignore"):
        for column, place in enumerate(places):
            values[:, column] = numbers(table.iloc[:, place])
    others = table.drop(columns=names[places])
    return values, others if others.index.is_unique else others.reset_index(drop=True)
