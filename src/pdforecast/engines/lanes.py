"""Sixteen floats of one precision as one value in compiled code, with + - * / and numbers broadcast.

These are LLVM's generic vectors: in single precision, one register with AVX-512, two with AVX2, four with NEON.
A KAN's layers and the mixed model's state are too short for the set-up and remainder of an auto-vectorised loop.
Nothing here checks bounds, and no index may be negative. Numba's cache watches only the file of each kernel,
so a change here takes effect when that file changes too.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

from pdforecast.arrays import Floats

LANES = 16
_CACHE_LINE = 64  # bytes
_INTEGERS = ir.VectorType(ir.IntType(32), LANES)

# Callers leave out an intrinsic's first argument, which its declared type does not know.
intrinsic: Any = extending.intrinsic


def aligned_empty(*shape: int, dtype: Any) -> Floats:
    """An array that starts on a cache line: a vector that straddles two takes twice as long to load."""
    size = math.prod(shape)
    spare = np.empty(size + LANES, dtype)
    start = -spare.ctypes.data % _CACHE_LINE // spare.itemsize
    return spare[start : start + size].reshape(shape)


def aligned_zeros(*shape: int, dtype: Any = np.float32) -> Floats:
    array = aligned_empty(*shape, dtype=dtype)
    array.fill(0)
    return array


class VectorType(types.Type):
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        self.llvm = ir.VectorType(ir.FloatType() if dtype == types.float32 else ir.DoubleType(), LANES)
        super().__init__(name=f"Vector({dtype})")


register_model(VectorType)(lambda manager, kind: models.PrimitiveModel(manager, kind, kind.llvm))


def _broadcast(context: Any, builder: Any, value: Any, kind: Any, vector: VectorType) -> Any:
    if kind == vector:
        return value
    number = context.cast(builder, value, kind, vector.dtype)
    first = builder.insert_element(vector.llvm(None), number, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, _INTEGERS(None))


def _lanewise(emit: Callable[..., Any]) -> Callable[..., Any]:
    """Numba's code generator for `emit(builder, *vectors)`, which returns a vector."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pairs = zip(values, signature.args, strict=True)
        return emit(builder, *(_broadcast(context, builder, *pair, signature.return_type) for pair in pairs))

    return generate


def _result(first: Any, second: Any) -> VectorType | None:
    """The type of the vectors among two operands. Precisions do not mix."""
    vectors = {kind for kind in (first, second) if isinstance(kind, VectorType)}
    return vectors.pop() if len(vectors) == 1 else None


def _define(operation: Any, instruction: str) -> None:
    # "contract" lets a product and a sum fuse; unlike the rest of fast-math, it respects NaN.
    generate = _lanewise(lambda builder, a, b: getattr(builder, instruction)(a, b, flags=["contract"]))
    type_callable(operation)(lambda _: _result)
    for kinds in (VectorType, VectorType), (VectorType, types.Number), (types.Number, VectorType):
        lower_builtin(operation, *kinds)(generate)


_define(operator.add, "fadd")
_define(operator.iadd, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")


def _call(builder: Any, name: str, result: Any, *values: Any, fastmath: tuple[str, ...] = ()) -> Any:
    kind = ir.FunctionType(result, [value.type for value in values])
    precision = values[-1].type.element.intrinsic_name
    function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{LANES}{precision}")
    return builder.call(function, values, fastmath=fastmath)


def _address(context: Any, builder: Any, signature: Any, values: Any, element: Any) -> Any:
    """A pointer to `array[index]`, where the array and the index are the first two arguments."""
    kind, index_kind = signature.args[:2]
    array = context.make_array(kind)(context, builder, values[0])
    index = cgutils.unpack_tuple(builder, values[1]) if isinstance(index_kind, types.BaseTuple) else values[1:2]
    return builder.bitcast(cgutils.get_item_pointer(context, builder, kind, array, index), element.as_pointer())


@intrinsic
def load(_: Any, array: Any, index: Any) -> Any:
    """The vector that starts at `array[index]`."""
    vector = VectorType(array.dtype)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, signature, values, vector.llvm), align=4, typ=vector.llvm)

    return vector(array, index), generate


@intrinsic
def item(_: Any, array: Any, index: Any) -> Any:
    """`array[index]`, without the test for a negative index."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        element = context.get_data_type(array.dtype)
        return builder.load(_address(context, builder, signature, values, element), typ=element)

    return array.dtype(array, index), generate


@intrinsic
def store(_: Any, array: Any, index: Any, vector: Any) -> Any:
    """Write a vector from `array[index]` on; an array of 32-bit integers takes its whole part."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        value = values[2] if array.dtype == vector.dtype else builder.fptosi(values[2], _INTEGERS)
        builder.store(value, _address(context, builder, signature, values, value.type), align=4)

    return (types.void(array, index, vector), generate) if array.dtype in (vector.dtype, types.int32) else None


@intrinsic
def spread(_: Any, number: Any) -> Any:
    """The number in every lane, in single precision."""
    return VectorType(types.float32)(number), _lanewise(lambda _, vector: vector)


@intrinsic
def clip(_: Any, vector: Any, low: Any, high: Any) -> Any:
    """Each lane held between two bounds. NaN becomes `low`, so the result is safe as an index."""

    def emit(builder: Any, value: Any, low: Any, high: Any) -> Any:
        value = builder.select(builder.fcmp_ordered(">", value, low), value, low)
        return builder.select(builder.fcmp_ordered("<", value, high), value, high)

    return vector(vector, low, high), _lanewise(emit)


@intrinsic
def floor(_: Any, vector: Any) -> Any:
    return vector(vector), _lanewise(lambda builder, value: _call(builder, "floor", value.type, value))


@intrinsic
def sqrt(_: Any, vector: Any) -> Any:
    return vector(vector), _lanewise(lambda builder, value: _call(builder, "sqrt", value.type, value))


@intrinsic
def total(_: Any, vector: Any) -> Any:
    """The sum of the lanes."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        scalar = vector.llvm.element
        return _call(builder, "vector.reduce.fadd", scalar, scalar(-0.0), *values, fastmath=("reassoc",))

    return vector.dtype(vector), generate
