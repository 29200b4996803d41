"""Arguments that several commands share, declared once."""

from __future__ import annotations

import ast
import functools
import inspect
import json
from collections.abc import Callable
from dataclasses import dataclass, is_dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, TypeAlias, get_type_hints

from typer import Argument, Option

from gcnkit.errors import InputError

_LAYOUT = ("separator", "decimal", "encoding", "header")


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


def modelling(text: str, *names: str, **more: Any) -> Any:
    return Option(*names, help=text, rich_help_panel="Model", **more)


Edges: TypeAlias = Annotated[
    Path | None,
    Argument(
        help="An edge table (CSV, TSV, whitespace, Parquet, xlsx) or a graph (GraphML, GML, "
        "GEXF, Matrix Market, npz, or the folder that `convert` wrote).",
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


NoFeatures: TypeAlias = Annotated[
    bool, modelling("Ignore every node column: learn from the links alone.", "--no-features")
]
Task: TypeAlias = Annotated[
    Literal["classes", "labels", "regression"] | None,
    modelling("One class, several labels or a number. Inferred if left out."),
]
SplitColumn: TypeAlias = Annotated[
    str | None, modelling("A column of train/val/test, of times, or of groups.")
]
Memory: TypeAlias = Annotated[
    str | None, modelling("A budget such as 4GB, in place of the free memory.", metavar="SIZE")
]
Device: TypeAlias = Annotated[str, modelling("auto, cpu, cuda, or a card such as cuda:1.")]
Top: TypeAlias = Annotated[int, Option("--top", "-k", min=1, help="New links for each node.")]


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
    bipartite: Annotated[
        bool | None,
        _files("Whether user 1 and item 1 are two nodes.", "--bipartite/--no-bipartite"),
    ] = None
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

    def layout(self) -> dict[str, Any]:
        return {name: value for name, value in self.reading().items() if name in _LAYOUT}

    def remembered(self) -> dict[str, Any]:
        """Return what a model keeps: another file has its own layout, but the same columns."""
        return {name: value for name, value in self.reading().items() if name not in _LAYOUT}


@dataclass
class Training:
    """The options of every command that trains."""

    out: Annotated[Path, Option(help="The folder for the predictions, model and report.")]
    report: Annotated[bool, Option(help="Write report.html.")] = True
    model: Annotated[str | None, modelling("auto, or a model's name, such as gcn or gat.")] = None
    effort: Annotated[Literal["low", "normal", "high"], modelling("How far to search.")] = "normal"
    time: Annotated[float | None, modelling("A cap on training, in seconds.")] = None
    seed: Annotated[int, modelling("The same seed gives the same result.")] = 0
    device: Device = "auto"
    resume: Annotated[
        bool, modelling("Go on from the checkpoints of a stopped run.", "--resume")
    ] = False
    assignments: Annotated[
        list[str] | None,
        modelling("A setting such as hidden=64,64.", "--set", metavar="NAME=VALUE"),
    ] = None
    settings: Annotated[
        Path | None, modelling("An earlier metrics.json, whose winner is trained again.")
    ] = None

    def given(self) -> dict[str, Any]:
        """Return an estimator's arguments from the settings file, the pairs and the rest."""
        given: dict[str, Any] = {
            "effort": self.effort,
            "random_state": self.seed,
            "device": self.device,
        }
        if self.settings is not None:
            try:
                saved = json.loads(self.settings.read_bytes())
                given |= dict(saved.get("settings", saved))
            except (ValueError, TypeError, AttributeError) as error:
                raise InputError(
                    f"{self.settings} is not a JSON object of settings: {error}"
                ) from error
        for assignment in self.assignments or ():
            name, _, text = (part.strip() for part in assignment.partition("="))
            try:
                value = ast.literal_eval({"true": "True", "false": "False"}.get(text.lower(), text))
            except (ValueError, SyntaxError):
                value = text
            given[name.replace("-", "_")] = value
        flags = {"model": self.model, "time_limit": self.time}
        return given | {name: value for name, value in flags.items() if value is not None}


def listed(values: list[str] | None) -> list[str]:
    return [part.strip() for value in values or () for part in value.split(",") if part.strip()]


def grouped(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command an option for each field of its dataclass parameters, and gather them."""
    parameters, groups = [], {}
    for name, parameter in inspect.signature(command, eval_str=True).parameters.items():
        if not is_dataclass(kind := parameter.annotation) or not isinstance(kind, type):
            parameters.append(parameter)
            continue
        groups[name] = kind, (hints := get_type_hints(kind, include_extras=True))
        parameters += [
            member.replace(kind=member.KEYWORD_ONLY, annotation=hints[member.name])
            for member in inspect.signature(kind).parameters.values()
        ]

    @functools.wraps(command)
    def wrapper(**arguments: Any) -> None:
        for name, (kind, members) in groups.items():
            arguments[name] = kind(**{member: arguments.pop(member) for member in members})
        command(**arguments)

    wrapper.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    wrapper.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return wrapper
