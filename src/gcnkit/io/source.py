"""Opening a file that may be compressed, and turning its bytes into text."""

import bz2
import gzip
import lzma
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import charset_normalizer

from gcnkit.errors import InputError, some
from gcnkit.memory import available_bytes

# A table takes several times its file's size while it is parsed.
_MEMORY_PER_BYTE = 4
_CHUNK = 1 << 26
_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_32", "cp1252", "cp1251", "cp932", "gb18030"]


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
    limit = available_bytes() // _MEMORY_PER_BYTE
    chunks, size = list[bytes](), 0
    opener = _OPENERS.get(path.suffix.lower())
    with opener(path) if opener else path.open("rb") as file:
        while max(size, path.stat().st_size) <= limit:
            if not (chunk := file.read(_CHUNK)):
                return b"".join(chunks)
            chunks.append(chunk)
            size += len(chunk)
    raise InputError(f"It holds more than {limit / 1e9:.1f} GB, too much for the free memory.")


def read_text(path: Path, encoding: str | None) -> tuple[str, list[str]]:
    """Return a file's text, and a note if its encoding was a guess."""
    data, notes = read_bytes(path), []
    if encoding is None:
        fits = charset_normalizer.from_bytes(data, cp_isolation=_ENCODINGS, threshold=10)
        encoding = _likeliest(fits)
        if not encoding.startswith("utf"):
            notes.append(f"Read {path.name} as {encoding}; the `encoding` option names another.")
    return data.decode(encoding).removeprefix("\ufeff"), notes


def _likeliest(fits: charset_normalizer.CharsetMatches) -> str:
    """Bytes that are valid UTF-8 are UTF-8, and Western text is likeliest among equals."""
    for fit in fits:
        if "utf_8" in fit.could_be_from_charset and b"\0" not in fit.raw[:100]:
            return "utf_8"
    ranked = [(fit.chaos, _ENCODINGS.index(fit.encoding)) for fit in fits]
    return _ENCODINGS[min(ranked, default=(0, 0))[1]]


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Name the file in any error, and turn a parser's own errors into `InputError`."""
    if not path.exists():
        raise InputError(f"There is no file {path}.")
    if path.is_dir():
        raise InputError(f"{path} is a folder, not a file.")
    try:
        yield
    except InputError as error:
        raise InputError(f"{path.name}: {error}") from None
    except (MemoryError, Warning):
        raise
    except Exception as error:  # parsers raise every kind of exception on a damaged file
        kind = format_suffix(path).lstrip(".") or "text"
        raise InputError(f"{path.name} cannot be read as {kind}: {error}") from error
