"""The GPU against the CPU, whose values other tests check: kernels, plans and whole fits."""

import inspect
import os
import subprocess
import sys
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import test_layers
import torch
from graphs import planted, random_adjacency
from numpy.testing import assert_allclose, assert_array_equal
from torch.testing import assert_close

import gcnkit as gk
from gcnkit.sparse import autograd, cpu, devices, entries
from gcnkit.sparse.backends import Kernels, kernels_for
from gcnkit.sparse.dropout import Clock, Noise
from gcnkit.sparse.operator import Operator
from gcnkit.sparse.plan import Plan
from gcnkit.sparse.resident import ResidentPropagation
from gcnkit.sparse.rows import SparseRows
from gcnkit.spectral.rules import USUAL_TUNING, channels

RNG = np.random.default_rng(0)


def structure(lengths, n_columns):
    indptr = np.append(0, np.cumsum(lengths)).astype(np.int32)
    indices = RNG.integers(n_columns, size=indptr[-1], dtype=np.int32)
    return Operator(indptr, indices, RNG.normal(size=indptr[-1]).astype(np.float32), n_columns)


def assert_same(gpu, function, *shapes, dtype=torch.float32):
    """Check a function's result and gradients on the GPU against those on the CPU."""
    torch.manual_seed(0)
    given, found = [torch.randn(shape, dtype=dtype) for shape in shapes], []
    for device in (devices.CPU, gpu):
        tensors = [tensor.to(device).requires_grad_() for tensor in given]
        out = function(*tensors)
        found.append([t.cpu() for t in (out, *torch.autograd.grad(out.sin().sum(), tensors))])
    tolerance = 2e-4 if dtype == torch.float32 else 1e-10
    assert_close(*found, atol=tolerance, rtol=tolerance)


def test_both_devices_have_the_whole_interface(gpu):
    theirs = kernels_for(torch.zeros(1, device=gpu))
    for name in (name for name in vars(Kernels) if name[0] != "_"):
        assert inspect.signature(getattr(theirs, name)) == inspect.signature(getattr(cpu, name))


@pytest.mark.parametrize("width", [1, 7, 16, 47, 130])
def test_product_against_dense_float64(gpu, width):
    operator = structure(RNG.integers(6, size=37), 23)
    x, base = torch.randn(2, 23, width), torch.randn(1, 37, width)
    out = autograd.propagate(operator, x.to(gpu), scale=2, base=base.to(gpu), base_scale=-0.3)
    dense = torch.tensor(operator.to_scipy().toarray()).double()
    assert_close(out.cpu(), (2 * dense @ x.double() - 0.3 * base).float())


def test_hub_rows_are_summed_in_chunks(gpu):
    operator = structure([512, 3, 0, 1700, 511, 600, 1], 90)
    assert_same(
        gpu,
        lambda v, x: entries.weighted(operator, v, x),
        (2, 3327, 2),
        (2, 90, 6),
        dtype=torch.float64,
    )


def test_attention_pooling_pairs_and_the_loss(gpu):
    operator, groups = (
        structure(RNG.integers(5, size=12), 9),
        Operator.grouping(np.array([3, 0, 0, 3, 1, 3])),
    )
    pairs, truth = torch.randint(9, (2, 40), dtype=torch.int32), torch.randint(5, (9,))
    assert_same(gpu, lambda a, b: entries.attention(operator, a, b, 0.2), (2, 12, 3), (2, 9, 3))
    assert_same(gpu, lambda x: entries.largest(groups, x.relu()), (2, 6, 11))
    assert_same(gpu, lambda z: entries.pair_dots(z, pairs.to(z.device)), (2, 9, 150))
    assert_same(gpu, lambda x: autograd.cross_entropy(x, truth.to(x.device)), (2, 9, 5))


@pytest.mark.parametrize("kind", ["cells", "rows", "relu", "sparse", "entries"])
def test_dropout_draws_the_very_masks_of_the_cpu(gpu, kind):
    ids, operator = (
        torch.tensor(RNG.integers(2**31, size=30), dtype=torch.int32),
        structure([3] * 30, 30),
    )

    def dropped(x):
        clock = Clock.start([5, 2**61 + 7], x.device)
        clock.step.fill_(11)
        on = Operator(operator.indptr, operator.indices, operator.values, 30)
        mask = Noise(clock, ids.to(x.device)).mask(
            0.6, whole_rows=kind == "rows", on=on if kind == "entries" else None
        )
        if kind == "sparse":
            return SparseRows(on, mask).project(x)
        return autograd.relu_dropout_(x + 0, mask) if kind == "relu" else autograd.dropout(x, mask)

    assert_same(gpu, dropped, (2, 90 if kind == "entries" else 30, 150))


@pytest.mark.parametrize("directed", [False, True])
def test_plans_are_cut_and_turned_on_the_device(gpu, directed):
    graph = gk.Graph(random_adjacency(80, 60, 0, directed=directed), directed=directed)
    on_host = channels(graph, "renormalized", USUAL_TUNING, two_way=directed)
    there = [ResidentPropagation.of(channel, gpu) for channel in on_host]
    for make in (lambda c: Plan.whole(c, 2), lambda c: Plan.sliced(c, 2, np.array([7, 3, 50]))):
        ours, theirs = make(there), make(on_host)
        assert_array_equal(ours.nodes, theirs.nodes)
        for mine, other in zip(sum(ours.hops, ()), sum(theirs.hops, ()), strict=True):
            for a, b in ((mine, other), (mine.transposed, other.transposed)):
                assert a.values.device == gpu
                parts = tuple(part.numpy(force=True) for part in (a.values, a.indices, a.indptr))
                shape = a.n_rows, a.n_columns
                assert_allclose(
                    sp.csr_array(parts, shape).toarray(), b.to_scipy().toarray(), rtol=1e-6
                )


def on_both(gpu, make, fit, ask, tmp_path):
    """Fit on each device, and ask each model on each."""
    answers = []
    for device in ("cpu", str(gpu)):
        model = fit(make(device=device, epochs=2))
        answers.append(ask(model))
        model.save(tmp_path / "m.gcn")
        answers.append(
            ask(
                gk.load(tmp_path / "m.gcn").set_params(
                    device=str(gpu) if device == "cpu" else "cpu"
                )
            )
        )
    for answer in answers[1:]:
        assert_allclose(answer, answers[0], atol=2e-3)


CASE = planted(24, labelled=1)


@pytest.mark.parametrize(
    ("model", "form", "settings"),
    [
        ("gcn", "sparse", {"runs": 2}),
        ("gcn", "dense", {"input_dropout": 0, "loop_weight": "learned"}),
        ("gcn", "dense", {"input_dropout": 0, "optimizer": "momentum"}),
        ("gcn", "sparse", {"propagation": "chebyshev"}),
        ("residual_gcn", "directed", {"norm": "batch", "bias": False}),
        ("grand", "dense", {"hops": 1, "samples": 1, "check_every": 1}),
        ("gat", "dense", {"heads": 2}),
        ("mpnn", "directed", {"hops": 1}),
        ("semiemb", "dense", {"smoothness": 1}),
        ("planetoid", "dense", {"weight_decay": 0.01, "shrinkage": 0.1}),
        ("correct_and_smooth", "dense", {}),
    ],
)
def test_nodes(gpu, model, form, settings, tmp_path):
    edges, is_directed = CASE.edges[:30], form == "directed"
    attributes = pd.DataFrame({"size": np.arange(30) % 7.0}) if model == "mpnn" else None
    nodes = CASE.nodes[[] if form == "sparse" else list("abcd")]
    graph = gk.Graph.from_edges(
        edges.source, edges.target, None, nodes, is_directed, edge_attributes=attributes
    )
    on_both(
        gpu,
        lambda **more: gk.NodeClassifier(model, hidden=4, learning_rate=0.002, **settings, **more),
        lambda m: m.fit(graph, CASE.truth, graph.ids[:6], graph.ids[6:9]),
        lambda m: [
            *m.predict_proba(graph).ravel(),
            *m.explain(graph, "n3", 2).neighbours.influence / 100,
        ],
        tmp_path,
    )


@pytest.mark.parametrize("model", ["vgae", "gnae"])
def test_links(gpu, model, tmp_path):
    settings = {"negatives": "all"} if model == "vgae" else {"hops": 1, "check_every": 1}
    on_both(
        gpu,
        lambda **more: gk.LinkPredictor(model, dimensions=4, **settings, **more),
        lambda m: m.fit(CASE.graph, refit=False),
        lambda m: m.embed(CASE.graph),
        tmp_path,
    )


@pytest.mark.parametrize("model", ["gcn", "patchy_san", "wl"])
def test_whole_graphs(gpu, model, tmp_path):
    graphs = [nx.gnm_random_graph(5, 3 + k % 4, seed=k) for k in range(6)]
    on_both(
        gpu,
        lambda **more: gk.GraphRegressor(
            model, hidden=4, dense=3, readout="mean+max+attention", learning_rate=1e-3, **more
        ),
        lambda m: m.fit(graphs, np.arange(6.0), range(4), [4, 5]),
        lambda m: m.predict(graphs) / 10,
        tmp_path,
    )


@pytest.mark.parametrize("kind", ["chebyshev", "spline"])
def test_signals(gpu, kind, tmp_path):
    signals, grid = RNG.normal(size=(6, 9)), gk.datasets.pixel_graph(3, 2)
    on_both(
        gpu,
        lambda **more: gk.SignalClassifier(
            grid, "chebnet", filter=kind, hidden=(2, 2), hops=2, dense=3, pool_size=2, **more
        ),
        lambda m: m.fit(signals, [0, 1] * 3, range(6)),
        lambda m: m.predict_proba(signals),
        tmp_path,
    )


@pytest.mark.parametrize("name", ["gcn", "cheb", "gat"])
def test_public_layers(gpu, name):
    test_layers.test_numbers_and_gradients_are_pygs(name, torch.float32, gpu)


def test_a_seed_gives_the_same_bits_and_precision_is_a_choice(gpu):
    def chances(precision):
        model = gk.NodeClassifier("gcn", epochs=4, device=str(gpu), precision=precision)
        return model.fit(
            CASE.graph, CASE.truth, CASE.graph.ids[:9], CASE.graph.ids[9:]
        ).predict_proba(CASE.graph)

    exact = chances("float32")
    assert 0 < np.abs(chances("bfloat16") - exact).max() < 0.05
    assert_array_equal(chances("float32"), exact)


def test_clear_messages(monkeypatch, tmp_path):
    for device, message in {"cuda:99": "no device 'cuda:99'", "tpu": "must be 'auto'"}.items():
        with pytest.raises(gk.InputError, match=message):
            gk.NodeClassifier(device=device).fit(CASE.graph, "kind")
    with pytest.raises(gk.InputError, match="GPU's free memory"), devices.running_on(devices.CPU):
        raise torch.OutOfMemoryError
    model = gk.NodeClassifier("gcn", epochs=2).fit(CASE.graph, "kind")
    model.set_params(device="cuda:99").save(tmp_path / "m.gcn")
    assert len(gk.load(tmp_path / "m.gcn").predict(CASE.graph)) == 24


def test_the_kernels_compile_for_an_h100(tmp_path):
    """The interpreter accepts code that the compiler would not."""
    pytest.importorskip("triton")
    environment = os.environ | {"TRITON_INTERPRET": "0", "TRITON_CACHE_DIR": str(tmp_path)}
    command = [sys.executable, Path(__file__).with_name("compile_kernels.py")]
    done = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    assert set(done.stdout.split()) == {
        "adam",
        "chunk_sums",
        "dots",
        "drop",
        "entry_counters",
        "product",
    }
