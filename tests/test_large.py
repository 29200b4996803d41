"""The on-disk graph, mini-batches, prediction layer by layer, and resuming."""

import json

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from graphs import planted, random_adjacency, renormalized
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse.csgraph import connected_components

import gcnkit as gk
from gcnkit import arrays
from gcnkit.estimators.job import Watch
from gcnkit.estimators.nodes.recipes import PRESETS
from gcnkit.graph.adjacency import components
from gcnkit.io import blocks, edge_piles
from gcnkit.memory import as_bytes
from gcnkit.sparse import chunked
from gcnkit.sparse.plan import Plan
from gcnkit.sparse.sampling import Sampler
from gcnkit.spectral.rules import USUAL_TUNING, channels
from gcnkit.training import checkpoints


@pytest.fixture
def in_small_pieces(monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_CHARACTERS", 3000)
    monkeypatch.setattr(edge_piles, "PILE_ENTRIES", 500)


def assert_same_graph(ours, theirs):
    assert ours.ids.tolist() == theirs.ids.tolist()
    for a, b in (
        (ours, theirs),
        (ours.reversed, theirs.reversed),
        (ours.undirected, theirs.undirected),
    ):
        assert (a.adjacency != b.adjacency).nnz == 0
        assert_array_equal(a.degrees, b.degrees)
    assert (ours.repairs, ours.facts()) == (theirs.repairs, theirs.facts())
    for name, column in theirs.nodes.items():
        assert ours.nodes[name].dropna().to_dict() == column.dropna().to_dict()


@pytest.mark.usefixtures("in_small_pieces")
@pytest.mark.parametrize("seed", range(6))
def test_converting_gives_the_graph_that_reading_does(seed, tmp_path):
    rng, case = np.random.default_rng(seed), planted(600, seed=seed)
    edges, nodes = case.edges, case.nodes.iloc[: 590 if seed % 2 else None].reset_index()
    nodes["note"] = np.where(rng.random(len(nodes)) < 0.5, 'two\nlines, "quoted"', "plain")
    nodes["late"] = [*map(str, range(len(nodes) - 1)), "word"]
    nodes["count"] = pd.array([None] * 400 + list(range(len(nodes) - 400)), "Int64")
    if seed % 3:
        edges = edges.assign(weight=rng.integers(4, size=len(edges)) / 2)
    if seed > 3:
        edges[["source", "target"]] = edges[["source", "target"]].map(lambda name: int(name[1:]))
        nodes["id"] = nodes.id.str[1:].astype(int)
    title = "An export of ours\n" * (seed == 1)
    (tmp_path / "e.csv").write_text(
        title + edges.to_csv(index=False, sep=",;\t"[seed % 3]), "utf-8-sig"
    )
    nodes.to_csv(tmp_path / "n.csv.gz", index=False)
    files, options = (
        (tmp_path / "e.csv", tmp_path / "n.csv.gz" if seed != 2 else None),
        {"directed": seed in (1, 4)},
    )
    gk.convert(files[0], tmp_path / "g", files[1], **options)
    assert_same_graph(gk.read_graph(tmp_path / "g"), gk.read_graph(*files, **options))


@pytest.mark.usefixtures("in_small_pieces")
def test_shards_a_matrix_and_labels(towns, tmp_path):
    (tmp_path / "edges").mkdir(), (tmp_path / "nodes").mkdir()
    for k in range(12):
        towns.edges[k::12].to_csv(tmp_path / f"edges/part-{k}.csv", index=False, header=not k)
        towns.nodes[["a", "b"]][25 * k : 25 * k + 25].to_parquet(
            tmp_path / f"nodes/part-{k}.parquet"
        )
    (tmp_path / "edges/_SUCCESS").touch()
    np.save(tmp_path / "x.npy", x := towns.nodes[["c", "d"]].to_numpy())
    towns.nodes.kind.dropna().to_csv(tmp_path / "y.csv")
    files = {"features": tmp_path / "x.npy", "labels": tmp_path / "y.csv"}
    graph = gk.convert(tmp_path / "edges", tmp_path / "g", tmp_path / "nodes", **files)
    expected = gk.Graph.from_edges(
        *towns.edges.to_numpy().T, None, towns.nodes[["a", "b", "kind"]], features=x
    )
    assert_same_graph(graph, expected)
    assert not graph.features.flags.writeable
    ours, theirs = (
        gk.NodeClassifier("gcn", epochs=9).fit(g, "kind").predict_proba(g)
        for g in (graph, expected)
    )
    assert_allclose(ours, theirs, atol=1e-5)
    relabelled = gk.read_graph(tmp_path / "g", labels=pd.DataFrame({"id": ["n7"], "kind": ["yew"]}))
    assert relabelled.nodes.kind.dropna().to_dict() == {"n7": "yew"}


def test_a_damaged_or_foreign_folder_is_refused(towns, tmp_path):
    folder = tmp_path / "g"
    for name, damage, message in (
        ("edges.indices", lambda data: b"\xff" * 4 + data[4:], "out of range"),
        ("edges.data", lambda data: data[4:], "wrong size"),
        ("0.arrow", lambda data: data[:50], "damaged"),
        ("graph.json", lambda data: data.replace(b'version": 1', b'version": 2'), "newer gcnkit"),
    ):
        gk.convert(towns.graph, folder)
        (folder / name).write_bytes(damage((folder / name).read_bytes()))
        with pytest.raises(gk.InputError, match=message):
            gk.read_graph(folder)
    (folder / "thesis.txt").touch()
    for place, message in ((tmp_path, "no graph that convert wrote"), (folder, "would delete")):
        with pytest.raises(gk.InputError, match=message):
            gk.convert(towns.graph, place)


@pytest.mark.parametrize("seed", range(4))
def test_components_match_scipy(seed):
    links = gk.Graph(random_adjacency(200, 60 + 50 * seed, seed)).adjacency
    assert_array_equal(
        pd.factorize(components(links))[0], pd.factorize(connected_components(links)[1])[0]
    )


def as_whole(plan, operator, n_nodes):
    parts = operator.values, plan.nodes[operator.indices], operator.indptr
    return sp.csr_array(parts, (operator.n_rows, n_nodes)).toarray()


@pytest.mark.parametrize("directed", [False, True])
def test_a_small_field_is_exact(directed):
    graph, targets = (
        gk.Graph(random_adjacency(400, 500, 0, directed=directed), directed=directed),
        np.array([9, 3, 77]),
    )
    matrices = channels(graph, "renormalized", USUAL_TUNING, two_way=directed)
    sampler = Sampler(matrices)
    sampler.plan(2, targets + 1, (), 0)  # which must leave nothing behind
    plan = sampler.plan(2, targets, (), 0)
    assert plan.sizes == Plan.sliced(matrices, 2, targets).sizes
    for operator, matrix in zip(plan.hops[0], matrices, strict=True):
        expected = matrix.whole.to_scipy()[plan.nodes[: operator.n_rows]].toarray()
        assert_allclose(as_whole(plan, operator, 400), expected, rtol=1e-6)


def test_sampling_is_unbiased():
    a, targets = random_adjacency(30, 200, 0), np.arange(8)
    sampler = Sampler(channels(gk.Graph(a), "renormalized", USUAL_TUNING, two_way=False))
    draws = np.array(
        [
            as_whole(p := sampler.plan(1, targets, (3,), seed), p.hops[0][0], 30)
            for seed in range(3000)
        ]
    )
    assert (np.count_nonzero(draws, axis=2) == 4).all()
    assert_allclose(draws.mean(0), renormalized(a)[:8], rtol=0.15)


def test_one_exact_batch_trains_as_the_whole_graph_does(towns):
    ids, settings = towns.graph.ids, {"model": "gat", "hidden": 8, "epochs": 8}
    whole, batch = (
        gk.NodeClassifier(**settings, batch_size=size).fit(
            towns.graph, towns.truth, ids[:50], ids[50:99]
        )
        for size in (None, 50)
    )
    assert (whole.plan_, batch.plan_) == ("the whole graph", "mini-batches of 50 nodes")
    assert_allclose(batch.history_, whole.history_, atol=1e-5)


@pytest.mark.parametrize(
    "settings", [{"memory": "0.2MB"}, {"model": "gcn", "fan_out": 3, "batch_size": 16}]
)
def test_mini_batches_learn(towns, settings):
    model = gk.NodeClassifier(**settings, effort="low", epochs=30).fit(towns.graph, "kind")
    assert model.plan_.startswith("mini-batches")
    assert towns.accuracy(model.predict(towns.graph)) > 0.88


@pytest.mark.parametrize(
    ("model", "settings"),
    [
        *((name, {}) for name in PRESETS if PRESETS[name].kind and name != "deepwalk"),
        ("gcn", {"propagation": "chebyshev", "activation": "elu", "residual": True}),
        ("gcn", {"loop_weight": "learned"}),
        ("residual_gcn", {"norm": "batch", "runs": 2}),
    ],
)
def test_layer_by_layer_is_exact(towns, model, settings, monkeypatch):
    ids = towns.graph.ids
    fitted = gk.NodeClassifier(model, hidden=(8, 8), epochs=3, **settings)
    fitted.fit(towns.graph, towns.truth, ids[:50], ids[50:99])
    expected = fitted.predict_table(towns.graph), fitted.embed(towns.graph)
    spilled, on_disk = [], arrays._on_disk
    monkeypatch.setattr(arrays, "_on_disk", lambda *a: spilled.append(a) or on_disk(*a))
    monkeypatch.setattr(arrays, "_SMALL", 0)
    monkeypatch.setattr(chunked, "CHUNK_ROWS", 71)
    tables = list(fitted.set_params(memory="30kB").predict_tables(towns.graph))
    assert spilled
    assert len(tables) > 1 or model == "correct_and_smooth"
    pd.testing.assert_frame_equal(pd.concat(tables, ignore_index=True), expected[0], atol=1e-5)
    assert_allclose(fitted.embed(towns.graph), expected[1], atol=1e-5)


def test_budgets_and_refusals(towns):
    assert [as_bytes(size) for size in ("4GB", "1.5 gib", "500m", 2e9)] == [
        4e9,
        1.5 * 2**30,
        5e8,
        2e9,
    ]
    for settings, message in (
        ({"memory": "4"}, "such as '4GB'"),
        ({"model": "grand", "batch_size": 9}, "`consistency`"),
        ({"distributed": True}, "init_process_group"),
    ):
        with pytest.raises(gk.InputError, match=message):
            gk.NodeClassifier(**settings).fit(towns.graph, "kind")


@pytest.mark.parametrize("how", ["--model gcn --memory 0.1MB --set epochs=20", "--effort low"])
def test_a_stopped_command_resumes_to_the_same_model(how, towns, cli, tmp_path, monkeypatch):
    towns.save(tmp_path)
    cli("convert edges.csv --nodes nodes.csv --out graph")
    line, steps, count = f"fit graph --target kind --no-report {how} --out", [], Watch.count

    def counted(watch, work):
        steps.append(work)
        if len(steps) == stop:
            raise KeyboardInterrupt
        count(watch, work)

    monkeypatch.setattr(Watch, "count", counted)
    stop = None
    cli(f"{line} straight")
    n_steps, stop = len(steps), len(steps) * 5 // 3
    monkeypatch.setattr(checkpoints, "SECONDS_APART", 0 if "gcn" in how else 0.002)
    cli(f"{line} run", fails=True)
    steps[:], stop = [], None
    cli(f"{line} run --resume")
    assert len(steps) < 0.9 * n_steps
    assert (tmp_path / "run/predictions.csv").read_bytes() == (
        tmp_path / "straight/predictions.csv"
    ).read_bytes()
    assert sorted(p.name for p in (tmp_path / "run").iterdir()) == [
        "metrics.json",
        "model.gcn",
        "predictions.csv",
    ]
    assert ("mini" in json.loads((tmp_path / "run/metrics.json").read_text())["plan"]) == (
        "memory" in how
    )
    cli("predict run --out again.parquet")
    assert pd.read_parquet("again.parquet").prediction.equals(
        pd.read_csv("run/predictions.csv").prediction
    )


def test_convert_does_not_ignore_a_table_beside_a_graph(tmp_path):
    with pytest.raises(gk.InputError, match="without 'labels'"):
        gk.convert(gk.Graph.from_edges([0], [1]), tmp_path / "graph", labels="labels.csv")
