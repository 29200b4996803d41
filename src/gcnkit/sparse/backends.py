"""The one place where the device decides what runs."""

from typing import cast

import torch
from torch import Tensor

from gcnkit.sparse import cpu

CPU = torch.device("cpu")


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
    entry_dots = staticmethod(cpu.entry_dots)
    attention = staticmethod(cpu.attention)
    attention_gradient = staticmethod(cpu.attention_gradient)
    largest = staticmethod(cpu.largest)
    largest_gradient = staticmethod(cpu.largest_gradient)
    pair_dots = staticmethod(cpu.pair_dots)
    pair_dots_gradient = staticmethod(cpu.pair_dots_gradient)
    empty = staticmethod(cpu.empty)


def kernels_for(tensor: Tensor) -> Kernels:
    return cast(Kernels, cpu)
