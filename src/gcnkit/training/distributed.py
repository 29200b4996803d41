"""Learning from all the labelled nodes at once, with each rank computing its own rows."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import torch
from torch import Tensor

from gcnkit.arrays import Array
from gcnkit.nn.networks import Network
from gcnkit.sparse.dropout import Clock
from gcnkit.sparse.plan import Plan
from gcnkit.sparse.ranks import Share
from gcnkit.training.consistency import Consistency
from gcnkit.training.full_batch import FullBatch
from gcnkit.training.objectives import Objective
from gcnkit.training.schedule import Schedule
from gcnkit.training.views import Inputs, Labelled, View


@dataclass(frozen=True, eq=False)
class RankInputs(Inputs):
    """`features` has the rank's own rows only, and every view is of all of those."""

    share: Share = field(kw_only=True)

    def view(
        self, n_hops: int, targets: Array | None = None, *, whole: bool = True, reused: bool = False
    ) -> View:
        share = self.share
        hop = tuple(share.operator(channel) for channel in self.channels if n_hops)
        plan = Plan(
            share.nodes, (len(share.own),) * (n_hops + 1), (hop,) * n_hops, True, self.device
        )
        view = View(plan, self.rows(plan, reused=reused))
        return view if targets is None else view.retargeted(targets)

    def joined(self, outputs: Tensor, nodes: Array) -> Tensor:
        """Return the outputs of these nodes from all ranks, given those of this rank's own."""
        places, rows = self.share.among(nodes)
        own = outputs.index_select(1, torch.as_tensor(rows, device=outputs.device))
        return self.share.team.joined(own, places, len(nodes))


class RankBatch(FullBatch):
    """A rank's loss is its share of the whole one, so that the gradients only have to be added."""

    recycles = False  # idle arrays would lie beside the buffers of the exchange
    repeats = False

    def __init__(
        self,
        network: Network,
        schedule: Schedule,
        objective: Objective,
        inputs: RankInputs,
        train: Labelled,
        val: Labelled | None,
        seeds: Sequence[int],
    ) -> None:
        self._inputs, self._val, share = inputs, val, inputs.share
        places, rows = share.among(train.nodes)
        self._label_share = len(places) / len(train.nodes)
        # A rank without labels still has to take part in the backward pass.
        own = (
            Labelled(rows, train.truth[places])
            if len(rows)
            else Labelled(np.zeros(1, int), train.truth[:1])
        )
        super().__init__(network, schedule, objective, inputs, own, None, seeds, whole=True)
        if val is not None:
            self.val_truth = torch.as_tensor(val.truth, device=inputs.device)
        if schedule.consistency:  # every rank keeps all the aims, so that any checkpoint is whole
            shape = len(seeds), len(share.position), network.shape.n_outputs
            rows_here = torch.as_tensor(share.own, device=inputs.device)
            self._consistency = Consistency(objective, schedule, shape, inputs.device, rows_here)
            self.tensors = self._consistency.state

    def _losses(self, network: Network, clock: Clock) -> tuple[Tensor, Tensor]:
        total, loss = super()._losses(network, clock)
        whole = self._inputs.share.team.total(self._label_share * loss.detach())
        return total + (self._label_share - 1) * loss, whole

    def combine(self, gradients: Sequence[Tensor]) -> Sequence[Tensor]:
        flat = self._inputs.share.team.total(torch.cat([g.flatten() for g in gradients]))
        parts = flat.split([gradient.numel() for gradient in gradients])
        return [part.view(gradient.shape) for part, gradient in zip(parts, gradients, strict=True)]

    def validate(self, network: Network) -> Tensor:
        assert self._val is not None
        return self._inputs.joined(self._view.run(network), self._val.nodes)

    @torch.no_grad()
    def observe(self, network: Network, epoch: int) -> None:
        if self._consistency is not None and self._samples == 1:
            everyone = np.arange(len(self._inputs.share.position))
            self._consistency.observe(self._inputs.joined(self._view.run(network), everyone), epoch)
