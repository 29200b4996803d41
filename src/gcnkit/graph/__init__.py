"""The immutable `Graph`, the rules that turn ids and edges into one, and lists of them."""

from gcnkit.graph.collection import Graphs
from gcnkit.graph.core import Graph

__all__ = ["Graph", "Graphs"]
