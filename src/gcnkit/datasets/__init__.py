"""Public benchmarks, downloaded and checked, or read from the folder named in `GCNKIT_DATA`."""

from gcnkit.datasets.digits import write_digits
from gcnkit.datasets.mnist import mnist, pixel_graph
from gcnkit.datasets.planetoid import Benchmark, citeseer, cora, load, nell, pubmed

__all__ = [
    "Benchmark",
    "citeseer",
    "cora",
    "load",
    "mnist",
    "nell",
    "pixel_graph",
    "pubmed",
    "write_digits",
]
