"""The commands: their arguments, and the library calls that they make."""

from contextlib import nullcontext
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Exit, Option, Typer

from gcnkit import __version__
from gcnkit.cli import ranks
from gcnkit.cli.arguments import (
    Device,
    Edges,
    Ignore,
    Memory,
    Model,
    New,
    NoFeatures,
    OutFile,
    Source,
    SplitColumn,
    Task,
    Top,
    Training,
    grouped,
    listed,
    modelling,
)

app = Typer(
    help="Label a graph's nodes with graph convolutional networks. Start with `gcnkit demo`.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)


@app.callback(invoke_without_command=True)
def _root(version: Annotated[bool, Option("--version", help="Print the version.")] = False) -> None:
    if version:
        print(__version__)
        raise Exit


@app.command()
@grouped
def fit(
    edges: Edges = None,
    *,
    files: Source,
    target: Annotated[
        list[str], Option(help="The node column to predict; repeat it for columns of 0 and 1.")
    ],
    training: Training,
    ignore: Ignore = None,
    no_features: NoFeatures = False,
    task: Task = None,
    split_column: SplitColumn = None,
    knn: Annotated[int | None, modelling("Join each node to this many most similar ones.")] = None,
    memory: Memory = None,
    workers: Annotated[int, modelling("Processes that divide the graph among them.", min=1)] = 1,
) -> None:
    """Learn from the labelled nodes, and predict all of them."""
    if workers > 1 and not ranks.is_rank():
        return ranks.launch(workers)
    from gcnkit.cli import fitting

    request = fitting.Request(target, ignore, no_features, task, split_column)
    with ranks.joined(training.device) if ranks.is_rank() else nullcontext() as place:
        rank, training.device = place or (None, training.device)
        fitting.fit(edges, files, request, training, rank, knn=knn, memory=memory)
    return None


@app.command()
@grouped
def convert(
    edges: Annotated[Path, Argument(help="An edge table, a folder of shards, or a graph file.")],
    *,
    files: Source,
    out: Annotated[Path, Option(help="The folder to write; give it to any command as its edges.")],
) -> None:
    """Stream files of any size into an on-disk graph, which is then memory-mapped."""
    from gcnkit.cli import reading

    reading.convert(edges, files, out)


@app.command()
@grouped
def links(
    edges: Annotated[Path, Argument(help="An edge table or a graph file.")],
    *,
    files: Source,
    training: Training,
    top: Top = 10,
    sides: Annotated[
        str | None, modelling("The node column that tells users from items, or 'none'.")
    ] = None,
    ignore: Ignore = None,
    no_features: NoFeatures = False,
) -> None:
    """Learn from the edges, and list each node's likeliest new links."""
    from gcnkit.cli import fitting

    fitting.links(edges, files, fitting.Request([], ignore, no_features), training, top, sides)


@app.command()
@grouped
def graphs(
    graphs: Annotated[
        Path, Argument(help="A TU folder or zip, a table of SMILES, or edges with a graph id.")
    ],
    *,
    files: Source,
    target: Annotated[list[str] | None, Option(help="The column to predict.")] = None,
    training: Training,
    graph_id: Annotated[str | None, Option(help="The column of graph ids.")] = None,
    smiles: Annotated[str | None, Option(help="The column of SMILES.")] = None,
    ignore: Ignore = None,
    no_features: NoFeatures = False,
    task: Task = None,
    split_column: SplitColumn = None,
) -> None:
    """Learn a class or a number for each of many graphs, such as molecules."""
    from gcnkit.cli import fitting

    request = fitting.Request(target or [], ignore, no_features, task, split_column)
    fitting.graphs(graphs, files, request, training, {"graph_id": graph_id, "smiles": smiles})


@app.command()
@grouped
def signals(
    edges: Annotated[Path, Argument(help="An edge table or a graph file.")],
    signals: Annotated[
        Path, Argument(help="A table with a column for each node, or an npy array of signals.")
    ],
    *,
    files: Source,
    target: Annotated[list[str] | None, Option(help="The column to predict.")] = None,
    training: Training,
    split_column: SplitColumn = None,
) -> None:
    """Learn a class for each of many signals on one graph."""
    from gcnkit.cli import fitting

    request = fitting.Request(target or ["label"], split_column=split_column)
    fitting.signals(edges, signals, files, request, training)


@app.command()
@grouped
def predict(
    model: Model,
    edges: Edges = None,
    *,
    files: Source,
    out: OutFile,
    new: New = False,
    pairs: Annotated[Path | None, Option(help="For a model of links: pairs to score.")] = None,
    top: Top = 10,
    memory: Memory = None,
    device: Device = "auto",
) -> None:
    """Predict with a saved model. Without files, it uses the graph beside the model."""
    from gcnkit.cli import using

    using.predict(
        using.open_run(model, edges, files, new=new, memory=memory, device=device), out, pairs, top
    )


@app.command()
@grouped
def embed(
    model: Model,
    edges: Edges = None,
    *,
    files: Source,
    out: OutFile,
    new: New = False,
    memory: Memory = None,
    device: Device = "auto",
) -> None:
    """Write each node's or graph's vector from a saved model's last hidden layer."""
    from gcnkit.cli import using

    using.embed(using.open_run(model, edges, files, new=new, memory=memory, device=device), out)


@app.command()
@grouped
def explain(
    model: Model,
    edges: Edges = None,
    *,
    files: Source,
    node: Annotated[str, Option(help="The node's id.")],
    top: Annotated[int, Option(min=1, help="How many nodes and features to list.")] = 10,
    new: New = False,
) -> None:
    """Show the neighbours and the columns or words that drove one prediction."""
    from gcnkit.cli import using

    using.explain(using.open_run(model, edges, files, new=new), node, top)


@app.command()
@grouped
def inspect(
    edges: Edges = None,
    *,
    files: Source,
    target: Annotated[list[str] | None, Option(help="The node column with the labels.")] = None,
    ignore: Ignore = None,
) -> None:
    """Describe a graph, its labels and each column's role, without training."""
    from gcnkit.cli import fitting

    fitting.inspect(edges, files, target, ignore)


@app.command()
def demo(
    out: Annotated[Path, Option(help="The folder for the input and results.")] = Path(
        "gcnkit-demo"
    ),
) -> None:
    """Label 1,797 handwritten digits from 50 examples. Needs no network."""
    from gcnkit.cli import fitting

    fitting.demo(out)


@app.command()
def reproduce(
    experiment: Annotated[
        Literal["table2", "table3", "depth", "karate", "timing", "mnist"],
        Argument(show_default=False),
    ],
    out: Annotated[
        Path | None, Option(help="The folder for results; a stopped run resumes from it.")
    ] = None,
    quick: Annotated[bool, Option("--quick", help="Fewer runs and smaller sizes.")] = False,
    runs: Annotated[int | None, Option(min=1, help="Repeats of each cell.")] = None,
    dataset: Annotated[list[str] | None, Option(help="Only these graphs.")] = None,
    model: Annotated[list[str] | None, Option(help="Only rows with this in their name.")] = None,
    data: Annotated[Path | None, Option(help="For mnist: a copy of the images.")] = None,
    epochs: Annotated[int | None, Option(min=1, help="For mnist: in place of 20.")] = None,
    device: Annotated[str, Option(help="For mnist: auto, cpu or cuda.")] = "auto",
) -> None:
    """Run an experiment of the papers, and print our figures beside the published ones."""
    from gcnkit.cli import reproducing

    folder = out or Path(f"gcnkit-{experiment}")
    reproducing.reproduce(
        experiment,
        folder,
        quick=quick,
        runs=runs,
        datasets=listed(dataset),
        models=listed(model),
        data=data,
        epochs=epochs,
        device=device,
    )
