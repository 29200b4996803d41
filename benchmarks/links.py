"""Link prediction on the citation graphs: 85% of the edges train, 5% select and 10% test."""

import argparse
import time

import numpy as np

import gcnkit as gk
from gcnkit.sparse.workers import parallel_map

PUBLISHED = {
    "gae": {"cora": 91.0, "citeseer": 89.5, "pubmed": 96.4},
    "vgae": {"cora": 91.4, "citeseer": 90.8, "pubmed": 94.4},
    "auto": {},
}


def measure(graph: gk.Graph, model: str, seeds: int) -> list[dict]:
    def one(seed: int) -> dict:
        return gk.LinkPredictor(model, random_state=seed).fit(graph, refit=False).metrics_

    return parallel_map(one, range(seeds))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("graphs", nargs="*", default=["cora", "citeseer", "pubmed"])
    parser.add_argument("--models", nargs="*", default=list(PUBLISHED))
    parser.add_argument("--seeds", type=int, default=10)
    args = parser.parse_args()
    print("| Graph | Model | AUC | Published | AP | hits@100 | Common neighbours' AUC | Seconds |")
    print("|---|---|--:|--:|--:|--:|--:|--:|")
    for name in args.graphs:
        graph = gk.datasets.load(name).graph
        for model in args.models:
            start = time.perf_counter()
            found = measure(graph, model, args.seeds)
            rows = [
                [
                    m["auc"],
                    m["average_precision"],
                    m["hits@100"],
                    m["baselines"]["common_neighbours"],
                ]
                for m in found
            ]
            (auc, *others), spread = 100 * np.mean(rows, 0), 100 * np.std(rows, 0)[0]
            cells = [f"{auc:.1f} ± {spread:.1f}", PUBLISHED.get(model, {}).get(name, "")]
            cells += [f"{x:.1f}" for x in (*others, (time.perf_counter() - start) / args.seeds)]
            print("|", " | ".join(map(str, [name, model, *cells])), "|", flush=True)


if __name__ == "__main__":
    main()
