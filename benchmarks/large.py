"""Convert, train and predict a generated graph from the command line, under a memory budget.

It has ten edges a node, 64 features and 16 classes, and one node in a hundred is labelled.
Memory is the peak of the process's own (anonymous) pages, which needs Linux.
"""

import argparse
import json
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from measuring import command

CLASSES, WIDTH, SHARD = 16, 64, 250_000
MODEL = "--model gcn --set hidden=64 --memory 4GB"


def classes_of(nodes: np.ndarray) -> np.ndarray:
    return nodes % CLASSES


def write_shards(folder: Path, n_nodes: int, suffix: str) -> None:
    """65% of the edges stay within a class; otherwise their ends are uniform, with no locality."""
    centres = np.random.default_rng(0).standard_normal((CLASSES, WIDTH), np.float32) / WIDTH**0.5
    for name in ("edges", "nodes"):
        (folder / name).mkdir()
    for start in range(0, n_nodes, SHARD):
        rng, ids = np.random.default_rng(start), np.arange(start, min(start + SHARD, n_nodes))
        source, target = rng.integers(n_nodes, size=(2, 10 * len(ids)))
        mates = (target - classes_of(target) + classes_of(source)) % n_nodes
        edges = pd.DataFrame(
            {"source": source, "target": np.where(rng.random(len(source)) < 0.65, mates, target)}
        )
        values = rng.standard_normal((len(ids), WIDTH), np.float32) + centres[classes_of(ids)]
        label = pd.Series(classes_of(ids), dtype="Int64").where(rng.random(len(ids)) < 0.01)
        nodes = pd.DataFrame(values).add_prefix("x").assign(id=ids, label=label)
        for name, table in (("edges", edges), ("nodes", nodes)):
            path = folder / name / f"part-{start}.{suffix}"
            table.to_parquet(path) if suffix == "parquet" else table.to_csv(path, index=False)


def outcome(run: Path) -> str:
    table = pd.read_csv(run / "predictions.csv", usecols=[0, 1], engine="c")
    plan = json.loads((run / "metrics.json").read_text())["plan"]
    return f"{plan} | {np.mean(table.prediction == classes_of(table.id)):.1%}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sizes", nargs="*", type=int, default=[1_000_000, 10_000_000])
    parser.add_argument("--format", choices=["parquet", "csv"], default="parquet")
    args = parser.parse_args()
    print("| Nodes | Step | Seconds | Memory (MB) | Plan | Accuracy |\n|--:|---|--:|--:|---|--:|")
    for n_nodes in args.sizes:
        with tempfile.TemporaryDirectory() as name:
            write_shards(folder := Path(name), n_nodes, args.format)
            fit = f"fit {folder}/graph --target label --out {folder}/run {MODEL}"
            lines = {
                "convert": f"convert {folder}/edges --nodes {folder}/nodes --out {folder}/graph",
                "fit": fit,
                "fit, 3 epochs": f"{fit} --set batch_size=1024 --set epochs=3",
            }
            for step, line in lines.items():
                found = command(line)
                cells = f"{found['seconds']:.0f} | {found['own_mb']:,.0f}"
                results = " | " if step == "convert" else outcome(folder / "run")
                print(f"| {n_nodes:,} | {step} | {cells} | {results} |", flush=True)


if __name__ == "__main__":
    main()
