"""A few bars of synthesised music, so that the demo and the timing runs need no file."""

import numpy as np
from numpy.typing import NDArray

_STEP = 0.25  # seconds from one note to the next
_RING = 1.5  # seconds that a note lasts
_CHORDS = ((45, 57, 60, 64), (41, 57, 60, 65), (48, 55, 60, 64), (43, 55, 59, 62))  # MIDI notes
_PEAK = 0.5


def synthesise(seconds: float, sample_rate: int, channels: int) -> NDArray[np.float32]:
    """Plucked arpeggios and a shaker, spread across the channels, as `(samples, channels)`."""
    random = np.random.default_rng(0)
    length, step = round(seconds * sample_rate), round(_STEP * sample_rate)
    time = np.arange(round(_RING * sample_rate)) / sample_rate
    envelope = np.minimum(time / 0.004, 1) * (1 - time / _RING) ** 2
    mix = np.zeros((length + len(time), channels))
    for number, start in enumerate(range(0, length, step)):
        pitch = 440 * 2 ** ((_CHORDS[number // 4 % len(_CHORDS)][number % 4] - 69) / 12)
        note = 0.03 * random.standard_normal(len(time)) * np.exp(-40 * time)
        for partial in range(1, min(12, int(0.45 * sample_rate / pitch))):
            note += np.sin(2 * np.pi * partial * pitch * time) * np.exp(-partial * time) / partial
        mix[start : start + len(time)] += np.outer(
            note * envelope, random.uniform(0.3, 1, channels)
        )
    fade = np.minimum(np.arange(length)[::-1] / step, 1)[:, None]
    return np.asarray(mix[:length] * fade * _PEAK / np.abs(mix).max(), np.float32)
