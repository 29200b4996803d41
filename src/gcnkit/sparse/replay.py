"""Recording one step's launches, and then only repeating those: on a GPU, as a CUDA graph.

On a small graph, Python and autograd cost several times as much as the kernels that they call.
"""

import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar, cast

import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode

from gcnkit.sparse.tape import recording

Result = TypeVar("Result")

# A slower step gains little, and a recording keeps all its temporary arrays alive.
QUICK_SECONDS = 0.008


class Replayed:
    """A function that always does the same work on the same arrays, whose contents may change.

    Its first calls run as usual, which fills caches. If they prove quick, the next is recorded.
    A replay gives the same bits, but in the same result object each time: copy what must last.
    """

    def __init__(self, device: torch.device) -> None:
        self._device, self._is_quick, self._may_record = device, False, True
        self._result: object = None
        self._calls: list[Callable[[], object]] | None = None

    def __call__(self, function: Callable[[], Result]) -> Result:
        if self._is_quick:
            self._is_quick = self._may_record = False
            (self._record if self._device.type == "cpu" else self._capture)(function)
            if self._device.type == "cpu":  # unlike a capture, that did the work
                return cast(Result, self._result)
        if self._calls is not None:
            with torch.no_grad():
                for call in self._calls:
                    call()
            return cast(Result, self._result)
        start, result = time.perf_counter(), function()
        if self._device.type == "cuda":
            torch.cuda.current_stream().synchronize()
        self._is_quick = self._may_record and time.perf_counter() - start < QUICK_SECONDS
        return result

    def _record(self, function: Callable[[], object]) -> None:
        recording.calls = calls = list[Callable[[], object]]()
        try:
            with _Recorder():  # type: ignore[no-untyped-call]
                self._result = function()
        finally:
            recording.calls = None
        self._calls = calls

    def _capture(self, function: Callable[[], object]) -> None:
        # Not `torch.cuda.graph`, which first empties every cache, and so outlasts a small fit.
        graph = torch.cuda.CUDAGraph()
        with suppress(RuntimeError):  # a step that cannot be captured still runs as it is
            graph.capture_begin(capture_error_mode="thread_local")
            try:
                self._result = function()
            finally:
                graph.capture_end()
            self._calls = [graph.replay]


class QuietMode(TorchDispatchMode):
    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # the default imports the compiler, which takes over a second


class _Recorder(QuietMode):
    """Notes PyTorch's own operations, those of the backward pass included."""

    def __torch_dispatch__(
        self, operation: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        call = partial(operation, *args, **kwargs or {})
        result = call()
        assert recording.calls is not None
        if operation._schema.is_mutable:
            recording.calls.append(call)
        elif not operation.is_view:
            recording.calls.append(partial(_refill, call, result))
        return result


def _refill(call: Callable[[], Any], result: Tensor | Sequence[Tensor | None]) -> None:
    if isinstance(result, Tensor):
        result.copy_(call())
        return
    for old, new in zip(result, call(), strict=True):
        if old is not None:
            old.copy_(new)
