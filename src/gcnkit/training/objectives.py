"""Losses on (runs, nodes, outputs) tensors. Each returns one value per run."""

from abc import ABC, abstractmethod

import torch
import torch.nn.functional as F
from torch import Tensor

from gcnkit.sparse.autograd import cross_entropy


class Objective(ABC):
    @abstractmethod
    def loss(self, outputs: Tensor, truth: Tensor) -> Tensor:
        """Return the mean loss over the nodes."""

    @abstractmethod
    def activate(self, outputs: Tensor) -> Tensor:
        """Return predictions: probabilities, or the values themselves."""

    @abstractmethod
    def sharpen(self, predictions: Tensor, temperature: float) -> Tensor:
        """Return predictions moved towards certainty, for a temperature below 1."""

    def error(self, outputs: Tensor, truth: Tensor) -> Tensor:
        """Return a measure of mistakes that, unlike the loss, forgives overconfidence."""
        return (self.activate(outputs) - truth).square().mean((1, 2))


class CrossEntropy(Objective):
    """One class a node; the truth holds class numbers.

    It works with classes on the middle axis, where PyTorch vectorises across nodes.
    """

    def loss(self, outputs: Tensor, truth: Tensor) -> Tensor:
        return cross_entropy(outputs, truth)

    def activate(self, outputs: Tensor) -> Tensor:
        return outputs.mT.softmax(1).mT

    def sharpen(self, predictions: Tensor, temperature: float) -> Tensor:
        return self.activate(predictions.log() / temperature)

    def error(self, outputs: Tensor, truth: Tensor) -> Tensor:
        # The chance of a wrong class at a low temperature: an error rate without ties.
        chances = (4 * outputs).mT.softmax(1).gather(1, truth.expand(len(outputs), 1, -1))
        return 1 - chances.mean((1, 2))


class BinaryCrossEntropy(Objective):
    """Any number of labels a node; the truth holds a 0 or 1 for each."""

    def loss(self, outputs: Tensor, truth: Tensor) -> Tensor:
        truth = truth.expand_as(outputs)
        return F.binary_cross_entropy_with_logits(outputs, truth, reduction="none").mean((1, 2))

    def activate(self, outputs: Tensor) -> Tensor:
        return outputs.sigmoid()

    def sharpen(self, predictions: Tensor, temperature: float) -> Tensor:
        return torch.sigmoid(predictions.logit() / temperature)


class SquaredError(Objective):
    """A number a node; the truth is a column."""

    def loss(self, outputs: Tensor, truth: Tensor) -> Tensor:
        return self.error(outputs, truth)

    def activate(self, outputs: Tensor) -> Tensor:
        return outputs

    def sharpen(self, predictions: Tensor, temperature: float) -> Tensor:
        return predictions
