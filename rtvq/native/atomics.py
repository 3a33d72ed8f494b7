"""Words that two threads share, with the ordering that every processor must then keep.

A shared word is a record field of the type `ATOMIC`, and so has a cache line to itself.
"""

import numpy as np
from numba import types

from rtvq.native.compile import typed_entry
from rtvq.native.memory import Array
from rtvq.native.primitives import Emitter, primitive

ATOMIC = (np.int64, 1)


@primitive(lambda word, _: types.int64 if word.dtype == types.int64 else None)
def load_acquire(code: Emitter) -> object:
    """`load_acquire(words, index)`: once it sees a release, it sees all that came before it."""
    return code.builder.load_atomic(code.element_pointer(types.int64), "acquire", 8)


@primitive(lambda word, *_: types.none if word.dtype == types.int64 else None)
def store_release(code: Emitter) -> None:
    """`store_release(words, index, value)`: no earlier read or write moves past it."""
    value = code.cast(2, types.int64)
    code.builder.store_atomic(value, code.element_pointer(types.int64), "release", 8)


@typed_entry(types.int64[::1], types.intp, types.int64)
def publish(words: Array, index: int, value: int) -> None:
    """`store_release`, for Python: a kernel that sees the value sees all that was set up before."""
    store_release(words, index, value)
