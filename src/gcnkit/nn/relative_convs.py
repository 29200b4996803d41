"""The GCN's relatives as layers: GAT, the gated graph network, MPNN's messages and PATCHY-SAN."""

from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.sparse as sp
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from gcnkit.checks import one_of, whole
from gcnkit.errors import InputError
from gcnkit.features.fields import field_operator, receptive_fields
from gcnkit.nn.conv_base import Conv, Linear, averaged, batched, glorot
from gcnkit.nn.convs import Sums
from gcnkit.nn.edge_lists import Edges, Weighted, propagate, structure, with_loops
from gcnkit.nn.relatives import attend

__all__ = ["GATConv", "GatedGraphConv", "NNConv", "PatchySAN"]


class GATConv(Conv):
    """x_i' = Σ_j α_ij x_j W, where α_i is a softmax over i's senders (Veličković et al. 2018)."""

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        heads: int = 1,
        concat: bool = True,
        negative_slope: float = 0.2,
        dropout: float = 0.0,
        add_self_loops: bool = True,
        edge_dim: int | None = None,
        fill_value: float | str = "mean",
        bias: bool = True,
        residual: bool = False,
        **options: Any,
    ) -> None:
        super().__init__(in_channels, out_channels, **options)
        one_of(("add", "sum"))("aggr", self.aggr)
        if isinstance(fill_value, str):
            one_of(("add", "sum", "mean"))("fill_value", fill_value)
        self.heads, self.concat, self.negative_slope = heads, concat, negative_slope
        self.dropout, self.add_self_loops, self.fill_value = dropout, add_self_loops, fill_value
        width = out_channels * (heads if concat else 1)
        self.lin = Linear(in_channels, heads * out_channels)
        self.att_src, self.att_dst = (
            nn.Parameter(torch.empty(1, heads, out_channels)) for _ in range(2)
        )
        self.lin_edge = None if edge_dim is None else Linear(edge_dim, heads * out_channels)
        self.att_edge = None if edge_dim is None else nn.Parameter(torch.empty_like(self.att_src))
        self.res = Linear(in_channels, width) if residual else None
        self._add_bias(width, bias)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        super().reset_parameters()
        for vectors in (self.att_src, self.att_dst, self.att_edge):
            if vectors is not None:
                glorot(vectors)

    def forward(
        self,
        x: Tensor,
        edge_index: Any,
        edge_attr: Tensor | None = None,
        size: tuple[int, int] | None = None,
        return_attention_weights: bool | None = None,
    ) -> Any:
        edges, loops = self._edges(x, edge_index), "replaced" if self.add_self_loops else "none"
        if x.dim() != 2 or size not in (None, (len(x), len(x))):
            raise InputError("GATConv takes one set of nodes, as (nodes, channels).")
        sent, edge_attr = batched(self.lin(x)), None if self.lin_edge is None else edge_attr
        if torch.compiler.is_compiling() or edge_attr is not None or return_attention_weights:
            shares = self._shares(edges, sent, edge_attr)
            out = propagate(Weighted(edges.index, shares, edges.n_nodes), sent)
        else:
            operator, order = structure(edges.index, edges.n_nodes, self).sorted(loops)

            def drop(shares: Tensor) -> Tensor:
                if not (self.training and self.dropout):
                    return shares
                return shares * F.dropout(torch.ones_like(shares), self.dropout).index_select(
                    1, order
                )

            vectors = self.att_dst.to(sent.dtype), self.att_src.to(sent.dtype)
            out = attend(operator, sent, vectors, self.negative_slope, drop)
        out = out if self.concat else out.unflatten(2, (self.heads, -1)).mean(2)
        out = self._finished(out if self.res is None else out + self.res(x), x)
        if not return_attention_weights:
            return out
        index = with_loops(edges.index, edges.n_nodes, loops)
        shares = shares[self._counts(edges)]
        return out, (index.flip(0) if edges.is_flipped else index, shares)

    def _counts(self, edges: Edges) -> Tensor:
        """Return a mask over the edges and added loops, without the listed loops that give way."""
        counts = (edges.index[0] != edges.index[1]) | (not self.add_self_loops)
        return F.pad(counts, (0, edges.n_nodes * self.add_self_loops), value=True)

    def _shares(self, edges: Edges, sent: Tensor, attributes: Tensor | None) -> Tensor:
        """The attention in PyTorch's own operations, which a compiler can follow."""
        index = with_loops(edges.index, edges.n_nodes, "added" if self.add_self_loops else "none")
        rows, counts = sent[0].unflatten(1, (self.heads, -1)), self._counts(edges)[:, None]
        scores = (rows * self.att_src).sum(2)[index[0]] + (rows * self.att_dst).sum(2)[index[1]]
        if attributes is not None and self.lin_edge is not None:
            attributes = attributes[:, None] if attributes.dim() == 1 else attributes
            if self.add_self_loops:
                attributes = torch.cat([attributes, self._of_loops(edges, attributes, counts)])
            scores = scores + (
                self.lin_edge(attributes).view(-1, *rows.shape[1:]) * self.att_edge
            ).sum(2)
        scores = F.leaky_relu(scores, self.negative_slope).masked_fill(~counts, -torch.inf)
        places, zeros = (
            index[1, :, None].expand_as(scores),
            scores.new_zeros(edges.n_nodes, self.heads),
        )
        tops = zeros.scatter_reduce(0, places, scores.detach(), "amax", include_self=False)
        weights = (scores - tops[index[1]]).exp()
        shares = weights / zeros.index_add(0, index[1], weights)[index[1]]
        return F.dropout(shares, self.dropout, self.training)

    def _of_loops(self, edges: Edges, attributes: Tensor, counts: Tensor) -> Tensor:
        if not isinstance(self.fill_value, str):
            return attributes.new_zeros(edges.n_nodes, attributes.shape[1]) + self.fill_value
        counts = counts[: len(attributes)].to(attributes.dtype)
        sums, sizes = (
            edges.sums(v, int(not edges.is_flipped)) for v in (attributes * counts, counts)
        )
        return sums / sizes.clamp(min=1) if self.fill_value == "mean" else sums

    def extra_repr(self) -> str:
        return f"{super().extra_repr()}, heads={self.heads}"


class GatedGraphConv(Conv):
    """h ← GRU(Σ_j e_ji h_j W_l, h) for each layer l, from x padded with zeros (Li et al. 2016)."""

    def __init__(
        self,
        out_channels: int,
        num_layers: int,
        aggr: str = "add",
        bias: bool = True,
        **options: Any,
    ) -> None:
        super().__init__(-1, out_channels, aggr=aggr, **options)
        self.num_layers = num_layers
        self.weight = nn.Parameter(torch.empty(num_layers, out_channels, out_channels))
        self.rnn = nn.GRUCell(out_channels, out_channels, bias)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        nn.init.uniform_(self.weight, -(self.out_channels**-0.5), self.out_channels**-0.5)
        super().reset_parameters()

    def forward(self, x: Tensor, edge_index: Any, edge_weight: Tensor | None = None) -> Tensor:
        edges = self._edges(x, edge_index, edge_weight)
        if x.dim() != 2 or x.shape[1] > self.out_channels:
            raise InputError(f"x must be (nodes, up to {self.out_channels}), not {tuple(x.shape)}.")
        matrix = edges.matrix(Sums(mean=self.aggr == "mean"), x, self)
        state = F.pad(x, (0, self.out_channels - x.shape[1]))
        for weight in self.weight:
            state = self.rnn(self._finished(propagate(matrix, batched(state @ weight)), x), state)
        return state

    def extra_repr(self) -> str:
        return f"{self.out_channels}, num_layers={self.num_layers}"


class NNConv(Conv):
    """x_i' = x_i W + Σ_j x_j nn(e_ji), where `nn` gives a matrix an edge (Gilmer et al. 2017).

    If `nn` ends in a `torch.nn.Linear`, those matrices are never formed.
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        nn: Callable[[Tensor], Tensor],
        aggr: str = "add",
        root_weight: bool = True,
        bias: bool = True,
        **options: Any,
    ) -> None:
        super().__init__(in_channels, out_channels, aggr=aggr, **options)
        self.nn = nn
        self.lin = Linear(in_channels, out_channels, by_input=True) if root_weight else None
        self._add_bias(out_channels, bias)
        self.reset_parameters()

    def forward(self, x: Tensor, edge_index: Any, edge_attr: Tensor) -> Tensor:
        edges = self._edges(x, edge_index)
        if x.dim() != 2 or len(edge_attr) != edges.index.shape[1]:
            raise InputError("NNConv takes x of (nodes, channels), and attributes for each edge.")
        shares = x.new_ones(len(edge_attr))
        shares = (averaged(shares, edges, shares) if self.aggr == "mean" else shares)[:, None]
        *inner, last = self.nn if type(self.nn) is nn.Sequential else [self.nn]
        shape = x.shape[1], self.out_channels
        if type(last) is nn.Linear and last.bias is not None:
            kinds = edge_attr
            for module in inner:
                kinds = module(kinds)
            kinds = F.pad(kinds, (0, 1), value=1) * shares
            matrices = torch.cat([last.weight, last.bias[:, None]], 1).view(*shape, -1)
            sent = batched(x @ matrices.mT.flatten(1))
            heard = propagate(Weighted(edges.index, kinds, edges.n_nodes), sent)
            out = heard.view(len(x), -1, self.out_channels).sum(1)
        else:
            messages = x[edges.index[0], None] @ self.nn(edge_attr).view(-1, *shape)
            out = edges.sums(messages[:, 0] * shares)
        return self._finished(out if self.lin is None else out + self.lin(x), x)


class PatchySAN(Conv):
    """One filter over `n_fields` ordered neighbourhoods of each graph (Niepert et al. 2016).

    It gives (graphs, n_fields, out_channels), for a `torch.nn.Conv1d` or a dense layer to read.
    """

    def __init__(
        self, in_channels: int, out_channels: int, n_fields: int, field_size: int = 10
    ) -> None:
        super().__init__(in_channels, out_channels)
        self.n_fields, self.field_size = (
            whole(1)("n_fields", n_fields),
            whole(1)("field_size", field_size),
        )
        self.lin = Linear(in_channels, field_size * out_channels)
        self._add_bias(out_channels, True)

    def forward(self, x: Tensor, edge_index: Any, batch: Tensor | None = None) -> Tensor:
        """`batch` holds each node's graph, in rising order."""
        edges, owners = self._edges(x, edge_index), np.zeros(len(x), np.int64)
        owners = owners if batch is None else batch.numpy(force=True)
        source, target = structure(edges.index, len(x), self).index.numpy(force=True)
        if (
            len(owners) != len(x)
            or (np.diff(owners) < 0).any()
            or (owners[source] != owners[target]).any()
        ):
            raise InputError(
                "`batch` must rise with the rows of x, and no edge may join two graphs."
            )
        links = sp.csr_array((source != target, (source, target)), (len(x), len(x)))
        sizes, alike = np.bincount(owners), np.zeros((len(x), 1), np.float32)
        starts, shape = np.append(0, sizes.cumsum()), (self.n_fields, self.field_size)
        fields = field_operator(receptive_fields(links + links.T, alike, starts, *shape), sizes)
        by_place = batched(self.lin(x)).view(1, -1, self.out_channels)
        out = propagate(fields, by_place).view(len(sizes), self.n_fields, -1)
        return out.to(x.dtype) + self.bias  # type: ignore[operator]
