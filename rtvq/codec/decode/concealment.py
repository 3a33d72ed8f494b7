"""Sound in place of lost frames: the output so far, continued by a long linear predictor.

The predictor is fitted by Burg's method, and only when a gap begins. That method raises the order
a step at a time, so the fit is spread over a gap's first frames.
"""

import numpy as np

from rtvq.codec.core.layout import FRAME
from rtvq.codec.core.predictor import TINY
from rtvq.native.compile import inline, kernel
from rtvq.native.memory import Record, Scalar, record
from rtvq.native.vector import (
    Vector,
    convert,
    greatest,
    join,
    load,
    ramp,
    reverse,
    store,
    total,
    window,
    zeros,
)

LENGTH = 1536  # taps, at most
GROWTH = 384  # more of them in each frame of a gap: few suit a short one, and many a long one
MEMORY = 2048  # samples that they are fitted to; a power of two
BLEND = 2  # frames in which the guess gives way to the stream again
_LAST, _EDGE = FRAME - 1, 128

HISTORY = record(
    samples=(np.float32, MEMORY),  # a ring
    now=np.int64,  # where the coming frame goes
)

GUESS = record(
    forward=(np.float32, MEMORY),  # the prediction errors at this order
    backward=(np.float32, MEMORY),  # a sample later
    polynomial=(np.float32, LENGTH + 2 * FRAME),  # a[m] at FRAME + m, with a[0] = -1
    taps=(np.float32, LENGTH + FRAME),  # the longest lag first
    trail=(np.float32, LENGTH + FRAME),  # the latest samples, then the frame in hand
    cross=np.float32,  # the sums that give the next reflection coefficient
    energy=np.float32,
    peak=np.float32,  # of the history; the guess is turned down if it swells past that
    order=np.int32,
    gap=np.int32,  # frames lost in a row
    blending=np.int32,  # frames to go
)


@inline
def remember(history: Record, samples: Vector) -> None:
    store(history.samples, history.now, samples)
    history.now = (history.now + FRAME) & (MEMORY - 1)


@kernel
def begin(guess: Record, history: Record) -> None:
    """Start a fit, at order 0."""
    size = guess.peak = np.float32(TINY)
    for at in range(0, MEMORY, FRAME):
        magnitudes = abs(load(history.samples, at, FRAME))
        size, guess.peak = size + total(magnitudes), max(guess.peak, greatest(magnitudes))
    for at in range(0, MEMORY, FRAME):
        samples = load(history.samples, (history.now + at) & (MEMORY - 1), FRAME)
        if at >= MEMORY - LENGTH:
            store(guess.trail, at - (MEMORY - LENGTH), samples)
        # The offset keeps the errors of an exactly predictable signal from turning denormal.
        store(guess.forward, at, samples / size + 2.0**-30)
        store(guess.backward, at, samples / size + 2.0**-30)
    guess.polynomial[:] = 0
    guess.polynomial[FRAME] = -1
    guess.order = 0
    _sweep(guess, np.float32(0))


@kernel
def _sweep(guess: Record, reflection: Scalar) -> None:
    """Take the errors through one stage of the lattice, and sum for the next.

    Later blocks count more, but for the last _EDGE samples: a hard edge would split a tone.
    """
    cross = energy = earlier = zeros(FRAME)
    for at in range(guess.order & -FRAME, MEMORY, FRAME):
        old_forward, old_backward = load(guess.forward, at, FRAME), load(guess.backward, at, FRAME)
        forward = old_forward - old_backward * reflection
        later = old_backward - old_forward * reflection
        backward, earlier = window(join(earlier, later), _LAST, FRAME), later
        store(guess.forward, at, forward)
        store(guess.backward, at, backward)
        weight = np.float32((at > guess.order) * (at + FRAME) * min(MEMORY - at, _EDGE))
        cross += forward * backward * weight
        energy += (forward * forward + backward * backward) * weight
    guess.cross, guess.energy = total(cross), total(energy)


@kernel
def refine(guess: Record, steps: int) -> int:
    """Raise the order by up to so many steps, and return how many that took."""
    steps = min(steps, LENGTH - guess.order)
    for _ in range(steps):
        reflection = np.float32(2) * guess.cross / (guess.energy + np.float32(TINY))
        guess.order += 1
        _sweep(guess, reflection)
        order = guess.order
        for at in range(0, order + 1, FRAME):  # `taps` is free until the end
            store(guess.taps, at, reverse(load(guess.polynomial, order + 1 - at, FRAME)))
        for at in range(0, order + 1, FRAME):
            taps = load(guess.polynomial, FRAME + at, FRAME)
            store(guess.polynomial, FRAME + at, taps - load(guess.taps, at, FRAME) * reflection)
    if steps:
        for at in range(0, LENGTH, FRAME):
            store(guess.taps, at, reverse(load(guess.polynomial, LENGTH + 1 - at, FRAME)))
    return steps


@kernel
def extrapolate(guess: Record) -> Vector:
    """The next frame."""
    first = (LENGTH - guess.order) & -FRAME
    for n in range(FRAME):
        terms = zeros(FRAME)
        for at in range(first, LENGTH, FRAME):
            terms += load(guess.taps, at, FRAME) * load(guess.trail, n + at, FRAME)
        sample = total(terms)
        guess.trail[LENGTH + n] = sample if TINY < abs(sample) < 1 / TINY else 0
    frame = load(guess.trail, LENGTH, FRAME)
    gain = guess.peak / max(greatest(abs(frame)), guess.peak)
    for at in range(0, LENGTH, FRAME):
        store(guess.trail, at, load(guess.trail, at + FRAME, FRAME) * gain)
    return frame * (convert(ramp(FRAME) + 1, np.float32) * (1 / FRAME) * (gain - 1) + 1)


@inline
def blend(guess: Record, decoded: Vector) -> Vector:
    """A frame on the way from the guess back to the stream."""
    guess.blending -= 1
    places = convert(ramp(FRAME) + 1 + FRAME * (BLEND - 1 - guess.blending), np.float32)
    guessed = extrapolate(guess)
    return guessed + (decoded - guessed) * (places * (1 / (BLEND * FRAME + 1)))
