"""Files to graphs, and results to files."""

from gcnkit.io.conversion import convert
from gcnkit.io.many_graphs import read_graphs
from gcnkit.io.npz import write_graph
from gcnkit.io.reader import read_graph
from gcnkit.io.writer import write_table

__all__ = ["convert", "read_graph", "read_graphs", "write_graph", "write_table"]
