"""A Numba type that holds 16 numbers in vector registers.

LLVM does not vectorise a tree search by itself. Lanes support `- * < >= min max`, with other lanes or a
scalar on the right, and compile to whatever vector instructions the processor has. Indices are not checked.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from ..jit import inner_kernel

WIDTH = 16


class Lanes(types.Type):
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"Lanes({dtype})")


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        super().__init__(manager, lanes, ir.VectorType(manager.lookup(lanes.dtype).get_value_type(), WIDTH))


def _shuffle(builder: Any, vector: Any, order: list[int]) -> Any:
    return builder.shuffle_vector(vector, vector, ir.VectorType(ir.IntType(32), len(order))(order))


def _as_lanes(context: Any, builder: Any, value: Any, kind: Any, lanes: Lanes) -> Any:
    if isinstance(kind, Lanes):
        return value
    scalar = context.cast(builder, value, kind, lanes.dtype)
    vector = builder.insert_element(context.get_value_type(lanes)(ir.Undefined), scalar, ir.IntType(32)(0))
    return _shuffle(builder, vector, [0] * WIDTH)


def _define(operation: Any, emit: Callable[[Any, Any, Any], Any], result: Lanes | None = None) -> None:
    @type_callable(operation)
    def typing(context: Any) -> Any:
        return lambda left, right: (result or left) if isinstance(left, Lanes) else None

    @lower_builtin(operation, Lanes, Lanes)
    @lower_builtin(operation, Lanes, types.Number)
    def lowering(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        lanes, kind = signature.args
        return emit(builder, values[0], _as_lanes(context, builder, values[1], kind, lanes))


def _less(builder: Any, left: Any, right: Any) -> Any:
    compare = builder.icmp_signed if isinstance(left.type.element, ir.IntType) else builder.fcmp_ordered
    return compare("<", left, right)


def _min(builder: Any, left: Any, right: Any) -> Any:
    return builder.select(_less(builder, left, right), left, right)


def _max(builder: Any, left: Any, right: Any) -> Any:
    return builder.select(_less(builder, right, left), left, right)


_define(operator.sub, ir.IRBuilder.fsub)
_define(operator.mul, ir.IRBuilder.fmul)
_define(operator.lt, _less, Lanes(types.boolean))
_define(operator.ge, lambda builder, *sides: builder.fcmp_ordered(">=", *sides), Lanes(types.boolean))
_define(min, _min)
_define(max, _max)


def _pointer(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    kind, index_kind = signature.args[:2]
    array = context.make_array(kind)(context, builder, values[0])
    index = (
        cgutils.unpack_tuple(builder, values[1]) if isinstance(index_kind, types.BaseTuple) else [values[1]]
    )
    index_kinds = index_kind if isinstance(index_kind, types.BaseTuple) else [index_kind]
    index = [context.cast(builder, *pair, types.intp) for pair in zip(index, index_kinds, strict=True)]
    pointer = cgutils.get_item_pointer(context, builder, kind, array, index)
    return builder.bitcast(pointer, context.get_value_type(Lanes(kind.dtype)).as_pointer())


@intrinsic
def load(typing: Any, array: Any, index: Any) -> Any:
    """The 16 numbers that start at `array[index]`."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_pointer(context, builder, signature, values), align=1)

    return Lanes(array.dtype)(array, index), emit


@intrinsic
def store(typing: Any, array: Any, index: Any, lanes: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], _pointer(context, builder, signature, values), align=1)

    return types.void(array, index, Lanes(array.dtype)), emit


@intrinsic
def full(typing: Any, array: Any, value: Any) -> Any:
    """`value` in every lane, as the type of `array`'s numbers."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _as_lanes(context, builder, values[1], value, signature.return_type)

    return Lanes(array.dtype)(array, value), emit


@intrinsic
def where(typing: Any, mask: Any, chosen: Any, otherwise: Any) -> Any:
    """Like `numpy.where`. One of the two choices may be a scalar."""
    lanes = chosen if isinstance(chosen, Lanes) else otherwise

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        choices = (_as_lanes(context, builder, values[i], signature.args[i], lanes) for i in (1, 2))
        return builder.select(values[0], *choices)

    return lanes(mask, chosen, otherwise), emit


@intrinsic
def add_product(typing: Any, total: Any, lanes: Any, factor: Any) -> Any:
    """`total + lanes * factor`, in one instruction where there is one. `factor` may be a scalar."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vector, factors = values[0].type, _as_lanes(context, builder, values[2], factor, total)
        name = f"llvm.fmuladd.v{WIDTH}f{total.dtype.bitwidth}"
        function = cgutils.get_or_insert_function(builder.module, ir.FunctionType(vector, [vector] * 3), name)
        return builder.call(function, [values[1], factors, values[0]])

    return total(total, lanes, factor), emit


@inner_kernel
def add_square(total: Any, lanes: Any) -> Any:
    return add_product(total, lanes, lanes)


@intrinsic
def first_lanes(typing: Any, number: Any) -> Any:
    """A mask that is true in the first `number` lanes."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        limit = _as_lanes(context, builder, values[0], number, Lanes(types.int32))
        return _less(builder, limit.type(list(range(WIDTH))), limit)

    return Lanes(types.boolean)(number), emit


def _mask_summary(summarise: Callable[[Any, Any], Any]) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return summarise(builder, builder.zext(builder.bitcast(values[0], ir.IntType(WIDTH)), ir.IntType(64)))

    return intrinsic(lambda typing, mask: (types.int64(mask), emit))


def _reduction(combine: Callable[[Any, Any, Any], Any]) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vector = values[0]
        while (half := vector.type.count // 2) > 0:
            halves = (_shuffle(builder, vector, list(range(start, start + half))) for start in (0, half))
            vector = combine(builder, *halves)
        return builder.extract_element(vector, ir.IntType(32)(0))

    return intrinsic(lambda typing, lanes: (lanes.dtype(lanes), emit))


count = _mask_summary(ir.IRBuilder.ctpop)  # How many lanes are true.
bits = _mask_summary(lambda builder, word: word)  # Lane i as bit i.
smallest = _reduction(_min)
largest = _reduction(_max)
summed = _reduction(ir.IRBuilder.fadd)
