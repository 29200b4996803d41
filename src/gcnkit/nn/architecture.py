"""The settings that shape a network."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Architecture:
    network: str = "gcn"
    hidden: tuple[int, ...] = (16,)
    propagation: str = "renormalized"
    hops: int = 2
    alpha: float = 0.1
    identity_decay: float = 0.5
    norm: str = "layer"
    residual: bool = False
    bias: bool = True
    dropout: float = 0.5
    input_dropout: float = 0.5
    node_dropout: float = 0.0
