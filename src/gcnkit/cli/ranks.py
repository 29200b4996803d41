"""Starting the ranks of a distributed fit on this machine, and joining them."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from datetime import timedelta
from pathlib import Path

from gcnkit.errors import InputError

_MEETING = "GCNKIT_RENDEZVOUS"
_GRACE_SECONDS, _SILENT_MINUTES = 10, 15


def is_rank() -> bool:
    return "RANK" in os.environ and int(os.environ.get("WORLD_SIZE", "1")) > 1


def launch(n_workers: int) -> None:
    """Run this same command line as several ranks, which talk on the loopback only."""
    cores = int(os.environ.get("NUMBA_NUM_THREADS") or os.cpu_count() or 1)
    with tempfile.TemporaryDirectory() as folder:
        shared = os.environ | {
            _MEETING: Path(folder, "meeting").as_uri(),
            "WORLD_SIZE": str(n_workers),
            "NUMBA_NUM_THREADS": str(max(1, cores // n_workers)),
        }
        shared |= {"GLOO_SOCKET_IFNAME": "lo"} if sys.platform == "linux" else {}
        command = [sys.executable, "-m", "gcnkit", *sys.argv[1:]]
        ranks = [
            subprocess.Popen(command, env=shared | dict.fromkeys(["RANK", "LOCAL_RANK"], str(rank)))
            for rank in range(n_workers)
        ]
        try:
            while None in (codes := [rank.poll() for rank in ranks]) and not any(codes):
                time.sleep(0.05)
            deadline = time.monotonic() + _GRACE_SECONDS  # for the others to say why they stop
            while any(rank.poll() is None for rank in ranks) and time.monotonic() < deadline:
                time.sleep(0.05)
        finally:
            for rank in ranks:
                rank.kill()
                rank.wait()
    for number, code in enumerate(codes):
        if code:
            how = f"was killed (signal {-code}); --resume goes on" if code < 0 else "failed"
            raise InputError(f"Rank {number} {how}.")


@contextmanager
def joined(device: str) -> Iterator[tuple[int, str]]:
    """Yield this process's rank and its own device. Only rank 0 prints."""
    import torch.distributed as dist

    from gcnkit.sparse.devices import resolve

    rank, size = int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])
    card = resolve(f"cuda:{os.environ.get('LOCAL_RANK', 0)}" if device == "cuda" else device)
    try:
        dist.init_process_group(
            "nccl" if card.type == "cuda" else "gloo", os.environ.get(_MEETING, "env://"),
            timedelta(minutes=_SILENT_MINUTES), size, rank,
        )  # fmt: skip
    except (RuntimeError, ValueError) as error:
        raise InputError(f"Rank {rank} could not join the others: {error}") from error
    try:
        with (
            Path(os.devnull).open("w") as nowhere,
            redirect_stdout(nowhere if rank else sys.stdout),
        ):
            yield rank, str(card)
    finally:
        dist.destroy_process_group()
