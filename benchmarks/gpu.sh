#!/usr/bin/env bash
# All that needs a CUDA card: the tests, the fits beside PyG, the precisions and the MNIST network.
# Run it in an environment that has a CUDA build of PyTorch and ".[dev]".
set -euo pipefail
cd "$(dirname "$0")/.."

python -c 'from gcnkit.sparse.devices import resolve; resolve("cuda")'
python -m pytest tests/test_gpu.py tests/test_layers.py
speed=(python benchmarks/speed.py --device cuda --peers pyg-stock pyg-tuned pyg-compiled)
"${speed[@]}" -- cora gpu-large
"${speed[@]}" --epochs 100 -- dense-labels few-labels
python benchmarks/precision.py
python -m gcnkit reproduce mnist --model "FC512 chebyshev" --device cuda --out "${1:-gcnkit-mnist}"
