"""Refusing a job at once, rather than being killed halfway through it."""

from collections.abc import Callable
from pathlib import Path

import psutil

from gcnkit.errors import InputError

_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")
_ALWAYS_FITS = 1 << 26


def available_bytes() -> int:
    """Return what this process may still use, within its container's limit if it has one."""
    free = int(psutil.virtual_memory().available)
    for path in map(Path, _CONTAINER_LIMITS):
        if path.exists() and (limit := path.read_text().strip()).isdigit():
            free = min(free, int(limit) - psutil.Process().memory_info().rss)
    return free


def require_memory(
    needed: float, job: str, advice: str, available: Callable[[], int] = available_bytes
) -> None:
    if needed > _ALWAYS_FITS and needed > (free := available()):
        raise InputError(
            f"{job} needs about {needed / 1e9:,.1f} GB of memory, and {free / 1e9:,.1f} GB is "
            f"free. {advice}"
        )
