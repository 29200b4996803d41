"""The settings that shape a network."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Architecture:
    network: str = "gcn"
    hidden: tuple[int, ...] = (16,)
    propagation: str = "renormalized"
    loop_weight: float | str = 1.0
    lambda_max: float | str = "exact"
    hops: int = 2
    alpha: float = 0.1
    identity_decay: float = 0.5
    activation: str = "relu"
    norm: str = "layer"
    residual: bool = False
    bias: bool = True
    dropout: float = 0.5
    inner_dropout: float | None = None
    input_dropout: float = 0.5
    node_dropout: float = 0.0
    heads: int = 8
    attention_dropout: float = 0.0
    radius: float = 0.0
    dimensions: int = 16
    readout: str = "mean"
    dense: tuple[int, ...] = ()
    field_size: int = 10
    filter: str = "chebyshev"
    pooling: str = "max"
    pool_size: int = 1
