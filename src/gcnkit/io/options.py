"""What a user may say about how files are to be read."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, Self, TypeAlias

from gcnkit.errors import InputError, unknown

Column: TypeAlias = str | int
"""A column's name, in any letter case, or its number counted from 1."""


@dataclass(frozen=True, kw_only=True)
class Options:
    id: Column | None = None
    source: Column | None = None
    dest: Column | None = None
    weight: Column | bool | None = None
    edge_attributes: Sequence[Column] = ()
    directed: bool = False
    bipartite: bool | None = None
    header: bool | None = None
    separator: str | None = None
    decimal: str | None = None
    encoding: str | None = None

    @classmethod
    def checked(cls, **given: Any) -> Self:
        for name in given.keys() - (known := [field.name for field in fields(cls)]):
            raise unknown("option", name, known)
        if given.get("decimal") not in (None, ".", ","):
            raise InputError(f"The decimal mark must be '.' or ',', not {given['decimal']!r}.")
        if isinstance(given.get("edge_attributes"), str | int):
            given["edge_attributes"] = [given["edge_attributes"]]
        return cls(**given)

    def by_name(self, edge_names: Sequence[str], node_names: Sequence[str]) -> Self:
        """Return the options with names for numbers, which removing a column would shift."""

        def named(column: Any, names: Sequence[str]) -> Any:
            is_number = str(column).isdecimal() and str(column) not in names
            return names[int(column) - 1] if is_number and 0 < int(column) <= len(names) else column

        edges = {key: named(getattr(self, key), edge_names) for key in ("source", "dest", "weight")}
        attributes = [named(column, edge_names) for column in self.edge_attributes]
        return replace(self, **edges, edge_attributes=attributes, id=named(self.id, node_names))
