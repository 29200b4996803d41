"""Time reading a CSV of edges with text ids, beside pandas' read_csv + factorize + SciPy."""

import argparse
import json
import tempfile
import time

import numpy as np
import pandas as pd
import scipy.sparse as sp
from measuring import in_process, peak_megabytes


def write_edges(path: str, n_edges: int) -> None:
    from gcnkit.io import write_table

    generator = np.random.default_rng(0)
    ids = "user_" + pd.Index(generator.permutation(n_edges // 10)).astype(str)
    ends = {name: ids[generator.integers(len(ids), size=n_edges)] for name in ("source", "target")}
    write_table(pd.DataFrame(ends), path)


def with_pandas(path: str) -> int:
    table = pd.read_csv(path)
    codes, ids = pd.factorize(pd.concat([table.source, table.target]))
    ones = np.ones(len(table), np.float32)
    links = sp.csr_array((ones, tuple(codes.reshape(2, -1))), shape=(len(ids), len(ids)))
    return links.maximum(links.T).shape[0]


def with_gcnkit(path: str) -> int:
    import gcnkit as gk

    return gk.read_graph(path).n_nodes


READERS = {"gcnkit": with_gcnkit, "pandas": with_pandas}
REPEATS = 5


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sizes", nargs="*", type=int, default=[1_000_000, 10_000_000])
    parser.add_argument("--one", nargs=3, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.one:
        name, small, path = args.one
        READERS[name](small)
        start = time.perf_counter()
        READERS[name](path)
        print(json.dumps({"seconds": time.perf_counter() - start, "mb": peak_megabytes()}))
        return

    print("| Edges | gcnkit (s) | pandas (s) | Faster by | gcnkit peak (MB) | pandas peak (MB) |")
    print("|--:|--:|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as folder:
        write_edges(small := f"{folder}/small.csv", 1000)
        for size in args.sizes:
            write_edges(path := f"{folder}/edges.csv", size)
            runs = [
                {"reader": name} | in_process("reading.py", "--one", name, small, path)
                for name in [*READERS] * REPEATS
            ]
            medians = pd.DataFrame(runs).groupby("reader").median()
            ours, theirs = (medians.loc[name] for name in READERS)
            print(
                f"| {size:,} | {ours['seconds']:.2f} | {theirs['seconds']:.2f} | "
                f"{theirs['seconds'] / ours['seconds']:.1f}x | {ours['mb']:,.0f} | "
                f"{theirs['mb']:,.0f} |"
            )


if __name__ == "__main__":
    main()
