"""One description of an object, shown as text in a terminal and as a table in a notebook."""

from collections.abc import Sequence
from html import escape


class Summarised:
    def _summary(self) -> tuple[str, dict[str, str], Sequence[str]]:
        """Return a title, named facts, and notes."""
        raise NotImplementedError

    def __repr__(self) -> str:
        title, facts, _ = self._summary()
        return f"<{title}: {'; '.join(facts.values())}>"

    def _repr_html_(self) -> str:
        return summary_html(*self._summary())


def summary_html(title: str, facts: dict[str, str], notes: Sequence[str]) -> str:
    rows = "".join(
        f'<tr><th>{escape(name)}</th><td style="text-align:left">{escape(fact)}</td></tr>'
        for name, fact in [*facts.items(), *(("note", note) for note in notes)]
    )
    return f"<table><caption><b>{escape(title)}</b></caption>{rows}</table>"
