"""The geometry of the report's charts. The template draws them as SVG.

So every name is set by the browser, in any script, and nothing has to be rasterised.
"""

import colorsys
from typing import NamedTuple

import numpy as np
import pandas as pd

from gcnkit.arrays import Array

WIDTH, HEIGHT = 560, 300
_PALETTE = (
    "#2f6fb3", "#e08a1e", "#2e9e6b", "#cf4446", "#8762b8", "#8c5e45", "#d86fb0", "#55b7c9",
    "#a5a52a", "#33415c",
)  # fmt: skip
_MOST_POINTS_ON_A_CURVE, _MOST_WIDTH = 300, 256
_LAYOUT_NEIGHBOURS, _LAYOUT_STEPS, _REPELLERS = 8, 200, 5


class Axis(NamedTuple):
    """A range of values, and the pixels that it covers."""

    low: float
    high: float
    start: float
    end: float

    def place(self, values: Array | float) -> Array:
        shares = (np.asarray(values) - self.low) / ((self.high - self.low) or 1)
        return np.asarray(np.round(self.start + shares * (self.end - self.start), 1))

    @property
    def ticks(self) -> list[tuple[str, float]]:
        rough = ((self.high - self.low) or 1) / 6
        power = 10 ** np.floor(np.log10(rough))
        step = next(size * power for size in (1, 2, 5, 10) if size * power >= rough)
        values = np.arange(np.ceil(self.low / step), np.floor(self.high / step) + 1) * step + 0.0
        return [(f"{value:,.6g}", float(self.place(value))) for value in values]


def axes(x: Array, y: Array) -> tuple[Axis, Axis]:
    return (
        Axis(float(np.min(x)), float(np.max(x)), 56, WIDTH - 16),
        Axis(float(np.min(y)), float(np.max(y)), HEIGHT - 40, 10),
    )


def colour(index: int) -> str:
    if index < len(_PALETTE):
        return _PALETTE[index]
    return _hex(index * 0.618 % 1, 0.35 + 0.12 * (index % 3))


def shade(share: float) -> str:
    """Return a colour from blue (0) to red (1)."""
    return _hex(0.64 * (1 - share), 0.46)


def _hex(hue: float, lightness: float) -> str:
    return "#" + bytes(round(255 * c) for c in colorsys.hls_to_rgb(hue, lightness, 0.65)).hex()


def learning_curves(history: pd.DataFrame) -> tuple[Axis, Axis, dict[str, str]] | None:
    """Return axes and, for each loss, the points of its mean over the runs."""
    means = history.groupby("epoch")[["train_loss", "val_loss"]].mean().astype(float)
    curves = {name: line[np.isfinite(line)] for name, line in means.items()}
    curves = {name: line for name, line in curves.items() if len(line) > 1}
    if not curves:
        return None
    x, y = axes(means.index.to_numpy(), np.append(np.concatenate(list(curves.values())), 0))
    points = {}
    for name, line in curves.items():
        line = line.iloc[:: max(1, len(line) // _MOST_POINTS_ON_A_CURVE)]
        pairs = zip(x.place(line.index.to_numpy()), y.place(line.to_numpy()), strict=True)
        points[name] = " ".join(f"{a},{b}" for a, b in pairs)
    return x, y, points


def layout(vectors: Array) -> Array:
    """Return a 2-D place for each vector, such that near vectors stay near.

    Principal components give the start; then neighbours attract and random pairs repel, as in
    UMAP. For a few thousand points that is some twenty times faster than t-SNE.
    """
    centred = (vectors - vectors.mean(0)).astype(np.float32)
    centred /= centred.std() or 1
    if centred.shape[1] > _MOST_WIDTH:
        centred = centred @ np.random.default_rng(0).normal(
            size=(centred.shape[1], _MOST_WIDTH)
        ).astype("f4")
    directions = np.linalg.eigh(centred.T @ centred)[1][:, ::-1][:, :2]
    start = np.pad(centred @ directions, ((0, 0), (0, 2 - directions.shape[1])))
    generator, n_points = np.random.default_rng(0), len(vectors)
    # An outlier would shrink the rest.
    start = start.clip(*np.quantile(start, [0.01, 0.99], axis=0))
    start = start / (start.std() or 1) * 4 + generator.normal(0, 0.01, start.shape)
    places = (start @ [1, 1j]).astype(np.complex64)
    if n_points > 2 * _LAYOUT_NEIGHBOURS:
        distances = np.square(centred).sum(1) - 2 * centred @ centred.T
        near = distances.argpartition(_LAYOUT_NEIGHBOURS, axis=1)[:, : _LAYOUT_NEIGHBOURS + 1].T
        for rate in np.linspace(1, 0, _LAYOUT_STEPS):
            pull = places[near] - places
            push = places - places[generator.integers(n_points, size=(_REPELLERS, n_points))]
            gaps = np.abs(push) ** 2
            force = (pull / (1 + np.abs(pull) ** 2)).mean(0)
            places += rate * (force + (push / ((0.05 + gaps) * (1 + gaps))).sum(0))
    return np.column_stack([places.real, places.imag])
