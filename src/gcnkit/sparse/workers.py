"""One pool of threads for everything: slices of a kernel, and whole fits side by side.

Kernels and BLAS run serially without the GIL, and this pool is the only source of parallelism.
OpenMP teams would spin at barriers when a core is busy, fight each other, and not survive a fork.
"""

import math
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache, wraps
from itertools import pairwise
from typing import Any, ParamSpec, TypeVar

import numba
from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Result = TypeVar("Result")
Arguments = ParamSpec("Arguments")

THREADS: int = numba.config.NUMBA_NUM_THREADS
# Waking a thread costs about 0.1 ms, so a slice has to hold several times as much work.
WORK_PER_SLICE = 3_000_000
_MOST_SLICES, _VALUES_PER_ITEM = 64, 20_000


class _Pool:
    def __init__(self) -> None:
        self.executor = ThreadPoolExecutor(THREADS, "gcnkit")
        self.free_cores = THREADS - 1
        self.lock = threading.RLock()
        self.users = 0
        self.blas_limit: Any = None
        self.torch_threads = 1

    def claim(self, wanted: int) -> int:
        with self.lock:
            granted = max(0, min(wanted, self.free_cores))
            self.free_cores -= granted
        return granted

    def release(self, cores: int) -> None:
        with self.lock:
            self.free_cores += cores


_pool = _Pool()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=lambda: globals().update(_pool=_Pool()))


def parallel_map(
    function: Callable[[Item], Result], items: Sequence[Item], size: float = math.inf
) -> list[Result]:
    """Return `function` of each item. The caller works too, and free cores join in.

    Calls may nest: an inner one finds no free core and simply runs in its caller. So does one
    whose items each hold only a small `size` of values.
    """
    if size < _VALUES_PER_ITEM:
        return list(map(function, items))
    pool, results = _pool, dict[int, Result]()
    pending = list(enumerate(items))[::-1]

    def work() -> None:
        try:
            while pending:
                try:
                    index, item = pending.pop()
                except IndexError:  # another thread took the last one
                    return
                results[index] = function(item)
        finally:
            pending.clear()

    helpers = [pool.executor.submit(work) for _ in range(pool.claim(len(items) - 1))]
    for helper in helpers:
        helper.add_done_callback(lambda _: pool.release(1))
    work()
    pool.release(1)  # while the caller waits, a helper's long task may use its core
    try:
        for helper in helpers:
            if not helper.cancel():
                helper.result()
    finally:
        pool.release(-1)
    return [results[index] for index in range(len(items))]


def one_ahead(function: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
    """Yield `function` of each item, while another thread works on the next."""
    if THREADS < 2 or len(items) < 2:
        yield from map(function, items)
        return
    with ThreadPoolExecutor(1, "gcnkit-ahead") as executor:
        coming = executor.submit(function, items[0])
        for item in items[1:]:
            result, coming = coming.result(), executor.submit(function, item)
            yield result
        yield coming.result()


def count_slices(n_rows: int, work: float) -> int:
    return min(int(work // WORK_PER_SLICE) // 2 * 2, _MOST_SLICES, n_rows // 64)


def over_rows(function: Callable[[int, int], Result], n_rows: int, work: float) -> list[Result]:
    """Call `function(start, stop)` on slices that cover the rows; `work` counts multiply-adds.

    The slices depend on the problem alone, so sums over them are the same on any number of cores.
    """
    if (n_slices := count_slices(n_rows, work)) < 2:
        return [function(0, n_rows)]
    cuts = [n_rows * k // n_slices for k in range(n_slices + 1)]
    return parallel_map(lambda bounds: function(*bounds), list(pairwise(cuts)))


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


@contextmanager
def serial_libraries() -> Iterator[None]:
    """Hold PyTorch and BLAS to one thread each, and restore the caller's settings afterwards."""
    import torch

    pool = _pool
    with pool.lock:
        if not pool.users:
            pool.torch_threads = torch.get_num_threads()
            pool.blas_limit = _blas().limit(limits=1)
        pool.users += 1
        torch.set_num_threads(1)
    try:
        yield
    finally:
        with pool.lock:
            pool.users -= 1
            if not pool.users:
                pool.blas_limit.restore_original_limits()
                torch.set_num_threads(pool.torch_threads)


def with_serial_blas(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Have a kernel hold BLAS to one thread itself, when a user's own training loop calls it."""

    @wraps(function)
    def wrapper(*arguments: Arguments.args, **options: Arguments.kwargs) -> Result:
        if _pool.users:
            return function(*arguments, **options)
        with serial_libraries():
            return function(*arguments, **options)

    return wrapper
