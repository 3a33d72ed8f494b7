"""New types and operations for kernels, written straight in LLVM's instructions."""

from collections.abc import Callable
from typing import Any

import numba
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

Typer = Callable[..., Any]
"""From the Numba types of a call's arguments to that of its result, or None if they do not fit."""


class VectorType(types.Type):
    """Numba's type for `lanes` values of one scalar type, held in SIMD registers."""

    def __init__(self, dtype: Any, lanes: int) -> None:
        self.dtype, self.lanes = dtype, lanes
        super().__init__(name=f"vector({dtype} x {lanes})")


class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: VectorType) -> None:
        lane = manager.lookup(kind.dtype).get_value_type()
        super().__init__(manager, kind, ir.VectorType(lane, kind.lanes))


register_model(VectorType)(_VectorModel)


class _LoopNode(ir.MDValue):
    """Loop metadata refers to itself, so it cannot be hashed by value."""

    __hash__, __eq__ = object.__hash__, object.__eq__


class Emitter:
    """One call of a primitive, while its LLVM instructions are being written."""

    def __init__(self, context: Any, builder: Any, signature: Any, values: Any) -> None:
        self.context, self.builder, self.values = context, builder, values
        self.types, self.result = signature.args, signature.return_type

    def llvm(self, kind: Any) -> Any:
        """The LLVM type of a Numba type."""
        return self.context.get_value_type(kind)

    def undefined(self, kind: Any) -> Any:
        return ir.Constant(self.llvm(kind), ir.Undefined)

    def cast(self, position: int, kind: Any) -> Any:
        """The argument at `position`, converted."""
        return self.context.cast(self.builder, self.values[position], self.types[position], kind)

    def call(self, name: str, *vectors: Any) -> Any:
        """Call one of LLVM's own functions on vectors of one type."""
        kind = vectors[0].type
        function = cgutils.get_or_insert_function(
            self.builder.module,
            ir.FunctionType(kind, [kind] * len(vectors)),
            f"{name}.v{kind.count}{kind.element.intrinsic_name}",
        )
        return self.builder.call(function, vectors)

    def member(self, name: str) -> Any:
        """Of the array that is the first argument: its "data", "shape", "nitems" or "itemsize"."""
        model = self.context.data_model_manager[self.types[0]]
        return model.get(self.builder, self.values[0], name)

    def element_pointer(self, pointee: Any, offset: Any = None) -> Any:
        """The address of `argument 0 [argument 1]`, or of so many elements further on.

        A negative index does not wrap around. With `NUMBA_BOUNDSCHECK`, all of the pointee must
        lie in the array.
        """
        if isinstance(self.types[1], types.BaseTuple):
            values = cgutils.unpack_tuple(self.builder, self.values[1])
            parts = zip(values, self.types[1], strict=True)
            index = [self.context.cast(self.builder, *part, types.intp) for part in parts]
        else:
            index = [self.cast(1, types.intp)]
        if self.types[0].layout != "C" or len(index) != self.types[0].ndim:
            raise numba.TypingError(f"{self.types[0]} needs C order and an index for each axis")
        flat = index[0]
        for axis, step in enumerate(index[1:], 1):
            length = self.builder.extract_value(self.member("shape"), axis)
            flat = self.builder.add(self.builder.mul(flat, length), step)
        pointer = self.builder.gep(self.member("data"), [flat])
        if offset is not None:
            pointer = self.builder.gep(pointer, [offset])
        if self.context.enable_boundscheck:
            self._check_bounds(pointer, self.context.get_abi_sizeof(self.llvm(pointee)))
        return self.builder.bitcast(pointer, self.llvm(pointee).as_pointer())

    def _check_bounds(self, pointer: Any, size: int) -> None:
        builder, word = self.builder, self.llvm(types.intp)
        start = builder.sub(
            builder.ptrtoint(pointer, word), builder.ptrtoint(self.member("data"), word)
        )
        room = builder.sub(builder.mul(self.member("nitems"), self.member("itemsize")), word(size))
        below, above = (
            builder.icmp_signed("<", start, word(0)),
            builder.icmp_signed(">", start, room),
        )
        with builder.if_then(builder.or_(below, above), likely=False):
            self.context.call_conv.return_user_exc(builder, IndexError, ("vector out of bounds",))

    def mark_next_jump(self, hint: str) -> None:
        """Attach one of LLVM's loop hints to the jump that will end the current block.

        Numba has no such hints, so this borrows llvmlite's private `_set_terminator`.
        """
        builder, module = self.builder, self.builder.module
        node = _LoopNode(module, [], name=str(len(module.metadata)))
        node.operands = (node, module.add_metadata([hint]))

        def set_terminator(jump: Any) -> Any:
            del builder._set_terminator
            jump.set_metadata("llvm.loop", node)
            return builder._set_terminator(jump)

        builder._set_terminator = set_terminator

    def array(self, pointer: Any, length: Any) -> Any:
        """The result as a one-dimensional array over memory that someone else owns."""
        array = self.context.make_array(self.result)(self.context, self.builder)
        size = self.context.get_abi_sizeof(self.context.get_data_type(self.result.dtype))
        self.context.populate_array(
            array,
            data=self.builder.bitcast(pointer, array.data.type),
            shape=[length],
            strides=[self.context.get_constant(types.intp, size)],
            itemsize=size,
            meminfo=None,
        )
        return array._getvalue()


def define_operator(
    function: Callable[..., Any], arity: int, typer: Typer, emit: Callable[[Emitter], Any]
) -> None:
    """Teach Numba what an operator or built-in function does to vectors."""
    fixed = (lambda only: typer(only)) if arity == 1 else (lambda left, right: typer(left, right))
    type_callable(function)(lambda _: fixed)
    for position in range(arity):
        kinds = [types.Number] * position + [VectorType] + [types.Any] * (arity - position - 1)
        lower_builtin(function, *kinds)(lambda *call: emit(Emitter(*call)))


def primitive(typer: Typer) -> Callable[[Callable[[Emitter], Any]], Callable[..., Any]]:
    """Make a function for kernels out of one that writes its instructions in place."""

    def define(emit: Callable[[Emitter], Any]) -> Callable[..., Any]:
        def typing(_: Any, *arguments: Any) -> Any:
            try:
                result = typer(*arguments)
            except AttributeError:  # inference has not found a constant or a vector there yet
                return None

            def lower(context: Any, builder: Any, _: Any, packed: Any) -> Any:
                values = cgutils.unpack_tuple(builder, packed[0], len(arguments))
                value = emit(Emitter(context, builder, result(*arguments), values))
                return context.get_dummy_value() if value is None else value

            packing = types.StarArgTuple.from_types(arguments)
            return None if result is None else (result(packing), lower)

        typing.__name__, typing.__doc__ = emit.__name__, emit.__doc__
        function: Callable[..., Any] = intrinsic(prefer_literal=True)(typing)
        return function

    return define
