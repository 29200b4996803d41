"""The peers: the same GCN in PyTorch Geometric (stock, tuned, compiled, hand-sliced) and DGL."""

from __future__ import annotations

import time
from collections.abc import Callable
from functools import partial
from importlib import import_module
from itertools import pairwise

import numpy as np
import scipy.sparse as sp
import torch
import torch.nn.functional as F
from workloads import Workload

Layer = Callable[[torch.Tensor], torch.Tensor]
Built = tuple[list[torch.nn.Module], list[Layer]]


def csr_tensor(matrix: sp.csr_matrix, device: str) -> torch.Tensor:
    parts = map(torch.from_numpy, (matrix.indptr, matrix.indices, matrix.data))
    return torch.sparse_csr_tensor(*parts, matrix.shape, device=device)


def renormalized(adjacency: sp.csr_matrix) -> sp.csr_matrix:
    looped = (adjacency + sp.identity(adjacency.shape[0], np.float32)).tocsr()
    scale = (looped.sum(1).A1 ** -0.5).astype(np.float32)
    looped.data *= np.repeat(scale, np.diff(looped.indptr)) * scale[looped.indices]
    return looped


def pyg_stock(
    work: Workload, shapes: list[tuple[int, int]], device: str, library: str = "torch_geometric"
) -> Built:
    """PyTorch Geometric as its GCN example has it: an edge list and dense features."""
    GCNConv = import_module(f"{library}.nn").GCNConv
    edges = torch.from_numpy(np.vstack(work.adjacency.nonzero())).long().to(device)
    convs = [GCNConv(*shape, bias=False, cached=True).to(device) for shape in shapes]
    return convs, [lambda x, conv=conv: conv(x, edges) for conv in convs]


def pyg_tuned(work: Workload, shapes: list[tuple[int, int]], device: str) -> Built:
    """PyTorch Geometric with a CSR adjacency normalized once, and sparse features kept sparse."""
    from torch_geometric.nn import GCNConv

    adjacency = csr_tensor(renormalized(work.adjacency), device)
    convs = [GCNConv(*shape, bias=False, normalize=False).to(device) for shape in shapes]
    return convs, [lambda x, conv=conv: conv(x, adjacency) for conv in convs]


def pyg_compiled(work: Workload, shapes: list[tuple[int, int]], device: str) -> Built:
    """The edge-list form, which `fit` puts through torch.compile. Compilation is not timed."""
    from torch_geometric.nn import GCNConv

    looped = renormalized(work.adjacency).tocoo()
    edges = torch.from_numpy(np.vstack([looped.col, looped.row])).long().to(device)
    weights = torch.from_numpy(looped.data).to(device)
    convs = [GCNConv(*shape, bias=False, normalize=False).to(device) for shape in shapes]
    return convs, [lambda x, conv=conv: conv(x, edges, weights) for conv in convs]


def dgl_tuned(work: Workload, shapes: list[tuple[int, int]], device: str) -> Built:
    import dgl

    graph = dgl.add_self_loop(dgl.from_scipy(work.adjacency, idtype=torch.int32)).to(device)
    convs = [dgl.nn.GraphConv(*shape, bias=False).to(device) for shape in shapes]
    return convs, [lambda x, conv=conv: conv(graph, x) for conv in convs]


PEERS = {
    "pyg-stock": pyg_stock,
    "gcnkit-layer": partial(pyg_stock, library="gcnkit"),  # the same script, but for its import
    "pyg-tuned": pyg_tuned,
    "pyg-compiled": pyg_compiled,
    "dgl": dgl_tuned,
}


def drop(x: torch.Tensor, rate: float, training: bool) -> torch.Tensor:
    if not training or rate == 0:
        return x
    if x.layout != torch.sparse_csr:
        return F.dropout(x, rate)
    return torch.sparse_csr_tensor(
        x.crow_indices(), x.col_indices(), F.dropout(x.values(), rate), x.shape
    )


def sliced_fit(work: Workload, device: str, seed: int = 0) -> tuple[float, float]:
    """Tuned PyG with an expert's trick: train and validate on k-hop subgraphs cut by hand."""
    from torch_geometric.nn import GCNConv

    torch.manual_seed(seed)
    looped = renormalized(work.adjacency)
    widths = [work.features.shape[1], *work.hidden, int(work.labels.max()) + 1]
    convs = [GCNConv(*shape, bias=False, normalize=False).to(device) for shape in pairwise(widths)]

    def view(targets: np.ndarray | None) -> tuple[torch.Tensor, ...]:
        x, adjacency, rows = work.features, looped, np.arange(looped.shape[0])
        if targets is not None:
            reach = np.isin(rows, targets)
            for _ in convs:
                reach = looped @ reach > 0
            x, adjacency, rows = x[reach], looped[reach][:, reach], np.cumsum(reach)[targets] - 1
        x = csr_tensor(x, device) if sp.issparse(x) else torch.from_numpy(x).to(device)
        return x, csr_tensor(adjacency, device), torch.from_numpy(rows).to(device)

    def forward(
        x: torch.Tensor, adjacency: torch.Tensor, rows: torch.Tensor, training: bool
    ) -> torch.Tensor:
        x = convs[0](drop(x, work.input_dropout, training), adjacency)
        for conv in convs[1:]:
            x = conv(drop(x.relu(), work.dropout, training), adjacency)
        return x[rows]

    views = {"train": view(work.train), "val": view(work.val), "all": view(None)}
    return train(
        work, convs, lambda part: forward(*views[part], part == "train"), device, fused=True
    )


def train(
    work: Workload,
    modules: list[torch.nn.Module],
    logits: Callable[[str], torch.Tensor],
    device: str,
    fused: bool,
) -> tuple[float, float]:
    """Return the test accuracy and the median seconds of an epoch."""
    known, held = (
        torch.from_numpy(work.labels[nodes]).to(device) for nodes in (work.train, work.val)
    )
    groups = [{"params": list(module.parameters())} for module in modules]
    groups[0]["weight_decay"] = work.weight_decay
    optimizer = torch.optim.Adam(groups, work.learning_rate, fused=fused)
    epochs = []
    for _ in range(work.epochs):
        start = time.perf_counter()
        optimizer.zero_grad()
        F.cross_entropy(logits("train"), known).backward()
        optimizer.step()
        with torch.no_grad():
            F.cross_entropy(logits("val"), held).item()
        epochs.append(time.perf_counter() - start)
    with torch.no_grad():
        predicted = logits("all").argmax(1).cpu().numpy()
    return float((predicted == work.labels)[work.test].mean()), float(np.median(epochs))


def fit(peer: str, work: Workload, device: str, seed: int = 0) -> tuple[float, float]:
    if peer == "pyg-sliced":
        return sliced_fit(work, device, seed)
    torch.manual_seed(seed)
    if not sp.issparse(work.features):
        features = torch.from_numpy(work.features).to(device)
    elif peer == "pyg-tuned":
        features = csr_tensor(work.features, device)
    else:
        features = torch.from_numpy(work.features.toarray()).to(device)
    rows = {
        "train": torch.from_numpy(work.train).to(device),
        "val": torch.from_numpy(work.val).to(device),
        "all": slice(None),
    }
    widths = [features.shape[1], *work.hidden, int(work.labels.max()) + 1]
    modules, layers = PEERS[peer](work, list(pairwise(widths)), device)

    def forward(training: bool) -> torch.Tensor:
        x = layers[0](drop(features, work.input_dropout, training))
        for layer in layers[1:]:
            x = layer(drop(x.relu(), work.dropout, training))
        return x

    if peer == "pyg-compiled":
        forward = torch.compile(forward)
    fused = peer != "dgl"  # DGL needs a PyTorch that has no fused Adam on the CPU
    return train(work, modules, lambda part: forward(part == "train")[rows[part]], device, fused)
