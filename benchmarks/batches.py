"""Mini-batches: their accuracy beside the whole graph's, and the sampler beside DGL's."""

import argparse
import json
import sys
import tempfile
import time

import numpy as np
import workloads
from measuring import in_process

FAN_OUTS, BATCH = ((10, 10), (15, 10, 5)), 1024


def accuracies(seeds: int) -> None:
    import suites

    import gcnkit as gk

    work = workloads.WORKLOADS["dense-labels"]()
    dense = gk.datasets.Benchmark(
        gk.Graph(work.adjacency, work.features), work.labels, work.train, work.val, work.test
    )
    cases = {
        "pubmed": suites.SUITES["pubmed"],
        "facebook": suites.facebook,
        "dense-labels": lambda _: dense,
    }
    print("| Graph | Whole graph | Mini-batches |\n|---|--:|--:|")
    for name, make in cases.items():
        cells = []
        for settings in ({"epochs": 400}, {"batch_size": BATCH}):
            scores = []
            for seed in range(1 if name == "dense-labels" else seeds):
                data = make(seed)
                model = gk.NodeClassifier(
                    "gcn", hidden=64, stop_on="error", patience=30, random_state=seed, **settings
                )
                scores.append(
                    model.fit(data.graph, data.y, data.train, data.val).score(
                        data.graph, data.y, data.test
                    )
                )
            cells.append(f"{100 * np.mean(scores):.1f}")
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


def time_sampler(name: str, path: str) -> None:
    links = workloads.load(path).adjacency
    batches = np.random.default_rng(0).permutation(links.shape[0])[: 60 * BATCH].reshape(-1, BATCH)
    if name == "dgl":
        import dgl
        import torch

        graph = dgl.from_scipy(links, idtype=torch.int32).formats("csc")

        def sample(fan_out: tuple[int, ...], nodes: np.ndarray) -> object:
            sampler = dgl.dataloading.NeighborSampler(fan_out[::-1])
            return sampler.sample_blocks(graph, torch.from_numpy(nodes).int())
    else:
        import gcnkit as gk
        from gcnkit.sparse.sampling import Sampler
        from gcnkit.spectral.rules import propagation

        ours = Sampler([propagation(gk.Graph(links), "renormalized")])

        def sample(fan_out: tuple[int, ...], nodes: np.ndarray) -> object:
            return ours.plan(len(fan_out), nodes, fan_out, int(nodes[0]))

    def seconds(fan_out: tuple[int, ...], nodes: np.ndarray) -> float:
        start = time.perf_counter()
        sample(fan_out, nodes)
        return time.perf_counter() - start

    print(
        json.dumps([1000 * np.median([seconds(f, nodes) for nodes in batches]) for f in FAN_OUTS])
    )


def samplers(dgl: str) -> None:
    print("| Graph | Fan-outs | gcnkit (ms a batch) | DGL | Faster by |\n|---|---|--:|--:|--:|")
    for workload in ("dense-labels", "few-labels"):
        with tempfile.TemporaryDirectory() as folder:
            workloads.save(workloads.WORKLOADS[workload](), path := f"{folder}/work.npz")
            times = [
                in_process("batches.py", "--contend", name, path, python=python)
                for name, python in (("gcnkit", sys.executable), ("dgl", dgl))
            ]
        for fan_out, ours, theirs in zip(FAN_OUTS, *times, strict=True):
            print(f"| {workload} | {fan_out} | {ours:.2f} | {theirs:.2f} | {theirs / ours:.1f}x |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dgl", metavar="PYTHON", help="time the samplers, with this interpreter")
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--contend", nargs=2, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.contend:
        time_sampler(*args.contend)
    elif args.dgl:
        samplers(args.dgl)
    else:
        accuracies(args.seeds)
