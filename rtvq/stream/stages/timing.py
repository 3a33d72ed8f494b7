"""How long callbacks take, and how often one comes too late."""

import numpy as np
from numpy.typing import NDArray

from rtvq.native.clock import CLOCK
from rtvq.native.compile import inline, kernel
from rtvq.native.memory import Record, record
from rtvq.native.vector import reinterpret, splat
from rtvq.stream.stages.meters import MEMORY

# A time's bin is the exponent and the first five fraction bits of its float32 nanoseconds.
_SHIFT = 23 - 5
_FIRST = 127 << 5  # one nanosecond
_BINS = 34 << 5  # up to 17 s

_DROPOUT = 0b1111  # PortAudio's flags for an underflow or an overflow, of input or output

_PIECE = 1024  # samples; PortAudio hands over a longer period in pieces of this size
STOPPED = 0.5  # seconds without a callback that cannot be a driver's own unevenness

TIMING = record(
    clock=CLOCK,
    histogram=(np.int64, _BINS),
    sample_time=np.float64,  # seconds, as are the next five
    buffered=np.float64,  # what the driver says that it holds, to ride out a late callback
    finished=np.float64,  # when the last callback did
    took=np.float64,  # in the period in hand
    worst=np.float64,
    stamp=np.float64,  # the driver's time for that period
    load=np.float64,  # the recent share of real time that callbacks took
    samples=np.int64,  # in the period in hand
    period=np.int64,  # the longest so far
    dropouts=np.int64,
    late=np.int64,
)


@inline
def _bin(took: float) -> int:
    bits = reinterpret(splat(np.float32(took * 1e9), 1), np.int32)[0]
    return int(min(max((bits >> _SHIFT) - _FIRST, 0), _BINS - 1))


@kernel
def begin(timing: Record, now: float, stamp: float, count: int) -> int:
    """Note the start of a callback. Returns the samples that passed while none came.

    The pieces of one period have the same `stamp`, and count as one callback.
    """
    if stamp and stamp == timing.stamp and timing.samples % _PIECE == 0:
        timing.histogram[_bin(timing.took)] -= 1
    else:
        timing.samples, timing.took, timing.stamp = 0, 0, stamp
    timing.samples += count
    timing.period = max(timing.period, timing.samples)
    absence = now - timing.finished - timing.period * timing.sample_time
    if timing.finished and absence > STOPPED + timing.period * timing.sample_time:
        return int(absence / timing.sample_time)
    return 0


@kernel
def end(timing: Record, took: float, now: float, count: int, flags: int) -> None:
    timing.took += took
    timing.histogram[_bin(timing.took)] += 1
    timing.worst = max(timing.worst, timing.took)
    span = count * timing.sample_time
    timing.load += (took - timing.load * span) / max(MEMORY, span)

    timing.dropouts += (flags & _DROPOUT) != 0
    # WASAPI sets no flags, so the clock is a second witness.
    due = timing.period * timing.sample_time
    if timing.finished and now - timing.finished > due + max(due, timing.buffered):
        timing.late += 1
    timing.finished = now


def bin_edges() -> NDArray[np.float64]:
    """The bounds of the histogram's bins, in seconds. They are at most 3.2% apart."""
    bits = (np.arange(_BINS + 1, dtype=np.int32) + _FIRST) << _SHIFT
    return bits.view(np.float32).astype(np.float64) * 1e-9
