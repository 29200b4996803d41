"""Whole graphs: accuracy on the published folds of Errica et al. (2020), and the RMSE on ESOL."""

import argparse
import json
import os
import time
import warnings
from pathlib import Path

import numpy as np

import gcnkit as gk
from gcnkit.sparse.workers import parallel_map

FOLDS = {
    "NCI1": "CHEMICAL/NCI1",
    "PROTEINS": "CHEMICAL/PROTEINS_full",
    "IMDB-BINARY": "COLLABORATIVE_DEGREE/IMDB-BINARY",
}
SOLUBILITY = "measured log solubility in mols per litre"


def accuracies(data: Path, name: str, model: str) -> list[float]:
    """The estimator gets each fold's training and validation graphs, and divides them itself."""
    graphs, y = gk.read_graphs(data / "tu" / f"{name}.zip")

    def one(fold: dict) -> float:
        (inner,) = fold["model_selection"]
        fitted = gk.GraphClassifier(model).fit(graphs, y, inner["train"] + inner["validation"])
        return 100 * fitted.score(graphs[fold["test"]], y[fold["test"]])

    return parallel_map(
        one, json.loads((data / f"tu-splits/{FOLDS[name]}_splits.json").read_text())
    )


def esol_errors(data: Path, model: str) -> list[float]:
    graphs, y = gk.read_graphs(data / "esol/delaney-processed.csv", target=SOLUBILITY)

    def one(seed: int) -> float:
        order = np.random.default_rng(seed).permutation(len(y))
        train, val, test = np.split(order, [int(0.8 * len(y)), int(0.9 * len(y))])
        return gk.GraphRegressor(model).fit(graphs, y, train, val, test=test).metrics_["rmse"]

    return parallel_map(one, range(5))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="*", default=[*FOLDS, "ESOL"])
    parser.add_argument("--models", nargs="*", default=["auto", "ggnn", "mpnn", "patchy_san"])
    args = parser.parse_args()
    warnings.simplefilter("ignore", gk.DataWarning)
    data = Path(os.environ["GCNKIT_DATA"])
    print("| Data set | Model | Accuracy or RMSE | Seconds a fold |\n|---|---|--:|--:|")
    for model in args.models:
        for name in args.sets:
            start, digits = time.perf_counter(), 3 if name == "ESOL" else 1
            found = esol_errors(data, model) if name == "ESOL" else accuracies(data, name, model)
            score = f"{np.mean(found):.{digits}f} ± {np.std(found):.{digits}f}"
            seconds = (time.perf_counter() - start) / len(found)
            print(f"| {name} | {model} | {score} | {seconds:.1f} |", flush=True)


if __name__ == "__main__":
    main()
