"""Propagation rules, and the spectrum that they come from."""

from gcnkit.spectral.rules import RULES, propagate

__all__ = ["RULES", "propagate"]
