"""Writing files so that a failure leaves what was there before."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeAlias

PathLike: TypeAlias = str | os.PathLike[str]


@contextmanager
def staged(folder: PathLike) -> Iterator[Path]:
    """Yield a scratch folder, whose files move into `folder` once all of them are written."""
    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder, prefix=".gcnkit-") as scratch:
        yield Path(scratch)
        written = sorted(Path(scratch).iterdir())
        for path in written:
            if (folder / path.name).is_dir():
                raise IsADirectoryError(f"{folder / path.name} is a folder, not a file.")
            with path.open("rb+") as file:
                os.fsync(file.fileno())
        for path in written:
            path.replace(folder / path.name)


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """Yield a scratch path, whose file takes the place of `path` once it is written."""
    path = Path(path)
    with staged(path.parent) as scratch:
        yield scratch / path.name
