"""Sixteen numbers as one value inside numba kernels.

The hot loops add one short row of class scores at a time. LLVM does not vectorize loops that
short, so rows are padded to whole vectors and the vector operations are spelled out here.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import njit, types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model
from numpy.typing import DTypeLike, NDArray

LANES = 16
_LINE = 64  # bytes in a line of the cache

kernel: Callable[..., Any] = njit(cache=True, nogil=True, error_model="numpy")
inlined: Callable[..., Any] = njit(forceinline=True, error_model="numpy")
# For a helper that allocates nothing and has branches: numba would count references on each call.
uncounted: Callable[..., Any] = njit(forceinline=True, error_model="numpy", _nrt=False)


def padded_zeros(*shape: int, dtype: DTypeLike = np.float32) -> NDArray[Any]:
    """Zeros whose last axis is rounded up to whole vectors, none of them across a cache line."""
    shape = (*shape[:-1], -(-shape[-1] // LANES) * LANES)
    size = int(np.prod(shape))
    spare = np.zeros(size + _LINE, dtype)
    start = -spare.ctypes.data % _LINE // spare.itemsize
    return spare[start : start + size].reshape(shape)


class Vector(types.Type):
    def __init__(self, element: Any, count: int = LANES) -> None:
        self.element, self.count = element, count
        super().__init__(f"Vector({element}, {count})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        element = manager.lookup(vector.element).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, vector.count))


_FLOATS = Vector(types.float32)


def _address(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    array = signature.args[0]
    data = context.make_array(array)(context, builder, args[0]).data
    pointer = context.get_value_type(Vector(array.dtype)).as_pointer()
    return builder.bitcast(builder.gep(data, [args[1]]), pointer)


def _shuffle(builder: Any, vector: Any, order: list[int]) -> Any:
    return builder.shuffle_vector(vector, vector, ir.VectorType(ir.IntType(32), LANES)(order))


@intrinsic
def load(_: Any, array: Any, offset: Any) -> Any:
    """The vector at a flat offset of a C-contiguous array."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, signature, args), align=4)

    return Vector(array.dtype)(array, types.intp), build


@intrinsic
def store(_: Any, array: Any, offset: Any, vector: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], _address(context, builder, signature, args), align=4)

    return types.void(array, types.intp, Vector(array.dtype)), build


@intrinsic
def splat(_: Any, value: Any) -> Any:
    """A float in every lane."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        empty = context.get_value_type(_FLOATS)(None)
        first = builder.insert_element(empty, args[0], ir.IntType(32)(0))
        return _shuffle(builder, first, [0] * LANES)

    return _FLOATS(types.float32), build


def _lanewise(combine: Callable[..., Any]) -> Any:
    @intrinsic
    def apply(_: Any, left: Any, right: Any) -> Any:
        return left(left, left), lambda context, builder, signature, args: combine(builder, *args)

    return apply


def _reduction(combine: Callable[..., Any]) -> Any:
    @intrinsic
    def apply(_: Any, vector: Any) -> Any:
        def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            # A fixed order of operations gives the same sum on every processor.
            value = args[0]
            for distance in (8, 4, 2, 1):
                other = _shuffle(builder, value, [lane ^ distance for lane in range(LANES)])
                value = combine(builder, value, other)
            return builder.extract_element(value, ir.IntType(32)(0))

        return vector.element(vector), build

    return apply


def _llvm_function(name: str) -> Any:
    @intrinsic
    def apply(_: Any, vector: Any) -> Any:
        def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            kind = ir.FunctionType(args[0].type, [args[0].type])
            full_name = f"llvm.{name}.v{LANES}f32"
            return builder.call(
                cgutils.get_or_insert_function(builder.module, kind, full_name), args
            )

        return _FLOATS(_FLOATS), build

    return apply


def _add(builder: Any, left: Any, right: Any) -> Any:
    whole = isinstance(left.type.element, ir.IntType)
    return builder.add(left, right) if whole else builder.fadd(left, right)


def _multiply(builder: Any, left: Any, right: Any) -> Any:
    whole = isinstance(left.type.element, ir.IntType)
    return builder.mul(left, right) if whole else builder.fmul(left, right)


def _pick(comparison: str) -> Callable[..., Any]:
    return lambda builder, a, b: builder.select(builder.fcmp_ordered(comparison, a, b), a, b)


def _define_operator(symbols: list[Any], combine: Callable[..., Any]) -> None:
    apply = _lanewise(combine)

    def choose(left: Any, right: Any) -> Any:
        return (lambda left, right: apply(left, right)) if isinstance(left, Vector) else None

    for symbol in symbols:
        overload(symbol, strict=False)(choose)


_define_operator([operator.add, operator.iadd], _add)
_define_operator([operator.sub], ir.IRBuilder.fsub)
_define_operator([operator.mul], _multiply)
_define_operator([operator.truediv], ir.IRBuilder.fdiv)
maximum, minimum = _lanewise(_pick(">")), _lanewise(_pick("<"))
total, largest = _reduction(_add), _reduction(_pick(">"))
sqrt, floor, absolute = _llvm_function("sqrt"), _llvm_function("floor"), _llvm_function("fabs")
