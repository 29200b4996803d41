"""The commands: their arguments, and the library calls that they make."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Exit, Option, Typer

from gcnkit import __version__
from gcnkit.cli.arguments import (
    Edges,
    Ignore,
    Model,
    New,
    OutFile,
    Source,
    listed,
    training,
    with_source,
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
@with_source
def fit(
    edges: Edges = None,
    *,
    files: Source,
    target: Annotated[
        list[str], Option(help="The node column to predict; repeat it for columns of 0 and 1.")
    ],
    out: Annotated[Path, Option(help="The folder for the predictions, model and report.")],
    ignore: Ignore = None,
    no_features: Annotated[
        bool, training("Ignore every node column: learn from the links alone.", "--no-features")
    ] = False,
    task: Annotated[
        Literal["classes", "labels", "regression"] | None,
        training("One class, several labels or a number. Inferred if left out."),
    ] = None,
    split_column: Annotated[
        str | None, training("A column of train/val/test, of times, or of groups.")
    ] = None,
    knn: Annotated[int | None, training("Join each node to this many most similar ones.")] = None,
    model: Annotated[str | None, training("auto, gcn, appnp, grand, deepwalk, ...")] = None,
    effort: Annotated[Literal["low", "normal", "high"], training("How far to search.")] = "normal",
    time: Annotated[float | None, training("A cap on training, in seconds.")] = None,
    seed: Annotated[int, training("The same seed gives the same result.")] = 0,
    assignments: Annotated[
        list[str] | None, training("A setting such as hidden=64,64.", "--set", metavar="NAME=VALUE")
    ] = None,
    settings: Annotated[
        Path | None, training("An earlier metrics.json, whose winner is trained again.")
    ] = None,
    report: Annotated[bool, Option(help="Write report.html.")] = True,
) -> None:
    """Learn from the labelled nodes, and predict all of them."""
    from gcnkit.cli import fitting

    chosen = fitting.model_settings(settings, assignments, model=model, knn=knn, time_limit=time)
    request = fitting.Request(target, out, ignore, no_features, task, split_column, report)
    fitting.fit(edges, files, request, {"effort": effort, "random_state": seed} | chosen)


@app.command()
@with_source
def predict(
    model: Model, edges: Edges = None, *, files: Source, out: OutFile, new: New = False
) -> None:
    """Predict with a saved model. Without files, it uses the graph beside the model."""
    from gcnkit.cli import using

    using.predict(using.open_run(model, edges, files, new=new), out)


@app.command()
@with_source
def embed(
    model: Model, edges: Edges = None, *, files: Source, out: OutFile, new: New = False
) -> None:
    """Write each node's vector from a saved model's last hidden layer."""
    from gcnkit.cli import using

    using.embed(using.open_run(model, edges, files, new=new), out)


@app.command()
@with_source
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
@with_source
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
        Literal["table2", "table3", "depth", "karate", "timing"], Argument(show_default=False)
    ],
    out: Annotated[
        Path | None, Option(help="The folder for results; a stopped run resumes from it.")
    ] = None,
    quick: Annotated[bool, Option("--quick", help="Fewer runs and smaller sizes.")] = False,
    runs: Annotated[int | None, Option(min=1, help="Repeats of each cell.")] = None,
    dataset: Annotated[list[str] | None, Option(help="Only these graphs.")] = None,
) -> None:
    """Run an experiment of the GCN paper, and print our figures beside the published ones."""
    from gcnkit.cli import reproducing

    folder = out or Path(f"gcnkit-{experiment}")
    reproducing.reproduce(experiment, folder, quick=quick, runs=runs, datasets=listed(dataset))
