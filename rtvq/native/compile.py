"""The decorators that turn Python into machine code.

Nothing compiles at import. Compiled code cannot allocate, never raises and checks no bounds, so
whatever calls it validates first.
"""

import ctypes
import functools
import threading
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar, cast

import numba
from numba import types
from numba.core.ccallback import CFunc  # private: `numba.cfunc` compiles before it can have a cache

from rtvq.native.cache import Cache
from rtvq.native.pipeline import REAL_TIME, Pipeline, link_only
from rtvq.native.primitives import Emitter, primitive

Function = TypeVar("Function", bound=Callable[..., Any])
_LOADING = threading.RLock()


class Unit(NamedTuple):
    """What is compiled, and cached, in one piece."""

    function: Callable[..., Any]
    argument_types: tuple[Any, ...]
    load: Callable[[], Any]  # from the cache, or by compiling

    @property
    def is_cached(self) -> bool:
        return Cache(self.function).find(self.argument_types) is not None


UNITS: dict[str, list[Unit]] = {}
"""By module: each `typed_entry` and `c_function` that has been imported."""


def kernel(function: Function) -> Function:
    """A function that only compiled code calls."""
    return cast(Function, link_only(function, inline=False))


def inline(function: Function) -> Function:
    """A `kernel` that is always merged into its caller, as one that passes vectors should be."""
    return cast(Function, link_only(function, inline=True))


def entry(function: Function) -> Function:
    """A function that Python calls. It is cached on disk, and it releases the GIL."""
    options = {"nogil": True, "no_cfunc_wrapper": True, "pipeline_class": Pipeline}
    dispatcher = numba.njit(**options, **REAL_TIME)(function)
    dispatcher._cache = Cache(function)
    return cast(Function, dispatcher)


def typed_entry(*argument_types: Any) -> Callable[[Function], Function]:
    """An `entry` for just these Numba types, which `rtvq compile` can therefore make in advance."""

    def decorate(function: Function) -> Function:
        dispatcher: Any = entry(function)
        compile_for = dispatcher.compile

        def compile_once(_: Any = None) -> Any:
            with _LOADING:  # another thread may have come first
                if not dispatcher.overloads:
                    compile_for(argument_types)
                    dispatcher.disable_compile()
                return dispatcher.overloads[argument_types].entry_point

        dispatcher.compile = compile_once
        _register(Unit(function, argument_types, compile_once))
        return cast(Function, dispatcher)

    return decorate


@functools.cache
def direct(function: Any) -> Callable[..., Any]:
    """A `typed_entry`, compiled now, less Numba's look at the arguments' types, which is slow.

    The caller must give just those types, in C order and aligned.
    """
    return cast(Callable[..., Any], function.compile())


def reads(kind: Any, axes: int = 1) -> Any:
    """The type of an array in C order that an entry only reads, and so may be read-only."""
    return types.Array(kind, axes, "C", readonly=True)


class CFunction:
    """Kernels reach it through `call_at`, so it is compiled apart from them."""

    def __init__(
        self, function: Callable[..., int], argument_types: tuple[Any, ...], result: Any
    ) -> None:
        self._result = result
        self.unit = Unit(function, argument_types, lambda: self.address)
        self._compiled: Any = None
        _register(self.unit)

    @property
    def address(self) -> int:
        """The first use compiles or loads it."""
        if self._compiled is None:
            self._compile()
        return int(self._compiled.address)

    def _compile(self) -> None:
        with _LOADING:
            if self._compiled is None:
                signature = self.unit.argument_types, self._result
                compiled = CFunc(self.unit.function, signature, {}, REAL_TIME, Pipeline)
                compiled._cache = Cache(self.unit.function)
                compiled.compile()
                self._compiled = compiled

    def __call__(self, *words: int) -> int:
        """From Python, without the GIL."""
        return int(self._by_ctypes(*words))

    @functools.cached_property
    def _by_ctypes(self) -> Any:
        words = [ctypes.c_ssize_t] * len(self.unit.argument_types)
        return ctypes.CFUNCTYPE(ctypes.c_int, *words)(self.address)


def c_function(
    *argument_types: Any, result: Any = types.intc
) -> Callable[[Callable[..., int]], CFunction]:
    """Make a `CFunction`. With no types, all of its arguments are addresses or `intp`."""
    return lambda function: CFunction(
        function, argument_types or (types.intp,) * function.__code__.co_argcount, result
    )


def _register(unit: Unit) -> None:
    UNITS.setdefault(unit.function.__module__, []).append(unit)


@primitive(lambda: types.none)
def unroll(code: Emitter) -> None:
    """`unroll()`, as the last statement of a loop of constant length, writes the loop out."""
    code.mark_next_jump("llvm.loop.unroll.full")


@primitive(lambda: types.none)
def keep_rolled(code: Emitter) -> None:
    """The opposite of `unroll()`, for a short loop that LLVM would make too large for AVX2."""
    code.mark_next_jump("llvm.loop.unroll.disable")
