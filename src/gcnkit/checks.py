"""Checks of settings. Each takes a name and a value, and returns the value in its plain type."""

import math
from collections.abc import Callable, Collection
from numbers import Integral, Real
from typing import Any, TypeAlias

import numpy as np

from gcnkit.errors import InputError, unknown

Check: TypeAlias = Callable[[str, Any], Any]


def whole(least: int) -> Check:
    def check(name: str, value: Any) -> int:
        if not isinstance(value, Integral) or isinstance(value, bool) or int(value) < least:
            raise InputError(f"`{name}` must be a whole number, {least} or more, not {value!r}.")
        return int(value)

    return check


def real(meaning: str, accepts: Callable[[float], bool], word: str | None = None) -> Check:
    """Return the check of a number, for which `word` may stand."""

    def check(name: str, value: Any) -> float | str:
        if isinstance(value, str) and value == word:
            return value
        if not isinstance(value, Real) or not math.isfinite(value) or not accepts(float(value)):
            other = "" if word is None else f" or {word!r}"
            raise InputError(f"`{name}` must be a number {meaning}{other}, not {value!r}.")
        return float(value)

    return check


def one_of(choices: Collection[str]) -> Check:
    def check(name: str, value: Any) -> str:
        if not isinstance(value, str) or value not in choices:
            raise unknown(f"choice of `{name}` called", value, choices)
        return value

    return check


def flag(name: str, value: Any) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise InputError(f"`{name}` must be True or False, not {value!r}.")
    return bool(value)


def widths(name: str, value: Any) -> tuple[int, ...]:
    listed = value if isinstance(value, list | tuple | np.ndarray) else [value]
    return tuple(whole(1)(name, width) for width in listed)


positive = real("above 0", lambda x: x > 0)
positive_or_exact = real("above 0", lambda x: x > 0, "exact")
rate = real("from 0 to below 1", lambda x: 0 <= x < 1)
share = real("from 0 to 1", lambda x: 0 <= x <= 1)
amount = real("of 0 or more", lambda x: x >= 0)
