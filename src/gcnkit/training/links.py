"""Learning vectors whose dot products tell edges from non-edges (Kipf & Welling 2016)."""

from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
import torch
import torch.nn.functional as F
from torch import Tensor

from gcnkit.arrays import Array
from gcnkit.graph.pairs import Universe
from gcnkit.nn.networks import Network
from gcnkit.sparse.autograd import Function
from gcnkit.sparse.dropout import Clock, Noise
from gcnkit.sparse.entries import pair_dots
from gcnkit.training.course import Course, Lesson
from gcnkit.training.objectives import BinaryCrossEntropy
from gcnkit.training.schedule import Schedule
from gcnkit.training.views import Labelled, View

_BLOCK_PAIRS = 1 << 18
# On a small graph more non-edges cost little, and their noise would cost a point of AUC.
_FEWEST_DRAWN = 30_000
_MOST_LOG_SPREAD = 10.0


class Ranking(BinaryCrossEntropy):
    def error(self, outputs: Tensor, truth: Tensor) -> Tensor:
        """Return 1 - AUC. A tie goes against the edge, since edges come first."""
        ranked = truth[:, 0][outputs[:, :, 0].argsort(stable=True)]
        n_edges = truth.sum()
        return (ranked.cumsum(1) * (1 - ranked)).sum(1) / (n_edges * (len(truth) - n_edges))


class Puzzle(NamedTuple):
    """A view of the whole graph, and the edges to predict from it."""

    view: View
    edges: Array


class Reconstruction(Course):
    """Epochs take the `puzzles` in turn. The graph's `links` are never drawn as non-edges."""

    objective = Ranking()
    repeats = True

    def __init__(
        self,
        network: Network,
        schedule: Schedule,
        links: sp.csr_array,
        universe: Universe,
        whole: View,
        puzzles: Sequence[Puzzle],
        val: Labelled | None,
        seeds: Sequence[int],
    ) -> None:
        self._links, self._universe, self._whole, device = links, universe, whole, network.device
        self._is_sampled, self._is_variational = (
            schedule.negatives == "sampled",
            schedule.variational,
        )
        self._has_loops = not schedule.masking and not universe.is_bipartite
        self.generators = [np.random.default_rng([seeds[0], 3])]
        self._pairs, self._lessons = list[tuple[Array, Tensor]](), list[Lesson]()
        for view, edges in puzzles:
            n_edges = edges.shape[1]
            n_drawn = max(2 * n_edges, min(8 * n_edges, _FEWEST_DRAWN)) * self._is_sampled
            pairs = torch.as_tensor(np.pad(edges, ((0, 0), (0, n_drawn))), device=device)
            self._pairs.append((np.empty((2, n_drawn), np.int32), pairs := pairs.contiguous()))
            self._lessons.append(partial(self._losses, view, pairs, n_edges))
        shape = len(seeds), links.shape[0], network.shape.n_outputs // 2 * self._is_variational
        self._noise = torch.empty(shape, dtype=torch.float32, device=device)
        self._ends = [torch.as_tensor(nodes, device=device) for nodes in universe]
        if val is not None:
            self._val_pairs = torch.as_tensor(np.ascontiguousarray(val.nodes.T), device=device)
            self.val_truth = torch.as_tensor(val.truth, device=device)

    def n_outputs(self, network: Network) -> int:
        return 1

    def lessons(self, epoch: int) -> Iterable[Lesson]:
        (generator,), turn = self.generators, epoch % len(self._lessons)
        if self._is_sampled:
            drawn, pairs = self._pairs[turn]
            self._universe.draw(self._links, generator, drawn)
            pairs[:, -drawn.shape[1] :].copy_(torch.from_numpy(drawn))
        if self._is_variational:
            self._noise[:] = torch.from_numpy(
                generator.standard_normal(self._noise.shape, np.float32)
            )
        return (self._lessons[turn],)

    def _losses(
        self, view: View, pairs: Tensor, n_edges: int, network: Network, clock: Clock
    ) -> tuple[Tensor, Tensor]:
        z, divergence = view.run(network, Noise(clock, view.plan.ids)), None
        if self._is_variational:
            means, log_spreads = z.chunk(2, 2)
            spreads = (log_spreads := log_spreads.clamp(max=_MOST_LOG_SPREAD)).exp()
            z = means.addcmul(spreads, self._noise)
            terms = (means.square() + spreads.square() - 1) / 2 - log_spreads
            divergence = terms.sum((1, 2)) / z.shape[1] ** 2
        loss = self._reconstruction(z, *pair_dots(z, pairs)[:, :, 0].tensor_split([n_edges], 1))
        return loss if divergence is None else loss + divergence, loss

    def _reconstruction(self, z: Tensor, scores: Tensor, drawn: Tensor) -> Tensor:
        """Return the cross-entropy in which the edges weigh as much as the non-edges."""
        parts = [(scores, 1 if self._universe.is_bipartite else 2)]
        if self._has_loops:  # the paper's target is A + I, in which each edge stands twice
            parts.append((z.square().sum(2), 1))
        n_edges = sum(copies * part.shape[1] for part, copies in parts)

        def total(sign: int) -> Any:
            return sum(copies * F.softplus(sign * part).sum(1) for part, copies in parts)

        if self._is_sampled:
            others = F.softplus(drawn).mean(1)
        else:
            left, right = (z.index_select(1, nodes) for nodes in self._ends)
            n_others = max(left.shape[1] * right.shape[1] - n_edges, 1)
            others = (_EveryPair.call(left, right) - total(1)) / n_others
        return (others + total(-1) / n_edges) / 2  # type: ignore[no-any-return]

    def validate(self, network: Network) -> Tensor:
        z = self._whole.run(network)
        return pair_dots(z.chunk(2, 2)[0] if self._is_variational else z, self._val_pairs)


class _EveryPair(Function):
    """Σ softplus(left_i · right_j) over all i and j, and its gradient, in blocks of rows."""

    @staticmethod
    def forward(ctx: Any, left: Tensor, right: Tensor) -> Tensor:
        total, to_left, to_right = left.new_zeros(len(left)), [], torch.zeros_like(right)
        for block in left.split(max(1, _BLOCK_PAIRS // right.shape[1]), 1):
            scores = block @ right.mT
            total += F.softplus(scores).sum((1, 2))
            to_left.append(scores.sigmoid_() @ right)
            to_right.baddbmm_(scores.mT, block)
        ctx.slopes = torch.cat(to_left, 1), to_right
        return total

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, ...]:
        return tuple(slopes * gradient[:, None, None] for slopes in ctx.slopes)
