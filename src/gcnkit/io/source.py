"""Opening a file that may be compressed, and turning its bytes into text."""

import bz2
import codecs
import gzip
import io
import lzma
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from bs4 import UnicodeDammit

from gcnkit.errors import InputError, some
from gcnkit.memory import ALWAYS_FITS, available_bytes

# A table takes several times its file's size while it is parsed.
_MEMORY_PER_BYTE = 4
_ENCODINGS = ["utf-8", "cp1252"]


def _open_zip(path: Path) -> Any:
    archive = zipfile.ZipFile(path)
    names = [name for name in archive.namelist() if name[-1] != "/" and "__MACOSX" not in name]
    if len(names) != 1:
        raise InputError(f"The zip holds {len(names)} files ({some(names)}). Unpack it first.")
    return archive.open(names[0])


_OPENERS: dict[str, Callable[[Path], Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zip": _open_zip,
}


def format_suffix(path: Path) -> str:
    """Return the suffix that names the format: ".csv" for edges.CSV.gz."""
    name = Path(path.name.lower())
    return Path(name.stem).suffix if name.suffix in _OPENERS else name.suffix


def read_bytes(path: Path) -> bytes:
    opener, size = _OPENERS.get(path.suffix.lower()), path.stat().st_size
    is_small = not opener and 0 < size < ALWAYS_FITS // _MEMORY_PER_BYTE
    limit = (ALWAYS_FITS if is_small else available_bytes()) // _MEMORY_PER_BYTE
    if size <= limit:
        # A read reserves all that it asks for. Only a pipe's or an archive's size is unknown.
        most = limit if opener or not size else size
        with opener(path) if opener else path.open("rb") as file:
            if not (data := file.read(most + 1)):
                raise InputError("It is empty.")
            if len(data) <= limit:
                return bytes(data)
    raise InputError(f"It holds more than {limit / 1e9:.1f} GB, too much for the free memory.")


def read_text(path: Path, encoding: str | None) -> tuple[str, list[str]]:
    """Return a file's text, and a note if it was neither Unicode nor in the given encoding."""
    text = _decoded(read_bytes(path), encoding)
    used = text.original_encoding or "utf-8"
    is_guess = not used.startswith("utf") and not (
        encoding and used == codecs.lookup(encoding).name
    )
    note = f"Read {path.name} as {used}; the `encoding` option names another."
    return text.unicode_markup or "", [note] * is_guess


def _decoded(data: bytes, encoding: str | None) -> UnicodeDammit:
    given = [codecs.lookup(encoding).name] if encoding else []
    # It tries these in order. Statistical detectors take some valid UTF-8 for other encodings.
    text = UnicodeDammit(data, given, user_encodings=_ENCODINGS)
    if text.contains_replacement_characters:
        raise InputError("It is not text in a known encoding. Name one with the `encoding` option.")
    return text


def open_text(path: Path, encoding: str | None) -> io.TextIOWrapper:
    """Open a file of any size, in the encoding that its first megabyte has."""
    opener = _OPENERS.get(path.suffix.lower(), partial(Path.open, mode="rb"))
    with opener(path) as file:
        if not (start := file.read(1 << 20)):
            raise InputError("It is empty.")
        used = _decoded(start + file.readline() * (b"\0" not in start), encoding).original_encoding
    text = io.TextIOWrapper(opener(path), used or "utf-8", newline="")
    if text.read(1) != "\ufeff":
        text.seek(0)
    return text


@contextmanager
def reading(path: Path, member: str | None = None) -> Iterator[None]:
    """Name the file or its `member` in any error, and turn a parser's errors into ours."""
    if not path.exists():
        raise InputError(f"There is no file {path}.")
    if path.is_dir() and member is None:
        raise InputError(f"{path} is a folder, not a file.")
    try:
        yield
    except InputError as error:
        raise InputError(f"{member or path.name}: {error}") from None
    except (MemoryError, Warning):
        raise
    except Exception as error:  # parsers raise every kind of exception on a damaged file
        kind = format_suffix(Path(member or path)).lstrip(".") or "text"
        raise InputError(f"{member or path.name} cannot be read as {kind}: {error}") from error
