"""Launching kernels, and noting the launches so that a step can be played again."""

import threading
from collections.abc import Callable
from functools import partial

from gcnkit.sparse.workers import count_slices, over_rows


class _Recording(threading.local):
    calls: list[Callable[[], object]] | None = None


recording = _Recording()


def launch(call: Callable[[], object]) -> None:
    """Make a call that writes its results into arrays that it already holds.

    All array work inside a training step goes through here or through PyTorch; see `Replayed`.
    """
    call()
    if recording.calls is not None:
        recording.calls.append(call)


def launch_rows(function: Callable[[int, int], object], n_rows: int, work: float) -> None:
    """Launch `function(start, stop)` over all rows, on several threads if there is work enough."""
    if count_slices(n_rows, work) < 2:
        launch(partial(function, 0, n_rows))
    else:
        launch(partial(over_rows, function, n_rows, work))
