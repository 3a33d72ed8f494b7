"""How long callbacks take, and how often one comes too late."""

import numpy as np
from numpy.typing import NDArray

from rtvq.native.clock import CLOCK
from rtvq.native.compile import kernel
from rtvq.native.memory import Record, record
from rtvq.native.vector import reinterpret, splat
from rtvq.stream.stages.meters import MEMORY

# A time's bin is the exponent and the first five fraction bits of its float32 nanoseconds.
_SHIFT = 23 - 5
_FIRST = 127 << 5  # one nanosecond
_BINS = 34 << 5  # up to 17 s

_DROPOUT = 0b1111  # PortAudio's flags for an underflow or an overflow, of input or output

TIMING = record(
    clock=CLOCK,
    histogram=(np.int64, _BINS),
    sample_time=np.float64,  # seconds, as are the next three
    buffered=np.float64,  # what the driver says that it holds, to ride out a late callback
    finished=np.float64,  # when the last callback did
    worst=np.float64,
    load=np.float64,  # the recent share of real time that callbacks took
    dropouts=np.int64,
    late=np.int64,
)


@kernel
def account(timing: Record, took: float, now: float, count: int, period: int, flags: int) -> None:
    """Note a callback of `count` samples that has just ended, on a device of that period."""
    bits = reinterpret(splat(np.float32(took * 1e9), 1), np.int32)[0]
    timing.histogram[min(max((bits >> _SHIFT) - _FIRST, 0), _BINS - 1)] += 1
    timing.worst = max(timing.worst, took)
    span = count * timing.sample_time
    timing.load += (took - timing.load * span) / max(MEMORY, span)

    timing.dropouts += (flags & _DROPOUT) != 0
    # WASAPI sets no flags, so the clock is a second witness.
    due = period * timing.sample_time
    if timing.finished and now - timing.finished > due + max(due, timing.buffered):
        timing.late += 1
    timing.finished = now


def bin_edges() -> NDArray[np.float64]:
    """The bounds of the histogram's bins, in seconds. They are at most 3.2% apart."""
    bits = (np.arange(_BINS + 1, dtype=np.int32) + _FIRST) << _SHIFT
    return bits.view(np.float32).astype(np.float64) * 1e-9
