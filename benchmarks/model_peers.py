"""gcnkit's node models in PyTorch Geometric, each with a CSR adjacency that is normalised once."""

import numpy as np
import scipy.sparse as sp
import torch
import torch.nn.functional as F
from peers import csr_tensor, renormalized
from shapes import Case
from torch import nn
from torch_geometric import nn as pyg


def build(model: str, case: Case) -> tuple[list[nn.Module], object]:
    """Return the modules, and the function from `training` to every node's outputs."""
    n_in, width, n_out = case.x.shape[1], case.hidden, int(case.y.max()) + 1
    x, hat = torch.from_numpy(case.x), csr_tensor(renormalized(sp.csr_matrix(case.links)), "cpu")
    edges = torch.from_numpy(np.vstack(case.links.nonzero())).long()
    first, last = nn.Linear(n_in, width), nn.Linear(width, n_out)

    def two(make, graph):
        layers = make(n_in, width), make(width, n_out)
        return layers, lambda on: layers[1](F.dropout(layers[0](x, graph).relu(), 0.5, on), graph)

    def mlp(on: bool) -> torch.Tensor:
        return last(F.dropout(first(x).relu(), 0.5, on))

    if model == "gcn":
        return two(lambda *shape: pyg.GCNConv(*shape, normalize=False), hat)
    if model == "gat":
        return two(lambda a, b: pyg.GATConv(a, b // (h := 8 if b == width else 1), h), edges)
    if model == "sgc":
        layer = pyg.SGConv(n_in, n_out, K=2, cached=True)
        return [layer], lambda _: layer(x, edges)
    if model == "appnp":
        return [first, last], lambda on: pyg.APPNP(10, 0.1, normalize=False)(mlp(on), hat)
    if model == "ggnn":
        layer = pyg.GatedGraphConv(width, 3)
        return [first, layer, last], lambda on: last(F.dropout(layer(first(x), hat), 0.5, on))
    if model == "gcnii":
        layer = pyg.GCN2Conv(width, 0.1, 0.5, 1, normalize=False)

        def forward(on: bool) -> torch.Tensor:
            start = first(x).relu()
            return last(F.dropout(layer(F.dropout(start, 0.5, on), start, hat).relu(), 0.5, on))

        return [first, layer, last], forward
    return [first, last], mlp


MODELS = (
    "gcn",
    "gat",
    "sgc",
    "appnp",
    "ggnn",
    "gcnii",
    "mlp",
    "correct_and_smooth",
    "label_propagation",
)


def fit_and_predict(model: str, case: Case, epochs: int) -> torch.Tensor:
    y, train, val = map(torch.from_numpy, (case.y, case.train, case.val))
    if model in ("correct_and_smooth", "label_propagation"):
        hat = csr_tensor(renormalized(sp.csr_matrix(case.links)), "cpu")
        weights = hat.values()  # whose presence spares PyG normalising again
    if model == "label_propagation":
        return pyg.LabelPropagation(50, 0.9)(y, hat, train, weights).argmax(1)
    modules, forward = build(model, case)
    optimizer = torch.optim.Adam(nn.ModuleList(modules).parameters(), 0.01, fused=True)
    for _ in range(epochs):
        optimizer.zero_grad()
        F.cross_entropy(forward(True)[train], y[train]).backward()
        optimizer.step()
        with torch.no_grad():
            F.cross_entropy(forward(False)[val], y[val]).item()
    with torch.no_grad():
        chances = forward(False).softmax(1)
    if model == "correct_and_smooth":
        post = pyg.CorrectAndSmooth(50, 0.8, 50, 0.8)
        chances = post.smooth(
            post.correct(chances, y[train], train, hat, weights), y[train], train, hat, weights
        )
    return chances.argmax(1)
