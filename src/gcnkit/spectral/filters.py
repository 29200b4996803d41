"""Filtering a signal: exactly, by Chebyshev polynomials, or by one step of a propagation rule."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np
from numpy.polynomial import chebyshev

from gcnkit.arrays import Array
from gcnkit.checks import amount, positive, whole
from gcnkit.errors import InputError
from gcnkit.graph import Graph
from gcnkit.sparse.plan import Propagation
from gcnkit.spectral.fourier import fourier_basis
from gcnkit.spectral.laplacians import rescaled_laplacian, spectrum_end
from gcnkit.spectral.rules import RULES, Tuning, propagation
from gcnkit.spectral.signals import as_signal

Response: TypeAlias = Callable[[Array], Any]
"""A filter's gain g(λ) at each of an array of eigenvalues."""

MOST_ORDER = 2000
_LEAST_SAMPLES = 256


def _gains(response: Response, eigenvalues: Array) -> Array:
    gains = np.broadcast_to(np.asarray(response(eigenvalues), np.float64), eigenvalues.shape)
    if not (finite := np.isfinite(gains)).all():
        raise InputError(f"The filter's response is not finite at λ = {eigenvalues[~finite][0]:g}.")
    return gains


def spectral_filter(graph: Graph, x: Any, response: Response, kind: str = "symmetric") -> Array:
    """Return U g(Λ) Uᵀ x exactly, where g is `response`."""
    (rows, shape), (values, vectors) = as_signal(graph, x), fourier_basis(graph, kind)
    spectrum = _gains(response, values)[:, None] * (vectors.T @ rows)
    return np.asarray(vectors @ spectrum, rows.dtype).reshape(shape)


def chebyshev_coefficients(response: Response, order: int, lambda_max: float = 2.0) -> Array:
    """Return θ_0 to θ_order, such that g(λ) ≈ Σ θ_k T_k(2λ / λmax - 1) from 0 to λmax."""
    half, order = positive("lambda_max", lambda_max) / 2, _checked_order(order)
    # A projection from many points comes nearer to the best polynomial than interpolation does.
    points = chebyshev.chebpts1(max(2 * order, _LEAST_SAMPLES))
    series = _gains(response, half * (points + 1)) @ chebyshev.chebvander(points, order)
    return np.asarray(series * np.where(np.arange(order + 1), 2, 1) / len(points))


def _checked_order(order: int) -> int:
    if whole(0)("order", order) > MOST_ORDER:
        raise InputError(f"`order` is limited to {MOST_ORDER:,}, not {order:,}.")
    return order


def chebyshev_filter(
    graph: Graph,
    x: Any,
    response: Response | Sequence[float] | Array,
    order: int = 30,
    kind: str = "symmetric",
    lambda_max: float | str = "exact",
) -> Array:
    """Return Σ θ_k T_k(L̃) x, which reaches `order` hops at the cost of as many sparse products.

    `response` is a function of the eigenvalues to approximate, or the coefficients θ themselves.
    """
    if callable(response):
        response = chebyshev_coefficients(response, order, spectrum_end(graph, kind, lambda_max))
    coefficients = np.asarray(response, np.float64)
    if coefficients.ndim != 1 or not coefficients.size or not np.isfinite(coefficients).all():
        raise InputError("A filter is a function of the eigenvalues, or a list of coefficients.")
    rows, shape = as_signal(graph, x)
    return _series(rescaled_laplacian(graph, kind, lambda_max), rows, coefficients).reshape(shape)


def _series(matrix: Propagation, rows: Array, coefficients: Array) -> Array:
    import torch

    from gcnkit.spectral.recurrence import chebyshev_sum

    hops = [replace(matrix, dtype=rows.dtype).whole] * (len(coefficients) - 1)
    factors = coefficients.tolist()
    with torch.no_grad():
        total = chebyshev_sum(hops, lambda k, _: torch.from_numpy(factors[k] * rows[None]))
    return total[0].numpy()


def propagate(
    graph: Graph,
    x: Any,
    rule: str = "renormalized",
    *,
    loop_weight: float = 1.0,
    order: int = 1,
    lambda_max: float | str = "exact",
) -> Array:
    """Return one step of propagation of x, which has a value or a row for each node.

    `loop_weight` is the λ of A + λI. The "chebyshev" rule gives T_order(2L / lambda_max - I) x.
    The result has x's shape. It is float32 if x is, and float64 otherwise.

    >>> graph = Graph.from_edges(["a", "b"], ["b", "c"])
    >>> propagate(graph, [1, 2, 3]).round(4)
    array([1.3165, 2.2997, 2.3165])
    """
    rows, shape = as_signal(graph, x)
    matrix = propagation(graph, rule, Tuning(amount("loop_weight", loop_weight), lambda_max))
    if order != 1:
        if rule != "chebyshev":
            raise InputError(f"Only the 'chebyshev' rule has an `order`, and this is {rule!r}.")
        return _series(matrix, rows, np.eye(1, _checked_order(order) + 1, order)[0]).reshape(shape)
    operator = replace(matrix, dtype=rows.dtype).whole
    return operator.apply(rows[None], base=rows[None] if RULES[rule].own else None).reshape(shape)


def plot_response(
    response: Response, orders: Sequence[int] = (), lambda_max: float = 2.0, ax: Any = None
) -> Any:
    """Draw g(λ) and its Chebyshev approximations of these orders. Return the Matplotlib axes."""
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.subplots(figsize=(6, 3.4), layout="constrained")[1]
    eigenvalues = np.linspace(0, positive("lambda_max", lambda_max), 400)
    ax.plot(eigenvalues, _gains(response, eigenvalues), color="black", linewidth=2, label="exact")
    for order in orders:
        series = chebyshev_coefficients(response, order, lambda_max)
        gains = chebyshev.chebval(2 * eigenvalues / lambda_max - 1, series)
        ax.plot(eigenvalues, gains, linewidth=1.2, label=f"order {order}")
    ax.set(xlabel="eigenvalue λ", ylabel="gain g(λ)")
    ax.legend(frameon=False)
    return ax
