"""A user's own filter: a Python function, compiled so that it cannot harm the loop."""

import copy
import inspect
import numbers
import re
from collections.abc import Callable
from typing import Any, Self, overload

import numba
import numpy as np
from numba import types

from rtvq.errors import RtvqError
from rtvq.filters.base import GLIDE, USER, Filter
from rtvq.native.atomics import load_acquire
from rtvq.native.compile import inline
from rtvq.native.foreign import call_at, pointer
from rtvq.native.memory import Record, array_at, record, record_at
from rtvq.native.pipeline import checked_function
from rtvq.native.primitives import Emitter, primitive

MOST_FLOATS = 64  # fields that are single floats
_RETURNED, _RETURNED_NONE = 0, -2  # Numba's statuses for a call that did not raise
_MUST_RETURN_NONE = "it must change the frame in place, and return nothing"
_UNCHECKED = {"flat", "ctypes", "as_strided", "carray", "farray"}  # Numba checks no index in these

HARNESS = record(
    places=(np.intp, MOST_FLOATS),  # the address of each float in the user's state
    wanted=(np.float64, MOST_FLOATS),
    changes=(np.int64, MOST_FLOATS),  # how often each has been set
    seen=(np.int64, MOST_FLOATS),
    left=(np.int64, MOST_FLOATS),  # samples of its glide
    scratch=(np.intp, 2),  # for the function's result and exception
    floats=np.intp,
    glide=np.int64,  # samples
    function=np.intp,
    state=np.intp,
    stopped=np.bool_,  # since it raised, which may allocate, and so must not happen again and again
)


class Custom(Filter):
    """What `custom` makes. Call it with some of its fields to get another like it."""

    kernel = USER

    def __init__(self, function: Callable[..., None], fields: dict[str, Any]) -> None:
        function = getattr(function, "py_func", function)
        if not inspect.isfunction(function):
            raise RtvqError(f"a filter must be a plain function, not {function!r}")
        vars(self)["_name"] = function.__name__
        if reserved := [name for name in fields if name == "sample_rate" or hasattr(self, name)]:
            raise RtvqError(f"{self.name}: a field cannot be called {reserved[0]}")
        arrays = {name: np.array(value) for name, value in fields.items()}
        if wrong := [name for name, array in arrays.items() if array.dtype.kind not in "bif"]:
            raise RtvqError(f"{self.name}: {wrong[0]} must be a number, or an array of numbers")
        floats = [name for name, value in fields.items() if isinstance(value, float)]
        if len(floats) > MOST_FLOATS:
            raise RtvqError(f"{self.name}: it has over {MOST_FLOATS} floats; use an array")
        layout = [(name, array.dtype, array.shape) for name, array in arrays.items()]
        own = np.dtype([("sample_rate", np.int64), *layout], align=True)
        owner, address = _compile(function, own)
        vars(self).update(copy.deepcopy(fields), _own=own, _floats=floats)
        vars(self).update(_owner=owner, _address=address, __doc__=function.__doc__)

    def __call__(self, **fields: Any) -> Self:
        twin = copy.copy(self)
        for name, value in fields.items():
            setattr(twin, name, value)
        return twin

    def __getattr__(self, name: str) -> Any:  # tells a type checker that the fields exist
        raise AttributeError(name)

    @property
    def name(self) -> str:
        return str(self._name)

    def _checked(self, name: str, value: Any) -> Any:
        if name not in self._own.names[1:]:
            raise RtvqError(f"{self.name} has no {name}; it has {', '.join(self._own.names[1:])}")
        kind, given = self._own[name], np.array(value)
        fits = given.shape == kind.shape and np.can_cast(given.dtype, kind.base, "same_kind")
        if not (fits and np.isfinite(given).all()):
            shape = f" of shape {kind.shape}" if kind.shape else ""
            raise RtvqError(f"{self.name}: {name} must be finite {kind.base}{shape}, not {value!r}")
        return value if isinstance(value, numbers.Real) else given

    def _layout(self) -> np.dtype[Any]:
        return record(harness=HARNESS, own=self._own)

    def _write(self, state: Record, sample_rate: int, changed: str | None = None) -> None:
        state.harness.stopped = False
        if changed is not None and changed in self._floats:
            at = self._floats.index(changed)
            state.harness.wanted[at] = getattr(self, changed)
            state.harness.changes[at] += 1
            return
        for name in self._own.names[1:] if changed is None else [changed]:
            state.own[name] = getattr(self, name)

    def _settle(self, state: Record, sample_rate: int) -> None:
        harness, own = state.harness, state.base["own"]
        state.own["sample_rate"] = sample_rate
        harness.function, harness.state = self._address, own.ctypes.data
        harness.floats, harness.glide = len(self._floats), round(GLIDE * sample_rate)
        harness.places[: harness.floats] = [own[name].ctypes.data for name in self._floats]


@overload
def custom(function: Callable[..., None], /) -> Custom: ...
@overload
def custom(**fields: Any) -> Callable[[Callable[..., None]], Custom]: ...
def custom(function: Callable[..., None] | None = None, /, **fields: Any) -> Any:
    """Compile `function(frame, state)`, which changes a float32 `(samples, channels)` in place.

    `state` has `sample_rate` and these fields, with these first values.
    """
    return Custom(function, fields) if function else lambda function: Custom(function, fields)


def _compile(function: Any, own: np.dtype[Any]) -> tuple[Any, int]:
    def wrap(compiled: Any) -> Any:
        def call(samples: int, count: int, channels: int, state: int) -> None:
            frame = numba.carray(samples, (count, channels), np.float32)
            _no_result(compiled(frame, record_at(state, own)))

        return call

    try:
        if unchecked := _UNCHECKED & set(function.__code__.co_names):
            raise numba.TypingError(f"`{min(unchecked)}` has no bounds checks; use frame[n, c]")
        if function.__code__.co_argcount != 2:
            raise numba.TypingError("it must take two arguments, the frame and the state")
        signature = types.voidptr, types.intp, types.intp, types.intp
        return checked_function(function, wrap, signature)
    except Exception as error:  # Numba's passes raise many kinds
        raise RtvqError(f"{function.__name__} cannot be compiled: {_cause(error)}") from error


def _only_none(kind: Any) -> Any:
    if kind != types.none:
        raise numba.TypingError(_MUST_RETURN_NONE)
    return types.none


@primitive(_only_none)
def _no_result(code: Emitter) -> None:
    """A filter that returned its output would leave the sound as it was, unnoticed."""


def _cause(error: Exception) -> str:
    """One line out of Numba's pages."""
    text = re.sub(r"\x1b\[\d*m", "", str(error))
    lines = [line.strip() for line in text.splitlines() if line.strip()]
    if _MUST_RETURN_NONE in text:
        cause = _MUST_RETURN_NONE
    elif isinstance(error, KeyError):
        cause = f"its state has no field {text}"
    else:
        cause = next((line for line in lines if not line.startswith("Failed in")), "")
    if "Untyped global name" in cause and "<class 'function'>" in cause:
        cause = f"{cause.partition(':')[0]}; a helper needs @numba.njit"
    lines_seen = re.findall(r'File "(.*)", line (\d+)', text)
    place = next(
        (line for file, line in lines_seen if not re.search("numba|rtvq.filters", file)), 0
    )
    return f"{cause} (line {place})" if place else cause


@inline
def run(harness: Record, samples: int, channels: int, count: int) -> bool:
    """Call the function on the interleaved samples at that address. False once it has raised."""
    for at in range(harness.floats):
        changes = load_acquire(harness.changes, at)
        if harness.seen[at] != changes:
            harness.seen[at], harness.left[at] = changes, harness.glide
        if harness.left[at] > 0:
            value = array_at(harness.places[at], 1, np.float64)
            harness.left[at] = max(harness.left[at] - count, 0)
            share = harness.left[at] / (harness.left[at] + count)
            value[0] = harness.wanted[at] + (value[0] - harness.wanted[at]) * share
    if not harness.stopped:
        result, raised = pointer(harness.scratch, 0), pointer(harness.scratch, 1)
        status = call_at(harness.function, result, raised, samples, count, channels, harness.state)
        harness.stopped = status != _RETURNED and status != _RETURNED_NONE
    return not harness.stopped
