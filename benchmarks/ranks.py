"""Each rank's memory and traffic, on 300,000 nodes in 60 communities that hold 95% of the edges."""

import json
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from measuring import command

import gcnkit as gk

COMMUNITIES, EPOCHS = 60, (2, 4)


def write_graph(n_nodes: int, path: str) -> None:
    rng = np.random.default_rng(0)
    source, target = rng.integers(n_nodes, size=(2, 7 * n_nodes))
    mates = target - target % COMMUNITIES + source % COMMUNITIES
    target, nodes = np.where(rng.random(len(source)) < 0.95, mates, target), np.arange(n_nodes)
    table = pd.DataFrame(
        {
            "label": nodes % 20,
            "part": rng.choice(["train", "val", "test"], n_nodes, p=[0.6, 0.2, 0.2]),
        }
    )
    features = rng.standard_normal((n_nodes, 128), np.float32)
    gk.convert(gk.Graph.from_edges(source, target, None, table, features=features), path)


def fit(folder: str, graph: str, workers: int, epochs: int) -> tuple[list[float], list[dict]]:
    line = f"fit {folder}/{graph} --target label --split-column part --no-report --out {folder}/run"
    line += f" --model gcn --set hidden=256,256 --set epochs={epochs} --workers {workers}"
    peaks = command(line)["each_mb"]
    return peaks, json.loads(Path(folder, "run/metrics.json").read_text()).get("ranks", [])


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        write_graph(300_000, f"{folder}/large")
        write_graph(120, f"{folder}/tiny")
        fit(folder, "tiny", 1, 2)  # which compiles
        (idle,), _ = fit(folder, "tiny", 1, 2)
        (single,), _ = fit(folder, "large", 1, EPOCHS[1])
        print(f"An idle process has {idle:,.0f} MB, and a single one {single - idle:,.0f} more.\n")
        print(
            "| Ranks | Most memory above idle | Boundary nodes, a rank | MB sent an epoch, a rank |"
        )
        print("|--:|--:|--:|--:|")
        for workers in (2, 4):
            (_, short), (peaks, long) = (fit(folder, "large", workers, n) for n in EPOCHS)
            sent = np.mean(
                [b["bytes_sent"] - a["bytes_sent"] for a, b in zip(short, long, strict=True)]
            )
            boundary = np.mean([rank["boundary_nodes"] for rank in long])
            share, each = (max(peaks) - idle) / (single - idle), sent / np.ptp(EPOCHS) / 1e6
            print(f"| {workers} | {share:.0%} | {boundary:,.0f} | {each:.0f} |", flush=True)


if __name__ == "__main__":
    main()
