"""The public data sets in `GCNKIT_DATA`, used as they lie."""

import json
import shutil
import threading
import zipfile
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import gcnkit as gk
from gcnkit.datasets.store import fetch


def metrics():
    return json.loads(Path("run/metrics.json").read_text(encoding="utf-8"))


@pytest.mark.usefixtures("data")
@pytest.mark.parametrize(
    ("name", "sizes", "published"),
    [
        ("cora", (2708, 5278, 140), 0.815),
        ("citeseer", (3327, 4552, 120), 0.703),
        ("pubmed", (19717, 44324, 60), 0.790),
    ],
)
def test_the_papers_accuracy(name, sizes, published):
    b = gk.datasets.load(name)
    assert (b.graph.n_nodes, b.graph.n_edges, len(b.train)) == sizes
    models = (gk.NodeClassifier("gcn", random_state=seed) for seed in range(8))
    scores = [m.fit(b.graph, b.y, b.train, b.val).score(b.graph, b.y, b.test) for m in models]
    assert np.mean(scores) == pytest.approx(published, abs=0.012)


@pytest.mark.usefixtures("data")
def test_the_default_beats_the_paper():
    b = gk.datasets.cora()
    assert gk.NodeClassifier().fit(b.graph, b.y, b.train, b.val).score(b.graph, b.y, b.test) > 0.84


def test_the_other_jobs_on_real_data(data):
    graphs, y = gk.read_graphs(data / "tu/MUTAG.zip")
    assert (len(graphs), graphs.union.n_nodes, graphs.union.n_edges) == (188, 3371, 3721)
    assert gk.GraphClassifier("wl").fit(graphs, y).metrics_["score"] > 0.8
    metrics = gk.LinkPredictor().fit(gk.datasets.cora().graph, refit=False).metrics_
    assert metrics["auc"] > 0.94 > 0.75 > metrics["baselines"]["common_neighbours"]


def test_a_changed_benchmark_file_is_refused(data, tmp_path, monkeypatch):
    (tmp_path / "planetoid").mkdir()
    for path in (data / "planetoid").glob("ind.cora.*"):
        shutil.copyfile(path, tmp_path / "planetoid" / path.name)
    (tmp_path / "planetoid/ind.cora.ty").write_bytes(b"other")
    monkeypatch.setenv("GCNKIT_DATA", str(tmp_path))
    with pytest.raises(gk.InputError, match=r"ind\.cora\.ty is damaged"):
        gk.datasets.cora()


def test_a_download_is_checked_and_kept(data, tmp_path, monkeypatch):
    monkeypatch.delenv("GCNKIT_DATA")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr("pooch.os_cache", lambda _: tmp_path)
    name, handler = "planetoid/ind.cora.y", partial(SimpleHTTPRequestHandler, directory=data)
    with HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/{name}"
        with pytest.raises(gk.InputError, match="SHA256"):
            fetch("planetoid/ind.cora.ty", url)
        downloaded = fetch(name, url)
        server.shutdown()
    assert downloaded == fetch(name, url) == (data / name).read_bytes()


def test_cora_as_two_csv_files(data, cli):
    with zipfile.ZipFile(data / "cora-linqs/cora.zip") as archive:
        files = {Path(name).name: name for name in archive.namelist()}
        edges = pd.read_table(archive.open(files["cora.cites"]), names=["cited", "citing"])
        nodes = pd.read_table(archive.open(files["cora.content"]), header=None, index_col=0)
    truth = nodes.pop(1434)
    known = truth.sample(frac=0.05, random_state=0)
    edges.to_csv("edges.csv", index=False)
    pd.concat([nodes.add_prefix("w"), known.rename("topic")], axis=1).to_csv(
        "nodes.csv", index_label="paper"
    )
    cli("fit edges.csv --nodes nodes.csv --target topic --out run --model gcn")
    cli("predict run/model.gcn edges.csv --nodes nodes.csv --out again.csv")
    predicted = pd.read_csv("again.csv", index_col="id").prediction
    assert (predicted == truth).drop(known.index).mean() > 0.75


@pytest.mark.parametrize(
    ("name", "n_nodes", "n_edges"),
    [
        ("formats/polbooks.gml", 105, 441),
        ("formats/polblogs.gml", 1490, 16715),
        ("formats/LesMiserables.gexf", 77, 254),
        ("formats/karate.mtx", 34, 78),
        ("gnn-benchmark/cora.npz", 2708, 5278),
        ("amazon-photo/amazon_photo.npz", 7650, 119081),
        ("heterophilous/minesweeper.npz", 10000, 39402),
        ("facebook-pages/facebook_edges.csv", 22470, 170823),
        ("bitcoin-otc/soc-sign-bitcoinotc.csv.gz", 5881, 21492),
    ],
)
def test_files_open(data, name, n_nodes, n_edges):
    graph = gk.read_graph(data / name)
    assert (graph.n_nodes, graph.n_edges) == (n_nodes, n_edges)


def test_a_multigraph_with_typed_attributes(data):
    graph = gk.read_graph(data / "formats/epl-2013-2014.graphml", directed=True)
    assert graph.n_nodes == 33
    assert graph.nodes.labelV.nunique() == 3


@pytest.mark.parametrize(("name", "least"), [("polbooks", 0.8), ("polblogs", 0.85)])
def test_political_leaning_from_the_links(data, cli, name, least):
    cli("fit --target value --no-features --out run", data / f"formats/{name}.gml")
    assert metrics()["score"] > least


@pytest.mark.parametrize(("column", "task"), [(11, "classes"), (8, "regression")])
def test_airports_from_their_routes(data, cli, column, task):
    files = data / "openflights/routes.dat", "--nodes", data / "openflights/airports.dat"
    cli(f"fit --source 4 --dest 6 --target {column} --no-features --out run", *files)
    assert metrics()["task"] == task
    assert metrics()["score"] >= max(metrics()["baselines"].values())


def test_negative_ratings(data):
    path = data / "bitcoin-otc/soc-sign-bitcoinotc.csv.gz"
    with pytest.raises(gk.InputError, match=r"negative in 3,563 .* edge attribute"):
        gk.read_graph(path, weight=3)
    assert (gk.read_graph(path, edge_attributes=3).edges.attributes["3"] < 0).sum() == 3563
