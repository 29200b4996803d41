"""Finding a benchmark's files, and checking them."""

import os
from importlib.resources import files
from pathlib import Path

from gcnkit.errors import InputError


def fetch(name: str, url: str) -> bytes:
    """Return the checked bytes of a file, given its path below `GCNKIT_DATA` and its address."""
    import pooch

    registry = files(__package__).joinpath("checksums.txt").read_text().split()
    checksum = registry[registry.index(name) - 1]
    if folder := os.environ.get("GCNKIT_DATA"):
        path = Path(folder, name)
        if not path.is_file():
            raise InputError(f"GCNKIT_DATA is set, but there is no {path}. Unset it to download.")
        if pooch.file_hash(path) != checksum:
            raise InputError(f"{path} is damaged or another file: its SHA-256 is not {checksum}.")
        return path.read_bytes()
    advice = f"Without a network, put the file at {name} below the folder named in GCNKIT_DATA."
    return download(name, url, checksum, advice)


def download(name: str, url: str, checksum: str | None, advice: str) -> bytes:
    """Return a file from the user's cache, fetching it if it is not there."""
    import pooch

    cached = pooch.os_cache("gcnkit") / name
    try:
        return Path(pooch.retrieve(url, checksum, cached.name, cached.parent)).read_bytes()
    except (OSError, ValueError) as error:
        raise InputError(f"Could not download {url} ({error}). {advice}") from error
