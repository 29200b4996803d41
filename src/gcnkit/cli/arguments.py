"""Arguments that several commands share, declared once."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Annotated, Any, TypeAlias, get_type_hints

from typer import Argument, Option


def _files(text: str, *names: str) -> Any:
    return Option(*names, help=text, rich_help_panel="Input files", show_default=False)


def _columns(text: str, *names: str) -> Any:
    panel = "Columns (without a header, they are named 1, 2, 3, ...)"
    return Option(*names, help=text, metavar="COLUMN", rich_help_panel=panel, show_default=False)


def _layout(text: str, *names: str) -> Any:
    return Option(
        *names,
        help=text,
        rich_help_panel="Text layout, where the guess is wrong",
        show_default=False,
    )


def training(text: str, *names: str, **more: Any) -> Any:
    return Option(*names, help=text, rich_help_panel="Model", **more)


Edges: TypeAlias = Annotated[
    Path | None,
    Argument(
        help="An edge table (CSV, TSV, whitespace, Parquet, xlsx) or a graph file (GraphML, GML, "
        "GEXF, Matrix Market, npz).",
        show_default=False,
    ),
]
Model: TypeAlias = Annotated[Path, Argument(help="A model.gcn, or the folder that `fit` wrote.")]
OutFile: TypeAlias = Annotated[Path, Option(help="The file to write: CSV, TSV, Parquet or xlsx.")]
New: TypeAlias = Annotated[
    bool,
    Option(
        "--new",
        help="The files hold only new nodes and edges: join them to the graph beside the model.",
    ),
]
Ignore: TypeAlias = Annotated[
    list[str] | None, _columns("Node columns that are no features; repeat it or use commas.")
]


@dataclass
class Source:
    """Where the rest of a graph is, and how to read it: the arguments of `read_graph`."""

    nodes: Annotated[Path | None, _files("A table with a row for each node.")] = None
    features: Annotated[
        Path | None, _files("More features: a table, a JSON map to feature ids, npy or npz.")
    ] = None
    labels: Annotated[Path | None, _files("A table of ids and labels.")] = None
    directed: Annotated[bool | None, _files("Keep the edges' direction.", "--directed")] = None
    id: Annotated[str | None, _columns("The node table's ids.")] = None
    source: Annotated[str | None, _columns("Where each edge starts.")] = None
    dest: Annotated[str | None, _columns("Where each edge ends.")] = None
    weight: Annotated[str | None, _columns("The edges' weights, or 'none'.")] = None
    edge_attributes: Annotated[
        list[str] | None,
        _columns("Edge columns to learn from.", "--edge-attributes", "--edge-attribute"),
    ] = None
    relation: Annotated[str | None, _columns("The relation, where each edge is a triple.")] = None
    header: Annotated[
        bool | None, _layout("Whether first rows name the columns.", "--header/--no-header")
    ] = None
    separator: Annotated[str | None, _layout("One character, 'tab' or 'space'.")] = None
    decimal: Annotated[str | None, _layout("The decimal mark: '.' or ','.")] = None
    encoding: Annotated[str | None, _layout("For example cp1250.")] = None

    @property
    def paths(self) -> list[Path | None]:
        return [self.nodes, self.features, self.labels]

    def reading(self) -> dict[str, Any]:
        """Return the options that were given, other than files."""
        given = {
            name: value
            for name, value in vars(self).items()
            if value is not None and not isinstance(value, Path)
        }
        if str(self.weight).lower() == "none":
            given["weight"] = False
        if self.edge_attributes:
            given["edge_attributes"] = listed(self.edge_attributes)
        return given


def listed(values: list[str] | None) -> list[str]:
    return [part.strip() for value in values or () for part in value.split(",") if part.strip()]


def with_source(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command an option for each field of `Source`, and pass them to it as `files`."""
    hints = get_type_hints(Source, include_extras=True)
    own = inspect.signature(command, eval_str=True).parameters
    parameters = [parameter for name, parameter in own.items() if name != "files"] + [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=hint)
        for name, hint in hints.items()
    ]

    @functools.wraps(command)
    def wrapper(**arguments: Any) -> None:
        files = Source(**{field.name: arguments.pop(field.name) for field in fields(Source)})
        command(files=files, **arguments)

    wrapper.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    wrapper.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return wrapper
