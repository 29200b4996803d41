"""Running a contender in a process of its own, so that its peak memory is its own."""

import json
import os
import re
import resource
import subprocess
import sys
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
