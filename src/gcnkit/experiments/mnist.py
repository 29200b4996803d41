"""Defferrard et al. (2016), Tables 1 and 3: MNIST as signals on the graph of its pixels."""

from collections.abc import Sequence
from dataclasses import asdict
from functools import cache, partial
from typing import Any

import pandas as pd
import torch.nn.functional as F
from matplotlib.figure import Figure
from torch import Tensor

from gcnkit import datasets
from gcnkit.estimators import SignalClassifier
from gcnkit.estimators.signals.recipes import PRESETS, SignalRecipe
from gcnkit.experiments.study import Cell, Record, Request, Study, summary
from gcnkit.nn.layers import Initializer, Layer
from gcnkit.nn.networks import Network, Shape
from gcnkit.nn.signals import SignalNetwork
from gcnkit.nn.whole_graphs import dense_layers
from gcnkit.sparse.dropout import Noise
from gcnkit.sparse.plan import Hop
from gcnkit.sparse.rows import Activations, Rows

SIDE = 28
_EPOCHS, _KERNEL, _QUICK_IMAGES = 20, 5, 2000
_TRAINING: dict[str, Any] = {
    "optimizer": "momentum", "learning_rate": 0.02, "rate_decay": 0.95, "batch_size": 100,
    "scaling": "none",
}  # fmt: skip
_SMALL = {"hidden": 10, "hops": 19, "pool_size": 1, "dense": (), "weight_decay": 0}
_LARGE = {
    "hidden": (32, 64), "hops": 24, "pool_size": 4, "dense": 512, "dropout": 0.5,
    "weight_decay": 5e-4,
}  # fmt: skip
_NETWORKS: dict[str, tuple[dict[str, Any], dict[str, float]]] = {
    "GC10": (_SMALL, {"chebyshev": 97.48, "spline": 97.26, "non_parametric": 95.75}),
    "GC32-P4-GC64-P4-FC512": (
        _LARGE,
        {"chebyshev": 99.14, "spline": 97.15, "non_parametric": 96.28, "cnn": 99.33},
    ),
}


class _CNN(SignalNetwork):
    """The same layers with 5 x 5 filters and 2 x 2 pooling, which know that pixels form a grid."""

    def _build(self, shape: Shape, init: Initializer) -> list[Layer]:
        first, second = self.settings.hidden
        widths = (_KERNEL**2, first), (_KERNEL**2 * first, second)
        filters = [Layer(*pair, init, bias=True) for pair in widths]
        return [*filters, *dense_layers(second * (SIDE // 4) ** 2, self, init)]

    def forward(self, x: Rows, hops: Sequence[Hop], noise: Noise, embed: bool = False) -> Tensor:
        assert isinstance(x, Activations)
        images = x.tensor.view(SIDE, SIDE, -1, 1).permute(2, 0, 1, 3).contiguous().movedim(3, 1)
        for layer in self.layers[:2]:
            assert layer.bias is not None
            kernels = (
                layer.weights[0].view(_KERNEL, _KERNEL, images.shape[1], -1).permute(3, 2, 0, 1)
            )
            images = F.conv2d(images, kernels, layer.bias.view(-1), padding=_KERNEL // 2)
            images = F.max_pool2d(images, 2).relu()
        return self._stack(Activations(images.flatten(1)[None]), self.outer_layers, noise, embed)


class _CNNRecipe(SignalRecipe):
    @property
    def kind(self) -> type[Network]:
        return _CNN


_CNNRecipe.define(_CNNRecipe(**asdict(PRESETS["chebnet"])))


class _CNNClassifier(SignalClassifier):
    recipes = _CNNRecipe


_images = cache(datasets.mnist)


def _train(request: Request, settings: dict[str, Any], filters: str, runs: int) -> Record:
    images, epochs = (
        _images(str(request.data) if request.data else None),
        request.epochs or (1 if request.quick else _EPOCHS),
    )
    train = images.train[: _QUICK_IMAGES if request.quick else None]
    make = _CNNClassifier if filters == "cnn" else partial(SignalClassifier, filter=filters)
    scores = []
    for run in range(runs):
        model = make(
            datasets.pixel_graph(), "chebnet", **_TRAINING | settings, epochs=epochs,
            random_state=run, device=request.device,
        )  # fmt: skip
        model.fit(
            images.signals, images.y, train, progress=request.progress,
            checkpoints=request.out / "checkpoints",
        )  # fmt: skip
        test = images.test[: len(train) // 6]
        scores.append(model.score(images.signals[test], images.y[test]))
    return summary(scores) | {"epochs": epochs, "note": f"{epochs} epochs of {len(train):,} images"}


def study(request: Request) -> Study:
    request.graphs(["mnist"])
    cells = [
        Cell(
            "mnist",
            f"{name} {filters}",
            published,
            request.n_runs(1, 1),
            partial(_train, request, settings, filters),
        )
        for name, (settings, figures) in _NETWORKS.items()
        for filters, published in figures.items()
    ]
    return Study(cells, _draw)


def _draw(results: pd.DataFrame, figure: Figure) -> None:
    figure.set_size_inches(7, 0.4 * len(results) + 1.2)
    panel = figure.subplots()
    panel.scatter(results.published, results.model, marker="|", s=200, c="grey", label="published")
    panel.scatter(results["mean"], results.model, label="gcnkit")
    panel.set(xlabel="test accuracy (%)")
    panel.invert_yaxis()
    panel.legend(frameon=False)
