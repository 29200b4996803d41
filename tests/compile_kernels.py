"""Compile each Triton kernel to machine code as `gpu` launches it, and print its name."""

import numpy as np
import torch
import triton
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource
from triton.runtime.jit import mangle_type

from gcnkit.sparse import gpu
from gcnkit.sparse.dropout import KEEP_ALL, Clock, Noise
from gcnkit.sparse.operator import Operator


def compile_only(kernel, grid, *arguments, **constants):
    for parameter, value in zip(kernel.params, arguments, strict=False):
        if type(value) is int and value == 1 and not parameter.do_not_specialize:
            constants[parameter.name] = 1  # as Triton does at a launch
    given = dict(zip(kernel.arg_names, arguments, strict=False))
    types = {n: "constexpr" if n in constants else mangle_type(given[n]) for n in kernel.arg_names}
    assert triton.compile(ASTSource(kernel, types, constants), GPUTarget("cuda", 90, 32)).asm[
        "cubin"
    ]
    print(kernel.__name__)


gpu._launch = compile_only
hub = Operator.grouping(np.zeros(600, np.int64))
ids = torch.arange(600, dtype=torch.int32)
noise = Noise(Clock.start([0]), ids)
for x in (torch.ones(1, 600, 1), torch.ones(2, 600, 200, dtype=torch.float64)):
    gpu.product(hub, x, base=x[:, :1])
    gpu.entry_dots(hub, x, x, 1)
    gpu.drop(x, noise.mask(0.9), x)
gpu.drop(x, noise.mask(0.1, whole_rows=True))
gpu.drop(x, KEEP_ALL, x)
gpu.dropped_product(hub, torch.ones(1, 600, 16), noise.mask(0.5), transposed=False)
weights = torch.ones(9)
gpu.adam(weights, torch.ones(2, 9), 0.1, torch.ones(1).double(), ids[:1].long())(weights)
