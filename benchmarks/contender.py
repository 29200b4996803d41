"""Time one contender on one saved workload, in a process of its own. Prints a line of JSON."""

import dataclasses
import json
import sys
import time
import warnings

import numpy as np
import workloads
from measuring import peak_megabytes

# Short fits are repeated, so that one disturbance does not decide a ratio.
REPEAT_FOR_SECONDS, MOST_REPEATS = 5.0, 9


def gcnkit_fit(work: workloads.Workload, device: str) -> float:
    import gcnkit as gk

    graph = gk.Graph(work.adjacency, work.features)
    model = gk.NodeClassifier(
        model="gcn",
        hidden=work.hidden,
        dropout=work.dropout,
        input_dropout=work.input_dropout,
        learning_rate=work.learning_rate,
        weight_decay=work.weight_decay,
        epochs=work.epochs,
        early_stopping=False,
        scaling="none",
        device=device,
    ).fit(graph, work.labels, train=work.train, val=work.val)
    return float((model.predict(graph) == work.labels)[work.test].mean())


def fit(name: str, work: workloads.Workload, device: str) -> float:
    if name == "gcnkit":
        return gcnkit_fit(work, device)
    import peers

    return peers.fit(name, work, device)[0]


def main(name: str, path: str, device: str) -> None:
    warnings.simplefilter("ignore")
    work = workloads.load(path)
    fit(name, dataclasses.replace(work, epochs=3 if device == "cuda" else 1), device)
    seconds = []
    while sum(seconds) < REPEAT_FOR_SECONDS and len(seconds) < MOST_REPEATS:
        start = time.perf_counter()
        accuracy = fit(name, work, device)
        seconds.append(time.perf_counter() - start)
    on_card = sys.modules["torch"].cuda.max_memory_allocated() / 2**20 if device == "cuda" else None
    result = {
        "seconds": np.median(seconds),
        "mb": on_card or peak_megabytes(),
        "accuracy": accuracy,
    }
    print(json.dumps(result))


if __name__ == "__main__":
    main(*sys.argv[1:])
