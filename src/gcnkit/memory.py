"""Refusing a job at once, rather than being killed halfway through it."""

import re
from collections.abc import Callable
from pathlib import Path

import psutil

from gcnkit.errors import InputError

_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")
ALWAYS_FITS = 1 << 26


def available_bytes() -> int:
    """Return what this process may still use, within its container's limit if it has one."""
    free = int(psutil.virtual_memory().available)
    for path in map(Path, _CONTAINER_LIMITS):
        if path.exists() and (limit := path.read_text().strip()).isdigit():
            free = min(free, int(limit) - _own_bytes())
    return free


def _own_bytes() -> int:
    """Return the process's memory, less the mapped files that the system can drop."""
    used = psutil.Process().memory_info()
    return int(used.rss - getattr(used, "shared", 0))


def as_bytes(size: object) -> float:
    """Return a number of bytes, given one or a text such as "4GB" or "512 MiB"."""
    found = re.fullmatch(r"(\d+\.?\d*(?:e\+?\d+)?) *(?:([kmgt])(i?))?b?", str(size).strip().lower())
    if found and (number := float(found[1])):
        number *= (1024 if found[3] else 1000) ** " kmgt".index(found[2] or " ")
        if found[2] or number >= 1e6:  # a bare 4 hardly means bytes
            return float(number)
    raise InputError(f"`memory` must be a size such as '4GB' or '500MB', not {size!r}.")


def require_memory(
    needed: float, job: str, advice: str, available: Callable[[], int] = available_bytes
) -> None:
    if needed > ALWAYS_FITS and needed > (free := available()):
        raise InputError(
            f"{job} needs about {needed / 1e9:,.1f} GB of memory, and {free / 1e9:,.1f} GB is "
            f"free. {advice}"
        )
