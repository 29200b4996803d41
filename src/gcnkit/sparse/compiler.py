"""How a Python function becomes a kernel."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.extending import intrinsic as numba_intrinsic

Function = TypeVar("Function", bound=Callable[..., Any])

_OPTIONS = {"nogil": True, "error_model": "numpy", "fastmath": {"contract", "reassoc", "nsz"}}


def kernel(function: Function) -> Function:
    """Compile on first use, and keep the result on disk if there is somewhere to write it.

    The disk cache notices edits to a kernel's own file only, so its callees stay there.
    """
    try:
        return cast(Function, numba.njit(cache=True, **_OPTIONS)(function))
    except RuntimeError:
        return cast(Function, numba.njit(**_OPTIONS)(function))


def intrinsic(function: Callable[..., Any]) -> Callable[..., Any]:
    """Make a function that emits LLVM code callable from kernels."""
    return cast(Callable[..., Any], numba_intrinsic(prefer_literal=True)(function))
