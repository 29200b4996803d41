"""The model file: safetensors, with a format version and a checksum. Nothing in it is code.

Its "record" tensor holds UTF-8 JSON with everything that is not an array.
"""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import safetensors
import safetensors.numpy

from gcnkit.arrays import Array
from gcnkit.errors import InputError
from gcnkit.features import Encoder
from gcnkit.files import PathLike, replacing

# Version 2 added kinds of estimator, and settings whose defaults are what version 1 meant.
FORMAT, FORMAT_VERSION = "gcnkit model", 2


class Contents(NamedTuple):
    record: dict[str, Any]
    arrays: dict[str, Array]

    def below(self, prefix: str) -> dict[str, Array]:
        return {n[len(prefix) :]: a for n, a in self.arrays.items() if n.startswith(prefix)}

    def with_encoder(self, encoder: Encoder) -> Contents:
        arrays = {f"statistics/{name}": values for name, values in encoder.statistics.items()}
        return Contents(self.record | {"encoder": encoder.to_record()}, self.arrays | arrays)

    def encoder(self) -> Encoder:
        return Encoder.from_record(self.record["encoder"], self.below("statistics/"))


def with_tuples(settings: dict[str, Any]) -> dict[str, Any]:
    """Undo what JSON does to settings."""
    return {name: tuple(v) if isinstance(v, list) else v for name, v in settings.items()}


def write(path: PathLike, contents: Contents) -> None:
    text = json.dumps(contents.record, default=_plain)
    arrays = contents.arrays | {"record": np.frombuffer(text.encode(), np.uint8)}
    arrays = {name: np.ascontiguousarray(values) for name, values in arrays.items()}
    header = {"format": FORMAT, "format_version": str(FORMAT_VERSION), "sha256": _digest(arrays)}
    with replacing(path) as scratch:
        scratch.write_bytes(safetensors.numpy.save(arrays, header))


@contextmanager
def opened(path: PathLike) -> Iterator[Contents]:
    """Yield a file's checked contents, and blame the file if the block cannot use them."""
    arrays = _checked_arrays(Path(path))
    try:
        yield Contents(json.loads(arrays["record"].tobytes()), arrays)
    except (LookupError, TypeError, ValueError, RuntimeError) as error:
        raise InputError(f"{path} is damaged: its contents make no model ({error}).") from error


def _checked_arrays(path: Path) -> dict[str, Array]:
    if not path.is_file():
        raise InputError(f"There is no model file {path}.")
    try:
        with safetensors.safe_open(path, "numpy") as file:
            header = file.metadata() or {}
            version = header.get("format_version", "")
            if header.get("format") != FORMAT or not version.isdecimal():
                raise InputError(f"{path} is a safetensors file, but not a gcnkit model.")
            if int(version) > FORMAT_VERSION:
                raise InputError(
                    f"{path} was saved by a newer gcnkit, in format version {version}; this one "
                    f"reads up to {FORMAT_VERSION}. Upgrade gcnkit to open it."
                )
            arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    except (safetensors.SafetensorError, TypeError) as error:
        raise InputError(f"{path} is damaged, or is not a gcnkit model ({error}).") from error
    if _digest(arrays) != header.get("sha256"):
        raise InputError(f"{path} is damaged: its contents do not match its checksum.")
    return arrays


def _digest(arrays: dict[str, Array]) -> str:
    digest = hashlib.sha256()
    for name, values in sorted(arrays.items()):
        digest.update(f"{name} {values.dtype.name} {values.shape}".encode())
        digest.update(values.reshape(-1).view(np.uint8).data)
    return digest.hexdigest()


def _plain(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else list(value)
