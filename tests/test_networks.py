"""Each network against its dense float64 formula, and every way of running it against the rest."""

import math

import numpy as np
import pytest
import scipy.sparse as sp
import torch
import torch.nn.functional as F
from graphs import random_adjacency, random_features, renormalized, scaled
from numpy.testing import assert_allclose, assert_array_equal

import gcnkit as gk
from gcnkit.estimators.nodes.recipes import PRESETS
from gcnkit.nn.networks import Shape
from gcnkit.sparse import replay
from gcnkit.sparse.dropout import Clock, Noise
from gcnkit.spectral.rules import Tuning, propagation
from gcnkit.training.full_batch import FullBatch
from gcnkit.training.loop import Trainer
from gcnkit.training.objectives import CrossEntropy
from gcnkit.training.views import Inputs, Labelled

N, WIDTH, CLASSES = 240, 12, 3
A = random_adjacency(N, 170, seed=0)
HAT, S = torch.tensor(renormalized(A)), torch.tensor(scaled(A))
TARGETS = np.array([7, 3, 50, 121, 9, 200, 33, 18])


def stacked(layer):
    """Return the formula of a network that is these layers with a ReLU between them."""

    def formula(x, layers, _):
        for depth, (weights, bias) in enumerate(layers):
            x = layer(x.relu() if depth else x, *weights) + bias
        return x

    return formula


def chebyshev(x, *weights):
    terms = [x, -S @ x]  # the graph has a bipartite component, so λmax = 2
    while len(terms) < len(weights):
        terms.append(-2 * S @ terms[-1] - terms[-2])
    return sum(map(torch.matmul, terms, weights))


def residual(x, layers, _):
    for depth, ((weight,), bias) in enumerate(layers[:-1]):
        x = (HAT @ x @ weight + bias).relu() + (x if depth else 0)
    return HAT @ x @ layers[-1][0][0] + layers[-1][1]


def learned_loops(x, layers, network):
    for depth, (((weight,), _), layer) in enumerate(zip(layers, network.layers, strict=True)):
        looped = torch.tensor(A) + layer.log_loop_weight[0].exp() * torch.eye(N)
        root = looped.sum(1).rsqrt()
        x = root[:, None] * looped * root @ (x.relu() if depth else x) @ weight
    return x


def with_tanh(x, layers, _):
    return HAT @ (HAT @ x @ layers[0][0][0]).tanh() @ layers[1][0][0]


def appnp(x, layers, _):
    z = h = stacked(torch.matmul)(x, layers, _)
    for _ in range(3):
        z = 0.9 * HAT @ z + 0.1 * h
    return z


def grand(x, layers, _):
    return stacked(torch.matmul)(sum(HAT.matrix_power(k) for k in range(4)) / 4 @ x, layers, _)


def gcnii(x, layers, _):
    h = start = (x @ layers[0][0][0] + layers[0][1]).relu()
    for depth, ((weight,), _) in enumerate(layers[1:-1], start=1):
        p, beta = 0.9 * HAT @ h + 0.1 * start, math.log(0.5 / depth + 1)
        h = ((1 - beta) * p + beta * p @ weight).relu()
    return h @ layers[-1][0][0] + layers[-1][1]


def residual_gcn(x, layers, network):
    for depth, ((weight, own), bias) in enumerate(layers[:-1]):
        out, norm = HAT @ x @ weight + x @ own + bias, network.norms[depth]
        out = F.layer_norm(out, out.shape[1:]) * norm.scale[0] + norm.shift[0]
        x = out.relu() + (x if depth else 0)
    return x @ layers[-1][0][0] + layers[-1][1]


def gat(x, layers, _):
    for depth, ((weight, own, other), bias) in enumerate(layers):
        h = ((F.elu(x) if depth else x) @ weight).view(N, *own.shape)
        scores = F.leaky_relu((h * own).sum(2)[:, None] + (h * other).sum(2), 0.2)
        shares = scores.masked_fill((HAT == 0)[:, :, None], -math.inf).softmax(1)
        x = torch.einsum("ijh,jhw->ihw", shares, h).flatten(1) + bias
    return x


def ggnn(x, layers, _):
    first, sending, of_message, of_state, last = ((w[0], b) for w, b in layers)
    h, mean = x @ first[0] + first[1], torch.tensor(A / A.sum(1, keepdims=True).clip(1e-9))
    cell = of_message[0].T, of_state[0].T, of_message[1][0].double(), of_state[1][0].double()
    for _ in range(2):
        h = torch.gru_cell(mean @ h @ sending[0], h, *cell)
    return h @ last[0] + last[1]


MODELS = {
    "gat": ("gat", {"hidden": (12,), "heads": 3}, gat),
    "ggnn": ("ggnn", {"hidden": (8,), "hops": 2}, ggnn),
    "gcn": ("gcn", {}, stacked(lambda x, w: HAT @ x @ w)),
    "deep": ("gcn", {"hidden": (40, 5, 9), "bias": True}, stacked(lambda x, w: HAT @ x @ w)),
    "residual": ("gcn", {"hidden": (8, 8, 8), "residual": True}, residual),
    "chebyshev": ("gcn", {"propagation": "chebyshev", "hops": 3}, stacked(chebyshev)),
    "first_order": (
        "gcn",
        {"propagation": "first_order"},
        stacked(lambda x, w, own: S @ x @ w + x @ own),
    ),
    "single_parameter": (
        "gcn",
        {"propagation": "single_parameter"},
        stacked(lambda x, w: (x + S @ x) @ w),
    ),
    "unnormalized": (
        "gcn",
        {"propagation": "unnormalized"},
        stacked(lambda x, w: torch.tensor(A) @ x @ w),
    ),
    "learned_loops": ("gcn", {"loop_weight": "learned"}, learned_loops),
    "tanh": ("gcn", {"activation": "tanh"}, with_tanh),
    "mlp": ("mlp", {}, stacked(torch.matmul)),
    "sgc": ("sgc", {}, stacked(lambda x, w: HAT @ HAT @ x @ w)),
    "appnp": ("appnp", {"hops": 3, "node_dropout": 0.3}, appnp),
    "grand": ("grand", {"hops": 3, "consistency": 0, "samples": 1}, grand),
    "gcnii": ("gcnii", {"hidden": (8, 8, 8)}, gcnii),
    "residual_gcn": ("residual_gcn", {"hidden": (8, 8)}, residual_gcn),
}
COUPLED = {
    "consistency": ("grand", {"hops": 3, "samples": 1}, None),
    "samples": ("grand", {"hops": 2, "samples": 2}, None),
    "semiemb": ("semiemb", {}, None),
    "planetoid": ("planetoid_inductive", {}, None),
    "batch_norm": ("residual_gcn", {"hidden": (8, 8), "norm": "batch"}, None),
}


def build(name, *, sparse, seeds=(0,)):
    model, settings, _ = (MODELS | COUPLED)[name]
    recipe = PRESETS[model].changed(**settings, epochs=12, early_stopping=False)
    channels = [propagation(gk.Graph(A), recipe.propagation, Tuning(recipe.loop_weight, 2))]
    inputs = Inputs(channels, random_features(N, WIDTH, 0, sparse=sparse))
    return recipe, inputs, recipe.kind(recipe, Shape(WIDTH, CLASSES), seeds)


def dense(features):
    return torch.tensor(features.toarray() if sp.issparse(features) else features).double()


def assert_same_gradients(ours, theirs, our_parameters, their_parameters):
    slope = torch.linspace(-1, 2, ours.numel()).reshape(ours.shape)
    assert_allclose(ours.detach(), theirs.detach(), atol=2e-5, rtol=1e-4)
    mine = torch.autograd.grad((ours * slope).sum(), our_parameters)
    other = torch.autograd.grad((theirs * slope).sum(), their_parameters)
    for a, b in zip(mine, other, strict=True):
        assert b.abs().max() > 0
        assert_allclose(a.reshape(b.shape), b, atol=1e-4 * float(b.abs().max()) + 1e-7)


@pytest.mark.parametrize("whole", [False, True], ids=["sliced", "whole"])
@pytest.mark.parametrize("sparse", [False, True], ids=["dense", "sparse"])
@pytest.mark.parametrize("name", MODELS)
def test_outputs_and_gradients_match_the_formula(name, sparse, whole):
    _, inputs, network = build(name, sparse=sparse)
    parameters = list(network.parameters())
    with torch.no_grad():
        torch.manual_seed(0)
        for parameter in parameters:  # so that biases and norms count too
            parameter += 0.1 * torch.randn_like(parameter)
    layers = [
        ([w[0].double() for w in layer.weights], 0 if layer.bias is None else layer.bias[0])
        for layer in network.layers
    ]
    view = inputs.view(network.n_hops, TARGETS, whole=whole)
    assert whole or view.plan.sizes[0] < N
    expected = MODELS[name][2](dense(inputs.features), layers, network)[TARGETS]
    with torch.no_grad():
        assert_allclose(view.pick(view.run(network))[0], expected, atol=2e-5, rtol=1e-4)
    assert_same_gradients(view.pick(view.run(network))[0], expected, parameters, parameters)


def test_gcn_matches_pyg():
    from torch_geometric.nn import GCNConv

    _, inputs, network = build("gcn", sparse=True)
    edges, weights = torch.tensor(np.array(A.nonzero())), torch.tensor(A[A.nonzero()]).float()
    ours = [layer.weights[0] for layer in network.layers]
    theirs = [weight[0].detach().clone().requires_grad_() for weight in ours]
    x = dense(inputs.features).float()
    for depth, weight in enumerate(theirs):
        conv, x = GCNConv(*weight.shape, bias=False), x.relu() if depth else x
        x = torch.func.functional_call(conv, {"lin.weight": weight.T}, (x, edges, weights))
    assert_same_gradients(inputs.view(2).run(network)[0], x, ours, theirs)


def test_sparse_and_dense_features_are_dropped_alike():
    _, inputs, network = build("gcn", sparse=True)
    outputs = []
    for features in (inputs.features, inputs.features.toarray()):
        view = Inputs(inputs.channels, features).view(2, TARGETS)
        outputs.append(view.run(network, Noise(Clock.start([5]), view.plan.ids)))
    assert not torch.allclose(outputs[0], view.run(network), atol=1e-3)
    assert_same_gradients(*outputs, *[list(network.parameters())] * 2)


def trained(name, *, sparse=True, seeds=(0,), whole=False):
    recipe, inputs, network = build(name, sparse=sparse, seeds=seeds)
    train, val = (Labelled(nodes, nodes % CLASSES) for nodes in (TARGETS, TARGETS + 1))
    course = FullBatch(network, recipe, CrossEntropy(), inputs, train, val, seeds, whole=whole)
    trainer = Trainer(network, recipe, course, seeds)
    trainer.advance()
    weights = [tensor.flatten(1) for tensor in trainer.finish().state_dict().values()]
    return torch.cat(weights, 1), trainer.history()


@pytest.mark.parametrize("sparse", [False, True], ids=["dense", "sparse"])
@pytest.mark.parametrize("name", MODELS)
def test_sliced_and_whole_plans_train_to_the_same_weights(name, sparse):
    (sliced, history), (whole, _) = (trained(name, sparse=sparse, whole=w) for w in (False, True))
    assert history.val_loss.nunique() > 1 or len(history) > history.val_loss.count()
    assert_allclose(sliced, whole, atol=2e-4)


@pytest.mark.parametrize("name", MODELS | COUPLED)
def test_a_replayed_step_gives_the_same_bits(name, monkeypatch):
    results = []
    for seconds in (0, math.inf):
        monkeypatch.setattr(replay, "QUICK_SECONDS", seconds)
        results.append(trained(name, seeds=(0, 1)))
    assert_array_equal(results[0][0], results[1][0])
    assert results[0][1].equals(results[1][1])


@pytest.mark.parametrize("name", [*MODELS, "consistency", "samples", "semiemb", "planetoid"])
def test_runs_side_by_side_equal_runs_alone(name):
    together, _ = trained(name, seeds=(4, 5))
    assert_allclose(together[1], trained(name, seeds=(5,))[0][0], atol=2e-4)
    assert (together[0] - together[1]).abs().max() > 0.1
