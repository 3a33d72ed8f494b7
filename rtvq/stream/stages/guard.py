"""The last stage before a loudspeaker: a fade, a limiter with no look-ahead, and the howl mute.

Once it has faded in, samples that stay under the ceiling pass unchanged.
"""

import math
from typing import NamedTuple

import numpy as np

from rtvq.native.atomics import ATOMIC, load_acquire
from rtvq.native.compile import kernel
from rtvq.native.memory import Array, Record, record

FADE_OUT = 0.01  # seconds, as are the next two
RELEASE = 0.2  # for the limiter's gain to climb from 0 to 1
CYCLE = 0.025  # peaks this close together count as unbroken clipping


class Protection(NamedTuple):
    ceiling: float
    fade_in: float = 0.0  # seconds
    patience: float = math.inf  # seconds of clipping that mute the output


MONITORING = Protection(ceiling=10 ** (-1 / 20), fade_in=0.5, patience=0.3)
"""For a loudspeaker that a microphone may hear."""

PLAYING = Protection(ceiling=1.0)
"""With no microphone nothing can howl, and mastered music rightly touches full scale."""

GUARD = record(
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


@kernel
def protect(guard: Record, samples: Array, count: int, channels: int) -> None:
    """Make `count` interleaved samples safe, in place. All channels share one gain."""
    zero, one, ceiling = np.float32(0), np.float32(1), guard.ceiling
    muted = load_acquire(guard.muted, 0) != 0 or guard.howls > load_acquire(guard.forgiven, 0)
    for first in range(0, count * channels, channels):
        peak = zero
        for at in range(first, first + channels):
            if not abs(samples[at]) < np.inf:
                samples[at] = 0
            peak = max(peak, abs(samples[at]))

        guard.since_peak = 0 if peak > ceiling else guard.since_peak + 1
        if muted:
            guard.clipping = 0
        elif guard.since_peak >= guard.cycle:
            guard.clipping = max(guard.clipping - 1, 0)
        else:
            guard.clipping += 1
            if guard.clipping > guard.patience:
                guard.howls += 1
                muted = True

        guard.gain = min(guard.gain + guard.release, one)
        if peak * guard.gain > ceiling:
            guard.gain = ceiling / peak
        guard.fade = (
            max(guard.fade - guard.fall, zero) if muted else min(guard.fade + guard.rise, one)
        )
        for at in range(first, first + channels):
            limited = min(max(samples[at] * guard.gain, -ceiling), ceiling)
            samples[at] = limited * guard.fade * guard.fade
