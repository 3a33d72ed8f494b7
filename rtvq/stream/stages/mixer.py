"""The sum of all that is heard. A route takes one channel of a source to one of the output."""

import numpy as np

from rtvq.codec.core.layout import FRAME, MAX_CHANNELS
from rtvq.native.compile import inline
from rtvq.native.memory import Array, Record, Scalar, record
from rtvq.native.vector import (
    Vector,
    convert,
    load,
    maximum,
    minimum,
    ramp,
    splat,
    store,
    where,
)

GLIDE = 0.02  # seconds in which a weight reaches a new value
MOST_ROUTES = 2 * MAX_CHANNELS

FADER = record(
    wanted=np.float32,  # any thread may set this
    goal=np.float32,  # the value of `wanted` that `step` was worked out for
    step=np.float32,  # in one sample
    value=np.float32,
)

ROUTES = record(
    faders=(FADER, (MOST_ROUTES,)),
    sources=(np.intp, MOST_ROUTES),
    sinks=(np.intp, MOST_ROUTES),
    count=np.intp,
)

MIX = record(
    frames=(np.float32, (MAX_CHANNELS, FRAME)),
    volume=FADER,
    channels=np.intp,
    pace=np.float32,  # 1 / the samples in a glide
)


def set_at_once(fader: Record, value: float) -> None:
    """For before the sound runs."""
    fader.wanted = fader.goal = fader.value = value


@inline
def glide(fader: Record, pace: Scalar, count: int) -> Vector:
    """The fader's value at each of the next `count` samples, and zeros after them."""
    wanted, before = fader.wanted, fader.value
    values = splat(before, FRAME)
    if wanted != before:
        if wanted != fader.goal:
            fader.goal, fader.step = wanted, abs(wanted - before) * pace + np.float32(1e-9)
        reach = convert(ramp(FRAME) + 1, np.float32) * fader.step
        values = minimum(maximum(splat(wanted, FRAME), before - reach), before + reach)
        fader.value = values[count - 1]
    else:
        fader.goal = wanted
    return where(ramp(FRAME) < count, values, 0)


@inline
def clear(mix: Record) -> None:
    """To -0, which alone leaves the sign of a zero as it is."""
    for channel in range(mix.channels):
        store(mix.frames, (channel, 0), splat(np.float32(-0.0), FRAME))


@inline
def add(mix: Record, routes: Record, rows: Array, stride: int, count: int) -> Scalar:
    """Add `count` samples from each row, `stride` apart. Returns the largest weight."""
    loudest = np.float32(0)
    for route in range(routes.count):
        fader, sink = routes.faders[route], routes.sinks[route]
        if fader.value != 0 or fader.wanted != 0:
            samples = load(rows, routes.sources[route] * stride, FRAME)
            weighted = samples * glide(fader, mix.pace, count)
            store(mix.frames, (sink, 0), load(mix.frames, (sink, 0), FRAME) + weighted)
            loudest = max(loudest, fader.value)
    return loudest


@inline
def set_volume(mix: Record, count: int) -> None:
    if mix.volume.value != 1 or mix.volume.wanted != 1:
        gains = glide(mix.volume, mix.pace, count)
        for channel in range(mix.channels):
            store(mix.frames, (channel, 0), load(mix.frames, (channel, 0), FRAME) * gains)
