"""Propagation rules, and the spectrum that they come from."""

from gcnkit.spectral.clustering import spectral_clustering, spectral_embedding
from gcnkit.spectral.coarsening import Coarsening, coarsen
from gcnkit.spectral.filters import (
    chebyshev_coefficients,
    chebyshev_filter,
    plot_response,
    propagate,
    spectral_filter,
)
from gcnkit.spectral.fourier import fourier_basis, fourier_transform, inverse_fourier_transform
from gcnkit.spectral.laplacians import laplacian, largest_eigenvalue
from gcnkit.spectral.rules import RULES

__all__ = [
    "RULES",
    "Coarsening",
    "chebyshev_coefficients",
    "chebyshev_filter",
    "coarsen",
    "fourier_basis",
    "fourier_transform",
    "inverse_fourier_transform",
    "laplacian",
    "largest_eigenvalue",
    "plot_response",
    "propagate",
    "spectral_clustering",
    "spectral_embedding",
    "spectral_filter",
]
