"""Between interleaved samples and the frames of one channel or one pair."""

import numpy as np
from numba import types
from numpy.typing import NDArray

from rtvq.codec.core.layout import FRAME
from rtvq.native.compile import inline, typed_entry
from rtvq.native.memory import Array
from rtvq.native.vector import (
    Vector,
    count_set,
    load,
    maximum,
    minimum,
    permute,
    ramp,
    store,
    where,
)

FULL = 4.0  # the largest input, +12 dB
FAINT = 2.0**-30  # smaller input is below the smallest gain, and counts as zero
BOTH = 2 * FRAME


@inline
def clean(samples: Vector, full: float) -> Vector:
    """NaN and infinity become 0, and the rest are clipped at `full`."""
    size = abs(samples)
    usable = where(size < np.inf, where(size < FAINT, 0, samples), 0)
    return minimum(maximum(usable, -full), full)


@typed_entry(types.float32[::1])
def _clean_in_place(samples: Array) -> None:
    for at in range(0, len(samples), FRAME):
        store(samples, at, clean(load(samples, at, FRAME), FULL))


def cleaned(pcm: NDArray[np.floating]) -> NDArray[np.float32]:
    """A copy of any array, as the encoder would take it."""
    samples = np.zeros(pcm.size + -pcm.size % FRAME, np.float32)
    samples[: pcm.size] = pcm.ravel()
    _clean_in_place(samples)
    return samples[: pcm.size].reshape(pcm.shape)


@inline
def split_frames(pcm: Array, at: int, channels: int, frames: Array, count: int) -> None:
    """Fill `count` rows of `frames`."""
    if channels == 1:
        store(frames, (0, 0), load(pcm, at, FRAME))
    elif channels == 2:
        lanes = ramp(BOTH)
        store(frames, (0, 0), permute(load(pcm, at, BOTH), ((lanes & 31) << 1) + (lanes >> 5)))
    else:
        for row in range(count):
            for n in range(FRAME):
                frames[row, n] = pcm[np.uint64(at + n * channels + row)]


@inline
def get_frames(pcm: Array, at: int, channels: int, frames: Array, count: int, full: float) -> int:
    """`split_frames`, for samples from outside. Returns how many had to be cleaned."""
    split_frames(pcm, at, channels, frames, count)
    cleaned = 0
    for row in range(count):
        samples = load(frames, (row, 0), FRAME)
        store(frames, (row, 0), clean(samples, full))
        cleaned += count_set(minimum(abs(samples), np.inf) > full)
    return cleaned


@inline
def put_frames(frames: Array, count: int, pcm: Array, at: int, channels: int) -> None:
    if channels == 1:
        store(pcm, at, load(frames, (0, 0), FRAME))
    elif channels == 2:
        lanes = ramp(BOTH)
        store(pcm, at, permute(load(frames, (0, 0), BOTH), ((lanes & 1) << 5) + (lanes >> 1)))
    else:
        for row in range(count):
            for n in range(FRAME):
                pcm[np.uint64(at + n * channels + row)] = frames[row, n]
