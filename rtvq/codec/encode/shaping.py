"""Noise shaping: the filter through which the search hears its error.

    W(z) = (1 - sum w[m] z^-(m + 1)) (1 - zero z^-1) / (1 - pole z^-1)

The search whitens `W` times the error, so the noise takes the spectrum of `1 / W`. That is fitted
to a compressed, tilted copy of the input's spectrum.
"""

import numpy as np

from rtvq.codec.core.allpole import HIGHEST, LOWEST, SIGNAL, fit, synthesise
from rtvq.codec.core.layout import FRAME, GRID, ORDER
from rtvq.codec.core.predictor import TINY
from rtvq.codec.encode.filters import convolve, integrate, spill
from rtvq.codec.encode.settings import EMPHASIS, SPAN
from rtvq.native.compile import inline, kernel
from rtvq.native.memory import Array, Record, record
from rtvq.native.vector import (
    Vector,
    convert,
    delay,
    fma,
    join,
    load,
    maximum,
    minimum,
    ramp,
    reinterpret,
    reverse,
    sqrt,
    store,
    total,
    where,
    zeros,
)

PLENTY = 80  # bits in a frame; more of them buy no more freedom

SHAPER = record(
    input=(np.float32, FRAME + SPAN),  # the newest frame last
    magnitude=(np.float32, GRID),
    numerator=(np.float32, FRAME),  # ORDER + 2 taps, then zeros
    error=(np.float32, FRAME),  # the last frame's
    weighted_error=np.float32,  # the last sample of W times the error
    energy=np.float32,  # of the residual, in the frame of the last look
    countdown=np.int32,
)

WORKSPACE = record(
    folded=(np.float32, (2, GRID)),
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
def take_input(shaper: Record, samples: Vector) -> None:
    for at in range(0, SPAN, FRAME):
        store(shaper.input, at, load(shaper.input, at + FRAME, FRAME))
    store(shaper.input, SPAN, samples)


@inline
def _windowed(settings: Record, shaper: Record, quarter: int) -> Vector:
    at = FRAME + quarter * GRID
    emphasised = fma(load(shaper.input, at - 1, GRID), -EMPHASIS, load(shaper.input, at, GRID))
    return emphasised * load(settings.window, quarter * GRID, GRID)


@inline
def _magnitude(settings: Record, shaper: Record, work: Record) -> Vector:
    """The input's spectrum on the grid.

    Every frequency there changes sign after 2 * GRID samples, so the span folds to that length,
    and then once more into its even and odd parts. The sines are the cosines backwards.
    """
    early = reverse(_windowed(settings, shaper, 0) - _windowed(settings, shaper, 2))
    late = _windowed(settings, shaper, 1) - _windowed(settings, shaper, 3)
    store(work.folded, (0, 0), late + early)
    store(work.folded, (1, 0), reverse(late - early))
    real = imaginary = zeros(GRID)
    for n in range(GRID):
        cosines = load(settings.basis, (n, 0), GRID)
        real = fma(cosines, work.folded[0, n], real)
        imaginary = fma(cosines, work.folded[1, n], imaginary)
    return sqrt(real * real + imaginary * imaginary + TINY) * load(settings.de_emphasis, 0, GRID)


@inline
def _centred(spectrum: Vector) -> Vector:
    return spectrum - total(spectrum) * np.float32(1 / GRID)


@kernel
def update(
    tables: Record, settings: Record, shaper: Record, modelled: Array, bits: int, work: Record
) -> None:
    """Fit W to the input, given the log2 spectrum that the predictor models."""
    shaper.countdown = settings.shaping_period
    fresh = _magnitude(settings, shaper, work)
    magnitude = fma(load(shaper.magnitude, 0, GRID) - fresh, settings.smoothing, fresh)
    store(shaper.magnitude, 0, magnitude)
    level = log2(fma(magnitude, magnitude, load(settings.floor, 0, GRID) * shaper.energy))
    noise = fma(level, load(settings.exponent, 0, GRID), load(settings.tilt, 0, GRID))
    # Noise far from the model's spectrum asks more of the excitation than its bits can give, and
    # the error then feeds on itself. Nor may the noise gather where the input is strongest.
    model = minimum(maximum(load(modelled, 0, GRID), LOWEST), HIGHEST)
    excess = _centred(noise - model)
    most = settings.excess + settings.excess_slope * np.float32(min(bits, PLENTY))
    highest = minimum(
        fma(_centred(level), -settings.peak_slope, load(settings.peak_excess, 0, GRID)), most
    )
    for _ in range(2):
        excess = _centred(minimum(maximum(excess, -settings.depth * most), highest))
    taps = fit(tables, _centred(model + excess))
    numerator = where(ramp(FRAME) == 0, 1, delay(-taps, 1, FRAME))
    numerator = fma(delay(numerator, 1, FRAME), -settings.shelf_zero, numerator)
    store(shaper.numerator, 0, numerator)


@inline
def ringing(settings: Record, shaper: Record) -> Vector:
    """What past errors add to the coming frame."""
    taps, errors = shaper.numerator, shaper.error
    carried = (
        settings.shelf_pole * shaper.weighted_error + taps[ORDER + 1] * errors[FRAME - ORDER - 1]
    )
    early = spill(taps, 1, errors) + where(ramp(ORDER) == 0, carried, zeros(ORDER))
    last = where(ramp(ORDER) == 0, taps[ORDER + 1] * errors[FRAME - 1], zeros(ORDER))
    return integrate(join(early, last), settings.shelf_pole)


@inline
def weigh(settings: Record, shaper: Record, signal: Vector, work: Record) -> Vector:
    """A frame through W at rest."""
    store(work.scratch, FRAME, signal)
    ends = fma(load(work.scratch, FRAME - ORDER - 1, FRAME), shaper.numerator[ORDER + 1], signal)
    middle = convolve(shaper.numerator, 1, work.scratch, FRAME - 1)
    return integrate(ends + middle, settings.shelf_pole)


@inline
def remember(shaper: Record, error: Vector, weighted_error: float) -> None:
    store(shaper.error, 0, error)
    shaper.weighted_error = weighted_error if abs(weighted_error) > TINY else 0
