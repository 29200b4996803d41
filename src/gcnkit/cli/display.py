"""Progress and summaries in the terminal. Users' text is never read as markup."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager

from numba.core import event
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn
from rich.table import Table
from rich.text import Text

_CONTROLS = dict.fromkeys([*range(10), *range(11, 32), *range(127, 160)], "\ufffd")
_LABEL_WIDTH = 16


def _text(value: object, style: str = "") -> Text:
    return Text(str(value).translate(_CONTROLS), style)


def say(label: str, *lines: object, style: str = "") -> None:
    """Print lines beside a label. Only a terminal gets them wrapped."""
    console = Console(highlight=False)
    for place, line in enumerate(lines):
        head = _text(f"{label if place == 0 else '':{_LABEL_WIDTH - 1}} ", "bold")
        if console.is_terminal:
            grid = Table.grid()
            grid.add_column(no_wrap=True, min_width=_LABEL_WIDTH)
            grid.add_column(overflow="fold")
            grid.add_row(head, _text(line, style))
            console.print(grid)
        else:
            console.print(head + _text(line), soft_wrap=True)


def say_all(facts: Mapping[str, object]) -> None:
    for label, fact in facts.items():
        say(label.capitalize(), fact)


def say_notes(notes: Iterable[str]) -> None:
    say("Note", *notes, style="yellow")


class _CompileNotice(event.Listener):  # type: ignore[misc]
    def __init__(self, console: Console) -> None:
        self._console: Console | None = console

    def on_start(self, _: object) -> None:
        console, self._console = self._console, None
        if console is not None:
            console.print(
                "Compiling for this processor. It takes a few seconds, once.", style="dim"
            )

    def on_end(self, _: object) -> None:
        pass


_NOTICE = _CompileNotice(Console(stderr=True))


@contextmanager
def working(description: str) -> Iterator[Callable[[float], None]]:
    """Show a bar on a terminal while the block runs, and yield the function that moves it."""
    console = Console(stderr=True)
    columns = TextColumn(description), BarColumn(), TaskProgressColumn(), TimeElapsedColumn()
    bar = Progress(*columns, console=console, transient=True, disable=not console.is_terminal)
    with bar, event.install_listener("numba:compile", _NOTICE):
        task = bar.add_task(description, total=None)
        yield lambda share: bar.update(task, total=1, completed=share)
