"""Kernels as built-in functions of Python, for calls so short that a method's own work would show.

Such a function takes one object, checks it, and makes its result, as an extension in C would.
It uses CPython's stable interface, and the layout of an array that NumPy keeps for extensions.
"""

import ctypes
import importlib
import threading
from collections.abc import Callable
from typing import Any

import numpy as np

from rtvq.native.compile import CFunction, inline
from rtvq.native.foreign import call_at, place_of, word, word_from
from rtvq.native.memory import Record, address_of, allocate, array_at, record, record_at

_ONE_ARGUMENT = 8  # METH_O
_ORDERED_AND_ALIGNED = 0x101  # among an array's flags
_EMPTY = 184  # the place of PyArray_Empty among NumPy's calls
_HEAD = [("count", np.intp, (object.__basicsize__ // np.intp().itemsize - 1,)), ("kind", np.intp)]
_OBJECT = np.dtype(_HEAD, align=True)
_ARRAY = np.dtype(
    [
        *_HEAD,
        *(("first", np.intp), ("axes", np.intc), ("lengths", np.intp), ("steps", np.intp)),
        *(("owner", np.intp), ("element", np.intp), ("marks", np.intc)),
    ],
    align=True,
)

_CALLS = {
    "call": "PyObject_CallNoArgs",
    "forget_error": "PyErr_Clear",
    "hold": "Py_IncRef",
    "drop": "Py_DecRef",
    "leave_python": "PyEval_SaveThread",
    "enter_python": "PyEval_RestoreThread",
    "make_bytes": "PyBytes_FromStringAndSize",
    "count_bytes": "PyBytes_Size",
    "find_bytes": "PyBytes_AsString",
}
_OBJECTS = {"none": None, "bytes": bytes, "array": np.ndarray, "float32": np.dtype(np.float32)}

CONTEXT = record(
    definition=(np.intp, 4),  # a PyMethodDef
    lengths=(np.intp, 2),  # of the matrix that is being made
    state=np.intp,  # for the function's own use; it changes only under the lock
    **dict.fromkeys([*_CALLS, *_OBJECTS, "make_array", "acquire", "release"], np.intp),
)


def _api(name: str, result: Any, *arguments: Any) -> Any:
    return ctypes.PYFUNCTYPE(result, *arguments)((name, ctypes.pythonapi))


_new_function = _api("PyCFunction_NewEx", ctypes.py_object, *[ctypes.c_void_p] * 3)
_open = _api("PyCapsule_GetPointer", ctypes.POINTER(ctypes.c_ssize_t), *[ctypes.c_void_p] * 2)
_NAME = ctypes.create_string_buffer(b"kernel")
# Private, but it is where every extension finds NumPy's calls.
_NUMPY = importlib.import_module("numpy._core._multiarray_umath")._ARRAY_API
_SHARED = {
    **{name: ctypes.cast(ctypes.pythonapi[x], ctypes.c_void_p).value for name, x in _CALLS.items()},
    **{name: id(value) for name, value in _OBJECTS.items()},
    "make_array": _open(id(_NUMPY), None)[_EMPTY],
}


def as_builtin(function: CFunction, lock: threading.Lock) -> tuple[Callable[[Any], Any], Record]:
    """`function(owner, argument)` gives a new reference, or 0 if Python has an error to raise.

    Returns it for Python to call with the argument alone, and its CONTEXT.
    """
    acquire, release = lock.acquire, lock.release
    context = allocate(CONTEXT, (acquire, release))
    for name, address in (_SHARED | {"acquire": id(acquire), "release": id(release)}).items():
        context[name] = address
    context.definition = ctypes.addressof(_NAME), function.address, _ONE_ARGUMENT, 0
    return _new_function(address_of(context), id(context.base), None), context


@inline
def context_of(owner: int) -> Record:
    return record_at(record_at(owner, _ARRAY).first, CONTEXT)


@inline
def decline(context: Record) -> int:
    """Give up the lock, and return None, for Python to do the work or name the mistake."""
    call_at(context.forget_error)
    invoke(context, context.release)
    call_at(context.hold, context.none)
    return int(context.none)


@inline
def invoke(context: Record, method: int) -> bool:
    """Call `context.acquire` or `context.release`. False if it raised, as at Ctrl-C."""
    result = word_from(context.call, method)
    call_at(context.drop, result)
    return bool(result)


@inline
def as_matrix(context: Record, thing: int) -> tuple[int, int, int]:
    """(address, rows, columns) of a plain float32 matrix or column in C order; or else zeros."""
    array = record_at(thing, _ARRAY)
    if array.kind != context.array or array.element != context.float32 or not 0 < array.axes < 3:
        return word(0), word(0), word(0)
    if array.marks & _ORDERED_AND_ALIGNED != _ORDERED_AND_ALIGNED:
        return word(0), word(0), word(0)
    lengths = array_at(array.lengths, 2, np.intp)
    return array.first, lengths[0], lengths[1] if array.axes == 2 else word(1)


@inline
def as_bytes(context: Record, thing: int) -> tuple[int, int]:
    """(address, length) of plain `bytes`; zeros for anything else."""
    if record_at(thing, _OBJECT).kind != context.bytes:
        return word(0), word(0)
    return word_from(context.find_bytes, thing), word_from(context.count_bytes, thing)


@inline
def new_matrix(context: Record, rows: int, columns: int) -> tuple[int, int]:
    """(a float32 array, its address), or zeros if there is no memory. It needs the lock."""
    context.lengths[0], context.lengths[1] = rows, columns
    call_at(context.hold, context.float32)  # the array takes this reference
    lengths = place_of(context.lengths)
    array = word_from(context.make_array, np.intc(2), lengths, context.float32, np.intc(0))
    return array, record_at(array, _ARRAY).first if array else word(0)


@inline
def new_bytes(context: Record, length: int) -> tuple[int, int]:
    """(`bytes` that are still to be filled, their address), or zeros if there is no memory."""
    made = word_from(context.make_bytes, word(0), length)
    return made, word_from(context.find_bytes, made) if made else word(0)


@inline
def fill(context: Record, result: int, function: int, count: int, source: int, target: int) -> int:
    """Run `function(context.state, count, source, target)` without the GIL, and give up the lock.

    `result` is the object that owns `target`, and is returned.
    """
    if not result:
        return decline(context)
    thread = word_from(context.leave_python)
    call_at(function, context.state, count, source, target)
    call_at(context.enter_python, thread)
    invoke(context, context.release)
    return result
