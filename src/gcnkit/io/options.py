"""What a user may say about how files are to be read."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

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
    header: bool | None = None
    separator: str | None = None
    decimal: str | None = None
    encoding: str | None = None
