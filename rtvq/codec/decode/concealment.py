"""Excitation for a lost frame, predicted from the excitation before it.

What the codec's predictor leaves in the excitation is mostly the fine structure of partials. A
much longer predictor, fitted only when a gap begins, continues that. The usual filters then turn
it into output, so the waveform carries on through the gap, and out of it.
"""

import numpy as np

from rtvq.codec.core.layout import FRAME
from rtvq.codec.core.predictor import MEMORY, TINY
from rtvq.native.compile import kernel
from rtvq.native.memory import Array, Record, Scalar, record
from rtvq.native.vector import Vector, load, reverse, store, total, zeros

LENGTH = 256  # taps
HOLD, FADE = 16, 32  # frames of a gap at full level, and then on the way to silence

CONCEALMENT = record(
    taps=(np.float32, LENGTH),  # the longest lag first
    gap=np.int32,  # frames lost in a row
)

BURG = record(
    forward=(np.float32, MEMORY),
    backward=(np.float32, FRAME + MEMORY),  # after a frame of zeros
    polynomial=(np.float32, LENGTH + 2 * FRAME),  # a[m] at FRAME + m, with a[0] = -1
    mirror=(np.float32, LENGTH + FRAME),
)


@kernel
def fit(concealment: Record, history: Array, now: int, work: Record) -> None:
    """Burg's method on the last MEMORY samples, weighted towards the newest."""
    size = np.float32(TINY)
    for at in range(0, MEMORY, FRAME):
        size += total(abs(load(history, now - MEMORY + at, FRAME)))
    for at in range(0, MEMORY, FRAME):
        # The offset keeps the errors of an exactly predictable signal from turning denormal.
        samples = load(history, now - MEMORY + at, FRAME) / size + 2.0**-30
        store(work.forward, at, samples)
        store(work.backward, FRAME + at, samples)
    store(work.backward, 0, zeros(FRAME))
    work.polynomial[:] = 0
    work.polynomial[FRAME] = -1

    for order in range(1, LENGTH + 1):
        cross = energy = zeros(FRAME)
        for at in range(MEMORY - FRAME, order - 1, -FRAME):
            forward = load(work.forward, at, FRAME)
            backward = load(work.backward, FRAME + at - order, FRAME)
            weight = np.float32((at + FRAME) * (at + FRAME))
            cross += forward * backward * weight
            energy += (forward * forward + backward * backward) * weight
        reflection = np.float32(2) * total(cross) / (total(energy) + np.float32(TINY))
        # Shrink what chance alone could explain.
        square = reflection * reflection
        reflection *= square / (square + np.float32(1 / MEMORY))
        for at in range(MEMORY - FRAME, order - FRAME, -FRAME):
            forward = load(work.forward, at, FRAME)
            backward = load(work.backward, FRAME + at - order, FRAME)
            store(work.forward, at, forward - backward * reflection)
            store(work.backward, FRAME + at - order, backward - forward * reflection)
        for at in range(0, order + 1, FRAME):
            store(work.mirror, at, reverse(load(work.polynomial, order + 1 - at, FRAME)))
        for at in range(0, order + 1, FRAME):
            taps = load(work.polynomial, FRAME + at, FRAME)
            store(work.polynomial, FRAME + at, taps - load(work.mirror, at, FRAME) * reflection)

    for at in range(0, LENGTH, FRAME):
        store(concealment.taps, at, reverse(load(work.polynomial, LENGTH + 1 - at, FRAME)))


@kernel
def extrapolate(concealment: Record, history: Array, now: int) -> Vector:
    """The next frame of excitation. It is also left in `history`."""
    for n in range(now, now + FRAME):
        terms = zeros(FRAME)
        for at in range(0, LENGTH, FRAME):
            terms += load(concealment.taps, at, FRAME) * load(history, n - LENGTH + at, FRAME)
        guess = total(terms)
        history[n] = guess if TINY < abs(guess) < 1024 else 0
    return load(history, now, FRAME)


@kernel
def level(concealment: Record) -> Scalar:
    """The highest output gain that the gap's length allows."""
    return np.float32(min(HOLD + FADE - concealment.gap, FADE) / FADE)
