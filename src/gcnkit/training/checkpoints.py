"""A trainer's whole state in one file, from which it goes on as if it had never stopped."""

import json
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

SECONDS_APART = 10.0


class State(NamedTuple):
    arrays: list[Array]
    record: dict[str, Any]
    """JSON values."""


class Checkpoint:
    """`name` must tell this training from every other. It is called only once a file is needed."""

    def __init__(self, folder: Path, name: Callable[[], str]) -> None:
        self._folder, self._name = folder, name
        self._due = time.monotonic() + SECONDS_APART
        self._is_written = False

    @cached_property
    def _path(self) -> Path:
        return self._folder / f"{self._name()}.checkpoint"

    def read(self) -> State | None:
        if not any(self._folder.glob("*.checkpoint")) or not self._path.exists():
            return None
        try:
            arrays = safetensors.numpy.load_file(self._path)
            record = json.loads(arrays.pop("record").tobytes())
        except (safetensors.SafetensorError, KeyError, ValueError) as error:
            raise InputError(f"{self._path} is damaged. Delete it to train anew.") from error
        return State([arrays[str(place)] for place in range(len(arrays))], record)

    def offer(self, state: Callable[[], State], *, is_last: bool) -> None:
        """Save the state if that is due, or if it ends a training that was saved before."""
        if time.monotonic() < self._due and not (is_last and self._is_written):
            return
        arrays, record = state()
        named = {str(place): np.ascontiguousarray(array) for place, array in enumerate(arrays)}
        named["record"] = np.frombuffer(json.dumps(record).encode(), np.uint8)
        with replacing(self._path) as scratch:
            safetensors.numpy.save_file(named, scratch)
        self._is_written = True
        self._due = time.monotonic() + SECONDS_APART
