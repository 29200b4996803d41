"""Columns to matrices: an encoding that is learned once and then applied by name."""

from gcnkit.features.encoder import FEATURE_SETS, SCALINGS, Encoded, Encoder

__all__ = ["FEATURE_SETS", "SCALINGS", "Encoded", "Encoder"]
