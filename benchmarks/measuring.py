"""Running a contender in a process of its own, so that its peak memory is its own."""

import json
import os
import re
import resource
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path


def peak_megabytes() -> float:
    status = Path("/proc/self/status")
    if status.exists():  # on Linux, getrusage would report the parent's peak if that was higher
        return int(re.search(r"VmHWM:\s*(\d+)", status.read_text())[1]) / 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20


def in_process(script: str, *arguments: object, python: str = sys.executable) -> dict[str, float]:
    """Run a script of this folder, and return the JSON on its last line."""
    command = [python, str(Path(__file__).with_name(script)), *map(str, arguments)]
    environment = os.environ | {"DGLBACKEND": "pytorch"}
    done = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    if done.returncode:
        sys.exit(f"{' '.join(command)} failed:\n{done.stderr}")
    return json.loads(done.stdout.splitlines()[-1])


def command(line: str) -> dict:
    """Run a gcnkit command. Return its seconds, and the peak megabytes of its processes.

    `own_mb` leaves mapped files out. `each_mb` has them in, and lists the workers if any.
    """
    import psutil

    start, own, each = time.perf_counter(), 0, {}
    process = psutil.Popen(
        [sys.executable, "-m", "gcnkit", *line.split()], stdout=subprocess.DEVNULL
    )
    while process.poll() is None:
        with suppress(psutil.Error):
            for member in process.children() or [process]:
                used = member.memory_info()
                own = max(own, used.rss - used.shared)
                each[member.pid] = max(each.get(member.pid, 0), used.rss)
        time.sleep(0.02)
    if process.returncode:
        sys.exit(f"gcnkit {line} failed.")
    sizes = [size / 2**20 for pid, size in each.items() if pid != process.pid or len(each) == 1]
    return {"seconds": time.perf_counter() - start, "own_mb": own / 2**20, "each_mb": sizes}


def seconds(call: Callable[[], object]) -> float:
    """Return the least time of several calls. The first may warm caches, so never just one."""
    times: list[float] = []
    while len(times) < 2 or (sum(times[1:]) < 0.3 and len(times) < 30):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return min(times)
