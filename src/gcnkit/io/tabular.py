"""Edge tables and node tables: whether each has a header, and which column is which."""

import re
from typing import Any

import numpy as np
import pandas as pd

from gcnkit.errors import InputError, count, some
from gcnkit.graph.attributes import fold, same_column
from gcnkit.graph.cells import NULL, is_number
from gcnkit.graph.edges import Coded
from gcnkit.graph.ids import blank_ids, find, node_ids
from gcnkit.io.delimited import Grid
from gcnkit.io.names import IDS, ITEMS, SOURCES, TARGETS, USERS, WEIGHTS, find_usual, is_usual
from gcnkit.io.options import Column, Options
from gcnkit.io.parts import Parts
from gcnkit.io.table import Table, find_column, heads_numbers, name_columns, occurs
from gcnkit.sparse.workers import parallel_map

_LIKELY_COLUMNS = 8
_SAMPLE = 200


def edge_table(grid: Table | Grid, options: Options, known: pd.Index | None) -> Table:
    return name_columns(grid, options, lambda first: _heads_edges(first, grid, options, known))


def node_table(grid: Table | Grid, options: Options, edge_cells: list[Any]) -> Table:
    return name_columns(grid, options, lambda first: _heads_nodes(first, grid, options, edge_cells))


def edge_parts(grid: Table | Grid, options: Options, known: pd.Index | None) -> Parts:
    """Return the edges of a table; `known` holds the node table's ids."""
    table = edge_table(grid, options, known)
    ends = end_columns(table, options)
    notes = list(table.notes)
    if (nulls := table.null_rows(ends)).any():
        notes.append(f"Dropped {count(nulls.sum(), 'edge')} with an end marked {NULL}.")
        table.keep_rows(~nulls)

    attributes = [find_column(table.names, name, "edge column") for name in options.edge_attributes]
    others = [name for name in table.names if name not in (*ends, *attributes)]
    weight = weight_column(table, others, options.weight)
    if unused := [name for name in others if name != weight and not name.startswith("unnamed ")]:
        notes.append(f"Left out the edge {'columns' if unused[1:] else 'column'} {some(unused)}.")
    source, target = parallel_map(table.ids, ends, table.n_rows)
    if have_own_ids(source, target, known) if options.bipartite is None else options.bipartite:
        source, target = (end._replace(values=_prefixed(end)) for end in (source, target))
        examples = some([*source.values[:1], *target.values[:1]])
        notes.append(f"Each end has ids of its own, such as {examples}; see `bipartite`.")
    return Parts(
        source,
        target,
        None if weight is None else table.values(weight),
        edge_attributes=table.frame(attributes) if attributes else None,
        notes=notes,
    )


def _prefixed(end: Coded) -> pd.Index:
    return (f"{end.name} " + end.values.astype(str)).where(~blank_ids(end.values))


def have_own_ids(source: Coded, target: Coded, known: pd.Index | None) -> bool:
    """Users and items are each numbered from the start, unless one node table lists them all."""
    names = [source.name, target.name]
    if not (find_usual(names, USERS) and find_usual(names, ITEMS)):
        return False
    if known is not None:
        return any((find(known, _prefixed(end)) >= 0).any() for end in (source, target))
    return bool((find(source.values.unique(), target.values) >= 0).any())


def node_parts(grid: Table | Grid, options: Options, edge_cells: list[Any]) -> Parts:
    """Return a node table indexed by id; `edge_cells` are the edge file's first columns."""
    table = node_table(grid, options, edge_cells)
    name = id_column(table, options.id, edge_cells)
    _drop_total(table, name, edge_cells)
    _, codes, values = table.ids(name)
    ids = pd.Series(values).reindex(codes).rename(name) if (codes < 0).any() else values[codes]
    frame = table.frame([other for other in table.names if other != name])
    return Parts(nodes=frame.set_axis(node_ids(ids.rename(name)).rename(name)), notes=table.notes)


def _drop_total(table: Table, id_column: str, edge_cells: list[Any]) -> None:
    """A spreadsheet's last row of sums is no node, unless an edge names it."""
    cells = table.columns[id_column]
    last = "" if isinstance(cells, pd.Series) or not len(cells) else cells[-1].as_py().strip()
    if fold(last) in ("total", "totals", "grandtotal") and not occurs(last, edge_cells):
        table.keep_rows(np.arange(len(cells)) < len(cells) - 1)
        table.notes.append(f"Skipped the node table's last row, {last!r}.")


def first_columns(grid: Table | Grid) -> list[Any]:
    columns = grid.columns.values() if isinstance(grid, Table) else grid.columns
    return list(columns)[:_LIKELY_COLUMNS]


def _is_named(first: list[str], *columns: Column | bool | None) -> bool:
    given = [name for name in columns if isinstance(name, str) and not name.isdecimal()]
    return any(same_column(name, first) for name in given)


def _heads_edges(first: list[str], grid: Any, options: Options, known: pd.Index | None) -> bool:
    if _is_named(first, options.source, options.dest, options.weight, *options.edge_attributes):
        return True
    if sum(map(is_usual, first)) > 1 or first[:3] == ["", "0", "1"]:  # the last as pandas writes it
        return True
    if heads_numbers(grid) and not any(map(is_number, first[:2])):
        return True
    if any(map(is_number, first)):
        return False
    below = [cells[1:] for cells in grid.columns[:2]]
    if any(occurs(cell, below if known is None else [*below, known]) for cell in first[:2]):
        return False
    has_digits = re.compile(r"\d").search
    if (
        known is not None
        or any(map(is_usual, first))
        or (find_usual(first, SOURCES + USERS) and find_usual(first, TARGETS + ITEMS))
        or (not has_digits(first[0]) and all(map(has_digits, below[0][:_SAMPLE].to_pylist())))
    ) and len(below[0]):
        return True
    if all(len(cell) == 1 or has_digits(cell) for cell in first[:2]):
        return False
    raise InputError(
        f"The first row, {some(first)}, could be a header or an edge. Name the columns "
        "source and target, or say which it is with the `header` option."
    )


def _heads_nodes(first: list[str], grid: Any, options: Options, edge_cells: list[Any]) -> bool:
    if _is_named(first, options.id) or is_usual(first[0]) or not first[0] or heads_numbers(grid):
        return True
    if is_number(first[0]) or occurs(first[0], [cells[1:] for cells in edge_cells]):
        return False
    repeats_below = (
        occurs(cell, [cells[1:]])
        for cell, cells in zip(first, grid.columns[:_LIKELY_COLUMNS], strict=False)
    )
    return not any(repeats_below) and not all(map(is_number, first[1:] or [""]))


def end_columns(table: Table, options: Options) -> list[str]:
    names = table.names
    if len(names) < 2:
        raise InputError(
            f"An edge list needs two columns, but this has only {some(names)}. If the columns "
            "were not told apart, name the mark between them with the `separator` option."
        )
    given = [
        None if name is None else find_column(names, name, "edge column")
        for name in (options.source, options.dest)
    ]
    free = [name for name in names if name not in given]
    source, target = given[0] or find_usual(free, SOURCES), given[1] or find_usual(free, TARGETS)
    taken = (source, target, find_usual(names, WEIGHTS), options.weight, *options.edge_attributes)
    # Row numbers and edge ids come last among the columns that could be ends.
    spare = sorted(
        names, key=lambda name: (name in taken, name.startswith("unnamed ") or name.lower() == "id")
    )
    source = source or next(name for name in spare if name != target)
    target = target or next(name for name in spare if name != source)
    if (
        (weight := find_usual([source, target], WEIGHTS))
        and is_usual(weight)
        and weight not in given
    ):
        raise InputError(f"An edge list needs two columns of ids, but this has {some(names)}.")
    if source == target:
        raise InputError(f"Column {source!r} cannot hold both ends of the edges.")
    return [source, target]


def weight_column(table: Table, others: list[str], wanted: Column | bool | None) -> str | None:
    if wanted is False:
        return None
    if wanted is not None and wanted is not True:
        return find_column(table.names, wanted, "edge column")
    if table.has_header:
        return find_usual(others, WEIGHTS)
    is_triple = others == ["3"] and len(table.names) == 3
    sample = table.columns["3"][:_SAMPLE].to_pylist() if is_triple else []
    return "3" if any(is_number(cell.strip()) for cell in sample) else None


def id_column(table: Table, wanted: Column | None, edge_cells: list[Any]) -> str:
    """Return the column asked for, or the likeliest of those that the edges seem to refer to."""
    if wanted is not None:
        return find_column(table.names, wanted, "node column")
    usual = find_usual(table.names, IDS)
    named_ids = [name for name in table.names if re.search(r"(\b|_)(?i:id)$|[a-z]I[dD]$", name)]
    likely = [*filter(None, [usual]), *named_ids, *table.names[:_LIKELY_COLUMNS]]
    likely = list(dict.fromkeys(likely))[:_LIKELY_COLUMNS]
    if not edge_cells or len(likely) == 1:
        return likely[0]
    samples = [
        Table({"end": cells[1:_SAMPLE]}).ids("end", probing=True).values for cells in edge_cells
    ]

    def overlap(name: str) -> float:
        _, codes, values = table.ids(name, probing=True)
        if len(values) <= len(codes) / 2:
            return 0
        shares = [float(np.mean(find(values.unique(), ends) >= 0)) for ends in samples if len(ends)]
        return float(np.mean(sorted(shares)[-2:] or [0]))

    return likely[0] if overlap(likely[0]) > 0.5 else max(likely, key=overlap)
