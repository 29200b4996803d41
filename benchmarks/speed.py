"""Time a whole warm fit (graph, training, predictions) beside the peers, and print the ratios."""

import argparse
import sys
import tempfile
from dataclasses import replace

import workloads
from measuring import in_process


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", default=list(workloads.WORKLOADS)[:-1])
    parser.add_argument("--peers", nargs="*", default=["pyg-tuned", "pyg-sliced"])
    parser.add_argument("--dgl", metavar="PYTHON", help="also time DGL, with this interpreter")
    parser.add_argument("--seed", type=int, default=0, help="of the generated graphs")
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--epochs", type=int, help="in place of each workload's own")
    args = parser.parse_args()
    pythons = dict.fromkeys(["gcnkit", *args.peers], sys.executable)
    pythons |= {"dgl": args.dgl} if args.dgl else {}

    print("| Workload | Contender | Fit (s) | gcnkit is faster by | Peak (MB) | Test accuracy |")
    print("|---|---|--:|--:|--:|--:|")
    for workload in args.workloads:
        with tempfile.TemporaryDirectory() as folder:
            work = workloads.WORKLOADS[workload](args.seed)
            workloads.save(
                replace(work, epochs=args.epochs or work.epochs), path := f"{folder}/work.npz"
            )
            results = {}
            for name, python in pythons.items():
                result = results[name] = in_process(
                    "contender.py", name, path, args.device, python=python
                )
                ratio = result["seconds"] / results["gcnkit"]["seconds"]
                print(
                    f"| {workload} | {name} | {result['seconds']:.3f} | "
                    f"{'' if name == 'gcnkit' else f'{ratio:.1f}x'} | {result['mb']:,.0f} | "
                    f"{result['accuracy']:.1%} |",
                    flush=True,
                )


if __name__ == "__main__":
    main()
