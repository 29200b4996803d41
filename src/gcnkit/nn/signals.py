"""ChebNet and the spectral CNNs, for many signals on one graph (Defferrard et al. 2016).

Between layers a batch is (channels, nodes, samples). A channel's sparse product is then as wide as
the batch, and all the Chebyshev terms meet the weights in a single dense product.
"""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import scipy
import torch
from torch import Tensor

from gcnkit.arrays import Array
from gcnkit.nn.architecture import Architecture
from gcnkit.nn.layers import Initializer, Layer
from gcnkit.nn.networks import Network, Shape
from gcnkit.nn.readouts import POOLINGS
from gcnkit.nn.whole_graphs import dense_layers
from gcnkit.sparse.autograd import linear
from gcnkit.sparse.dropout import Noise
from gcnkit.sparse.operator import Operator
from gcnkit.sparse.plan import Hop
from gcnkit.sparse.rows import Activations, Rows
from gcnkit.spectral.recurrence import chebyshev_terms

FILTERS = ("chebyshev", "spline", "non_parametric")


def spline_basis(eigenvalues: Array, size: int) -> Array:
    """Return `size` cubic B-splines at the eigenvalues, on even knots clamped at both ends."""
    degree, end = min(3, size - 1), max(eigenvalues.max(), 1e-9)
    knots = np.pad(np.linspace(0, end, size - degree + 1), degree, mode="edge")
    return np.asarray(
        scipy.interpolate.BSpline.design_matrix(eigenvalues.clip(0, end), knots, degree).toarray()
    )


def _spectrum(laplacian: Operator, n_terms: int, device: torch.device) -> list[Tensor]:
    """Return U and the spline basis of the Laplacian L = I + `laplacian`."""
    if (key := ("spectrum", n_terms, device)) not in laplacian.memo:
        values, vectors = np.linalg.eigh(laplacian.to_scipy().toarray().astype(np.float64))
        parts = vectors, spline_basis(values + 1, n_terms)
        laplacian.memo[key] = [torch.tensor(p[None], device=device).float() for p in parts]
    return list(laplacian.memo[key])


class SignalNetwork(Network):
    """A filter and a pooling for each `hidden` width, then the `dense` layers. It holds one run."""

    @classmethod
    def hops_taken(cls, settings: Architecture) -> int:
        return len(settings.hidden)

    @property
    def outer_layers(self) -> Sequence[Layer]:
        return self.layers[self.n_hops :]

    def _build(self, shape: Shape, init: Initializer) -> list[Layer]:
        settings, channels = self.settings, [shape.n_features, *self.settings.hidden]
        filters = []
        for (n_in, n_out), n_nodes in zip(pairwise(channels), shape.sizes, strict=False):
            n_terms = n_nodes if settings.filter == "non_parametric" else settings.hops + 1
            filters.append(layer := Layer(n_terms * n_in, n_out, init, bias=True))
            if settings.filter != "chebyshev":  # each frequency meets a few terms, not all of them
                layer.weights[0].detach().mul_(((n_terms * n_in + n_out) / (n_in + n_out)) ** 0.5)
        return [*filters, *dense_layers(channels[-1] * shape.sizes[-1], self, init)]

    def forward(self, x: Rows, hops: Sequence[Hop], noise: Noise, embed: bool = False) -> Tensor:
        assert isinstance(x, Activations)
        out, settings = x.tensor, self.settings
        # Under a rising activation an extreme stays one, so it can be picked first, for less work.
        pools_first = settings.pooling != "mean" and settings.activation != "gelu"
        for layer, (laplacian, *clusters) in zip(self.layers, hops, strict=False):
            assert layer.bias is not None
            out = self._filter(laplacian, out, layer.weights[0])
            if clusters and pools_first:
                out = POOLINGS[settings.pooling](clusters[0], out)
            out = self._activate(out + layer.bias.view(-1, 1, 1), noise, 0).tensor
            if clusters and not pools_first:
                out = POOLINGS[settings.pooling](clusters[0], out)
        rows = Activations(out.view(1, -1, out.shape[2]).mT)
        return self._stack(rows, self.outer_layers, noise, embed)

    def _filter(self, laplacian: Operator, x: Tensor, weight: Tensor) -> Tensor:
        """Return y_o = Σ_i g_io(L) x_i. The weights are (1, terms · channels in, channels out)."""
        (n_in, n_nodes, n_samples), settings = x.shape, self.settings
        if settings.filter == "chebyshev":
            terms = chebyshev_terms(laplacian, x, settings.hops).view(1, -1, n_nodes * n_samples)
            return linear(weight.mT, terms).view(-1, n_nodes, n_samples)
        vectors, splines = _spectrum(laplacian, settings.hops + 1, x.device)
        if settings.filter == "spline":
            weight = linear(splines, weight.view(1, settings.hops + 1, -1))
        by_frequency = linear(vectors.mT, x.transpose(0, 1).reshape(1, n_nodes, -1))
        gains = weight.view(n_nodes, n_in, -1).mT
        filtered = linear(gains, by_frequency.view(n_nodes, n_in, n_samples))
        out = linear(vectors, filtered.view(1, n_nodes, -1))
        return out.view(n_nodes, -1, n_samples).transpose(0, 1).contiguous()
