"""Named state for kernels: records that are allocated once, and views of memory by address."""

import functools
import mmap
from typing import Any, TypeAlias

import numpy as np
from numba import types

from rtvq.errors import RtvqError
from rtvq.native.primitives import Emitter, primitive

Record: TypeAlias = Any
"""One element of a structured array. Its fields are attributes, in kernels and in Python."""

Array: TypeAlias = Any
"""An array as a kernel sees it."""

Scalar: TypeAlias = Any
"""A number in a kernel, where its width matters: Python's types would not say float32."""

CACHE_LINE = 64


class _Fields(np.void):  # type: ignore[misc]
    """Fields as attributes. `np.record` does the same, several times more slowly."""

    __setattr__ = np.void.__setitem__

    def __getattr__(self, name: str) -> Any:
        try:
            return self[name]
        except ValueError:
            raise AttributeError(name) from None


def record(**fields: Any) -> np.dtype[Any]:
    """A record type from `name=dtype` or `name=(dtype, shape)`.

    Arrays and nested records start on a cache line, so no aligned vector load straddles two.
    """
    if hidden := [name for name in fields if hasattr(np.void, name)]:
        raise RtvqError(f"a field cannot be called {hidden[0]}: NumPy's own would hide it")
    formats = [np.dtype(field) for field in fields.values()]
    offsets, size = [], 0
    for kind in formats:
        size += -size % (CACHE_LINE if kind.kind == "V" else kind.itemsize)
        offsets.append(size)
        size += kind.itemsize
    size += -size % CACHE_LINE
    layout: Any = {"names": list(fields), "formats": formats, "offsets": offsets, "itemsize": size}
    return np.dtype((_Fields, np.dtype(layout, align=True)))


@functools.cache
def shortened(kind: np.dtype[Any], count: int) -> np.dtype[Any]:
    """A record type whose last field, an array, has only so many rows.

    The rest lies where it did, so kernels can take it for the longer one.
    """
    *others, last = kind.names or ()
    return record(
        **{name: kind[name] for name in others},
        **{last: (kind[last].base, (count, *kind[last].shape[1:]))},
    )


class _Memory(np.ndarray[Any, Any]):
    needs: object


def allocate(kind: np.dtype[Any], needs: object = None) -> Record:
    """One record of zeros, on a cache line. It keeps alive what it `needs`, by its address."""
    memory = np.zeros(kind.itemsize + CACHE_LINE, np.uint8)
    start = -memory.ctypes.data % CACHE_LINE
    records = memory[start : start + kind.itemsize].view(kind, _Memory)
    records.needs = needs
    return records[0]


def duplicate(state: Record) -> Record:
    """A copy of a record from `allocate`. The record must hold no address of its own."""
    copy = allocate(state.dtype, state.base.needs)
    copy.base.view(np.uint8)[:] = state.base.view(np.uint8)
    return copy


def copy_into(state: Record, field: str, part: Record) -> None:
    """`state[field] = part`, for records from `allocate`, in one piece and so far more quickly."""
    start = state.dtype.fields[field][1]
    state.base.view(np.uint8)[start : start + part.dtype.itemsize] = part.base.view(np.uint8)


def touch(state: Record) -> Record:
    """Map all of a record's pages now, so that the audio thread never waits for one."""
    state.base.view(np.uint8)[:: mmap.PAGESIZE] |= 0
    return state


def address_of(owner: Any) -> int:
    """Where an array, or a record from `allocate`, lies. The caller keeps it alive."""
    array: Any = owner.base if isinstance(owner, np.void) else owner
    return int(array.ctypes.data)


def _pointer(code: Emitter, kind: Any) -> Any:
    is_pointer = isinstance(code.types[0], types.RawPointer)
    return (code.builder.bitcast if is_pointer else code.builder.inttoptr)(code.values[0], kind)


@primitive(lambda _, kind: kind.dtype)
def record_at(code: Emitter) -> Any:
    """`record_at(address, KIND)`: the record of that type at an integer address or `void *`."""
    return _pointer(code, code.llvm(code.result))


@primitive(lambda _, length, kind: types.Array(kind.instance_type, 1, "C"))
def array_at(code: Emitter) -> Any:
    """`array_at(address, length, np.float32)`: the array at an integer address or `void *`."""
    return code.array(_pointer(code, code.llvm(types.voidptr)), code.cast(1, types.intp))
