"""The online predictor: sign-LMS with the Newton step, driven by the excitation alone.

    y[n] = u[n] + sum b[j] u[n - ORDER - j] + sum a[m] y[n - m - 1]

The poles `a` follow the spectral envelope. They are learnt as a cepstrum, where the regressors
are past excitations and so nearly white: the normalised sign step is then the Newton step. The
long filter `b` follows single partials. Both leak, and neither sees `y`, so two ends that
receive the same frames forget their differences at a fixed rate.
"""

import numpy as np

from rtvq.codec.core.allpole import HALF, PAD, PADDED, SIGNAL, finish_block, fit, recall
from rtvq.codec.core.layout import FRAME, GRID, ORDER, TAPS
from rtvq.native.compile import inline, kernel, unroll
from rtvq.native.memory import Record, record
from rtvq.native.vector import (
    LANES,
    Vector,
    as_bits,
    convert,
    count_ones,
    count_set,
    funnel,
    join,
    load,
    maximum,
    minimum,
    peek,
    ramp,
    reverse,
    splat,
    store,
    total,
    where,
    zeros,
)

MEMORY = 1024
"""Past excitations that are kept. They slide back in their buffer once in so many samples."""

RUNAWAY = 16.0  # an output this large means that the state is wrong: +24 dB
TINY = 2.0**-60  # smaller state is flushed to zero, before it turns denormal
SIGN_WORDS = 2 + (ORDER + TAPS - 1) // FRAME
REFIT = 4  # frames that the poles are held, unless an anchor comes first
NEAR = FRAME - ORDER  # long taps that reach from one half of a frame into the other
RECENT = 16  # frames whose excitation bounds that of a guess
GROUP = 16  # long taps that adapt at a time

PREDICTOR = record(
    cepstrum=(np.float32, ORDER),  # of the log2 power spectrum, less the prior
    spectrum=(np.float32, GRID),  # log2 power, as the poles were last fitted to it
    coefficients=(np.float32, PADDED),  # a
    long_taps=(np.float32, TAPS),  # b
    echo=(np.float32, FRAME),  # what the taps past NEAR add to the coming frame
    output=(np.float32, SIGNAL),  # y: the last ORDER samples, then the frame
    directions=(np.float32, FRAME),  # sign(u) of the latest frame
    signs=(np.int32, SIGN_WORDS),  # a bit for each negative u; a word a frame, the newest first
    excitation=(np.float32, 2 * MEMORY + FRAME),  # u; it slides back when it is full
    age=np.int32,  # frames since the poles were fitted
    now=np.int64,  # where the coming frame goes in `excitation`
)


@inline
def clamp(values: Vector, limit: Vector) -> Vector:
    """A pure tone is never quite predicted, so its gradient would wind the filters up for ever."""
    return minimum(maximum(values, -limit), limit)


@kernel
def start(tables: Record, predictor: Record) -> None:
    predictor.now = MEMORY
    restart(tables, predictor, 0)


@kernel
def restart(tables: Record, predictor: Record, shape: int) -> None:
    """Forget what has been learnt, and take one of the preset's spectra.

    At an attack the old spectrum is so wrong that learning the new one would take too long.
    """
    store(predictor.cepstrum, 0, load(tables.restarts, (shape, 0), ORDER))
    store(predictor.echo, 0, zeros(FRAME))
    predictor.long_taps[:] = 0
    predictor.age = 0
    _refit(tables, predictor)


@kernel
def reconstruct(tables: Record, predictor: Record, excitation: Vector) -> None:
    """Make one frame of `predictor.output` from one frame of excitation, and learn from it."""
    store(predictor.excitation, predictor.now, excitation)
    store(predictor.output, 0, load(predictor.output, FRAME, ORDER))
    near = _long_sum(predictor, predictor.now, 0, NEAR)
    store(predictor.output, ORDER, excitation + load(predictor.echo, 0, FRAME) + near)
    _adapt_long_taps(tables, predictor, excitation)
    _adapt_cepstrum(tables, predictor, excitation)
    now = _move_on(predictor)

    # The poles mostly wait for their own results, so the next frame's echo is summed meanwhile.
    sums, even, odd = recall(predictor.coefficients, predictor.output), zeros(FRAME), zeros(FRAME)
    for phase in range(LANES):  # as many as there are blocks
        sums = finish_block(predictor.coefficients, predictor.output, phase, sums)
        even, odd = _add_phase(predictor, now, NEAR, TAPS, phase, even, odd)
    store(predictor.echo, 0, even + odd)

    output = load(predictor.output, ORDER, FRAME)
    if as_bits(abs(output) < RUNAWAY) != -1:
        output = zeros(FRAME)
    store(predictor.output, ORDER, where(abs(output) < TINY, 0, output))


@inline
def _long_sum(predictor: Record, now: int, first: int, end: int) -> Vector:
    """The part of a frame that comes from the long taps `first` to `end`."""
    even = odd = zeros(FRAME)
    for phase in range(LANES):
        even, odd = _add_phase(predictor, now, first, end, phase, even, odd)
    return even + odd


@inline
def _add_phase(
    predictor: Record, now: int, first: int, end: int, phase: int, even: Vector, odd: Vector
) -> tuple[Vector, Vector]:
    """Taps LANES apart read the same registers' worth of history, so they are taken together."""
    history, taps = predictor.excitation, predictor.long_taps
    for group in range(first, end, 2 * LANES):
        tap = group + phase
        even += load(history, now - ORDER - tap, FRAME) * peek(taps, tap)
        odd += load(history, now - ORDER - tap - LANES, FRAME) * peek(taps, tap + LANES)
        unroll()
    return even, odd


@kernel
def imitate(predictor: Record, output: Vector) -> None:
    """The inverse of `reconstruct`: find the excitation that gives this frame, and keep both.

    The long filter's inverse may be unstable, so the excitation is held to its recent size.
    """
    now = predictor.now
    store(predictor.output, 0, load(predictor.output, FRAME, ORDER))
    store(predictor.output, ORDER, output)
    unexplained = output - load(predictor.echo, 0, FRAME)
    for m in range(ORDER):
        unexplained -= (
            load(predictor.output, ORDER - 1 - m, FRAME) * predictor.coefficients[PAD + m]
        )
    most = np.float32(0)
    for back in range(1, RECENT + 1):
        most = max(most, total(abs(load(predictor.excitation, now - back * FRAME, FRAME))))
    for _ in range(2):  # the frame's second half hears its first
        excitation = unexplained - _long_sum(predictor, now, 0, NEAR)
        excitation *= min(most / (total(abs(excitation)) + np.float32(TINY)), np.float32(1))
        store(predictor.excitation, now, where(abs(excitation) < TINY, 0, excitation))
    predictor.signs[0] = as_bits(load(predictor.excitation, now, FRAME) < 0)
    store(predictor.echo, 0, _long_sum(predictor, _move_on(predictor), NEAR, TAPS))


@inline
def carried_over(predictor: Record) -> Vector:
    """What the long taps add to the coming frame from earlier frames alone."""
    now = predictor.now
    return load(predictor.echo, 0, FRAME) + _long_sum(predictor, now, 0, NEAR)


@inline
def _adapt_cepstrum(tables: Record, predictor: Record, excitation: Vector) -> None:
    """The gradient of E|u| is the mean of sign(u[n]) u[n - m]; its Hessian is about E|u|."""
    now, signs = predictor.now, predictor.directions
    store(signs, 0, where(excitation > 0, 1, where(excitation < 0, -1, zeros(FRAME))))
    first = second = zeros(ORDER)
    for n in range(0, FRAME, 2):
        first += load(predictor.excitation, now + n - ORDER, ORDER) * signs[n]
        second += load(predictor.excitation, now + n + 1 - ORDER, ORDER) * signs[n + 1]
    size = total(abs(excitation)) + total(abs(load(predictor.excitation, now - ORDER, ORDER)))
    gradient = reverse(first + second) / (size + np.float32(TINY))
    cepstrum = load(predictor.cepstrum, 0, ORDER) * load(tables.leaks, 0, ORDER)
    cepstrum += gradient * load(tables.steps, 0, ORDER)
    cepstrum = clamp(cepstrum, load(tables.limits, 0, ORDER))
    store(predictor.cepstrum, 0, where(abs(cepstrum) < TINY, 0, cepstrum))


@inline
def _adapt_long_taps(tables: Record, predictor: Record, excitation: Vector) -> None:
    """The sign-sign step. With 32 signs in a word, a correlation is a count of bits."""
    signs = predictor.signs
    signs[0] = as_bits(excitation < 0)
    stored = load(predictor.excitation, predictor.now, FRAME)  # or LLVM 22 fails in WebAssembly
    heard = splat(as_bits(abs(stored) > 0), GROUP)
    count = np.int32(count_set(abs(stored) > 0))
    leak, limit = tables.long_leak, tables.long_limit
    for tap in range(0, TAPS, GROUP):
        word, shift = (ORDER + tap) >> 5, (ORDER + tap) & 31
        lagged = funnel(signs[word], signs[word + 1], ramp(GROUP) + shift)
        agreement = count - (count_ones((lagged ^ signs[0]) & heard) << 1)
        taps = load(predictor.long_taps, tap, GROUP) * leak
        taps += convert(agreement, np.float32) * load(tables.long_steps, tap, GROUP)
        store(predictor.long_taps, tap, clamp(taps, limit))
        unroll()
    if heard[0] == 0:
        for tap in range(0, TAPS, GROUP):
            taps = load(predictor.long_taps, tap, GROUP)
            store(predictor.long_taps, tap, where(abs(taps) < TINY, 0, taps))


@kernel
def _refit(tables: Record, predictor: Record) -> None:
    """Turn the cepstrum into poles, and pull them in from the unit circle."""
    cepstrum = load(predictor.cepstrum, 0, ORDER) + load(tables.prior, 0, ORDER)
    odd = even = zeros(HALF)
    for m in range(0, ORDER, 2):
        odd += load(tables.to_spectrum, (m, 0), HALF) * cepstrum[m]
        even += load(tables.to_spectrum, (m + 1, 0), HALF) * cepstrum[m + 1]
        unroll()
    store(predictor.spectrum, 0, join(even + odd, even - odd))
    taps = fit(tables, load(predictor.spectrum, 0, GRID))
    store(predictor.coefficients, PAD, taps * load(tables.damping, 0, ORDER))


@inline
def count_frame(tables: Record, predictor: Record, anchor: bool) -> None:
    """Refit the poles, if that is due."""
    predictor.age += 1
    if anchor or predictor.age == REFIT:
        predictor.age = 0
        _refit(tables, predictor)


@inline
def _move_on(predictor: Record) -> int:
    """Make the frame's excitation part of the past. Returns the new `now`."""
    history, signs, now = predictor.excitation, predictor.signs, predictor.now + FRAME
    for word in range(SIGN_WORDS - 1, 0, -1):
        signs[word] = signs[word - 1]
    if now == 2 * MEMORY:
        for at in range(0, MEMORY, FRAME):
            store(history, at, load(history, MEMORY + at, FRAME))
        now = MEMORY
    predictor.now = now
    store(history, now, zeros(FRAME))
    return int(now)
