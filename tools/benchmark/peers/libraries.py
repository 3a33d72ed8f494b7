"""Finding C libraries and declaring their functions, in a form that Numba can call."""

import ctypes
from functools import cache
from importlib.metadata import files
from typing import Any

CFunction = Any
_TYPES: dict[str, Any] = {"p": ctypes.c_void_p, "i": ctypes.c_int, "z": ctypes.c_size_t, "v": None}


@cache
def bundled(distribution: str, name: str) -> str:
    """The path of the shared library `name` inside an installed wheel."""
    return next(str(f.locate()) for f in files(distribution) or [] if f.name.startswith(name))


@cache
def declare(library: str, name: str, signature: str) -> CFunction:
    """A function of `library`, given a signature such as "pi:v".

    The letters are the arguments and then the result: pointer, int, size_t (z) or void.
    """
    arguments, result = signature.split(":")
    function = ctypes.CDLL(library)[name]
    function.argtypes = [_TYPES[letter] for letter in arguments]
    function.restype = _TYPES[result]
    return function
