"""Choosing a device, and the conditions under which a fit or a prediction runs on it."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cache
from importlib.util import find_spec

import torch

from gcnkit.errors import InputError
from gcnkit.memory import available_bytes
from gcnkit.sparse.workers import Item, Result, parallel_map, serial_libraries

CPU = torch.device("cpu")
PRECISIONS = ("float32", "tf32", "bfloat16")

# One GPU job at a time: PyTorch's precision is global, and a capture tolerates no other work.
_turn = threading.RLock()
_precisions = ["float32"]


def resolve(name: object) -> torch.device:
    """Return the device of this name. "auto" is the CPU until the kernels have run on a card."""
    kind, _, number = str(name).lower().replace("gpu", "cuda").partition(":")
    if kind in ("auto", "cpu"):
        return CPU
    if kind != "cuda" or not (number or "0").isdecimal():
        raise InputError(
            f"`device` must be 'auto', 'cpu', 'cuda' or such as 'cuda:1', not {name!r}."
        )
    if int(number or 0) >= (n_cards := torch.cuda.device_count()):
        cause = f"PyTorch sees {n_cards or 'no'} CUDA GPU{'s' * (n_cards > 1)}"
        cause = cause if torch.version.cuda else "this PyTorch was built without CUDA"
        raise InputError(f"There is no device {str(name)!r}: {cause}. Use device='cpu'.")
    require_triton()
    return torch.device("cuda", int(number) if number else torch.cuda.current_device())


def require_triton() -> None:
    if find_spec("triton") is None:
        raise InputError("gcnkit's GPU kernels need Triton, which PyTorch for Linux comes with.")


def free_bytes(device: torch.device) -> int:
    if device.type != "cuda":
        return available_bytes()
    idle = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
    return torch.cuda.mem_get_info(device)[0] + idle


def dense_precision() -> str:
    return _precisions[-1]


def map_on(
    device: torch.device, function: Callable[[Item], Result], items: Sequence[Item]
) -> list[Result]:
    """Return `function` of each item: side by side on the CPU, and in turn on a GPU."""
    return parallel_map(function, items) if device == CPU else list(map(function, items))


@cache
def _stream(device: torch.device) -> torch.cuda.Stream:
    return torch.cuda.Stream(device)


@contextmanager
def running_on(device: torch.device, precision: str = "float32") -> Iterator[None]:
    """`precision` is that of a GPU's dense products. The caller's settings return afterwards."""
    with serial_libraries(), ExitStack() as stack:
        if device != CPU:
            stack.enter_context(_turn)
            _precisions.append(precision)
            stack.callback(_precisions.pop)
        if device.type == "cuda":
            matmul = torch.backends.cuda.matmul
            stack.callback(setattr, matmul, "fp32_precision", matmul.fp32_precision)
            matmul.fp32_precision = "tf32" if precision == "tf32" else "ieee"
            stack.enter_context(torch.cuda.device(device))
            stack.enter_context(torch.cuda.stream(_stream(device)))  # the default cannot capture
            stack.callback(torch.cuda.synchronize, device)
        try:
            yield
        except torch.OutOfMemoryError as error:
            raise InputError(
                "This job does not fit in the GPU's free memory. Use a smaller `batch_size` or "
                "`hidden`, or device='cpu'."
            ) from error
