"""Test scores of the default model beside three classic ones. Needs GCNKIT_DATA."""

import argparse
import time
import warnings

import numpy as np
import scipy.sparse as sp
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.preprocessing import normalize
from suites import SUITES

import gcnkit as gk
from gcnkit.datasets import Benchmark


def logistic_regression(case: Benchmark, _: int) -> np.ndarray:
    """Return test probabilities, with the penalty chosen on the validation nodes."""
    x, y = case.graph.features, case.y
    x = np.ones((len(y), 1)) if x is None else normalize(sp.csr_array(x))
    models = (LogisticRegression(C=c).fit(x[case.train], y[case.train]) for c in (0.1, 1, 10, 100))
    best = max(models, key=lambda model: model.score(x[case.val], y[case.val]))
    return best.predict_proba(x[case.test])


def ours(**settings: str):
    def probabilities(case: Benchmark, seed: int) -> np.ndarray:
        model = gk.NodeClassifier(**settings, random_state=seed)
        return model.fit(case.graph, case.y, case.train, case.val).predict_proba(
            case.graph, case.test
        )

    return probabilities


CONTENDERS = {
    "auto": ours(),
    "high": ours(effort="high"),
    "low": ours(effort="low"),
    "gcn": ours(model="gcn"),
    "label_propagation": ours(model="label_propagation"),
    "logistic_regression": logistic_regression,
    "gat": ours(model="gat"),
}


def calibration_error(probabilities: np.ndarray, truth: np.ndarray) -> float:
    """Return the expected calibration error over 15 equal bins of confidence."""
    confidence = probabilities.max(1)
    gaps = confidence - (probabilities.argmax(1) == truth)
    return np.abs(np.bincount(np.minimum(confidence * 15, 14).astype(int), gaps)).sum() / len(truth)


def measure(contender: str, case: Benchmark, seed: int) -> tuple[float, float, float]:
    """Return accuracy (ROC AUC for two classes), calibration error and seconds."""
    start, truth = time.perf_counter(), case.y[case.test]
    probabilities = CONTENDERS[contender](case, seed)
    seconds = time.perf_counter() - start
    if probabilities.shape[1] == 2:
        score = roc_auc_score(truth, probabilities[:, 1])
    else:
        score = np.mean(probabilities.argmax(1) == truth)
    return 100 * score, calibration_error(probabilities, truth), seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="*", default=list(SUITES))
    parser.add_argument(
        "--models", nargs="+", choices=CONTENDERS, default=["auto", *list(CONTENDERS)[3:-1]]
    )
    parser.add_argument("--seeds", type=int, default=10)
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    print("| Graph | Model | Test score | Calibration error | Slowest fit (s) |")
    print("|---|---|--:|--:|--:|")
    for suite in args.suites:
        for model in args.models:
            results = [measure(model, SUITES[suite](seed), seed) for seed in range(args.seeds)]
            scores, errors, seconds = np.transpose(results)
            spread = scores.std() / max(len(scores) - 1, 1) ** 0.5
            cells = (
                f"{scores.mean():.2f} ± {spread:.2f} | {errors.mean():.3f} | {seconds.max():.1f}"
            )
            print(f"| {suite} | {model} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
