"""Does the reported interval hold the true accuracy? Draws 5% of a graph's labels, many times."""

import argparse
import warnings

import numpy as np
from suites import SUITES

import gcnkit as gk


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suite", nargs="?", default="cora", choices=SUITES)
    parser.add_argument("--draws", type=int, default=40)
    parser.add_argument("--shuffle", action="store_true", help="shuffle the labels first")
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    case, rows = SUITES[args.suite](0), []
    for draw in range(args.draws):
        generator = np.random.default_rng(draw)
        y = generator.permutation(case.y) if args.shuffle else case.y
        known = generator.permutation(len(y)) < 0.05 * len(y)
        model = gk.NodeClassifier(random_state=draw).fit(case.graph, np.where(known, y, np.nan))
        metrics, truth = model.metrics_, model.score(case.graph, y, ~known)
        score, (low, high) = metrics["score"], metrics["interval"]
        binomial = 2 * 1.96 * np.sqrt(score * (1 - score) / known.sum())
        constant = metrics["baselines"]["constant"]
        rows.append((score, truth, constant, low <= truth <= high, (high - low) / binomial))
    score, truth, constant, held, width = np.transpose(rows)
    print(f"Reported {score.mean():.1%}, true {truth.mean():.1%}, majority {constant.mean():.1%}.")
    print(f"The interval held the truth {held.sum():.0f} times in {args.draws}.")
    print(f"Width over the binomial interval's: mean {width.mean():.2f}, most {width.max():.2f}.")


if __name__ == "__main__":
    main()
