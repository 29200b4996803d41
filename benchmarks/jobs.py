"""An epoch or a step of each job beside PyTorch Geometric's, with the same model and batch size.

Each contender has a process of its own. A fit's fixed costs are left out on both sides, by timing
a short and a long one.
"""

import argparse
import json
import os
import time
import warnings
from pathlib import Path

import numpy as np
from measuring import in_process, peak_megabytes

# For each job, the epochs of the long fit: gcnkit's and PyG's.
JOBS = {
    "nci1": (11, 4),
    "nci1_stock": (11, 4),
    "gat": (201, 11),
    "chebnet": (6, 2),
    "autoencoder": (101, 21),
}
_MNIST_STEPS = 2


def prepare(job: str, path: str) -> None:
    """Write plain arrays, so that the peer's process never imports gcnkit."""
    import gcnkit as gk

    if job.startswith("nci1"):
        graphs, y = gk.read_graphs(Path(os.environ["GCNKIT_DATA"], "tu/NCI1.zip"))
        kinds = graphs.union.nodes.iloc[:, 0].factorize()[0]
        links, more = graphs.union.adjacency, {"starts": graphs.starts, "y": y}
        more["x"] = np.eye(kinds.max() + 1, dtype=np.float32)[kinds]
    elif job == "chebnet":  # a step takes as long on noise as on digits
        rng, levels = np.random.default_rng(0), gk.spectral.coarsen(gk.datasets.pixel_graph(), 4)
        links, coarse = levels.graph.adjacency, levels.graphs[2].adjacency.tocoo()
        more = {
            "x": rng.random((100 * _MNIST_STEPS, 784), np.float32),
            "coarse_weights": coarse.data,
        }
        more |= {"y": rng.integers(10, size=len(more["x"])), "coarse": np.vstack(coarse.coords)}
        more |= {"first": levels.clusters(0, 2), "second": levels.clusters(2, 4)}
    else:
        data = gk.datasets.pubmed()
        links, x = data.graph.adjacency, data.graph.features.tocoo()
        more = {"y": data.y.astype(int), "train": data.train, "val": data.val}
        more |= {"x_places": np.vstack(x.coords), "x_values": x.data}
    entries = links.tocoo()
    np.savez(path, edges=np.vstack(entries.coords), weights=entries.data, **more)


def gcnkit_fit(job: str, data: dict):
    import pandas as pd
    import scipy.sparse as sp

    import gcnkit as gk

    if job.startswith("nci1"):
        n_nodes, sizes = len(data["x"]), np.diff(data["starts"])
        links = sp.csr_array((data["weights"], tuple(data["edges"])), (n_nodes, n_nodes))
        rows = np.arange(len(sizes))
        graphs = gk.Graphs.split(
            gk.Graph(links, data.pop("x")), rows.repeat(sizes), pd.DataFrame(index=rows)
        )
        settings = {"readout": "mean", "dense": 64, "dropout": 0.0, "scaling": "none"}
        return lambda n: gk.GraphClassifier("gcn", epochs=n, **settings).fit(
            graphs, data["y"], rows
        )
    links = sp.csr_array((data["weights"], tuple(data["edges"])))
    if job == "chebnet":
        settings = {"hidden": (32, 64), "hops": 24, "dense": 512, "batch_size": 100, "dropout": 0.5}
        model = gk.SignalClassifier(gk.Graph(links), "chebnet", **settings, optimizer="momentum")
        return lambda n: model.set_params(epochs=n).fit(data["x"], data["y"], range(len(data["y"])))
    graph = gk.Graph(links, sp.csr_array((data["x_values"], tuple(data["x_places"]))))
    if job == "gat":
        model = gk.NodeClassifier("gat", early_stopping=False)
        return lambda n: model.set_params(epochs=n).fit(
            graph, data["y"], data["train"], data["val"]
        )
    return lambda n: gk.LinkPredictor("gae", epochs=n).fit(graph, val=None, test=None)


def contend(job: str, name: str, path: str) -> None:
    warnings.simplefilter("ignore")
    data = dict(np.load(path))
    if name == "gcnkit":
        fit = gcnkit_fit(job, data)
    else:
        import job_peers

        fit = getattr(job_peers, job)(data)

    def seconds(epochs: int) -> float:
        start = time.perf_counter()
        fit(epochs)
        return time.perf_counter() - start

    epochs, _ = JOBS[job][name != "gcnkit"], seconds(1)
    each = np.median([seconds(epochs) - seconds(1) for _ in range(3)]) / (epochs - 1)
    print(
        json.dumps(
            {"ms": 1000 * each / (_MNIST_STEPS if job == "chebnet" else 1), "mb": peak_megabytes()}
        )
    )


def main() -> None:
    import tempfile

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", default=list(JOBS))
    parser.add_argument("--contend", nargs=3, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.contend:
        return contend(*args.contend)
    print("| Job | gcnkit (ms) | PyG (ms) | Faster by | Peak memory (MB): gcnkit, PyG |")
    print("|---|--:|--:|--:|--:|")
    for job in args.jobs:
        with tempfile.TemporaryDirectory() as folder:
            prepare(job, path := f"{folder}/data.npz")
            ours, theirs = (
                in_process("jobs.py", "--contend", job, n, path) for n in ("gcnkit", "pyg")
            )
        cells = f"{ours['ms']:.2f} | {theirs['ms']:.1f} | {theirs['ms'] / ours['ms']:.1f}x"
        print(f"| {job} | {cells} | {ours['mb']:,.0f}, {theirs['mb']:,.0f} |", flush=True)
    return None


if __name__ == "__main__":
    main()
