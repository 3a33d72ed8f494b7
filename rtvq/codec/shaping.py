"""Noise shaping: the filter through which the search hears its error.

    W(z) = (1 - sum w[m] z^-(m + 1)) (1 - zero z^-1) / (1 - pole z^-1)

The search whitens `W` times the error, so the noise takes the spectrum of `1 / W`. That is fitted
to a compressed, tilted copy of the input's spectrum.
"""

import numpy as np

from rtvq.codec.allpole import PAD, PADDED, SIGNAL, fit, synthesise
from rtvq.codec.filters import convolve, integrate
from rtvq.codec.layout import FRAME, GRID, ORDER
from rtvq.codec.predictor import TINY
from rtvq.codec.settings import SPAN
from rtvq.native.compile import inline, kernel
from rtvq.native.memory import Array, Record, record
from rtvq.native.vector import (
    Vector,
    convert,
    delay,
    fma,
    load,
    ramp,
    reinterpret,
    reverse,
    sqrt,
    store,
    total,
    where,
    zeros,
)

LENGTH = ORDER + 2  # taps of W's numerator, the last of them zero or the shelf's

SHAPER = record(
    input=(np.float32, FRAME + SPAN),  # the newest frame last
    magnitude=(np.float32, GRID),
    numerator=(np.float32, FRAME),
    inverse=(np.float32, 2 * FRAME),  # zeros, then the impulse response of 1 / numerator
    error=(np.float32, 2 * FRAME),  # the last frame's, then zeros
    weighted_error=np.float32,  # the last sample of W times the error
    countdown=np.int32,
)

WORKSPACE = record(
    folded=(np.float32, (2, GRID)),
    coefficients=(np.float32, PADDED),
    signal=(np.float32, SIGNAL),
    scratch=(np.float32, 2 * FRAME),
)


@inline
def log2(values: Vector) -> Vector:
    """Within 0.01, for positive values."""
    bits = reinterpret(values, np.int32)
    part = convert(bits & 0x7FFFFF, np.float32) * 2.0**-23
    return fma(fma(part, -0.34375, 1.34375), part, convert((bits >> 23) - 127, np.float32))


@inline
def impulse_response(coefficients: Array, signal: Array) -> Vector:
    """The first frame of an all-pole filter's impulse response. `signal` is scratch."""
    store(signal, ORDER, where(ramp(FRAME) == 0, 1, zeros(FRAME)))
    synthesise(coefficients, signal)
    response = load(signal, ORDER, FRAME)
    return where(abs(response) < 2.0**-24, 0, response)


@inline
def listen(shaper: Record, samples: Vector) -> None:
    for at in range(0, SPAN, FRAME):
        store(shaper.input, at, load(shaper.input, at + FRAME, FRAME))
    store(shaper.input, SPAN, samples)


@inline
def _windowed(settings: Record, shaper: Record, quarter: int) -> Vector:
    at = FRAME + quarter * GRID
    emphasised = fma(
        load(shaper.input, at - 1, GRID), -settings.emphasis, load(shaper.input, at, GRID)
    )
    return emphasised * load(settings.window, quarter * GRID, GRID)


@inline
def _magnitude(settings: Record, shaper: Record, work: Record) -> Vector:
    """The input's spectrum on the grid.

    Every frequency there changes sign after 2 * GRID samples, so the span folds to that length,
    and then once more into its even and odd parts.
    """
    early = reverse(_windowed(settings, shaper, 0) - _windowed(settings, shaper, 2))
    late = _windowed(settings, shaper, 1) - _windowed(settings, shaper, 3)
    store(work.folded, (0, 0), late + early)
    store(work.folded, (1, 0), late - early)
    real = imaginary = zeros(GRID)
    for n in range(GRID):
        real = fma(load(settings.basis, (0, n, 0), GRID), work.folded[0, n], real)
        imaginary = fma(load(settings.basis, (1, n, 0), GRID), work.folded[1, n], imaginary)
    return sqrt(real * real + imaginary * imaginary + TINY) * load(settings.de_emphasis, 0, GRID)


@kernel
def update(tables: Record, settings: Record, shaper: Record, work: Record) -> None:
    """Fit W to the input."""
    shaper.countdown = settings.shaping_period
    fresh = _magnitude(settings, shaper, work)
    magnitude = fma(load(shaper.magnitude, 0, GRID) - fresh, settings.smoothing, fresh)
    store(shaper.magnitude, 0, magnitude)
    power = fma(magnitude, magnitude, load(settings.floor, 0, GRID))
    noise = fma(log2(power), load(settings.exponent, 0, GRID), load(settings.tilt, 0, GRID))
    taps = fit(tables, noise - total(noise) * np.float32(1 / GRID))
    store(work.coefficients, PAD, taps)
    inverse = impulse_response(work.coefficients, work.signal)
    store(shaper.inverse, FRAME, integrate(inverse, settings.shelf_zero))
    numerator = where(ramp(FRAME) == 0, 1, delay(-taps, 1, FRAME))
    store(shaper.numerator, 0, fma(delay(numerator, 1, FRAME), -settings.shelf_zero, numerator))


@inline
def ringing(settings: Record, shaper: Record) -> Vector:
    """What past errors add to the coming frame, before the shelf's pole."""
    carried = where(ramp(FRAME) == 0, settings.shelf_pole * shaper.weighted_error, zeros(FRAME))
    return convolve(shaper.numerator, 0, LENGTH, shaper.error, FRAME) + carried


@inline
def weigh(settings: Record, shaper: Record, signal: Vector, work: Record) -> Vector:
    """A frame through W at rest."""
    store(work.scratch, FRAME, signal)
    return integrate(
        convolve(shaper.numerator, 0, LENGTH, work.scratch, FRAME), settings.shelf_pole
    )


@inline
def remember(shaper: Record, error: Vector, weighted_error: float) -> None:
    store(shaper.error, 0, error)
    shaper.weighted_error = weighted_error if abs(weighted_error) > TINY else 0
