"""Test accuracy under each `precision`. Without a GPU, the CPU rounds what a GPU would."""

import argparse
from contextlib import nullcontext
from unittest import mock

import numpy as np
import torch

import gcnkit as gk
from gcnkit.sparse import cpu, devices, replay

MANTISSA_BITS = {"tf32": 10, "bfloat16": 7}


def rounding_as(precision: str):
    """Round each dense product's factors and, as bfloat16 does, its result."""

    def rounded(x: torch.Tensor) -> torch.Tensor:
        lost = 23 - MANTISSA_BITS[precision]
        return (x.contiguous().view(torch.int32) + (1 << lost - 1) >> lost << lost).view(x.dtype)

    def matmul(x: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
        product = rounded(x.detach()) @ rounded(y.detach())
        return rounded(product) if precision == "bfloat16" else product

    return mock.patch.multiple(
        cpu,
        matmul=matmul,
        transposed_matmul=lambda x, y: matmul(x.mT, y),
        product_and_matmul=lambda operator, x, y: matmul(cpu.product(operator, x), y),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=10)
    runs, device = parser.parse_args().runs, "cuda" if torch.cuda.is_available() else "cpu"
    replay.QUICK_SECONDS *= device == "cuda"
    print(f"| On {device} | {' | '.join(devices.PRECISIONS)} |\n|---|--:|--:|--:|")
    for name in ("cora", "citeseer", "pubmed"):
        data, cells = gk.datasets.load(name), []
        for precision in devices.PRECISIONS:
            model = gk.NodeClassifier(
                "gcn", hidden=(64, 64), stop_on="error", patience=50, runs=runs, device=device,
                precision=precision,
            )  # fmt: skip
            is_simulated = device == "cpu" and precision != "float32"
            with rounding_as(precision) if is_simulated else nullcontext():
                model.fit(data.graph, data.y, data.train, data.val)
                scores = 100 * model.score_runs(data.graph, data.y, data.test)
            cells.append(f"{scores.mean():.2f} ± {scores.std(ddof=1) / np.sqrt(runs):.2f}")
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
