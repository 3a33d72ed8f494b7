"""The last stage before a loudspeaker: a fade, a limiter with no look-ahead, and the howl mute.

Once it has faded in, samples that stay under the ceiling pass unchanged.
"""

import math
from typing import NamedTuple

import numpy as np

from rtvq.codec.core.layout import FRAME
from rtvq.native.atomics import ATOMIC, load_acquire
from rtvq.native.compile import inline, kernel
from rtvq.native.memory import Array, Record, Scalar, record
from rtvq.native.vector import greatest, load, maximum, minimum, ramp, store, where, zeros

FADE_OUT = 0.01  # seconds, as are the next two
RELEASE = 0.2  # for the limiter's gain to climb from 0 to 1
CYCLE = 0.025  # peaks this close together count as unbroken clipping


class Protection(NamedTuple):
    ceiling: float
    fade_in: float = 0.0  # seconds
    patience: float = math.inf  # seconds for which your own voice may clip before it is muted


MONITORING = Protection(ceiling=10 ** (-1 / 20), fade_in=0.5, patience=0.3)
"""For a loudspeaker that a microphone may hear."""

PLAYING = Protection(ceiling=1.0)
"""With no microphone nothing can howl, and mastered music rightly touches full scale."""

UNGUARDED = Protection(ceiling=math.inf)
"""For a file, which keeps overs. No device opens with this."""

GUARD = record(
    limits=(np.float32, FRAME),  # the limiter's gain at each sample
    fades=(np.float32, FRAME),
    ceiling=np.float32,
    gain=np.float32,
    release=np.float32,  # this and the two slopes are steps in one sample
    fade=np.float32,
    rise=np.float32,
    fall=np.float32,
    cycle=np.int64,  # samples, as are the next three
    since_peak=np.int64,
    clipping=np.int64,
    patience=np.float64,
    howls=np.int64,
    forgiven=ATOMIC,  # the output stays muted while there are more howls than this
    muted=ATOMIC,
)


def set_up(guard: Record, sample_rate: int, protection: Protection) -> None:
    guard.ceiling, guard.gain = protection.ceiling, 1
    guard.release = 1 / (RELEASE * sample_rate)
    guard.fade = 0 if protection.fade_in else 1
    guard.rise = 1 / (max(protection.fade_in, FADE_OUT) * sample_rate)
    guard.fall = 1 / (FADE_OUT * sample_rate)
    guard.cycle = guard.since_peak = round(CYCLE * sample_rate)
    guard.patience = protection.patience * sample_rate


@inline
def _is_muted(guard: Record) -> bool:
    return bool(load_acquire(guard.muted, 0) != 0 or guard.howls > load_acquire(guard.forgiven, 0))


@inline
def listen_for_howl(guard: Record, voice: Scalar, count: int) -> None:
    """`voice` is the peak of the microphone's own sound. Only that can feed back."""
    guard.since_peak = 0 if voice > guard.ceiling else guard.since_peak + count
    if _is_muted(guard):
        guard.clipping = 0
    elif guard.since_peak >= guard.cycle:
        guard.clipping = max(guard.clipping - count, 0)
    else:
        guard.clipping += count
        guard.howls += guard.clipping > guard.patience


@kernel
def protect(guard: Record, frames: Array, channels: int, count: int) -> Scalar:
    """Make `count` samples of each row safe, with one gain for all. Returns their peak."""
    zero, one, ceiling, muted = np.float32(0), np.float32(1), guard.ceiling, _is_muted(guard)
    peaks = zeros(FRAME)
    for channel in range(channels):
        samples = load(frames, (channel, 0), FRAME)
        samples = where(ramp(FRAME) < count, where(abs(samples) < np.inf, samples, 0), 0)
        store(frames, (channel, 0), samples)
        peaks = maximum(abs(samples), peaks)
    if greatest(peaks) <= ceiling and guard.gain == 1 and guard.fade == 1 and not muted:
        return greatest(peaks)

    for n in range(count):
        guard.gain = min(guard.gain + guard.release, one)
        if peaks[n] * guard.gain > ceiling:
            guard.gain = ceiling / peaks[n]
        guard.fade = min(max(guard.fade + (-guard.fall if muted else guard.rise), zero), one)
        guard.limits[n], guard.fades[n] = guard.gain, guard.fade * guard.fade
    limits, fades = load(guard.limits, 0, FRAME), load(guard.fades, 0, FRAME)
    for channel in range(channels):
        limited = load(frames, (channel, 0), FRAME) * limits
        store(frames, (channel, 0), minimum(maximum(limited, -ceiling), ceiling) * fades)
    return greatest(minimum(peaks * limits, ceiling) * fades)
