"""Portable LLVM vectors, for the CPU kernels' inner loops.

Numba's own loops keep neither a row in registers nor short rows in vector form. Its disk cache
does not notice an edit to this file: delete `__pycache__` after one.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from gcnkit.sparse.compiler import intrinsic

I32, I64 = ir.IntType(32), ir.IntType(64)
LANES = 8


class Vectors:
    """Emits loads, stores and arithmetic on vectors of `lanes` floats."""

    def __init__(self, builder: Any, scalar: Any, lanes: int) -> None:
        self.builder, self.lanes = builder, lanes
        self.type = ir.VectorType(scalar, lanes)
        self.bytes = 4 if isinstance(scalar, ir.FloatType) else 8
        self.zero = ir.Constant(self.type, None)
        self.lane_numbers = ir.Constant(ir.VectorType(I32, lanes), list(range(lanes)))

    def splat(self, value: Any) -> Any:
        empty = ir.Constant(ir.VectorType(value.type, self.lanes), ir.Undefined)
        first = self.builder.insert_element(empty, value, I32(0))
        return self.builder.shuffle_vector(first, empty, ir.Constant(self.lane_numbers.type, None))

    def first(self, count: Any) -> Any:
        limit = self.splat(self.builder.trunc(count, I32))
        return self.builder.icmp_signed("<", self.lane_numbers, limit)

    def load(self, data: Any, offset: Any, mask: Any = None) -> Any:
        address = self._address(data, offset)
        if mask is None:
            return self.builder.load(address, align=self.bytes, typ=self.type)
        return self._masked("load", self.type, address, I32(self.bytes), mask, self.zero)

    def store(self, value: Any, data: Any, offset: Any, mask: Any = None) -> None:
        address = self._address(data, offset)
        if mask is None:
            self.builder.store(value, address, align=self.bytes)
        else:
            self._masked("store", ir.VoidType(), value, address, I32(self.bytes), mask)

    def times(self, factor: Any, vector: Any) -> Any:
        return self.builder.fmul(self.splat(factor), vector, flags=["contract"])

    def add_times(self, total: Any, factor: Any, vector: Any) -> Any:
        return self.builder.fadd(total, self.times(factor, vector), flags=["contract"])

    def total(self, vector: Any) -> Any:
        name = f"llvm.vector.reduce.fadd.v{self.lanes}f{8 * self.bytes}"
        call = self._call(name, self.type.element, self.type.element(0), vector)
        call.fastmath.add("reassoc")
        return call

    def along(self, size: Any, step: Callable[[Any, Any], None]) -> None:
        """Emit `step(column, mask)` for each whole vector of a row, and then for its remainder."""
        builder = self.builder
        whole = builder.and_(size, I64(-self.lanes))
        with loop(builder, I64(0), whole, self.lanes) as column:
            step(column, None)
        with builder.if_then(builder.icmp_signed("<", whole, size)):
            step(whole, self.first(builder.sub(size, whole)))

    def prefetch(self, data: Any, offset: Any) -> None:
        for lane in range(0, self.lanes, 64 // self.bytes):
            address = self.builder.gep(data, [self.builder.add(offset, I64(lane))])
            address = self.builder.bitcast(address, cgutils.voidptr_t)
            self._call("llvm.prefetch.p0", ir.VoidType(), address, I32(0), I32(3), I32(1))

    def _address(self, data: Any, offset: Any) -> Any:
        return self.builder.bitcast(self.builder.gep(data, [offset]), self.type.as_pointer())

    def _masked(self, verb: str, result: Any, *arguments: Any) -> Any:
        name = f"llvm.masked.{verb}.v{self.lanes}f{8 * self.bytes}.p0"
        return self._call(name, result, *arguments)

    def _call(self, name: str, result: Any, *arguments: Any) -> Any:
        signature = ir.FunctionType(result, [argument.type for argument in arguments])
        function = cgutils.get_or_insert_function(self.builder.module, signature, name)
        return self.builder.call(function, arguments)


@intrinsic
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """Start to bring array[index] into the cache. Any index is harmless."""

    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> None:
        data = context.make_array(array)(context, builder, arguments[0]).data
        Vectors(builder, ir.FloatType(), 1).prefetch(data, arguments[1])

    return types.void(array, types.int64), emit


@contextmanager
def loop(builder: Any, start: Any, stop: Any, stride: int = 1) -> Iterator[Any]:
    """Emit a loop that is never unrolled: each remainder loop costs a short row a misprediction."""
    with cgutils.for_range_slice(builder, start, stop, I64(stride)) as (index, _):
        yield index
        body = builder.block
    module = builder.module
    hint = ir.MDValue(module, [], name=str(len(module.metadata)))
    hint.operands = hint, module.add_metadata(["llvm.loop.unroll.disable"])
    body.terminator.set_metadata("llvm.loop", hint)


def unpack(context: Any, builder: Any, kind: Any, values: Any) -> list[Any]:
    """Return a tuple's members, with each array replaced by the address of its data."""
    return [
        context.make_array(member)(context, builder, value).data
        if isinstance(member, types.Array)
        else value
        for member, value in zip(kind, cgutils.unpack_tuple(builder, values), strict=True)
    ]
