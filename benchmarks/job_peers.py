"""The jobs of jobs.py in PyTorch Geometric. Each returns a function that trains for some epochs.

Features stay sparse, and adjacencies are normalised once, wherever PyG's layers allow it.
"""

from itertools import pairwise

import torch
import torch.nn.functional as F
from peers import drop
from torch import nn
from torch_geometric import nn as pyg
from torch_geometric.data import Data
from torch_geometric.loader import DataLoader
from torch_geometric.nn.conv.gcn_conv import gcn_norm
from torch_geometric.utils import scatter, to_torch_csr_tensor


def tensors(data: dict) -> dict[str, torch.Tensor]:
    parts = {name: torch.from_numpy(array) for name, array in data.items()}
    return {name: t if t.is_floating_point() else t.long() for name, t in parts.items()}


def training(modules: list[nn.Module], losses, after=lambda: None, optimizer=torch.optim.Adam):
    steps = optimizer(nn.ModuleList(modules).parameters(), 0.005, fused=True)

    def fit(epochs: int) -> None:
        for _ in range(epochs):
            for loss in losses():
                steps.zero_grad()
                loss.backward()
                steps.step()
            with torch.no_grad():
                after()

    return fit


def sparse_features(data: dict) -> torch.Tensor:
    return torch.sparse_coo_tensor(data["x_places"], data["x_values"]).to_sparse_csr()


def nci1(data: dict, *, is_stock: bool = False):
    data, graphs = tensors(data), []
    cuts = torch.searchsorted(data["edges"][0], data["starts"]).tolist()
    for k, (start, stop) in enumerate(pairwise(data["starts"].tolist())):
        edges = data["edges"][:, cuts[k] : cuts[k + 1]] - start
        edges, weights = (edges, None) if is_stock else gcn_norm(edges, None, stop - start)
        graphs.append(Data(data["x"][start:stop], edges, weights, data["y"][k]))
    convs = [pyg.GCNConv(n_in, 64, normalize=is_stock) for n_in in (data["x"].shape[1], 64, 64)]
    head = nn.Sequential(nn.Linear(64, 64), nn.ReLU(), nn.Linear(64, 2))
    loader = DataLoader(graphs, 64, shuffle=True)

    def losses():
        for batch in loader:
            x = batch.x
            for conv in convs:
                x = conv(x, batch.edge_index, batch.edge_attr).relu()
            yield F.cross_entropy(head(pyg.global_mean_pool(x, batch.batch)), batch.y)

    return training([*convs, head], losses)


def nci1_stock(data: dict):
    """As PyG's own example has it: each layer normalises each batch."""
    return nci1(data, is_stock=True)


def gat(data: dict):
    data = tensors(data)
    x, edges, y = sparse_features(data), data["edges"], data["y"]
    convs = [pyg.GATConv(x.shape[1], 8, heads=8, dropout=0.6), pyg.GATConv(64, 3, dropout=0.6)]

    def loss(part: str) -> torch.Tensor:
        first, second = (conv.train(part == "train") for conv in convs)
        hidden = F.elu(first(drop(x, 0.6, first.training), edges))
        out = second(drop(hidden, 0.6, first.training), edges)
        return F.cross_entropy(out[data[part]], y[data[part]])

    return training(convs, lambda: [loss("train")], lambda: loss("val").item())


def chebnet(data: dict):
    data = tensors(data)
    convs = [pyg.ChebConv(1, 32, 25), pyg.ChebConv(32, 64, 25)]
    width = 64 * int(data["second"].max() + 1)
    head = nn.Sequential(nn.Linear(width, 512), nn.ReLU(), nn.Dropout(), nn.Linear(512, 10))
    levels = [
        (data["edges"], data["weights"], data["first"]),
        (data["coarse"], data["coarse_weights"], data["second"]),
    ]

    def losses():
        for x, y in zip(data["x"][:, :, None].split(100), data["y"].split(100), strict=True):
            for conv, (edges, weights, clusters) in zip(convs, levels, strict=True):
                x = scatter(
                    conv(x, edges, weights, lambda_max=2.0).relu(), clusters, 1, reduce="max"
                )
            yield F.cross_entropy(head(x.flatten(1)), y)

    return training([*convs, head], losses, optimizer=lambda *a, **k: torch.optim.SGD(*a, 0.9, **k))


def autoencoder(data: dict):
    """Non-edges are plain random pairs: PyG's own sampler would take most of the epoch."""
    data = tensors(data)
    x, edges = sparse_features(data), data["edges"]
    adjacency, once = to_torch_csr_tensor(*gcn_norm(edges)), edges[:, edges[0] < edges[1]]
    convs = [
        pyg.GCNConv(*shape, bias=False, normalize=False) for shape in ((x.shape[1], 32), (32, 16))
    ]
    model = pyg.GAE(nn.Identity())

    def losses():
        z = convs[1](convs[0](x, adjacency).relu(), adjacency)
        yield model.recon_loss(z, once, torch.randint(len(z), edges.shape))

    return training(convs, losses)
