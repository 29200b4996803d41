"""Appendix A: Zachary's karate club in the plane, untrained and learning from four labels."""

from functools import partial

import networkx as nx
import numpy as np
import pandas as pd
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from gcnkit.estimators.nodes.recipes import PRESETS
from gcnkit.experiments.study import Cell, Record, Request, Study, summary
from gcnkit.graph import Graph
from gcnkit.nn.architecture import Architecture
from gcnkit.nn.layers import Initializer, Layer, Linear
from gcnkit.nn.networks import GCN, Shape
from gcnkit.sparse.workers import serial_libraries
from gcnkit.spectral.rules import propagation
from gcnkit.training.full_batch import FullBatch
from gcnkit.training.loop import Trainer
from gcnkit.training.objectives import CrossEntropy
from gcnkit.training.views import Inputs, Labelled

# The four communities of modularity clustering, as PyTorch Geometric lists them.
_CLASSES = np.array(list("1111333101311100310101002200200200"), np.int64)
_LABELLED = np.unique(_CLASSES, return_index=True)[1]
_STEPS = (0, 25, 50, 75, 100, 200, 300)


class _Plane(GCN):
    """Graph convolutions down to two numbers a node, then a softmax layer that sees only those."""

    @classmethod
    def hops_taken(cls, settings: Architecture) -> int:
        return len(settings.hidden)

    def _build(self, shape: Shape, init: Initializer) -> list[Layer]:
        return [*super()._build(shape, init)[:-1], Linear(2, shape.n_outputs, init, bias=True)]


def _club() -> Graph:
    return Graph.from_networkx(nx.karate_club_graph(), weight=None)


def _snapshot(steps: int, runs: int) -> Record:
    """Score the plane: the share of the other 30 nodes whose nearest labelled one is their own."""
    recipe = PRESETS["gcn"].changed(
        hidden=(4, 4, 2), activation="tanh", dropout=0, input_dropout=0, weight_decay=0, epochs=300
    )
    inputs = Inputs([propagation(_club(), "renormalized")], np.eye(len(_CLASSES), dtype=np.float32))
    network, known = (
        _Plane(recipe, Shape(len(_CLASSES), 4), range(runs)),
        Labelled(_LABELLED, _CLASSES[_LABELLED]),
    )
    with serial_libraries():
        course = FullBatch(network, recipe, CrossEntropy(), inputs, known, None, range(runs))
        Trainer(network, recipe, course, range(runs)).advance(steps)
        places = inputs.view(network.n_hops).run(network, embed=True).detach().numpy()
    distances = np.linalg.norm(places[:, :, None] - places[:, None, _LABELLED], axis=3)
    right = np.delete(distances.argmin(2) == _CLASSES, _LABELLED, axis=1)
    return summary(right.mean(1)) | {"places": places[0].tolist()}


def study(request: Request) -> Study:
    request.graphs(["karate"])
    runs = request.n_runs(100, 10)
    cells = [
        Cell(
            "karate",
            f"step {steps}" if steps else "untrained",
            None,
            runs,
            partial(_snapshot, steps),
        )
        for steps in _STEPS
    ]
    return Study(cells, _draw)


def _draw(results: pd.DataFrame, figure: Figure) -> None:
    figure.set_size_inches(10, 5)
    edges, panels = np.transpose(_club().adjacency.nonzero()), figure.subplots(2, 4).ravel()
    colours = [f"C{label}" for label in _CLASSES]
    for panel, row in zip(panels, results.itertuples(), strict=False):
        places = np.array(row.places)
        panel.add_collection(
            LineCollection(list(places[edges]), colors="0.8", linewidths=0.5, zorder=0)
        )
        panel.scatter(*places.T, c=colours, s=24)
        panel.scatter(*places[_LABELLED].T, s=90, facecolors="none", edgecolors="black")
        panel.set(title=row.model, xticks=[], yticks=[])
    panels[-1].axis("off")
    panels[-1].text(0.05, 0.5, "Colours are communities.\nRings mark the four labels.")
