"""Filters that only change the level: a gain, a gate and a compressor.

Each finds one gain for the end of a frame, for all channels together, and ramps to it. The frame
is in hand anyway, so it is measured before it is changed.
"""

import math
from dataclasses import dataclass

import numpy as np

from rtvq.codec.core.layout import FRAME
from rtvq.codec.core.pcm import FAINT
from rtvq.filters.base import COMPRESSOR, GAIN, GATE, Filter, glide_rate, parameter
from rtvq.native.compile import inline
from rtvq.native.memory import Array, Record, Scalar, record
from rtvq.native.vector import convert, greatest, load, maximum, ramp, store, zeros

GATE_OPENING = 0.001  # seconds
GATE_HOLD = 0.05  # seconds; longer than a cycle of any note, so that the gate does not chatter

LEVEL = record(
    gain=np.float32,  # at the end of the last frame
    wanted=np.float32,  # the fixed gain, or the make-up gain
    makeup=np.float32,  # on its way to `wanted`
    glide=np.float32,  # this and the next two are rates in one sample
    attack=np.float32,
    release=np.float32,
    threshold=np.float32,
    slope=np.float32,  # 1 / ratio - 1
    envelope=np.float32,  # the recent peak
    reduction=np.float32,  # the compressor's own gain, or how far the gate is open
    hold=np.int64,  # samples
    held=np.int64,  # samples of the hold that are left
)


def _amplitude(db: float) -> float:
    return float(10 ** (db / 20))


class _Level(Filter):
    layout = LEVEL

    def _settle(self, state: Record, sample_rate: int) -> None:
        state.glide, state.hold = glide_rate(sample_rate), round(GATE_HOLD * sample_rate)
        state.makeup, state.reduction = state.wanted, self.kernel != GATE
        state.gain = state.makeup * state.reduction


@dataclass(eq=False)
class Gain(_Level):
    db: float = parameter(-120, 60)

    kernel = GAIN

    def _write(self, state: Record, sample_rate: int, changed: str | None = None) -> None:
        state.wanted = _amplitude(self.db)


@dataclass(eq=False)
class Gate(_Level):
    """Opens in 1 ms at a peak over the threshold. 50 ms after the last, it starts to close."""

    threshold_db: float = parameter(-120, 0, -50)
    release_ms: float = parameter(5, 5_000, 100)

    kernel = GATE

    def _write(self, state: Record, sample_rate: int, changed: str | None = None) -> None:
        state.threshold, state.wanted = _amplitude(self.threshold_db), 1
        state.attack = 1 / (GATE_OPENING * sample_rate)
        state.release = 1000 / (self.release_ms * sample_rate)


@dataclass(eq=False)
class Compressor(_Level):
    """Above the threshold, the peak level rises by 1 dB for each `ratio` dB of input."""

    threshold_db: float = parameter(-80, 0, -20)
    ratio: float = parameter(1, 100, 4)
    attack_ms: float = parameter(0.1, 500, 5)
    release_ms: float = parameter(5, 5_000, 100)
    makeup_db: float = parameter(-40, 40, 0)

    kernel = COMPRESSOR

    def _write(self, state: Record, sample_rate: int, changed: str | None = None) -> None:
        state.threshold, state.wanted = _amplitude(self.threshold_db), _amplitude(self.makeup_db)
        state.slope = 1 / self.ratio - 1
        state.attack = -math.expm1(-1000 * FRAME / (self.attack_ms * sample_rate)) / FRAME
        state.release = -math.expm1(-1000 * FRAME / (self.release_ms * sample_rate)) / FRAME


@inline
def _peak(frames: Array, channels: int) -> Scalar:
    peaks = zeros(FRAME)
    for channel in range(channels):
        peaks = maximum(abs(load(frames, (channel, 0), FRAME)), peaks)
    return greatest(peaks)


@inline
def _gate(state: Record, peak: Scalar, count: Scalar) -> None:
    state.held = state.hold if peak > state.threshold else max(state.held - np.int64(count), 0)
    change = state.attack * count if state.held else -state.release * count
    state.reduction = min(max(state.reduction + change, np.float32(0)), np.float32(1))


@inline
def _compress(state: Record, peak: Scalar, count: Scalar) -> None:
    fallen = state.envelope - state.envelope * state.release * count
    state.envelope = max(peak, fallen, np.float32(FAINT))
    wanted = np.float32(1)
    if state.envelope > state.threshold:
        wanted = (state.envelope / state.threshold) ** state.slope
    # The envelope makes the release. A rise is smoothed too, for when the threshold is moved.
    rate = state.attack if wanted < state.reduction else state.glide
    state.reduction = _towards(state.reduction, wanted, rate * count)


@inline
def _towards(value: Scalar, wanted: Scalar, share: Scalar) -> Scalar:
    """A step of an exponential glide, which ends exactly."""
    if abs(wanted - value) < np.float32(1e-4) * wanted:
        return wanted
    return value + (wanted - value) * min(share, np.float32(1))


@inline
def run(state: Record, kernel: int, frames: Array, channels: int, count: int) -> None:
    """Filter the first `count` samples of a frame, whose others are zeros."""
    samples = np.float32(count)
    if kernel == GATE:
        _gate(state, _peak(frames, channels), samples)
    elif kernel == COMPRESSOR:
        _compress(state, _peak(frames, channels), samples)
    if state.makeup != state.wanted:
        state.makeup = _towards(state.makeup, state.wanted, state.glide * samples)
    before, state.gain = state.gain, state.makeup * state.reduction
    gains = convert(ramp(FRAME) + 1, np.float32) * ((state.gain - before) / samples) + before
    for channel in range(channels):
        store(frames, (channel, 0), load(frames, (channel, 0), FRAME) * gains)
