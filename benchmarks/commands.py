"""Every command as a whole process, and the fits that compete for cores. Yields `Row`s."""

import os
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import peers
import scipy.sparse as sp
import shapes
import workloads
from contender import gcnkit_fit
from features import Row
from measuring import seconds

import gcnkit as gk


def python(folder: Path, *arguments: str, **environment: str) -> None:
    settings = os.environ | {"PYTHONPATH": str(Path(__file__).parent)} | environment
    subprocess.run(
        [sys.executable, *arguments], cwd=folder, env=settings, check=True, capture_output=True
    )


def write_tables(
    folder: Path, name: str, links: sp.csr_array, x: np.ndarray, y: np.ndarray, known: np.ndarray
) -> None:
    source, target = sp.triu(links).nonzero()
    pd.DataFrame({"source": source, "target": target}).to_csv(
        folder / f"{name}-edges.csv", index=False
    )
    nodes = (
        pd.DataFrame(x)
        .add_prefix("x")
        .assign(label=pd.Series(y[known], known).astype(str).radd("c"))
    )
    nodes.to_csv(folder / f"{name}-nodes.csv", index_label="id")


def commands(folder: Path) -> Iterator[Row]:
    def command(line: str, **environment: str) -> partial:
        return partial(python, folder, "-m", "gcnkit", *line.split(), **environment)

    cora, hubs = workloads.planetoid("cora"), shapes.case("hubs")
    workloads.save(cora, str(folder / "cora.npz"))
    write_tables(
        folder,
        "cora",
        cora.adjacency,
        (cora.features > 0).toarray().astype(int),
        cora.labels,
        cora.train,
    )
    write_tables(folder, "hubs", hubs.links, hubs.x, hubs.y, hubs.train[:3000])
    script = "import peers, workloads; peers.fit('pyg-tuned', workloads.load('cora.npz'), 'cpu')"
    imports = "floor", seconds(partial(python, folder, "-c", "import torch, pandas, numba"))
    yield Row(
        "gcnkit --help",
        "",
        command("--help"),
        "floor",
        seconds(partial(python, folder, "-c", "import typer.rich_utils")),
    )

    for name in ("cora", "hubs"):
        files = f"{name}-edges.csv --nodes {name}-nodes.csv"
        fit = f"fit {files} --target label --model gcn --out run"
        peer = (
            ("PyG's imports and one fit", partial(python, folder, "-c", script))
            if name == "cora"
            else imports
        )
        yield Row("gcnkit fit", name, command(fit), *peer)
        if name == "cora":
            caches = (str(folder / f"cache-{k}") for k in range(99))
            yield Row(
                "gcnkit fit, the first ever",
                name,
                lambda c=caches, f=fit: command(f, NUMBA_CACHE_DIR=next(c))(),
                *imports,
            )
        for line in (
            f"predict run {files} --out p.csv",
            "embed run --out v.csv",
            "explain run --node 7",
            f"inspect {files} --target label",
            f"convert {files} --out graph",
            f"links {name}-edges.csv --model gae --set epochs=10 --out links",
        ):
            yield Row(f"gcnkit {line.split()[0]}", name, command(line), *imports)

    for name in ("MUTAG", "NCI1"):
        line = f"graphs {os.environ['GCNKIT_DATA']}/tu/{name}.zip --out graphs"
        line += " --model gcn --set epochs=3"
        yield Row("gcnkit graphs", name, command(line), *imports)
    for side in (7, 100):
        sp.save_npz(folder / "grid.npz", shapes.grid(side))
        np.save(folder / "x.npy", np.random.default_rng(0).random((500, side**2), np.float32))
        np.save(folder / "y.npy", np.arange(500) % 2)
        line = "signals grid.npz x.npy --labels y.npy --no-report --out signals"
        line += " --model chebnet --set epochs=1 --set hidden=7"
        yield Row("gcnkit signals", f"500 on {side**2:,} nodes", command(line), *imports)


def crowding(_: Path) -> Iterator[Row]:
    cora = workloads.planetoid("cora")
    graph, settings = (
        gk.Graph(cora.adjacency, cora.features),
        {"early_stopping": False, "scaling": "none"},
    )
    many = partial(
        gk.NodeClassifier("gcn", runs=100, **settings).fit, graph, cora.labels, cora.train, cora.val
    )
    yield Row(
        "runs=100",
        "cora",
        many,
        "PyG, 100 times one fit",
        100 * seconds(partial(peers.fit, "pyg-tuned", cora, "cpu")),
    )

    tiny, rows = shapes.tiny_graphs(600), np.arange(600)
    fits = {
        "gcn, cora": partial(gcnkit_fit, cora, "cpu"),
        "gcn, dense-labels": partial(
            gcnkit_fit, replace(workloads.WORKLOADS["dense-labels"](), epochs=2), "cpu"
        ),
        "auto, cora": partial(gk.NodeClassifier().fit, graph, cora.labels, cora.train, cora.val),
        "gcn, 600 graphs": partial(gk.GraphClassifier("gcn", epochs=10).fit, tiny, rows % 2),
    }
    for name, fit in fits.items():
        alone = seconds(fit)
        with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as busy:
            try:
                yield Row("fit beside a busy core", name, fit, "the same fit alone", alone)
            finally:
                busy.kill()


GROUPS = (commands, crowding)
