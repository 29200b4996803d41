"""Several processes on the loopback against one."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pytest
from graphs import planted
from numpy.testing import assert_allclose

import gcnkit as gk
from gcnkit.graph import partition

CASES = {
    "gcn": {"model": "gcn", "hidden": (16, 5), "runs": 2},
    "sparse": {"model": "gcn", "features": "identity", "loop_weight": "learned"},
    "chebyshev": {"model": "gcn", "propagation": "chebyshev"},
    "gat": {"model": "gat", "hidden": 8},
    "grand": {"model": "grand", "hops": 2, "samples": 1},
    "directed": {"model": "residual_gcn", "hidden": (8, 8)},
    "one-sided labels": {"model": "appnp", "hops": 2},
}


def fitted(name, **more):
    case = planted()
    graph = gk.Graph.from_edges(
        *case.edges.to_numpy().T, None, case.nodes[list("abcd")], name == "directed"
    )
    train = graph.ids[:2] if name == "one-sided labels" else graph.ids[:60]
    model = gk.NodeClassifier(**CASES[name], epochs=12, early_stopping=False, **more)
    model.fit(graph, case.truth, train, graph.ids[60:120])
    return np.append(model.history_[["train_loss", "val_loss"]], model.predict_proba(graph))


@pytest.mark.parametrize("size", [2, 4])
def test_ranks_give_one_processs_losses_and_predictions(size, tmp_path):
    environment = os.environ | {"GLOO_SOCKET_IFNAME": "lo", "NUMBA_NUM_THREADS": "1"}
    expected = {name: fitted(name) for name in CASES}
    commands = ([sys.executable, __file__, str(tmp_path), str(k), str(size)] for k in range(size))
    assert [
        rank.wait(200) for rank in [subprocess.Popen(c, env=environment) for c in commands]
    ] == [0] * size
    for rank in range(size):
        for name, found in np.load(tmp_path / f"{rank}.npz").items():
            assert_allclose(found, expected[name], atol=1e-4, err_msg=name)


def test_metis_cuts_fewer_edges_than_ranges(monkeypatch):
    graph, cuts = planted(within=0.95).graph, []
    for most in (10**9, 0):
        monkeypatch.setattr(partition, "MOST_METIS_ENTRIES", most)
        parts = partition.partition(graph, 3)
        assert np.bincount(parts).min() > 85
        cuts.append(np.mean(np.not_equal(*parts[np.array(graph.adjacency.nonzero())])))
    assert cuts[0] < 0.1 < 0.6 < cuts[1]


def test_a_killed_rank_stops_the_rest_and_the_job_resumes(towns, cli, tmp_path):
    towns.edges.to_csv("edges.csv", index=False)
    towns.nodes.assign(part=["train", "val", "test"] * 50 + ["train"] * 150).to_csv("nodes.csv")
    line = "fit edges.csv --nodes nodes.csv --target kind --model gcn --split-column part"
    line += " --set epochs=1000 --set early_stopping=false --set learning_rate=0.002"
    command = [sys.executable, "-m", "gcnkit", *line.split(), "--workers", "2", "--out", "run"]
    job = subprocess.Popen(command, stderr=subprocess.PIPE, stdout=subprocess.DEVNULL, text=True)
    while job.poll() is None and not any(Path("run").glob("checkpoints/*.checkpoint")):
        time.sleep(0.005)
    psutil.Process(job.pid).children()[1].send_signal(signal.SIGKILL)
    _, errors = job.communicate(timeout=60)
    assert job.returncode
    assert "Rank 0 stopped, because another has died" in errors
    assert "Traceback" not in errors

    assert (
        "no checkpoint"
        not in subprocess.run(
            [*command, "--resume"], check=True, capture_output=True, text=True
        ).stdout
    )
    cli(f"{line} --out alone")
    ours, theirs = (
        pd.read_csv(f"{folder}/predictions.csv").iloc[:, 2:] for folder in ("run", "alone")
    )
    assert_allclose(ours, theirs, atol=0.02)
    ranks = json.loads(Path("run/metrics.json").read_text())["ranks"]
    assert sum(rank["nodes"] for rank in ranks) == 300
    assert min(rank["bytes_sent"] for rank in ranks) > 0


if __name__ == "__main__":
    import torch.distributed as dist

    folder, rank, size = Path(sys.argv[1]), *map(int, sys.argv[2:])
    dist.init_process_group("gloo", (folder / "meeting").as_uri(), rank=rank, world_size=size)
    np.savez(folder / str(rank), **{name: fitted(name, distributed=True) for name in CASES})
    dist.destroy_process_group()
