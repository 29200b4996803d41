"""Time every feature, and print one table. Then run the whole fits and the jobs beside PyG."""

import argparse
import logging
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

import commands
import features
from measuring import seconds

GROUPS = {group.__name__: group for group in (*features.GROUPS, *commands.GROUPS)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("groups", nargs="*", help=f"only some of: {', '.join(GROUPS)}")
    parser.add_argument("--only", default="", help="rows whose feature has this text")
    parser.add_argument("--dgl", metavar="PYTHON", help="also time DGL, with this interpreter")
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    print("| Feature | Input | gcnkit (ms) | Beside | Its time (ms) | Its time over ours |")
    print("|---|---|--:|---|--:|--:|")
    for name in args.groups or GROUPS:
        with tempfile.TemporaryDirectory() as folder:
            for feature, size, call, peer, other in GROUPS[name](Path(folder)):
                if args.only in feature:
                    ours, theirs = seconds(call), seconds(other) if callable(other) else other
                    cells = (
                        f"{1000 * ours:,.1f} | {peer} | {1000 * theirs:,.1f} | {theirs / ours:.2f}"
                    )
                    print(f"| {feature} | {size} | {cells} |", flush=True)
    dgl = ["--dgl", args.dgl] if args.dgl else []
    scripts = [["speed.py", *dgl], ["jobs.py"], *([["batches.py", *dgl]] if dgl else [])]
    for script in [] if args.groups else scripts:
        print(flush=True)
        subprocess.run([sys.executable, *script], cwd=Path(__file__).parent, check=True)


if __name__ == "__main__":
    main()
