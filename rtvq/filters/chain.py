"""Filters in a row. The loop and arrays run the same compiled function."""

from collections.abc import Iterable
from typing import Any, NoReturn, TypeAlias

import numpy as np
from numba import types
from numpy import ndarray
from numpy.typing import ArrayLike, NDArray

from rtvq.codec.core.layout import FRAME, MAX_CHANNELS
from rtvq.codec.core.pcm import get_frames, put_frames
from rtvq.codec.format import check_shape
from rtvq.codec.samples import as_floats, check_samples
from rtvq.errors import RtvqError
from rtvq.filters import dynamics, equaliser, user
from rtvq.filters.base import EQUALISER, USER, Filter
from rtvq.filters.text import parse
from rtvq.native.compile import c_function, direct, inline, kernel, typed_entry
from rtvq.native.foreign import call_at, copy_bytes, pointer
from rtvq.native.memory import (
    Array,
    Record,
    address_of,
    allocate,
    array_at,
    record,
    record_at,
    touch,
)
from rtvq.native.vector import store, zeros

Filters: TypeAlias = Iterable[Filter | str] | Filter | str

MOST_FILTERS = 64
HUGE = 2.0**20  # samples are clipped here, far enough out that a gain can still bring overs back

_FLOAT32 = np.dtype(np.float32)
_SAMPLE_BYTES = _FLOAT32.itemsize

CHAIN = record(
    frames=(np.float32, (MAX_CHANNELS, FRAME)),
    interleaved=(np.float32, MAX_CHANNELS * FRAME),
    kernels=(np.intp, MOST_FILTERS),
    states=(np.intp, MOST_FILTERS),
    length=np.intp,
    channels=np.intp,
    function=np.intp,  # `_process`
    cleaned=np.int64,  # samples that were not finite
    faults=np.int64,  # frames that were silenced, since a user's filter failed on them
    culprit=np.intp,  # the index of the latest filter to fail
)


@inline
def run(chain: int, samples: int, count: int) -> int:
    """Filter interleaved samples at an address, in place. Gives 1 if a user's filter failed."""
    return int(call_at(record_at(chain, CHAIN).function, chain, samples, count))


@c_function()
def _process(address: int, pcm: int, samples: int) -> int:
    chain = record_at(address, CHAIN)
    channels, faults, scratch = chain.channels, chain.faults, pointer(chain.interleaved, 0)
    for done in range(0, samples, FRAME):
        count, at = min(samples - done, FRAME), pcm + _SAMPLE_BYTES * done * channels
        if count < FRAME:
            chain.interleaved[count * channels : FRAME * channels] = 0
            copy_bytes(scratch, at, _SAMPLE_BYTES * count * channels)
        chain.cleaned += _split(chain, at if count == FRAME else scratch)
        for index in range(chain.length):
            state, kind = chain.states[index], chain.kernels[index]
            if kind == EQUALISER:
                equaliser.run(record_at(state, equaliser.SECTION), chain.frames, channels, count)
            elif kind == USER:
                _run_custom(chain, index, count)
            else:
                dynamics.run(record_at(state, dynamics.LEVEL), kind, chain.frames, channels, count)
        _join(chain, at if count == FRAME else scratch)
        if count < FRAME:
            copy_bytes(at, scratch, _SAMPLE_BYTES * count * channels)
    return int(chain.faults != faults)


@inline
def _split(chain: Record, address: int) -> int:
    """Interleaved samples into `chain.frames`. Returns how many were not finite."""
    pcm = array_at(address, FRAME * chain.channels, np.float32)
    return get_frames(pcm, 0, chain.channels, chain.frames, chain.channels, HUGE)


@inline
def _join(chain: Record, address: int) -> None:
    pcm = array_at(address, FRAME * chain.channels, np.float32)
    put_frames(chain.frames, chain.channels, pcm, 0, chain.channels)


@kernel
def _run_custom(chain: Record, index: int, count: int) -> None:
    """A frame that it fails on becomes silence: unfiltered, it might be far louder."""
    scratch, harness = pointer(chain.interleaved, 0), record_at(chain.states[index], user.HARNESS)
    _join(chain, scratch)
    if not user.run(harness, scratch, chain.channels, count) or _split(chain, scratch):
        chain.faults, chain.culprit = chain.faults + 1, index
        for channel in range(chain.channels):
            store(chain.frames, (channel, 0), zeros(FRAME))


def _filter_in_place(address: int, pcm: Array) -> int:
    """It returns -1 for the wrong number of channels."""
    if pcm.size != len(pcm) * record_at(address, CHAIN).channels:
        return -1
    return run(address, pcm.ctypes.data, len(pcm))


_BY_AXES = {
    axes: typed_entry(types.intp, types.Array(types.float32, axes, "C"))(_filter_in_place)
    for axes in (1, 2)
}


class Chain:
    """Filters in a row, for one stream. Each call carries on from the last, so none may overlap."""

    def __init__(self, filters: Filters, sample_rate: int, channels: int = 1) -> None:
        sample_rate, self.channels = check_shape(sample_rate, channels)
        self.filters = as_filters(filters)
        self._running = [each.start(sample_rate) for each in self.filters]
        self._state = state = touch(allocate(CHAIN))
        state.length, state.channels = len(self.filters), self.channels
        state.kernels[: state.length] = [each.kernel for each in self.filters]
        state.states[: state.length] = [address_of(running.state) for running in self._running]
        state.function = _process.address
        self.address = address_of(state)
        self._calls = {axes: direct(call) for axes, call in _BY_AXES.items()}

    @property
    def cleaned_samples(self) -> int:
        """How many samples were NaN or infinite, and became 0."""
        return int(self._state.cleaned)

    @property
    def faults(self) -> int:
        """How many frames were silenced, because a custom filter raised or gave NaN."""
        return int(self._state.faults)

    def __call__(self, pcm: ArrayLike) -> NDArray[np.float32]:
        """Filtered float32 of the same shape. `pcm` is as `Encoder.encode` takes it."""
        if type(pcm) is ndarray and pcm.dtype is _FLOAT32 and (call := self._calls.get(pcm.ndim)):
            result = pcm.copy()
        else:
            samples = check_samples(pcm, self.channels)
            result = np.array(as_floats(samples).reshape(samples.shape))
            call = self._calls[result.ndim]
        if call(self.address, result):
            check_samples(pcm, self.channels)
            name = self.filters[self._state.culprit].name
            raise RtvqError(f"{name} used an index out of range, raised, or gave NaN")
        return result

    def __reduce__(self) -> NoReturn:
        raise RtvqError("a Chain cannot be copied or pickled; make another from its filters")


def as_filters(filters: Filters) -> tuple[Filter, ...]:
    given: Any = [filters] if isinstance(filters, Filter | str) or callable(filters) else filters
    found = tuple(parse(each) if isinstance(each, str) else each for each in given)
    if wrong := [each for each in found if not isinstance(each, Filter)]:
        raise RtvqError(f"{wrong[0]!r} is not a filter; a function needs @rtvq.filters.custom")
    if len(found) > MOST_FILTERS:
        raise RtvqError(f"a chain takes up to {MOST_FILTERS} filters, not {len(found)}")
    return found


def apply(filters: Filters, pcm: ArrayLike, sample_rate: int) -> NDArray[np.float32]:
    """Filter a whole sound, from rest."""
    shape = np.shape(pcm)
    return Chain(filters, sample_rate, shape[1] if len(shape) == 2 else 1)(pcm)
