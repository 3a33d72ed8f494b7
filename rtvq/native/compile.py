"""The decorators that turn Python into machine code, and the cache that keeps it between runs.

Nothing compiles at import. Compiled code cannot allocate, never raises and checks no bounds, so
whatever calls it validates first.
"""

import functools
import hashlib
import logging
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

from numba import types

from rtvq.native import internals

Function = TypeVar("Function", bound=Callable[..., Any])

_PACKAGE = Path(__file__).parent.parent
_IMPORT = re.compile(r"^(?:from|import) (rtvq\b|\.+)([\w.]*)(?: import (\([^)]*\)|.*))?", re.M)


def kernel(function: Function) -> Function:
    """A function that only compiled code calls."""
    return cast(Function, internals.link_only(function, inline=False))


def inline(function: Function) -> Function:
    """A `kernel` that is always merged into its caller, as one that passes vectors should be."""
    return cast(Function, internals.link_only(function, inline=True))


def entry(function: Function) -> Function:
    """A function that Python calls too. It is cached on disk, and it releases the GIL."""
    return cast(Function, internals.cached_function(function, _stamp(function), _announce))


def typed_entry(*argument_types: Any) -> Callable[[Function], Function]:
    """An `entry` that is compiled once, for these Numba types, whoever calls it first."""

    def decorate(function: Function) -> Function:
        return cast(Function, internals.fix_types(entry(function), argument_types))

    return decorate


def direct(function: Any, *argument_types: Any) -> Callable[..., Any]:
    """An `entry`, compiled now, less Numba's look at the arguments' types, which is slow.

    A `typed_entry` knows its types. The caller must give just those, in C order and aligned.
    """
    return cast(Callable[..., Any], function.compile(argument_types))


@functools.cache
def callback(function: Callable[..., Any], signature: Any) -> Any:
    """Compile or load a plain function as a C function pointer: a Numba `cfunc`."""
    return internals.cached_cfunc(function, signature, _stamp(function), _announce)


@internals.primitive(lambda: types.none)
def unroll(code: internals.Emitter) -> None:
    """`unroll()`, as the last statement of a loop of constant length, writes the loop out."""
    code.mark_next_jump("llvm.loop.unroll.full")


@functools.cache
def _announce() -> None:
    logging.getLogger("rtvq").warning("rtvq: compiling for this processor; later runs skip this")


def _stamp(function: Callable[..., Any]) -> Callable[[], str]:
    return functools.partial(source_digest, Path(function.__code__.co_filename))


@functools.cache
def source_digest(module: Path) -> str:
    """A digest of a module and of all that it imports from rtvq, however indirectly.

    Numba's own stamp covers one file, and so misses an edit to a kernel in another.
    """
    sources: dict[Path, str] = {}
    waiting = [module]
    while waiting:
        path = waiting.pop()
        if path in sources or not path.is_file():
            continue
        sources[path] = path.read_text(encoding="utf-8")
        for root, origin, names in _IMPORT.findall(sources[path]):
            top = _PACKAGE if root == "rtvq" else path.parents[len(root) - 1]
            base = top.joinpath(*origin.split("."))
            inside = re.findall(r"\w+", names) if base.is_dir() else []
            for found in (base, *(base / name for name in inside)):
                waiting += [found / "__init__.py", found.with_suffix(".py")]
    return hashlib.sha256("".join(sources.values()).encode()).hexdigest()
