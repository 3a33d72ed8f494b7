"""Pointers as plain integers, for kernels that talk to C.

An address that is passed in, or kept in a record, leaves compiled code fit for the disk cache.
"""

from typing import Any

from llvmlite import ir
from numba import types

from rtvq.native.primitives import Emitter, primitive


@primitive(lambda *_: types.intp)
def pointer(code: Emitter) -> Any:
    """`pointer(array, index)`: the address of that element."""
    return code.builder.ptrtoint(code.element_pointer(types.uint8), code.llvm(types.intp))


@primitive(lambda _: types.intp)
def word(code: Emitter) -> Any:
    """`word(value)`: as `intp`. Numba would compile a callee anew for each constant it is given,
    and would mix signed and unsigned into a float."""
    return code.cast(0, types.intp)


@primitive(lambda *_: types.intp)
def place_of(code: Emitter) -> Any:
    """`place_of(value)`: the address of a record, or of an array's start."""
    value = code.member("data") if isinstance(code.types[0], types.Buffer) else code.values[0]
    return code.builder.ptrtoint(value, code.llvm(types.intp))


@primitive(lambda *_: types.none)
def copy_bytes(code: Emitter) -> None:
    """`copy_bytes(target, source, count)`: C's `memcpy`."""
    void, size = code.llvm(types.voidptr), code.cast(2, types.intp)
    target, source = (code.builder.inttoptr(code.cast(at, types.intp), void) for at in (0, 1))
    memcpy = code.builder.module.declare_intrinsic("llvm.memcpy", [void, void, size.type])
    code.builder.call(memcpy, [target, source, size, ir.IntType(1)(0)])


@primitive(lambda _: types.none)
def prefetch(code: Emitter) -> None:
    """`prefetch(address)`: a hint that it will soon be read. Any address will do."""
    void, flag = code.llvm(types.voidptr), ir.IntType(32)
    kind = ir.FunctionType(ir.VoidType(), [void, flag, flag, flag])
    hint = code.builder.module.declare_intrinsic("llvm.prefetch", [void], kind)
    address = code.builder.inttoptr(code.cast(0, types.intp), void)
    code.builder.call(hint, [address, flag(0), flag(3), flag(1)])  # to read, keep near, as data


def _call(code: Emitter) -> Any:
    address, *arguments = code.values
    kind = ir.FunctionType(code.llvm(code.result), [argument.type for argument in arguments])
    return code.builder.call(code.builder.inttoptr(address, kind.as_pointer()), arguments)


@primitive(lambda *_: types.intc)
def call_at(code: Emitter) -> Any:
    """`call_at(address, *arguments)`: call a C function that takes these types and gives `int`."""
    return _call(code)


@primitive(lambda *_: types.intp)
def word_from(code: Emitter) -> Any:
    """`word_from(address, *arguments)`: `call_at`, for one that gives a pointer or a size."""
    return _call(code)
