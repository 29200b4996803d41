"""Learning from all the labelled nodes at once."""

from collections.abc import Iterable, Sequence

import torch
from torch import Tensor

from gcnkit.nn.networks import Network
from gcnkit.sparse.dropout import Clock, Noise
from gcnkit.training.consistency import Consistency
from gcnkit.training.course import Course, Lesson
from gcnkit.training.neighbours import Context, Smoothness
from gcnkit.training.objectives import Objective
from gcnkit.training.schedule import Schedule
from gcnkit.training.views import Inputs, Labelled


class FullBatch(Course):
    """The plans are cut to the labels' receptive fields, unless `whole` or a loss forbids it."""

    repeats = True

    def __init__(
        self,
        network: Network,
        schedule: Schedule,
        objective: Objective,
        inputs: Inputs,
        train: Labelled,
        val: Labelled | None,
        seeds: Sequence[int],
        *,
        whole: bool = False,
    ) -> None:
        self.objective, self._samples = objective, schedule.samples
        whole = whole or schedule.sees_all_nodes or network.couples_rows(network.settings)
        # Where both fields reach every node in one hop, one plan and one Â X can serve both.
        if not whole and val is not None and network.n_hops > 1:
            whole = all(inputs.reaches_all(part.nodes) for part in (val, train))
        self._view = view = inputs.view(network.n_hops, train.nodes, whole=whole, reused=True)
        self._truth = torch.as_tensor(train.truth, device=inputs.device)
        if val is not None:
            self.val_truth = torch.as_tensor(val.truth, device=inputs.device)
            self._val_view = (
                view.retargeted(val.nodes)
                if whole
                else inputs.view(network.n_hops, val.nodes, reused=True)
            )

        self._consistency = self._smoothness = self._context = None
        self._clean: Tensor | None = None
        if schedule.consistency:
            shape = len(seeds), inputs.features.shape[0], network.shape.n_outputs
            self._consistency = Consistency(objective, schedule, shape, inputs.device)
            self.tensors = self._consistency.state
        links = inputs.channels[0].links
        if schedule.smoothness:
            self._smoothness = Smoothness(links, schedule, seeds, inputs.device)
        if schedule.context:
            self._context = Context(links, schedule, seeds, train, view.run(network, embed=True))
            self.parameters = [self._context.vectors]
        self._sampled = [term for term in (self._smoothness, self._context) if term is not None]
        self.generators = [generator for term in self._sampled for generator in term.generators]

    def lessons(self, epoch: int) -> Iterable[Lesson]:
        for term in self._sampled:
            term.draw()
        return (self._losses,)

    def _losses(self, network: Network, clock: Clock) -> tuple[Tensor, Tensor]:
        view = self._view
        noise = Noise(clock, view.plan.ids)
        samples = [view.run(network, noise) for _ in range(self._samples)]
        losses = [self.objective.loss(view.pick(out), self._truth) for out in samples]
        total = loss = losses[0] if len(losses) == 1 else torch.stack(losses).mean(0)
        if self._consistency is not None:
            total = loss + self._consistency.loss(samples)
        if self._smoothness is not None:
            total = total + self._smoothness.loss(samples[0])
        if self._context is not None:
            total = total + self._context.loss(view.run(network, embed=True))
        return total, loss

    def validate(self, network: Network) -> Tensor:
        self._clean = self._val_view.run(network)
        return self._val_view.pick(self._clean)

    def observe(self, network: Network, epoch: int) -> None:
        if self._consistency is not None:
            with torch.no_grad():
                clean = self._view.run(network) if self._clean is None else self._clean
                self._consistency.observe(clean, epoch)
