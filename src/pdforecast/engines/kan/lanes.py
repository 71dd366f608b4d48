"""Sixteen float32 numbers as one value in compiled code, with + - * / and numbers broadcast.

These are LLVM's generic vectors: one register with AVX-512, two with AVX2, four with NEON. Layers
are only a few vectors wide, too short for the set-up and remainder of an auto-vectorised loop.
Nothing here checks bounds, and no index may be negative. Numba's cache watches only `kernel.py`,
so a change here takes effect when that file changes too.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

LANES = 16
_FLOATS = ir.VectorType(ir.FloatType(), LANES)
_INTEGERS = ir.VectorType(ir.IntType(32), LANES)

# Callers leave out an intrinsic's first argument, which its declared type does not know.
intrinsic: Any = extending.intrinsic


class VectorType(types.Type):
    def __init__(self) -> None:
        super().__init__(name="Vector")


_vector = VectorType()
register_model(VectorType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _FLOATS))


def _broadcast(context: Any, builder: Any, value: Any, kind: Any) -> Any:
    if kind == _vector:
        return value
    number = context.cast(builder, value, kind, types.float32)
    first = builder.insert_element(_FLOATS(None), number, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, _INTEGERS(None))


def _lanewise(emit: Callable[..., Any]) -> Callable[..., Any]:
    """Numba's code generator for `emit(builder, *vectors)`."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pairs = zip(values, signature.args, strict=True)
        return emit(builder, *(_broadcast(context, builder, value, kind) for value, kind in pairs))

    return generate


def _define(operation: Any, instruction: str) -> None:
    # "contract" lets a product and a sum fuse; unlike the rest of fast-math, it respects NaN.
    generate = _lanewise(lambda builder, a, b: getattr(builder, instruction)(a, b, flags=["contract"]))
    type_callable(operation)(lambda _: lambda a, b: _vector if _vector in (a, b) else None)
    for kinds in (VectorType, VectorType), (VectorType, types.Number), (types.Number, VectorType):
        lower_builtin(operation, *kinds)(generate)


_define(operator.add, "fadd")
_define(operator.iadd, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")


def _call(builder: Any, name: str, result: Any, *values: Any, fastmath: tuple[str, ...] = ()) -> Any:
    kind = ir.FunctionType(result, [value.type for value in values])
    function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{LANES}f32")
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

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, signature, values, _FLOATS), align=4, typ=_FLOATS)

    return _vector(array, index), generate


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
        value = values[2] if array.dtype == types.float32 else builder.fptosi(values[2], _INTEGERS)
        builder.store(value, _address(context, builder, signature, values, value.type), align=4)

    return types.void(array, index, _vector), generate


@intrinsic
def spread(_: Any, number: Any) -> Any:
    """The number in every lane."""
    return _vector(number), _lanewise(lambda _, vector: vector)


@intrinsic
def clip(_: Any, vector: Any, low: Any, high: Any) -> Any:
    """Each lane held between two bounds. NaN becomes `low`, so the result is safe as an index."""

    def emit(builder: Any, value: Any, low: Any, high: Any) -> Any:
        value = builder.select(builder.fcmp_ordered(">", value, low), value, low)
        return builder.select(builder.fcmp_ordered("<", value, high), value, high)

    return _vector(vector, low, high), _lanewise(emit)


@intrinsic
def floor(_: Any, vector: Any) -> Any:
    return _vector(vector), _lanewise(lambda builder, value: _call(builder, "floor", _FLOATS, value))


@intrinsic
def sqrt(_: Any, vector: Any) -> Any:
    return _vector(vector), _lanewise(lambda builder, value: _call(builder, "sqrt", _FLOATS, value))


@intrinsic
def total(_: Any, vector: Any) -> Any:
    """The sum of the lanes."""

    def emit(builder: Any, value: Any) -> Any:
        scalar = ir.FloatType()
        return _call(builder, "vector.reduce.fadd", scalar, scalar(-0.0), value, fastmath=("reassoc",))

    return types.float32(vector), _lanewise(emit)
