"""The immutable `Graph`, and the rules that turn ids and edges into one."""

from gcnkit.graph.core import Graph

__all__ = ["Graph"]
