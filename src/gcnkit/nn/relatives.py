"""The GCN's relatives, in which each edge has a message of its own: GAT, GGNN and MPNN."""

from collections.abc import Callable, Iterator

import torch
import torch.nn.functional as F
from torch import Tensor

from gcnkit.nn.architecture import Architecture
from gcnkit.nn.layers import Initializer, Layer, Linear
from gcnkit.nn.networks import Network, Shape
from gcnkit.sparse.autograd import dropout, linear, prefix
from gcnkit.sparse.dropout import Noise
from gcnkit.sparse.entries import attention, weighted
from gcnkit.sparse.operator import Operator
from gcnkit.sparse.plan import Hop
from gcnkit.sparse.rows import Activations, Rows

LEAK = 0.2


def attend(
    operator: Operator,
    sent: Tensor,
    vectors: tuple[Tensor, Tensor],
    leak: float,
    drop: Callable[[Tensor], Tensor],
) -> Tensor:
    """Return Σ_j α_ij h_j for each head, where α_i = softmax_j LeakyReLU(a · h_i + b · h_j).

    `sent` holds the heads' h side by side. a and b are the `vectors`, of (runs, heads, head width).
    """
    n_heads = vectors[0].shape[1]
    identity = torch.eye(n_heads, dtype=sent.dtype, device=sent.device)[:, None]
    # As block-diagonal matrices, a and b give every head's scores in one product.
    blocks = torch.cat([(v[..., None] * identity).flatten(1, 2) for v in vectors], 2)
    own, others = linear(sent, blocks).split(n_heads, 2)
    shares = attention(operator, prefix(own, operator.n_rows), others, leak)
    return weighted(operator, drop(shares), sent)


def typed_messages(operator: Operator, kinds: Tensor, sent: Tensor) -> Tensor:
    """Return Σ_j Σ_k kinds[i, j, k] · (h_j W_k), given the h W_k side by side in `sent`.

    This is Σ_j h_j A(e_ij) for any A(e) = Σ_k φ_k(e) W_k, without a matrix for each edge.
    """
    return torch.unflatten(weighted(operator, kinds, sent), 2, (kinds.shape[2], -1)).sum(2)


def gated_update(state: Tensor, from_message: Tensor, from_state: Tensor) -> Tensor:
    """Return a GRU's next state, given both affine maps in PyTorch's order: reset, keep, new."""
    sizes = [2 * state.shape[-1], state.shape[-1]]
    (gates, new), (own_gates, own_new) = from_message.split(sizes, -1), from_state.split(sizes, -1)
    reset, keep = (gates + own_gates).sigmoid_().chunk(2, -1)
    return torch.addcmul(new, reset, own_new).tanh_().lerp(state, keep)


class Attention(Layer):
    """A GAT layer, whose `n_out` columns are shared among the heads."""

    def __init__(self, n_in: int, n_out: int, init: Initializer, *, bias: bool, heads: int) -> None:
        super().__init__(n_in, n_out, init, bias=bias)
        self.weights.extend(init.glorot(heads, n_out // heads) for _ in range(2))

    def attend(self, x: Rows, operator: Operator, noise: Noise, rate: float) -> Tensor:
        weight, own, other = self._weights
        mask = noise.mask(rate, on=operator)
        out = attend(operator, x.project(weight), (own, other), LEAK, lambda a: dropout(a, mask))
        return out if self.bias is None else out.add_(self.bias)


class GAT(Network):
    """Each hidden layer joins `heads` attention heads; the last has one (Veličković et al. 2018).

    Attention takes the place of the edges' weights.
    """

    @classmethod
    def hops_taken(cls, settings: Architecture) -> int:
        return len(settings.hidden) + 1

    def _build(self, shape: Shape, init: Initializer) -> list[Layer]:
        heads = [self.settings.heads] * len(self.settings.hidden) + [1]
        self._attending = [
            Attention(*widths, init, bias=self.settings.bias, heads=n_heads)
            for widths, n_heads in zip(self._widths(shape), heads, strict=True)
        ]
        return list(self._attending)

    def _run(self, x: Rows, hops: Iterator[Hop], noise: Noise, embed: bool) -> Tensor:
        rate, (*inner, last) = self.settings.attention_dropout, self._attending
        for layer in inner:
            x = self._activate(layer.attend(x, next(hops)[0], noise, rate), noise)
        if embed and isinstance(x, Activations):
            return x.tensor
        return last.attend(x, next(hops)[0], noise, rate)


class GGNN(Network):
    """h ← GRU(h, Σ_j h_j A(e_ij)), `hops` times with the same weights (Li et al. 2016).

    A(e) has a matrix for each direction and each edge feature, such as a type, and one for all.
    A linear layer gives the first h, so that features may be wider than it.
    """

    @classmethod
    def uses_direction(cls, settings: Architecture) -> bool:
        return True

    @classmethod
    def uses_edge_features(cls, settings: Architecture) -> bool:
        return True

    def _build(self, shape: Shape, init: Initializer) -> list[Layer]:
        width, bias = self.settings.hidden[0], self.settings.bias
        n_sent = width * (1 + self._n_kinds(shape))
        return [
            Linear(shape.n_features, width, init, bias=bias),
            Layer(width, n_sent, init, bias=False, n_weights=shape.n_directions),
            *(Linear(width, 3 * width, init, bias=bias) for _ in range(2)),
            Linear(width, shape.n_outputs, init, bias=bias),
        ]

    def _n_kinds(self, shape: Shape) -> int:
        return shape.n_edge_features

    def _kinds(self, edges: Tensor) -> Tensor:
        return edges

    def _messages(self, state: Tensor, operator: Operator, weight: Tensor) -> Tensor:
        if not self.shape.n_edge_features:
            return Activations(state).convolve([operator], weight)
        values, edges = (
            operator.tensor(n, state.device)[None] for n in ("values", "edge_features")
        )
        kinds = values[:, :, None] * F.pad(self._kinds(edges), (1, 0), value=1)
        return typed_messages(operator, kinds, linear(state, weight))

    def _run(self, x: Rows, hops: Iterator[Hop], noise: Noise, embed: bool) -> Tensor:
        first, sending, of_message, of_state, output = self.layers[:5]
        state = first.forward(x)
        for hop in hops:
            message, *others = map(self._messages, [state] * len(hop), hop, sending.weights)
            message, state = sum(others, message), prefix(state, message.shape[1])
            maps = of_message.forward(Activations(message)), of_state.forward(Activations(state))
            state = gated_update(state, *maps)
        last = Activations(state).dropped(noise.mask(self.settings.dropout))
        return state if embed else output.forward(last)


class MPNN(GGNN):
    """A GGNN in which a small network turns an edge's features into A(e) (Gilmer et al. 2017)."""

    EDGE_WIDTH = 7

    def _build(self, shape: Shape, init: Initializer) -> list[Layer]:
        layers = super()._build(shape, init)
        if shape.n_edge_features:
            layers.append(Linear(shape.n_edge_features, self.EDGE_WIDTH, init, bias=True))
        return layers

    def _n_kinds(self, shape: Shape) -> int:
        return self.EDGE_WIDTH if shape.n_edge_features else 0

    def _kinds(self, edges: Tensor) -> Tensor:
        return self.layers[-1].forward(Activations(edges)).relu()
