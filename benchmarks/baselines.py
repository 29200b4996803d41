"""Time label propagation and DeepWalk beside PyG, scikit-network and PecanPy. Needs GCNKIT_DATA.

The peers for DeepWalk and scikit-network may live in another environment: see --python.
"""

import argparse
import json
import sys
import tempfile
import time
import warnings

import numpy as np
import workloads
from measuring import in_process


def ours(model: str):
    def predict(work: workloads.Workload) -> np.ndarray:
        import gcnkit as gk

        graph = gk.Graph(work.adjacency)
        return gk.NodeClassifier(model).fit(graph, work.labels, work.train, work.val).predict(graph)

    return predict


def pyg(work: workloads.Workload) -> np.ndarray:
    import torch
    from peers import csr_tensor
    from torch_geometric.nn import LabelPropagation

    y, train = torch.from_numpy(work.labels), torch.from_numpy(work.train)
    return LabelPropagation(50, 0.9)(y, csr_tensor(work.adjacency, "cpu"), train).argmax(1).numpy()


def scikit_network(work: workloads.Workload) -> np.ndarray:
    from sknetwork.classification import DiffusionClassifier

    known = np.full(len(work.labels), -1)
    known[work.train] = work.labels[work.train]
    return DiffusionClassifier(n_iter=50).fit_predict(work.adjacency, known)


def pecanpy(work: workloads.Workload) -> np.ndarray:
    """Ten walks of 40 from each node, a window of 5 and 128 dimensions."""
    from pecanpy.pecanpy import FirstOrderUnweighted
    from sklearn.linear_model import LogisticRegression
    from sklearn.preprocessing import normalize

    walker, links = FirstOrderUnweighted(workers=2, random_state=0), work.adjacency
    walker.indptr, walker.indices = links.indptr.astype(np.uint32), links.indices.astype(np.uint32)
    walker.data = links.data
    walker.set_node_ids([str(node) for node in range(links.shape[0])])
    x, y = normalize(walker.embed(128, 10, 40, 5)), work.labels
    models = (LogisticRegression(C=c).fit(x[work.train], y[work.train]) for c in (1, 10, 100))
    return max(models, key=lambda model: model.score(x[work.val], y[work.val])).predict(x)


CONTENDERS = {
    "label_propagation": ours("label_propagation"),
    "pyg": pyg,
    "scikit-network": scikit_network,
    "deepwalk": ours("deepwalk"),
    "pecanpy": pecanpy,
}


def time_one(name: str, small: str, path: str) -> None:
    warnings.simplefilter("ignore")
    CONTENDERS[name](workloads.load(small))
    work, seconds = workloads.load(path), []
    while sum(seconds) < 1:
        start = time.perf_counter()
        right = CONTENDERS[name](work) == work.labels
        seconds.append(time.perf_counter() - start)
    print(json.dumps({"seconds": np.median(seconds), "accuracy": right[work.test].mean()}))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", default=["cora", "pubmed"])
    parser.add_argument("--only", nargs="+", choices=CONTENDERS, default=list(CONTENDERS))
    parser.add_argument("--python", default=sys.executable, help="has pecanpy and scikit-network")
    parser.add_argument("--one", nargs=3, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.one:
        time_one(*args.one)
        return
    print("| Graph | Contender | Fit and predict (s) | Test accuracy |\n|---|---|--:|--:|")
    with tempfile.TemporaryDirectory() as folder:
        small, path = f"{folder}/small.npz", f"{folder}/work.npz"
        workloads.save(workloads.communities(200, 800, 4, 3, 0.3, 0.3, (), 1), small)
        for workload in args.workloads:
            workloads.save(workloads.WORKLOADS[workload](), path)
            for name in args.only:
                python = args.python if name in ("pecanpy", "scikit-network") else sys.executable
                found = in_process("baselines.py", "--one", name, small, path, python=python)
                print(f"| {workload} | {name} | {found['seconds']:.4f} | {found['accuracy']:.1%} |")


if __name__ == "__main__":
    main()
