"""The one place where the device decides what runs."""

from functools import cache
from typing import cast

from torch import Tensor

from gcnkit.errors import InputError
from gcnkit.sparse import cpu
from gcnkit.sparse.devices import require_triton


class Kernels:
    """What each device supplies. `cpu` documents every function."""

    product = staticmethod(cpu.product)
    product_and_matmul = staticmethod(cpu.product_and_matmul)
    dropped_product = staticmethod(cpu.dropped_product)
    matmul = staticmethod(cpu.matmul)
    transposed_matmul = staticmethod(cpu.transposed_matmul)
    drop = staticmethod(cpu.drop)
    cross_entropy = staticmethod(cpu.cross_entropy)
    times_runs = staticmethod(cpu.times_runs)
    adam = staticmethod(cpu.adam)
    entry_ids = staticmethod(cpu.entry_ids)
    entry_dots = staticmethod(cpu.entry_dots)
    attention = staticmethod(cpu.attention)
    attention_gradient = staticmethod(cpu.attention_gradient)
    largest = staticmethod(cpu.largest)
    largest_gradient = staticmethod(cpu.largest_gradient)
    pair_dots = staticmethod(cpu.pair_dots)
    pair_dots_gradient = staticmethod(cpu.pair_dots_gradient)
    empty = staticmethod(cpu.empty)


def kernels_for(tensor: Tensor) -> Kernels:
    return cast(Kernels, cpu) if tensor.is_cpu else _gpu(tensor.device.type)


@cache
def _gpu(kind: str) -> Kernels:
    if kind != "cuda":
        raise InputError(f"gcnkit has kernels for the CPU and for CUDA, and not for {kind!r}.")
    require_triton()
    from gcnkit.sparse import gpu

    return cast(Kernels, gpu)
