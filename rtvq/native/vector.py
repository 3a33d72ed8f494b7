"""A SIMD value type for kernels: a fixed number of lanes, on any processor.

LLVM splits or widens a vector to the registers that the processor has. Every operation works
lane by lane in IEEE arithmetic, so results do not depend on that choice. The one exception is
`fma`, which the decoder therefore never uses.

Vectors take `+ - * /`, `& | ^ << >>`, `<`, `>`, `==`, `abs` and `v[lane]`. A scalar operand is
converted to the lanes' type. Lane counts and `window` offsets must be compile-time constants.
"""

import operator
from collections.abc import Callable
from typing import Any, TypeAlias

from llvmlite import ir
from numba import types

from rtvq.native.primitives import Emitter, VectorType, define_operator, primitive

Vector: TypeAlias = Any

LANES = 8
"""The width that loops are written for: one AVX register of float32."""

_INT32, _INT64 = ir.IntType(32), ir.IntType(64)


def _shuffle(code: Emitter, first: Any, second: Any, lanes: list[int]) -> Any:
    return code.builder.shuffle_vector(
        first, second, ir.Constant(ir.VectorType(_INT32, len(lanes)), lanes)
    )


def _as_vector(code: Emitter, position: int, wanted: VectorType) -> Any:
    """The argument at `position`, repeated in every lane if it is a scalar."""
    if isinstance(code.types[position], VectorType):
        return code.values[position]
    empty = code.undefined(wanted)
    single = code.builder.insert_element(empty, code.cast(position, wanted.dtype), _INT32(0))
    return _shuffle(code, single, empty, [0] * wanted.lanes)


def _common(*operands: Any) -> VectorType | None:
    """The one vector type among operands that are otherwise scalars."""
    found = {kind for kind in operands if not isinstance(kind, types.Number)}
    only = found.pop() if len(found) == 1 else None
    return only if isinstance(only, VectorType) else None


def _operands(code: Emitter, first: int = 0) -> list[Any]:
    wanted = _common(*code.types[first:])
    assert wanted is not None
    return [_as_vector(code, at, wanted) for at in range(first, len(code.types))]


def _is_float(value: Any) -> bool:
    return not isinstance(value.type.element, ir.IntType)


def _compare(code: Emitter, symbol: str, left: Any, right: Any) -> Any:
    compare = code.builder.fcmp_ordered if _is_float(left) else code.builder.icmp_signed
    return compare(symbol, left, right)


def _define_arithmetic(name: str, on_floats: str, on_integers: str) -> None:
    def emit(code: Emitter) -> Any:
        left, right = _operands(code)
        return getattr(code.builder, on_floats if _is_float(left) else on_integers)(left, right)

    define_operator(getattr(operator, f"__{name}__"), 2, _common, emit)
    define_operator(getattr(operator, f"__i{name}__"), 2, _common, emit)


def _define_comparison(function: Callable[..., Any], symbol: str) -> None:
    def mask(*operands: Any) -> VectorType | None:
        common = _common(*operands)
        return common and VectorType(types.boolean, common.lanes)

    define_operator(function, 2, mask, lambda code: _compare(code, symbol, *_operands(code)))


for _names in (
    ("add", "fadd", "add"),
    ("sub", "fsub", "sub"),
    ("mul", "fmul", "mul"),
    ("truediv", "fdiv", ""),
    ("and", "", "and_"),
    ("or", "", "or_"),
    ("xor", "", "xor"),
    ("lshift", "", "shl"),
    ("rshift", "", "ashr"),
):
    _define_arithmetic(*_names)
_define_comparison(operator.lt, "<")
_define_comparison(operator.gt, ">")
_define_comparison(operator.eq, "==")
define_operator(operator.neg, 1, _common, lambda code: code.builder.fneg(code.values[0]))
define_operator(abs, 1, _common, lambda code: code.call("llvm.fabs", *code.values))
define_operator(
    operator.getitem,
    2,
    lambda vector, _: vector.dtype if isinstance(vector, VectorType) else None,
    lambda code: code.builder.extract_element(*code.values),
)


@primitive(lambda array, _, lanes: VectorType(array.dtype, lanes.literal_value))
def load(code: Emitter) -> Any:
    """`load(array, index, lanes)`: consecutive elements from an index or a tuple of indices."""
    return code.builder.load(code.element_pointer(code.result), align=1)


@primitive(lambda array, _: array.dtype)
def peek(code: Emitter) -> Any:
    """`peek(array, index)`: one element, without the test for a negative index."""
    return code.builder.load(code.element_pointer(code.result))


@primitive(lambda array, _, vector: types.none if array.dtype == vector.dtype else None)
def store(code: Emitter) -> None:
    """`store(array, index, vector)`: the inverse of `load`."""
    code.builder.store(code.values[2], code.element_pointer(code.types[2]), align=1)


@primitive(lambda value, lanes: VectorType(types.unliteral(value), lanes.literal_value))
def splat(code: Emitter) -> Any:
    """`splat(value, lanes)`: the value, with its own type, in every lane."""
    return _as_vector(code, 0, code.result)


@primitive(lambda lanes: VectorType(types.float32, lanes.literal_value))
def zeros(code: Emitter) -> Any:
    """`zeros(lanes)`, as float32."""
    return ir.Constant(code.llvm(code.result), None)


@primitive(lambda lanes: VectorType(types.int32, lanes.literal_value))
def ramp(code: Emitter) -> Any:
    """`ramp(lanes)`: 0, 1, 2 and so on, as int32."""
    return ir.Constant(code.llvm(code.result), list(range(code.result.lanes)))


@primitive(_common)
def fma(code: Emitter) -> Any:
    """`fma(a, b, c)`: `a * b + c`, rounded once or twice as the processor prefers."""
    return code.call("llvm.fmuladd", *_operands(code))


@primitive(_common)
def sqrt(code: Emitter) -> Any:
    """`sqrt(vector)`, correctly rounded."""
    return code.call("llvm.sqrt", *code.values)


@primitive(_common)
def count_ones(code: Emitter) -> Any:
    """`count_ones(vector)`: the number of bits set in each int32 lane."""
    (words,), lanes = code.values, code.result.lanes
    octets = code.call(
        "llvm.ctpop", code.builder.bitcast(words, ir.VectorType(ir.IntType(8), 4 * lanes))
    )
    summed = code.builder.mul(code.builder.bitcast(octets, words.type), words.type(0x01010101))
    return code.builder.lshr(summed, words.type(24))


@primitive(_common)
def dot_pairs(code: Emitter) -> Any:
    """`dot_pairs(a, b)`: each int32 lane is taken as two int16, and their products are summed."""
    builder, count = code.builder, 2 * code.result.lanes
    left, right = (
        builder.sext(
            builder.bitcast(words, ir.VectorType(ir.IntType(16), count)),
            ir.VectorType(_INT32, count),
        )
        for words in _operands(code)
    )
    products = builder.mul(left, right)
    return builder.add(
        *(_shuffle(code, products, products, list(range(first, count, 2))) for first in (0, 1))
    )


def _mask_bits(code: Emitter) -> Any:
    """Sixteen lanes at a time: LLVM 22 cannot always take more for WebAssembly."""
    (mask,), builder, lanes = code.values, code.builder, code.types[0].lanes
    bits = _INT64(0)
    for first in range(0, lanes, 16):
        part = _shuffle(code, mask, mask, list(range(first, min(first + 16, lanes))))
        word = builder.zext(builder.bitcast(part, ir.IntType(part.type.count)), _INT64)
        bits = builder.or_(bits, builder.shl(word, _INT64(first)))
    return bits


@primitive(lambda _: types.int64)
def count_set(code: Emitter) -> Any:
    """`count_set(mask)`: in how many lanes a comparison held."""
    return code.builder.ctpop(_mask_bits(code))


@primitive(lambda _: types.int64)
def first_set(code: Emitter) -> Any:
    """`first_set(mask)`: the first lane in which a comparison held, or 64."""
    return code.builder.cttz(_mask_bits(code), ir.IntType(1)(0))


@primitive(_common)
def funnel(code: Emitter) -> Any:
    """`funnel(high, low, shift)`: `high << shift`, filled from the top bits of `low`."""
    return code.call("llvm.fshl", *_operands(code))


@primitive(lambda _: types.int32)
def as_bits(code: Emitter) -> Any:
    """`as_bits(vector)`: four bytes, or a comparison of 32 lanes, as one word; lane 0 is lowest."""
    return code.builder.bitcast(code.values[0], _INT32)


@primitive(_common)
def minimum(code: Emitter) -> Any:
    """`minimum(a, b)`: `a` where `a < b`, else `b`; so a NaN in `a` gives `b`."""
    left, right = _operands(code)
    return code.builder.select(_compare(code, "<", left, right), left, right)


@primitive(_common)
def maximum(code: Emitter) -> Any:
    """`maximum(a, b)`: `a` where `a > b`, else `b`; so a NaN in `a` gives `b`."""
    left, right = _operands(code)
    return code.builder.select(_compare(code, ">", left, right), left, right)


@primitive(lambda _, chosen, other: _common(chosen, other))
def where(code: Emitter) -> Any:
    """`where(mask, a, b)`: `a` in the lanes where a comparison held, else `b`."""
    return code.builder.select(code.values[0], *_operands(code, 1))


@primitive(lambda vector, kind: VectorType(kind.instance_type, vector.lanes))
def convert(code: Emitter) -> Any:
    """`convert(vector, np.int32)`: the values in another type; fractions are cut off."""
    source, target = code.types[0].dtype, code.result.dtype
    widens = target.bitwidth > source.bitwidth
    if isinstance(source, types.Float) and isinstance(target, types.Float):
        name = "fpext" if widens else "fptrunc"
    elif isinstance(source, types.Float):
        name = "fptosi"
    elif isinstance(target, types.Float):
        name = "sitofp"
    else:
        name = "sext" if widens else "trunc"
    return getattr(code.builder, name)(code.values[0], code.llvm(code.result))


@primitive(lambda vector, kind: VectorType(kind.instance_type, vector.lanes))
def reinterpret(code: Emitter) -> Any:
    """`reinterpret(vector, np.int32)`: the same bits as another type of the same size."""
    return code.builder.bitcast(code.values[0], code.llvm(code.result))


def _slice(code: Emitter, start: int) -> Any:
    size = code.types[0].lanes
    lanes = [at if 0 <= at < size else size for at in range(start, start + code.result.lanes)]
    return _shuffle(code, code.values[0], ir.Constant(code.values[0].type, None), lanes)


@primitive(lambda vector, start, lanes: VectorType(vector.dtype, lanes.literal_value))
def window(code: Emitter) -> Any:
    """`window(vector, start, lanes)`: lanes from `start` on, and zero outside the vector."""
    return _slice(code, code.types[1].literal_value)


@primitive(lambda vector, count, lanes: VectorType(vector.dtype, lanes.literal_value))
def delay(code: Emitter) -> Any:
    """`delay(vector, count, lanes)`: `count` zeros, and then the vector."""
    return _slice(code, -code.types[1].literal_value)


@primitive(lambda low, high: VectorType(low.dtype, 2 * low.lanes) if low == high else None)
def join(code: Emitter) -> Any:
    """`join(low, high)`: two vectors end to end."""
    return _shuffle(code, code.values[0], code.values[1], list(range(code.result.lanes)))


@primitive(_common)
def reverse(code: Emitter) -> Any:
    """`reverse(vector)`: the last lane first."""
    return _shuffle(code, code.values[0], code.values[0], list(range(code.result.lanes))[::-1])


def _pick(code: Emitter, lanes: Any, fetch: Callable[[Any], Any]) -> Any:
    result = code.undefined(code.result)
    for lane in map(_INT32, range(code.result.lanes)):
        value = fetch(code.builder.extract_element(lanes, lane))
        result = code.builder.insert_element(result, value, lane)
    return result


@primitive(lambda vector, lanes: VectorType(vector.dtype, lanes.lanes))
def permute(code: Emitter) -> Any:
    """`permute(vector, lanes)`: `vector[lanes[i]]` in lane `i`."""
    return _pick(code, code.values[1], lambda at: code.builder.extract_element(code.values[0], at))


@primitive(lambda array, _, offsets: VectorType(array.dtype, offsets.lanes))
def gather(code: Emitter) -> Any:
    """`gather(array, index, offsets)`: the elements that lie `offsets` past `index`."""
    kind = code.result.dtype
    return _pick(code, code.values[2], lambda at: code.builder.load(code.element_pointer(kind, at)))


@primitive(lambda array, _, offsets: types.UniTuple(VectorType(array.dtype, LANES), 4))
def gather_fours(code: Emitter) -> Any:
    """`gather_fours(array, index, offsets)`: `gather` at `index` and at its next three elements.

    It loads four neighbours at a time and transposes them, in a third of the instructions.
    """
    four = VectorType(code.types[0].dtype, 4)

    def row(lane: int) -> Any:
        offset = code.builder.extract_element(code.values[2], _INT32(lane))
        pointer = code.element_pointer(four, code.builder.zext(offset, ir.IntType(64)))
        return code.builder.load(pointer, align=1)

    def mix(first: Any, second: Any, lanes: list[int]) -> Any:
        return _shuffle(code, first, second, lanes + [lane + 4 for lane in lanes])

    rows = [_shuffle(code, row(lane), row(lane + 4), list(range(LANES))) for lane in range(4)]
    columns = []
    for interleave in ([0, 8, 1, 9], [2, 10, 3, 11]):
        upper, lower = mix(rows[0], rows[1], interleave), mix(rows[2], rows[3], interleave)
        columns += [mix(upper, lower, [0, 1, 8, 9]), mix(upper, lower, [2, 3, 10, 11])]
    return code.context.make_tuple(code.builder, code.result, columns)


def _fold(code: Emitter, combine: Callable[[Any, Any], Any]) -> Any:
    value, lanes = code.values[0], code.types[0].lanes
    while lanes > 1:
        lanes //= 2
        low = _shuffle(code, value, value, list(range(lanes)))
        value = combine(low, _shuffle(code, value, value, list(range(lanes, 2 * lanes))))
    return code.builder.extract_element(value, _INT32(0))


@primitive(lambda vector: vector.dtype)
def total(code: Emitter) -> Any:
    """`total(vector)`: the sum, by adding the upper half to the lower until one lane is left."""
    return _fold(code, code.builder.fadd if _is_float(code.values[0]) else code.builder.add)


@primitive(lambda vector: vector.dtype)
def least(code: Emitter) -> Any:
    """`least(vector)`: the smallest lane."""
    return _fold(code, lambda a, b: code.builder.select(_compare(code, "<", a, b), a, b))


@primitive(lambda vector: vector.dtype)
def greatest(code: Emitter) -> Any:
    """`greatest(vector)`: the largest lane."""
    return _fold(code, lambda a, b: code.builder.select(_compare(code, ">", a, b), a, b))
