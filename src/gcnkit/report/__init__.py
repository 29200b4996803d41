"""The HTML report, and the facts about a graph that `gcnkit inspect` prints."""

from gcnkit.report.inspection import Inspection, inspect
from gcnkit.report.page import write_report

__all__ = ["Inspection", "inspect", "write_report"]
