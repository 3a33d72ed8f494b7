"""A polyphase resampler whose ratio may change at any sample: a windowed sinc, interpolated."""

import functools
import math

import numpy as np
from numpy.typing import NDArray

from rtvq.codec.core.layout import FRAME, MAX_CHANNELS
from rtvq.native.compile import inline, kernel
from rtvq.native.memory import Array, Record, address_of, array_at, record
from rtvq.native.vector import LANES, fma, load, store, total, zeros

PHASES = 256
QUICK, FINE = 24, 96  # taps at the lower of the two rates; the delay is half of them
_MOST_TAPS = FINE * 24  # from 192 kHz to 8

RESAMPLER = record(
    output=(np.float32, MAX_CHANNELS * FRAME),  # a frame for each channel
    weights=(np.float32, _MOST_TAPS),
    table=np.intp,  # the address of PHASES + 1 rows of `taps`
    taps=np.intp,  # 0 if samples pass as they are
    phase=np.float64,  # input samples, from 0 up to 1
    step=np.float64,  # input samples for each of the output
)


@functools.cache
def _table(taps: int, cutoff: float, beta: float) -> NDArray[np.float32]:
    times = np.arange(taps) - (taps // 2 - 1) - np.arange(PHASES + 1)[:, None] / PHASES
    window = np.i0(beta * np.sqrt(np.maximum(1 - (2 * times / taps) ** 2, 0)))
    rows = np.sinc(cutoff * times) * window
    table: NDArray[np.float32] = (rows / rows.sum(axis=1, keepdims=True)).astype(np.float32)
    return np.where(abs(table) < 1e-12, 0, table)


def set_up(resampler: Record, rate: int, new_rate: int, length: int) -> int:
    """Returns how many zeros must come before the input, for the output to start with it."""
    resampler.step = rate / new_rate
    widening = max(resampler.step, 1)
    resampler.taps = LANES * math.ceil(length * widening / LANES)
    # A long filter ends its slope at half the rate. A short one centres it there, as it must to
    # keep the treble; at equal rates and a whole phase, it then changes nothing.
    cutoff, beta = (0.94, 9.0) if length == FINE else (1.0, 7.0)
    resampler.table = address_of(_table(int(resampler.taps), cutoff / widening, beta))
    return int(resampler.taps // 2 - 1)


@inline
def needs(resampler: Record, count: int) -> int:
    """The input samples that `count` of output look at."""
    if resampler.taps == 0:
        return count
    return int(resampler.phase + (count - 1) * resampler.step) + int(resampler.taps)


@kernel
def run(resampler: Record, rows: Array, stride: int, channels: int, count: int) -> int:
    """Fill `resampler.output` from rows that are `stride` apart. Returns the samples used up."""
    taps = resampler.taps
    table = array_at(resampler.table, (PHASES + 1) * taps, np.float32)
    for n in range(count):
        place = resampler.phase + n * resampler.step
        first = int(place)
        phase = (place - first) * PHASES
        row, part = int(phase) * taps, np.float32(phase - int(phase))
        for tap in range(0, taps, LANES):
            below, above = load(table, row + tap, LANES), load(table, row + taps + tap, LANES)
            store(resampler.weights, tap, fma(above - below, part, below))
        for channel in range(channels):
            terms, at = zeros(LANES), channel * stride + first
            for tap in range(0, taps, LANES):
                terms = fma(load(resampler.weights, tap, LANES), load(rows, at + tap, LANES), terms)
            resampler.output[np.uint64(channel * FRAME + n)] = total(terms)
    place = resampler.phase + count * resampler.step
    resampler.phase = place - int(place)
    return int(place)
