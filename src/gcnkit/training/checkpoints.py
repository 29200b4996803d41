"""A trainer's whole state in one file, from which it goes on as if it had never stopped."""

import json
import math
import time
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import safetensors.numpy

from gcnkit.arrays import Array
from gcnkit.errors import InputError
from gcnkit.files import replacing
from gcnkit.sparse.ranks import Team

SUFFIX = ".checkpoint"
SECONDS_APART = 2.0
# Large states are saved less often, so that saving takes a fiftieth of the time.
_SPACING = 25


class State(NamedTuple):
    arrays: list[Array]
    record: dict[str, Any]
    """JSON values."""


class Checkpoint:
    """`name` must tell this training from every other. It is called only once a file is needed.

    In a `team` all ranks have the same state, and rank 0 alone keeps the file.
    """

    def __init__(self, folder: Path, name: Callable[[], str], team: Team | None = None) -> None:
        self._folder, self._name, self._team = folder, name, team
        self._due = math.inf if team and team.rank else time.monotonic() + SECONDS_APART
        self._is_written = False

    @cached_property
    def _path(self) -> Path:
        return self._folder / f"{self._name()}{SUFFIX}"

    def _bytes(self) -> bytes:
        exists = any(self._folder.glob(f"*{SUFFIX}")) and self._path.exists()
        return self._path.read_bytes() if exists else b""

    def read(self) -> State | None:
        if not (data := self._team.from_first(self._bytes) if self._team else self._bytes()):
            return None
        try:
            arrays = safetensors.numpy.load(data)
            record = json.loads(arrays.pop("record").tobytes())
        except (safetensors.SafetensorError, KeyError, ValueError) as error:
            raise InputError(f"A checkpoint in {self._folder} is damaged. Delete it.") from error
        return State([arrays[str(place)] for place in range(len(arrays))], record)

    def offer(self, state: Callable[[], State], *, is_last: bool) -> None:
        """Save the state if that is due, or if it ends a training that was saved before."""
        if (start := time.monotonic()) < self._due and not (is_last and self._is_written):
            return
        arrays, record = state()
        named = {str(place): np.ascontiguousarray(array) for place, array in enumerate(arrays)}
        named["record"] = np.frombuffer(json.dumps(record).encode(), np.uint8)
        with replacing(self._path) as scratch:
            safetensors.numpy.save_file(named, scratch)
        self._is_written = True
        self._due = start + SECONDS_APART * max(1, _SPACING * (time.monotonic() - start))
