"""The public layers against PyTorch Geometric's, on every device."""

import copy
import pickle
from functools import partial

import numpy as np
import pytest
import torch
import torch_geometric.nn as pyg
from graphs import random_adjacency, renormalized
from torch import nn
from torch.testing import assert_close

import gcnkit as gk
from gcnkit.nn import conv_base, edge_lists

N = 23


def edge_network():
    return nn.Sequential(nn.Linear(3, 4), nn.Tanh(), nn.Linear(4, 30))


# A name, its arguments, and what follows the edges in a call.
LAYERS = {
    "gcn": ("GCNConv", (6, 5), {}, "weight"),
    "gcn widening": ("GCNConv", (6, 9), {"improved": True}, "weight"),
    "gcn unweighted": ("GCNConv", (6, 5), {"improved": True, "bias": False}, None),
    "gcn reversed": ("GCNConv", (6, 5), {"flow": "target_to_source", "aggr": "mean"}, "weight"),
    "gcn loopless": ("GCNConv", (6, 5), {"add_self_loops": False}, None),
    "gcn raw": ("GCNConv", (-1, 5), {"normalize": False}, "weight"),
    "sgc": ("SGConv", (6, 5, 3), {}, "weight"),
    "appnp": ("APPNP", (3, 0.2), {}, "weight"),
    "cheb": ("ChebConv", (6, 5, 4), {}, None),
    "cheb walk": ("ChebConv", (6, 8, 4), {"normalization": "rw"}, None),
    "cheb raw": (
        "ChebConv",
        (6, 8, 3),
        {"normalization": None, "flow": "target_to_source"},
        "weight",
    ),
    "cheb flat": ("ChebConv", (6, 5, 1), {}, None),
    "gat": ("GATConv", (6, 5, 3), {}, None),
    "gat mean": (
        "GATConv",
        (6, 5, 2),
        {"concat": False, "add_self_loops": False, "residual": True},
        None,
    ),
    "gat edges": ("GATConv", (6, 5, 2), {"edge_dim": 3}, "attributes"),
    "gated": ("GatedGraphConv", (8, 2), {"aggr": "mean"}, "weight"),
    "nn": ("NNConv", (6, 5, edge_network), {"aggr": "mean"}, "attributes"),
    "nn opaque": (
        "NNConv",
        (6, 5, lambda: nn.Sequential(edge_network(), nn.Tanh())),
        {},
        "attributes",
    ),
}


def pair(name, dtype=torch.float32):
    kind, arguments, options, _ = LAYERS[name]
    layers = []
    for library in (gk.nn, pyg):
        torch.manual_seed(0)
        made = [argument() if callable(argument) else argument for argument in arguments]
        layers.append(getattr(library, kind)(*made, **options).to(dtype))
    return layers


def inputs(name, dtype=torch.float32, seed=0):
    """Directed edges with repeats, loops and a repeated loop; the last two nodes have none."""
    torch.manual_seed(seed)
    edges = torch.randint(N - 2, (2, 70))
    edges = torch.cat([edges, edges[:, :5], torch.tensor([[3, 3, 4], [3, 3, 4]])], 1)
    more = {"weight": [torch.rand(78) + 0.1], "attributes": [torch.randn(78, 3)], None: []}
    x, *more = (t.to(dtype).requires_grad_() for t in (torch.randn(N, 6), *more[LAYERS[name][3]]))
    return x, edges, *more


def results(layer, arguments, wrt):
    out = layer(*arguments)
    names = sorted(dict(layer.named_parameters()))
    gradients = torch.autograd.grad(out.sin().sum(), [*wrt, *map(layer.get_parameter, names)])
    return [tensor.cpu() for tensor in (out, *gradients)]


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize("name", LAYERS)
def test_numbers_and_gradients_are_pygs(name, dtype, device):
    (ours, theirs), (x, edges, *more) = pair(name, dtype), inputs(name, dtype)
    theirs(x, edges, *more)
    with torch.no_grad():
        for parameter in theirs.parameters():
            parameter += 0.1 * torch.randn_like(parameter)
    ours.load_state_dict(theirs.state_dict())
    expected = results(theirs, (x, edges, *more), [x, *more])
    if LAYERS[name][3] == "weight" and "cheb" not in name:
        # PyG gives a repeated loop's gradient to each copy, though only the last one counts.
        expected[2][-3] = 0 if getattr(theirs, "add_self_loops", False) else expected[2][-3]
        keep = (edges[0] != edges[1]) | (torch.arange(78) > 75)
    else:
        keep = slice(None)
    tolerance = (
        {"atol": 1e-10, "rtol": 1e-10} if dtype == torch.float64 else {"atol": 2e-4, "rtol": 1e-4}
    )
    x, edges, *more = (tensor.to(device) for tensor in (x, edges, *more))
    found = results(ours.to(device), (x, edges, *more), [x, *more])
    if more:
        assert_close(found.pop(2)[keep], expected.pop(2)[keep], **tolerance)
    assert_close(found, expected, **tolerance)
    assert_close(results(ours, (x, edges, *(t.detach() for t in more)), [x]), expected, **tolerance)


@pytest.mark.parametrize("name", [name for name in LAYERS if name != "gcn raw"])
def test_a_seed_gives_pygs_weights(name):
    assert_close(*(layer.state_dict() for layer in pair(name)))


def test_gat_drops_and_reports_the_same_attention():
    (ours, theirs), arguments, outputs = pair("gat"), inputs("gat"), []
    assert_close(*(layer(*arguments, return_attention_weights=True) for layer in (ours, theirs)))
    for layer in (ours, theirs):
        layer.dropout = 0.5
        torch.manual_seed(1)
        outputs.append(layer(*arguments))
    assert_close(*outputs)


def test_other_forms_of_input(monkeypatch):
    monkeypatch.setattr(conv_base, "_LARGE_PRODUCT", 0)
    (ours, theirs), (x, edges, weights) = pair("gcn"), inputs("gcn")
    matrix = torch.sparse_coo_tensor(
        edges, weights.detach(), (N, N), check_invariants=True
    ).coalesce()
    for arguments in (
        (torch.stack([x, -x.exp()]), edges),
        (x, matrix),
        (x.to_sparse(), edges),
        (x, edges[:, :0]),
    ):
        assert_close(*(results(layer, arguments, []) for layer in (ours, theirs)))
    ours, theirs = pair("cheb")
    more = {"batch": torch.arange(N) // (N - 1), "lambda_max": torch.tensor([1.7, 3])}
    assert_close(ours(x, edges, weights, **more), theirs(x, edges, weights, **more))


def test_a_graph_stands_for_its_edges():
    a, (layer, _), (x, *_) = random_adjacency(N, 40, 0), pair("gcn"), inputs("gcn")
    expected = torch.tensor(renormalized(a)) @ x.double() @ layer.lin.weight.double().T
    assert_close(layer(x, gk.Graph(a)), expected.float())


def test_a_graph_is_prepared_once_and_never_reused_after_a_change(monkeypatch):
    made, structure = [], edge_lists.Structure
    monkeypatch.setattr(edge_lists, "Structure", lambda *a: made.append(1) or structure(*a))
    (ours, theirs), (x, edges, weights) = pair("gcn"), inputs("gcn", seed=5)
    ours.cached, weights = True, weights.detach()
    with torch.inference_mode():
        ours(x, edges.clone(), weights)
    ours(x, edges, weights).sum().backward()
    assert len(made) == 1
    for tensor in (edges, weights):
        tensor.numpy()[..., 0] += 1  # which no version counter sees
        assert_close(ours(x, edges, weights), theirs(x, edges, weights))
    taller = torch.cat([x, x])
    assert_close(ours(taller, edges), theirs(taller, edges))
    for twin in (copy.deepcopy(ours), pickle.loads(pickle.dumps(ours))):
        assert_close(twin(x, edges), ours(x, edges))


def test_second_derivatives():
    (layer, _), (x, edges, weights) = pair("gcn", torch.float64), inputs("gcn", torch.float64)
    assert torch.autograd.gradgradcheck(
        lambda x, w: layer(x, edges, w), (x, weights), fast_mode=True
    )
    assert torch.autograd.gradgradcheck(partial(layer, edge_index=edges), (x,), fast_mode=True)


@pytest.mark.parametrize("name", ["gcn", "gcn widening", "cheb", "cheb walk", "gat", "gated", "nn"])
def test_autocast_half_precision_and_compiling(name):
    (layer, _), (x, edges, *more) = pair(name), inputs(name)
    expected = results(layer, (x, edges, *more), [x, *more])
    with torch.autocast("cpu", torch.bfloat16):
        rough = layer(x, edges, *more)
    rough.sum().backward()
    assert_close(rough.float(), expected[0], atol=0.15, rtol=0.05)
    half = copy.deepcopy(layer).bfloat16()(x.bfloat16(), edges, *(t.bfloat16() for t in more))
    assert_close(half, expected[0].bfloat16(), atol=0.15, rtol=0.05)
    torch.compiler.reset()
    layer.compile(fullgraph=True, backend="aot_eager")
    assert_close(results(layer, (x, edges, *more), [x, *more]), expected, atol=1e-4, rtol=1e-4)


def test_patchy_san_convolves_each_ordered_field():
    layer, x = gk.nn.PatchySAN(2, 3, n_fields=2, field_size=3), torch.randn(6, 2)
    out = layer(x, torch.tensor([[0, 1, 1, 3], [1, 2, 3, 4]]), torch.tensor([0, 0, 0, 0, 0, 1]))
    fields = torch.tensor([[[1, 3, 0], [3, 1, 4]], [[5, 6, 6], [6, 6, 6]]])
    padded = torch.cat([x, torch.zeros(1, 2)])[fields]
    assert_close(out, torch.einsum("gfpi,poi->gfo", padded, layer.lin.weight.view(3, 3, 2)))


@pytest.mark.parametrize(
    ("edges", "more", "message"),
    [
        (torch.tensor([[0], [N]]), (), "holds 0 to 23, but x has 23 rows"),
        (torch.tensor([[0], [-1]]), (), "holds -1"),
        (torch.zeros(5, 2).long(), (), r"\(2, edges\)"),
        (torch.zeros(2, 5).long(), (torch.ones(4),), "4 weights for 5 edges"),
        (np.zeros((2, 5), int), (), "not ndarray"),
    ],
)
def test_bad_edges(edges, more, message):
    with pytest.raises(gk.InputError, match=message):
        gk.nn.GCNConv(6, 5)(torch.zeros(N, 6), edges, *more)
