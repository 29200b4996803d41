"""What `reproduce` prints."""

from pathlib import Path
from typing import Any

from gcnkit import experiments
from gcnkit.cli.display import say, working


def reproduce(experiment: str, out: Path, **options: Any) -> None:
    width = 38 if experiment == "mnist" else 22
    say(
        "Data set",
        f"{'Model':<{width}}{'Ours':>8}{'Error':>8}{'Paper':>8}{'Runs':>6}",
        style="bold",
    )
    with working("Running") as progress:

        def show(cell: dict[str, Any], share: float) -> None:
            error, published = cell["standard_error"], cell["published"]
            spread, theirs = "" if error is None else f"± {error:.2f}", published or ""
            line = f"{cell['model']:<{width}}{cell['mean']:>8.2f}{spread:>8}{theirs:>8}"
            line += f"{cell['runs']:>6}"
            say(cell["dataset"], f"{line}  {cell.get('note', cell.get('unit', ''))}".rstrip())
            progress(share)

        experiments.reproduce(experiment, out, **options, on_cell=show, progress=progress)
    say("Wrote", f"results.json and {experiment}.png in {out}")
