"""Sound in place of lost frames: the output so far, continued by a long linear predictor.

The predictor is fitted by Burg's method, and only when a gap begins. That method raises the order
a step at a time, so the fit is spread over a gap's first frames. Given little time, it takes a
shorter span of the output, whose steps are cheaper: many taps help more than well-fitted ones do.
"""

import numpy as np

from rtvq.codec.core.layout import FRAME
from rtvq.codec.core.predictor import TINY
from rtvq.native.compile import inline, kernel
from rtvq.native.memory import Record, Scalar, record
from rtvq.native.vector import (
    LANES,
    Vector,
    convert,
    greatest,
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
SHORTEST = 512  # of the spans that stand in for MEMORY; the taps are fewer in proportion
_EDGE = 128
_OVERHEAD = 256  # a step takes as long as if its span had so many more samples

HISTORY = record(
    samples=(np.float32, MEMORY),  # a ring
    now=np.int64,  # where the coming frame goes
)

GUESS = record(
    forward=(np.float32, FRAME + MEMORY),  # the prediction errors, after a margin
    backward=(np.float32, FRAME + MEMORY),  # a sample later
    polynomial=(np.float32, LENGTH + 2 * FRAME),  # a[m] at FRAME + m, with a[0] = -1
    taps=(np.float32, LENGTH + FRAME),  # the longest lag first
    trail=(np.float32, LENGTH + FRAME),  # the latest samples, then the frame in hand
    cross=np.float32,  # the sums that give the next reflection coefficient
    energy=np.float32,
    peak=np.float32,  # of the span; the guess is turned down if it swells past that
    start=np.int32,  # of the span, in the history
    order=np.int32,
    gap=np.int32,  # frames lost in a row
    blending=np.int32,  # frames to go
)


@inline
def remember(history: Record, samples: Vector) -> None:
    store(history.samples, history.now, samples)
    history.now = (history.now + FRAME) & (MEMORY - 1)


@inline
def _unused(guess: Record) -> int:
    """How many taps the span is too short for."""
    return int(guess.start * LENGTH // MEMORY)


@kernel
def begin(guess: Record, history: Record, allowance: int) -> None:
    """Start a fit, at order 0. `allowance` is what `refine` is likely to get in each frame."""
    guess.start = MEMORY - min(max(allowance // 8 * _EDGE, SHORTEST), MEMORY)
    size = guess.peak = np.float32(TINY)
    for at in range(guess.start, MEMORY, FRAME):
        magnitudes = abs(load(history.samples, (history.now + at) & (MEMORY - 1), FRAME))
        size, guess.peak = size + total(magnitudes), max(guess.peak, greatest(magnitudes))
    for at in range(guess.start, MEMORY, FRAME):
        samples = load(history.samples, (history.now + at) & (MEMORY - 1), FRAME)
        if at >= MEMORY - LENGTH:
            store(guess.trail, at - (MEMORY - LENGTH), samples)
        # The offset keeps the errors of an exactly predictable signal from turning denormal.
        store(guess.forward, FRAME + at, samples / size + 2.0**-30)
        store(guess.backward, FRAME + at, samples / size + 2.0**-30)
    guess.polynomial[: LENGTH - _unused(guess) + 2 * FRAME] = 0
    guess.polynomial[FRAME] = -1
    guess.order = 0
    _sweep(guess, np.float32(0))


@inline
def _fold(terms: Vector) -> Vector:
    """A frame's terms in one register."""
    half = window(terms, 0, 16) + window(terms, 16, 16)
    return window(half, 0, LANES) + window(half, LANES, LANES)


@kernel
def _sweep(guess: Record, reflection: Scalar) -> None:
    """Take the errors through one stage of the lattice, and sum for the next.

    Later blocks count more, but for the last _EDGE samples: a hard edge would split a tone.
    It goes back in time, so the sample before each block is still that of the last stage.
    """
    cross = energy = zeros(LANES)
    start, first = guess.start, guess.start + guess.order
    for at in range(MEMORY - FRAME, (first & -FRAME) - 1, -FRAME):
        own, before = FRAME + at, FRAME + at - 1
        forward = load(guess.forward, own, FRAME) - load(guess.backward, own, FRAME) * reflection
        backward = load(guess.backward, before, FRAME)
        backward -= load(guess.forward, before, FRAME) * reflection
        store(guess.forward, own, forward)
        store(guess.backward, own, backward)
        weight = np.float32((at > first) * (at - start + FRAME) * min(MEMORY - at, _EDGE))
        cross += _fold(forward * backward) * weight
        energy += _fold(forward * forward + backward * backward) * weight
    guess.cross, guess.energy = total(cross), total(energy)


@kernel
def refine(guess: Record, allowance: int) -> int:
    """Raise the order, in the time of so many steps on all of MEMORY. Returns those it took."""
    cost, unused = MEMORY - guess.start + _OVERHEAD, _unused(guess)
    steps = min(allowance * (MEMORY + _OVERHEAD) // cost, LENGTH - unused - guess.order)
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
        for at in range(unused, LENGTH, FRAME):
            store(guess.taps, at, reverse(load(guess.polynomial, LENGTH + 1 - at, FRAME)))
    return int(steps * cost // (MEMORY + _OVERHEAD))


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
    for at in range(_unused(guess), LENGTH, FRAME):
        store(guess.trail, at, load(guess.trail, at + FRAME, FRAME) * gain)
    return frame * (convert(ramp(FRAME) + 1, np.float32) * (1 / FRAME) * (gain - 1) + 1)


@inline
def blend(guess: Record, decoded: Vector) -> Vector:
    """A frame on the way from the guess back to the stream."""
    guess.blending -= 1
    places = convert(ramp(FRAME) + 1 + FRAME * (BLEND - 1 - guess.blending), np.float32)
    guessed = extrapolate(guess)
    return guessed + (decoded - guessed) * (places * (1 / (BLEND * FRAME + 1)))
