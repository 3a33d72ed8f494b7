"""Noise shaping: the filter through which the search hears its error.

    W(z) = (1 - sum w[m] z^-(m + 1)) B(z)

The search whitens `W` times the error, so the noise takes the spectrum of `1 / W`. That is fitted
to a compressed, tilted copy of the input's spectrum. The first factor sees GRID evenly spaced
frequencies, and the warped filter `B` adds the detail that the ear resolves in the bass.
"""

import numpy as np

from rtvq.codec.core.allpole import HALF, HIGHEST, LOWEST, SIGNAL, fit, synthesise
from rtvq.codec.core.layout import FRAME, GRID, ORDER
from rtvq.codec.core.predictor import TINY
from rtvq.codec.encode import ear, warped
from rtvq.codec.encode.filters import convolve, respond, spill
from rtvq.codec.encode.settings import EMPHASIS, OVERLAP, SPAN
from rtvq.native.compile import inline, kernel, unroll
from rtvq.native.memory import Array, Record, Scalar, record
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
    window,
    zeros,
)

PLENTY = 80  # bits in a frame; more of them buy no more freedom
_LIFT = HIGHEST - 8  # puts the range of B inside that of `fit`

SHAPER = record(
    input=(np.float32, FRAME + SPAN),  # the newest frame last
    magnitude=(np.float32, GRID),
    taps=(np.float32, FRAME),  # -w, then zeros
    error=(np.float32, FRAME),  # the last frame's
    spilt=(np.float32, FRAME),  # what that adds to this frame through the taps
    bands=ear.BANDS,
    bass=warped.WARPED,
    energy=np.float32,  # of the residual, in the frame of the last look
    countdown=np.int32,
    looks=np.int64,  # the bass moves slowly, so B is fitted at every other one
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
def take_input(settings: Record, shaper: Record, samples: Vector) -> None:
    for at in range(0, SPAN, FRAME):
        store(shaper.input, at, load(shaper.input, at + FRAME, FRAME))
    store(shaper.input, SPAN, samples)
    # Once the bands have begun, they run on at any rate, and so are ready when that falls again.
    if settings.resolves_bass or shaper.bands.power[0] > 0:
        ear.listen(settings.bank, shaper.bands, shaper.input, SPAN)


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
    is_attack, shaper.countdown = shaper.countdown > 0, settings.shaping_period
    fresh = _magnitude(settings, shaper, work)
    magnitude = fma(load(shaper.magnitude, 0, GRID) - fresh, settings.smoothing, fresh)
    store(shaper.magnitude, 0, magnitude)
    level = log2(fma(magnitude, magnitude, load(settings.floor, 0, GRID) * shaper.energy))
    mean = total(level) * np.float32(1 / GRID)
    # Above a knee, a peak is a tone, which few bits would lose under its own noise.
    followed = minimum(level - mean, load(settings.knee, 0, GRID))
    noise = fma(followed, load(settings.exponent, 0, GRID), load(settings.tilt, 0, GRID))
    # Noise far from the model's spectrum asks more of the excitation than its bits can give, and
    # the error then feeds on itself. Nor may the noise gather where the input is strongest.
    model = minimum(maximum(load(modelled, 0, GRID), LOWEST), HIGHEST)
    excess = _centred(noise - model)
    most = settings.excess + settings.excess_slope * np.float32(min(bits, PLENTY))
    highest = minimum(
        fma(level - mean, -settings.peak_slope, load(settings.peak_excess, 0, GRID)), most
    )
    for _ in range(2):
        excess = _centred(minimum(maximum(excess, -settings.depth * most), highest))
    coarse = _centred(model + excess)
    store(shaper.taps, 0, -fit(tables, coarse))
    shaper.looks += 1
    if settings.resolves_bass and (shaper.looks & 1 or is_attack):
        _fit_bass(tables, settings, shaper, coarse, mean)


@inline
def _fit_bass(
    tables: Record, settings: Record, shaper: Record, coarse: Vector, mean: Scalar
) -> None:
    """Fit B to what the `coarse` log2 noise leaves to do, given the input's `mean` log2 level."""
    power = load(shaper.bands.power, 0, GRID)
    power = fma(load(settings.bass_floor, 0, GRID), shaper.energy, power) + TINY
    # The noise is heard in the valleys between partials, so their level counts most.
    valleys = 1 / power
    valleys = fma(window(valleys, 1, GRID) + delay(valleys, 1, GRID), settings.spread, valleys)
    level = -log2(valleys) - mean
    noise = fma(level, load(settings.bass_exponent, 0, GRID), load(settings.bass_tilt, 0, GRID))
    for point in range(OVERLAP):
        noise = fma(load(settings.overlap, (point, 0), GRID), -coarse[point], noise)
        unroll()
    noise = minimum(maximum(noise, settings.bass_range[0]), settings.bass_range[1])
    noise *= load(settings.taper, 0, GRID)
    folded = join(window(noise, 0, HALF), reverse(window(noise, HALF, HALF)))
    warped.set_taps(settings.chain, shaper.bass, fit(tables, folded + _LIFT))


@inline
def ringing(settings: Record, shaper: Record) -> Vector:
    """What past errors add to the coming frame."""
    spilt = window(spill(shaper.taps, 0, shaper.error), 0, FRAME)
    if not settings.resolves_bass:
        return spilt
    store(shaper.spilt, 0, spilt)
    bass = shaper.bass
    return respond(bass.response, shaper.spilt, 0) + warped.ringing(settings.chain, bass)


@inline
def _through_taps(shaper: Record, signal: Vector, work: Record) -> Vector:
    store(work.scratch, FRAME, signal)
    return signal + convolve(shaper.taps, 0, work.scratch, FRAME - 1)


@inline
def weigh(settings: Record, shaper: Record, signal: Vector, work: Record) -> Vector:
    """A frame through W at rest."""
    signal = _through_taps(shaper, signal, work)
    if not settings.resolves_bass:
        return signal
    store(work.scratch, FRAME, signal)
    return respond(shaper.bass.response, work.scratch, FRAME)


@inline
def remember(settings: Record, shaper: Record, error: Vector, work: Record) -> None:
    store(shaper.error, 0, error)
    if settings.resolves_bass:
        filtered = _through_taps(shaper, error, work) + load(shaper.spilt, 0, FRAME)
        store(work.scratch, FRAME, filtered)
        warped.remember(settings.chain, shaper.bass, work.scratch, FRAME)
        store(shaper.spilt, 0, zeros(FRAME))


@inline
def forget_bass(shaper: Record) -> None:
    """To cancel a large error in the bass, the search would add a larger one beside it."""
    store(shaper.bass.past, 0, zeros(ORDER))
