"""Propagation rules: the matrices that carry values along edges, where S = D^-1/2 A D^-1/2."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

from gcnkit.errors import unknown
from gcnkit.graph import Graph
from gcnkit.sparse.plan import Propagation
from gcnkit.spectral.laplacians import normalized, rescaled_laplacian, unnormalized

LEARNED = "learned"


class Tuning(NamedTuple):
    """The numbers that some rules take."""

    loop_weight: Any = 1.0
    lambda_max: float | str = "exact"


class Rule(NamedTuple):
    matrix: Callable[[Graph, Tuning], Propagation]
    own: bool = False
    """Whether a layer adds X W' for the node itself, beside the matrix's term."""


RULES = {
    # D̃^-1/2 (A + λI) D̃^-1/2, where D̃ = D + λI: the GCN paper's rule
    "renormalized": Rule(lambda graph, tuning: normalized(graph, tuning.loop_weight)),
    # D̃^-1 (A + λI)
    "random_walk": Rule(lambda graph, tuning: normalized(graph, tuning.loop_weight, mean=True)),
    # D^-1 A
    "neighbour_mean": Rule(lambda graph, _: normalized(graph, mean=True)),
    # A
    "unnormalized": Rule(lambda graph, _: unnormalized(graph)),
    # S, beside the node itself
    "first_order": Rule(lambda graph, _: normalized(graph), own=True),
    # I + S
    "single_parameter": Rule(lambda graph, _: normalized(graph).affine(1, 1)),
    # S
    "first_order_term": Rule(lambda graph, _: normalized(graph)),
    # 2L / λmax - I, of which a layer takes polynomials
    "chebyshev": Rule(lambda graph, t: rescaled_laplacian(graph, "symmetric", t.lambda_max)),
    # I
    "mlp": Rule(lambda graph, _: unnormalized(graph).affine(0, 1)),
}
USUAL_TUNING = Tuning()


def propagation(graph: Graph, rule: str, tuning: Tuning = USUAL_TUNING) -> Propagation:
    """Return a rule's matrix. With a learned λ it is A and its degrees, for the layer to scale."""
    if rule not in RULES:
        raise unknown("propagation rule", rule, RULES)
    if tuning.loop_weight == LEARNED:
        return replace(unnormalized(graph), degrees=graph.reversed.degrees)
    return RULES[rule].matrix(graph, tuning)


def channels(graph: Graph, rule: str, tuning: Tuning, *, two_way: bool) -> list[Propagation]:
    """Return a rule's matrix, or one from senders and one from receivers if `two_way`."""
    sides = [graph, graph.reversed] if two_way else [graph.undirected]
    return [propagation(side, rule, tuning) for side in sides]
