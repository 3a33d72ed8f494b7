"""Every use of Numba's private interfaces: new types, code generation and the disk cache."""

import contextlib
import functools
import hashlib
import pickle
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
from llvmlite import ir
from numba import types
from numba.core import (
    caching,
    ccallback,
    cgutils,
    codegen,
    compiler,
    compiler_lock,
    config,
    registry,
    sigutils,
)
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import lower_builtin, models, register_model

from rtvq.errors import RtvqError

if config.DISABLE_JIT:
    raise RtvqError("NUMBA_DISABLE_JIT is set, but rtvq's kernels run only when compiled; unset it")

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

    def element_pointer(self, pointee: Any, offset: Any = None) -> Any:
        """The address of `argument 0 [argument 1]`, or of so many elements further on.

        A negative index does not wrap around. With `NUMBA_BOUNDSCHECK`, all of the pointee must
        lie in the array.
        """
        array = self.context.make_array(self.types[0])(self.context, self.builder, self.values[0])
        if isinstance(self.types[1], types.BaseTuple):
            values = cgutils.unpack_tuple(self.builder, self.values[1])
            parts = zip(values, self.types[1], strict=True)
            index = [self.context.cast(self.builder, *part, types.intp) for part in parts]
        else:
            index = [self.cast(1, types.intp)]
        if self.types[0].layout != "C" or len(index) != self.types[0].ndim:
            raise numba.TypingError(f"{self.types[0]} needs C order and an index for each axis")
        pointer = cgutils.get_item_pointer(self.context, self.builder, self.types[0], array, index)
        if offset is not None:
            pointer = self.builder.gep(pointer, [offset])
        if self.context.enable_boundscheck:
            self._check_bounds(array, pointer, self.context.get_abi_sizeof(self.llvm(pointee)))
        return self.builder.bitcast(pointer, self.llvm(pointee).as_pointer())

    def _check_bounds(self, array: Any, pointer: Any, size: int) -> None:
        builder, word = self.builder, self.llvm(types.intp)
        start = builder.sub(builder.ptrtoint(pointer, word), builder.ptrtoint(array.data, word))
        room = builder.sub(builder.mul(array.nitems, array.itemsize), word(size))
        below, above = (
            builder.icmp_signed("<", start, word(0)),
            builder.icmp_signed(">", start, room),
        )
        with builder.if_then(builder.or_(below, above), likely=False):
            self.context.call_conv.return_user_exc(builder, IndexError, ("vector out of bounds",))

    def mark_next_jump(self, hint: str) -> None:
        """Attach one of LLVM's loop hints to the jump that will end the current block."""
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
    _declare(function, arity, typer)
    for position in range(arity):
        others = [types.Number] * position + [VectorType] + [types.Any] * (arity - position - 1)
        _implement(function, others, emit)


def primitive(typer: Typer) -> Callable[[Callable[[Emitter], Any]], Callable[..., Any]]:
    """Make a function for kernels out of one that writes its instructions in place."""

    def define(emit: Callable[[Emitter], Any]) -> Callable[..., Any]:
        @functools.wraps(emit)
        def function(*_: Any) -> Any:
            raise TypeError(f"{emit.__name__} can only be called from a kernel")

        _declare(function, None, typer)
        _implement(function, [types.VarArg(types.Any)], emit)
        return function

    return define


def _declare(function: Callable[..., Any], arity: int | None, typer: Typer) -> None:
    class Template(AbstractTemplate):
        key = function
        prefer_literal = arity is None

        def generic(self, arguments: Any, keywords: Any) -> Any:
            if keywords or arity not in (None, len(arguments)):
                return None
            try:
                result = typer(*arguments)
            except AttributeError:  # inference has not found a constant or a vector there yet
                return None
            return None if result is None else result(*arguments)

    infer_global(function, types.Function(Template))


def _implement(function: Callable[..., Any], kinds: Any, emit: Callable[[Emitter], Any]) -> None:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        result = emit(Emitter(context, builder, signature, values))
        return context.get_dummy_value() if result is None else result

    lower_builtin(function, *kinds)(lower)


class _LinkOnlyLibrary(codegen.JITCodeLibrary):
    """Code that is optimised and assembled only as part of whatever calls it."""

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class _LinkOnlyCompiler(compiler.Compiler):
    """Numba would assemble a kernel again at every level of calls, which triples the first run."""

    def __init__(self, typing: Any, target: Any, _: Any, *rest: Any) -> None:
        super().__init__(typing, target, _LinkOnlyLibrary(target.codegen(), "kernel"), *rest)
        self.state.flags.no_compile = True


class _LinkOnlyDispatcher(registry.CPUDispatcher):
    def add_overload(self, cres: Any) -> None:
        key = object()  # stands in for the Python entry point, by which callers look it up
        self.targetctx.insert_user_function(key, cres.fndesc, [cres.library])
        self.overloads[tuple(cres.signature.args)] = cres._replace(entry_point=key)

    def __call__(self, *_: Any) -> Any:
        raise TypeError(f"{self.__name__} can only be called from a kernel")


_REAL_TIME = {"_nrt": False, "error_model": "numpy"}  # no allocation and no exceptions


def link_only(function: Callable[..., Any], inline: bool) -> Any:
    """A function that compiled code can call, and Python cannot."""
    options = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "forceinline": inline}
    return _LinkOnlyDispatcher(
        function, {}, {"nopython": True, **options, **_REAL_TIME}, _LinkOnlyCompiler
    )


class _CacheFile(caching.IndexDataCacheFile):
    """One signature's code in one file, under a digest of that code and of its source.

    Numba would run whatever machine code it found, and a crash or a full disk can leave half of it.
    """

    def _seal(self, code: bytes) -> bytes:
        return hashlib.sha256(f"{self._version} {self._source_stamp}".encode() + code).digest()

    def save(self, _: Any, data: Any) -> None:
        code = self._dump(data)
        with self._open_for_write(self._data_path(self._data_name(1))) as file:
            file.write(self._seal(code) + code)

    def load(self, _: Any) -> Any:
        try:
            stored = Path(self._data_path(self._data_name(1))).read_bytes()
        except OSError:
            return None
        seal, code = stored[:32], stored[32:]
        return pickle.loads(code) if seal == self._seal(code) else None


class _Cache(caching.NullCache):
    """Numba's disk cache, with a stamp of our own and one file for each signature.

    Two processes that save at once then write to the same name, atomically.
    """

    def __init__(self, function: Any, stamp: Callable[[], str], on_miss: Callable[[], None]):
        self._function, self._stamp, self._on_miss = function, stamp, on_miss

    def _open(self, signature: Any, target: Any) -> Any:
        try:
            cache = caching.FunctionCache(self._function)
        except RuntimeError:  # no folder is writable, so every run compiles
            return caching.NullCache()
        key = (sigutils.normalize_signature(signature)[0], target.magic_tuple(), config.BOUNDSCHECK)
        name = f"{cache._impl.filename_base}.{hashlib.sha256(str(key).encode()).hexdigest()[:12]}"
        cache._cache_file = _CacheFile(cache.cache_path, name, self._stamp())
        cache._index_key = lambda *_: name
        return cache

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        found = self._open(sig, target_context.codegen()).load_overload(sig, target_context)
        if found is None:
            self._on_miss()
        return found

    def save_overload(self, sig: Any, cres: Any) -> None:
        with contextlib.suppress(OSError):  # a full disk costs time, not the result
            self._open(sig, cres.codegen).save_overload(sig, cres)


def cached_function(function: Any, stamp: Callable[[], str], on_miss: Callable[[], None]) -> Any:
    """A function for Python to call, compiled at first use, that runs without the GIL."""
    dispatcher = numba.njit(nogil=True, no_cfunc_wrapper=True, **_REAL_TIME)(function)
    dispatcher._cache = _Cache(function, stamp, on_miss)
    return dispatcher


def fix_types(dispatcher: Any, argument_types: tuple[Any, ...]) -> Any:
    """Like giving `njit` a signature, but without compiling now."""
    compile_for = dispatcher.compile

    def compile_once(_: Any) -> Any:
        with compiler_lock.global_compiler_lock:  # another thread may have come first
            if not dispatcher.overloads:
                compile_for(argument_types)
                dispatcher.disable_compile()
            return next(iter(dispatcher.overloads.values())).entry_point

    dispatcher.compile = compile_once
    return dispatcher


def cached_cfunc(
    function: Any, signature: Any, stamp: Callable[[], str], on_miss: Callable[[], None]
) -> Any:
    """A Numba `cfunc`, compiled now."""
    compiled = ccallback.CFunc(function, sigutils.normalize_signature(signature), {}, _REAL_TIME)
    compiled._cache = _Cache(function, stamp, on_miss)
    compiled.compile()
    return compiled


def checked_function(
    function: Any, wrap: Callable[[Any], Any], argument_types: tuple[Any, ...]
) -> tuple[Any, int]:
    """Compile `wrap(function)` now, with every index checked: (its owner, its address).

    The address is of Numba's own convention, `status = f(&result, &exception, *arguments)`. A
    `cfunc` would take the GIL to report an exception; here it is only a status other than 0.
    """
    options = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "error_model": "numpy"}
    with compiler_lock.global_compiler_lock:
        setting, config.BOUNDSCHECK = config.BOUNDSCHECK, 1  # for the functions that it calls too
        try:
            compiled = numba.njit(types.none(*argument_types), **options)(
                wrap(numba.njit(**options)(function))
            )
        finally:
            config.BOUNDSCHECK = setting
    (result,) = compiled.overloads.values()
    called = set(re.findall(r"call [^@\n]*@(\w+)", result.library.get_llvm_str()))
    # Arrays, lists and dictionaries. Only the text of an exception is left to be allocated.
    if any(re.search("alloc_aligned|varsize|numba_(dict|list)", name) for name in called):
        raise numba.TypingError(
            "it makes an array or a list, which the audio thread must not; even `frame[:] *= 2` "
            "makes a copy, so write `frame *= 2`, `np.tanh(frame, frame)` or a loop over samples"
        )
    if "numba_gil_ensure" in called:
        raise numba.TypingError("it needs the GIL, as `print` and `np.dot` do")
    return compiled, result.library.get_pointer_to_function(result.fndesc.llvm_func_name)
