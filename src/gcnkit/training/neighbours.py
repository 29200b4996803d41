"""Losses through which the graph teaches a network that does not propagate.

They draw their pairs into tensors that a recorded step goes on reading.
"""

from collections.abc import Sequence

import numpy as np
import scipy.sparse as sp
import torch
import torch.nn.functional as F
from torch import Tensor

from gcnkit.sparse.autograd import propagate
from gcnkit.sparse.operator import Operator
from gcnkit.training.schedule import Schedule
from gcnkit.training.views import Labelled

_WINDOW, _RIVALS = 10, 16
_LABEL_SHARE = 0.01


def _rows(x: Tensor, rows: Tensor) -> Tensor:
    """Return each run's own choice of rows, numbered as in `_offsets`."""
    return x.flatten(0, 1).index_select(0, rows.flatten()).view(*rows.shape, -1)


def _offsets(n_runs: int, n_nodes: int) -> range:
    return range(0, n_runs * n_nodes, n_nodes)


class Smoothness:
    """The mean of |f_i - f_j|² over the edges (ManiReg: Belkin et al. 2006).

    A `margin` adds max(0, margin - |f_i - f_j|)² over random pairs (SemiEmb: Weston et al. 2012).
    """

    def __init__(
        self, links: sp.csr_array, schedule: Schedule, seeds: Sequence[int], device: torch.device
    ) -> None:
        degrees = links.sum(axis=1, dtype=np.float64)
        laplacian = (sp.diags_array(degrees) - links) * (2 / (degrees.sum() or 1))
        self._laplacian = Operator.from_scipy(laplacian.astype(np.float32).tocsr(), len(degrees))
        self._schedule, self.generators = schedule, [np.random.default_rng([s, 1]) for s in seeds]
        self._strangers = torch.empty(len(seeds), len(degrees), dtype=torch.int64, device=device)

    def draw(self) -> None:
        n_runs, n_nodes = self._strangers.shape
        for run, offset in enumerate(_offsets(n_runs if self._schedule.margin else 0, n_nodes)):
            strangers = offset + self.generators[run].integers(n_nodes, size=n_nodes)
            self._strangers[run] = torch.from_numpy(strangers)

    def loss(self, outputs: Tensor) -> Tensor:
        total = (outputs * propagate(self._laplacian, outputs)).sum((1, 2))
        if self._schedule.margin:
            gaps = outputs - _rows(outputs, self._strangers)
            distances = (gaps.square().sum(2) + 1e-8).sqrt()
            total = total + (self._schedule.margin - distances).relu().square().mean(1)
        return self._schedule.smoothness * total


class Context:
    """An embedding e predicts its context c by softmax(w_c · e) (Planetoid: Yang et al. 2016).

    The true context is the mean over short walks, taken exactly, and its rivals are a random few.
    Each labelled node also meets another, which is a true context if their labels agree.
    """

    def __init__(
        self,
        links: sp.csr_array,
        schedule: Schedule,
        seeds: Sequence[int],
        train: Labelled,
        embeddings: Tensor,
    ) -> None:
        n_runs, n_nodes = len(seeds), links.shape[0]
        steps = sp.diags_array(1 / links.sum(axis=1, dtype=np.float64).clip(1e-30)) @ links
        self._step = Operator.from_scipy(steps.astype(np.float32), n_nodes)
        self._weight, self._shrinkage, self._train = schedule.context, schedule.shrinkage, train
        self.generators = [np.random.default_rng([seed, 2]) for seed in seeds]
        self.vectors = torch.zeros_like(embeddings, requires_grad=True)
        self._labelled = torch.as_tensor(train.nodes, device=embeddings.device)
        self._rivals = self._labelled.new_empty(n_runs, _RIVALS)
        self._mates = self._labelled.new_empty(n_runs, len(train.nodes))
        self._signs = embeddings.new_empty(self._mates.shape)

    def draw(self) -> None:
        (n_runs, n_nodes, _), (labelled, truth) = self.vectors.shape, self._train
        for run, offset in enumerate(_offsets(n_runs, n_nodes)):
            rivals = self.generators[run].integers(n_nodes, size=_RIVALS)
            mates = self.generators[run].permutation(len(labelled))
            agree = (truth[mates] == truth).reshape(len(truth), -1).all(1)
            drawn = offset + rivals, offset + labelled[mates], 2 * agree - 1
            self._rivals[run], self._mates[run], self._signs[run] = map(torch.from_numpy, drawn)

    def loss(self, embeddings: Tensor) -> Tensor:
        near = self.vectors
        for _ in range(_WINDOW - 1):
            near = propagate(self._step, near, base=self.vectors)
        near = propagate(self._step, near, scale=1 / _WINDOW)
        rivals = embeddings @ _rows(self.vectors, self._rivals).mT
        by_graph = F.softplus(rivals.logsumexp(2) - (embeddings * near).sum(2))
        # Small vectors keep only the coarse structure, which is all that a few labels can use.
        sizes = (embeddings.square() + self.vectors.square()).sum(2)
        by_graph = by_graph + self._shrinkage * sizes
        labelled = embeddings.index_select(1, self._labelled)
        scores = (labelled * _rows(self.vectors, self._mates)).sum(2)
        by_label = F.softplus(-self._signs * scores)
        return self._weight * (by_graph.sum(1) + _LABEL_SHARE * by_label.sum(1)) / by_graph.shape[1]
