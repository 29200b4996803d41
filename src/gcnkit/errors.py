"""What gcnkit raises and warns, and the wording that its messages share."""

import difflib
import warnings
from collections.abc import Collection, Iterable
from itertools import islice
from typing import SupportsIndex


class InputError(ValueError):
    """The data, a file or a setting cannot be used. The message names the cause."""


class LostRankError(ConnectionError):
    """Another process of a distributed fit has died."""


class DataWarning(UserWarning):
    """The data can be used, but perhaps not in the way that its owner expects."""


def warn(message: str) -> str:
    """Issue a `DataWarning`, and return its text for the list of repairs."""
    warnings.warn(message, DataWarning, stacklevel=3)
    return message


def count(number: SupportsIndex, noun: str) -> str:
    """Return "1 edge" or "1,204 edges"."""
    ending = "" if number == 1 else "es" if noun.endswith("s") else "s"
    return f"{number:,} {noun}{ending}"


def shown(value: object) -> str:
    """Return a value as a message quotes it: 'a' or 7, never np.int64(7)."""
    return repr(value.item() if hasattr(value, "item") else value)


def some(values: Iterable[object], limit: int = 5) -> str:
    """Return the first few values, quoted and joined."""
    head = [shown(value) for value in islice(values, limit + 1)]
    return ", ".join(head[:limit]) + " and more" * (len(head) > limit)


def unknown(kind: str, name: object, choices: Collection[object]) -> InputError:
    """Return the error for a name that is not among the choices."""
    close = difflib.get_close_matches(str(name), [str(choice) for choice in choices], n=1)
    hint = f" Did you mean {close[0]!r}?" if close else ""
    offer = f"The choices are {some(choices, 14)}." if len(choices) else "There are none."
    return InputError(f"There is no {kind} {shown(name)}.{hint} {offer}")
