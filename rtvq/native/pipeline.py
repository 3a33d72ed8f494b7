"""How kernels are put together: each is translated once, and optimised only within its caller.

Custom pipelines are a public part of Numba. Each private name is marked, with what it buys.
"""

import re
from collections.abc import Callable, Iterator
from typing import Any

import numba
from llvmlite import binding
from numba import config, types
from numba.core import codegen, compiler, registry

# Private: it keeps other threads from compiling while a module or a setting is borrowed.
from numba.core.compiler_lock import global_compiler_lock

from rtvq.errors import RtvqError
from rtvq.native.translation import Passes

if config.DISABLE_JIT:
    raise RtvqError("NUMBA_DISABLE_JIT is set, but rtvq's kernels run only when compiled; unset it")

REAL_TIME = {"_nrt": False, "error_model": "numpy"}
"""No exceptions, and by a private option no allocator: a kernel that needs one is refused."""


class _Part(codegen.JITCodeLibrary):
    """A kernel's code, as it was written. It is optimised only within a `_Whole`.

    Private: Numba would link, optimise and assemble it again at every level of calls.
    """

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def finalize(self) -> None:
        self._finalized = True

    def parts(self, seen: set[Any]) -> Iterator[Any]:
        """This library and all that it calls, each once."""
        seen.add(self)
        yield self
        for library in self._linking_libraries:
            if library not in seen:
                seen.add(library)
                yield from library.parts(seen) if isinstance(library, _Part) else [library]


class _Whole(_Part):
    """A function that can be run, with its own copy of every kernel that it calls."""

    def finalize(self) -> None:
        own = {function.name for function in self.get_defined_functions()}
        for part in list(self.parts(set()))[1:]:
            self._final_module.link_in(part._get_module_for_linking(), preserve=True)
        manager, builder = self._codegen._module_pass_manager()
        manager.run(self._final_module, builder)
        for function in self.get_defined_functions():
            if function.name not in own:  # or code for another processor might stand in for it
                function.linkage = binding.Linkage.internal
        self._finalize_final_module()


class Pipeline(compiler.CompilerBase):
    """For `pipeline_class`."""

    library: type[_Part] = _Whole

    def __init__(self, typing: Any, target: Any, _: Any, *rest: Any) -> None:
        library = self.library(target.codegen(), "kernel")
        library.enable_object_caching()
        super().__init__(typing, target, library, *rest)
        self.state.flags.no_compile |= self.library is _Part

    def define_pipelines(self) -> list[Any]:
        return [Passes()]


class _PartPipeline(Pipeline):
    library = _Part


class _PartDispatcher(registry.CPUDispatcher):
    """Private: Numba's own dispatcher needs machine code for each function."""

    def add_overload(self, cres: Any) -> None:
        key = object()  # stands in for the Python entry point, by which callers look it up
        self.targetctx.insert_user_function(key, cres.fndesc, [cres.library])
        self.overloads[tuple(cres.signature.args)] = cres._replace(entry_point=key)

    def __call__(self, *_: Any) -> Any:
        raise TypeError(f"{self.__name__} can only be called from a kernel")


def link_only(function: Callable[..., Any], inline: bool) -> Any:
    """A function that compiled code can call, and Python cannot."""
    options = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "forceinline": inline}
    return _PartDispatcher(function, {}, {"nopython": True, **options, **REAL_TIME}, _PartPipeline)


def portable_code(kernel: Any, argument_types: tuple[Any, ...]) -> tuple[str, list[Any]]:
    """A kernel's symbol, and LLVM modules with it and all that it calls, for no processor yet.

    It follows Numba's own convention: `status = f(&result, &exception, *arguments)`.
    """
    with global_compiler_lock:
        kernel.compile(argument_types)
        result = kernel.overloads[argument_types]
        parts = result.library.parts(set())
        return result.fndesc.llvm_func_name, [part._get_module_for_linking() for part in parts]


def checked_function(
    function: Any, wrap: Callable[[Any], Any], argument_types: tuple[Any, ...]
) -> tuple[Any, int]:
    """Compile `wrap(function)` now, with every index checked: (its owner, its address).

    The address is of Numba's own convention, `status = f(&result, &exception, *arguments)`. A
    `cfunc` would take the GIL to report an exception; here it is only a status other than 0.
    """
    options = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "error_model": "numpy"}
    with global_compiler_lock:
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
