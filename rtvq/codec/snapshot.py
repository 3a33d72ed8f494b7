"""An encoder's or a decoder's memory of its stream, as bytes, and back again with checks.

Kernels check no bounds. So every whole number that comes back must lie in the range that is listed
here, and a field that is not listed cannot be restored at all.
"""

import contextlib
import functools
import hashlib
import zlib
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

import rtvq
from rtvq.codec.core import layout, predictor
from rtvq.codec.core.frame import FINE, LONGEST_HEADER, MOST_BITS, TOP_GAIN
from rtvq.codec.core.layout import FRAME
from rtvq.codec.decode import concealment, limiter
from rtvq.codec.encode import anchors, target
from rtvq.errors import RtvqError
from rtvq.native.memory import Record

_ANY = range(-(2**63), 2**63)
_LARGEST = float(np.finfo(np.float32).max)

_WHOLE_NUMBERS = {
    "fields.depths": range(layout.MAX_DEPTH + 1),
    "fields.deepest": range(layout.MAX_DEPTH + 1),
    "fields.codes": range(1 << layout.MAX_DEPTH),
    "fields.anchor": range(2),
    "fields.gain": range(TOP_GAIN + 1),
    "fields.envelope": range(layout.ENVELOPES),
    "fields.restart": range(layout.RESTARTS),
    "fields.header_bits": range(LONGEST_HEADER + 1),
    "fields.centre": range((TOP_GAIN << FINE) + 1),
    "fields.ceiling": range(1 << layout.CEILING_BITS),
    "fields.pairing": range(1 << layout.PAIRING_BITS),
    "predictor.signs": _ANY,
    "predictor.age": range(predictor.REFIT),
    "predictor.now": range(predictor.MEMORY, 2 * predictor.MEMORY, FRAME),
    "history.now": range(0, concealment.MEMORY, FRAME),
    "limiter.healing": range(limiter.HEALING + 1),
    "limiter.stale": range(limiter.EXPIRED + 2),
    "guess.start": range(1),  # only the callback shortens the span
    "guess.order": range(concealment.LENGTH + 1),
    "guess.gap": range(limiter.EXPIRED + 1),
    "guess.blending": range(concealment.BLEND + 1),
    "anchors.countdown": range(-(2**31), anchors.PERIOD + 1),
    "anchors.sent": range(4),
    "anchors.windows": range(TOP_GAIN + 1),
    "shaper.countdown": range(-(2**31), 256),
    "shaper.looks": _ANY,
    "filtered.depth": range(-1, layout.MAX_DEPTH + 1),
    "sources.failures": range(2**31 - target.STUCK),
    "sources.lean": range(2),
    "sources.bits": range(MOST_BITS + 1),
}
_REAL_NUMBERS = {  # any other need only be finite; these keep the output under its ceiling
    "limiter.gain": (0, 1),
    "limiter.release": (limiter.RELEASE, limiter.RECOVERY),
    "limiter.peak": (0, _LARGEST),
    "limiter.cap": (0, np.inf),
}


def take(state: Record) -> bytes:
    """For this release alone: the encoder's memory changes with its tuning."""
    parts = [values.tobytes() for _, values in _fields(state)]
    return _stamp(state.dtype) + zlib.compress(b"".join(parts), 1)


def restore(state: Record, saved: bytes) -> None:
    """Into a new state of the same format, which is not to be used if this raises."""
    stamp, fields = _stamp(state.dtype), list(_fields(state))
    if not saved.startswith(stamp):
        raise RtvqError("another release of rtvq saved it")
    size, unpacker = sum(values.nbytes for _, values in fields), zlib.decompressobj()
    data = memoryview(unpacker.decompress(saved[len(stamp) :], size + 1))
    if len(data) != size or not unpacker.eof:
        raise RtvqError("its size does not suit its format")
    for name, values in fields:
        kind = np.dtype(np.uint8) if values.dtype == np.bool_ else values.dtype
        found = np.frombuffer(data, kind, values.size).reshape(values.shape)
        if not _is_allowed(name, found, values.dtype).all():
            raise RtvqError(f"its {name} is out of range")
        values[...], data = found, data[values.nbytes :]


@contextlib.contextmanager
def restoring(coder: object) -> Iterator[None]:
    """Name the cause of any failure, and leave the coder with no state to run on."""
    try:
        yield
    except (ValueError, LookupError, TypeError, AttributeError, OverflowError, zlib.error) as error:
        vars(coder).clear()
        raise RtvqError(f"the saved {type(coder).__name__} cannot be used: {error}") from error


def _fields(state: Record) -> Iterator[tuple[str, NDArray[Any]]]:
    """A view of each plain field of the channels, named with the record that holds it."""

    def inside(holder: str, records: NDArray[Any]) -> Iterator[tuple[str, NDArray[Any]]]:
        for name in records.dtype.names or ():
            if (values := records[name]).dtype.names:
                yield from inside(name, values)
            else:
                yield f"{holder}.{name}", values

    last = state.dtype.names[-1]  # all before the channels is addresses, settings and scratch
    yield from inside(last, state[last])


def _is_allowed(name: str, values: NDArray[Any], kind: np.dtype[Any]) -> NDArray[np.bool_]:
    if kind.kind == "f":
        low, high = _REAL_NUMBERS.get(name, (-_LARGEST, _LARGEST))
        return (values >= low) & (values <= high)
    allowed = range(2) if kind.kind == "b" else _WHOLE_NUMBERS[name]
    on_step = values % allowed.step == allowed.start % allowed.step
    return np.asarray((values >= allowed.start) & (values < allowed.stop) & on_step)


@functools.cache
def _stamp(kind: np.dtype[Any]) -> bytes:
    return hashlib.sha256(f"{rtvq.__version__} {kind[-1].base.descr}".encode()).digest()[:8]
