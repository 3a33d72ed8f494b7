"""From a log spectrum to a stable all-pole filter, and that filter at work.

The predictor and the noise shaper share these kernels. The decoder's samples depend on every
rounding here, so the order of operations is that of docs/format.md.
"""

import numpy as np

from rtvq.codec.core.layout import FRAME, GRID, ORDER
from rtvq.native.compile import inline, kernel, unroll
from rtvq.native.memory import Array, Record
from rtvq.native.vector import (
    Vector,
    convert,
    delay,
    join,
    load,
    maximum,
    minimum,
    permute,
    ramp,
    reinterpret,
    splat,
    total,
    where,
    window,
    zeros,
)

HALF = GRID // 2
"""A spectrum is held folded: the grid's lower half upwards, then its upper half downwards."""

LOWEST, HIGHEST = -10, 22  # of log2 power: a range of 96 dB, which float64 resolves

PAD = 8
PADDED = PAD + ORDER + 24
"""Coefficients lie between zeros, so that a load at an offset shifts them."""

SIGNAL = ORDER + FRAME + ORDER
PAIRS = ORDER // 2  # of an odd and an even lag
LAST = ORDER - 1
BLOCK = 4  # samples that the filter finishes at a time
BLOCKS = FRAME // BLOCK

Sums = tuple[Vector, Vector, Vector, Vector]
"""The filter's sums so far, for each of the next four blocks."""


@inline
def power_of_two(exponent: Vector) -> Vector:
    """`2 ** (exponent - LOWEST)` within 0.4%, after clamping the exponent to its range."""
    raised = minimum(maximum(exponent, LOWEST), HIGHEST) - LOWEST
    whole = convert(raised, np.int32)
    part = raised - convert(whole, np.float32)
    return ((part * 0.34375 + 0.65625) * part + 1) * reinterpret((whole + 127) << 23, np.float32)


@inline
def correlate(tables: Record, power: Vector) -> tuple[Vector, float]:
    """A spectrum's autocorrelation: lags 1 to ORDER, and lag 0.

    The grid is symmetric, so even lags see the sum of its halves, and odd lags the difference.
    """
    low = convert(window(power, 0, HALF), np.float64)
    high = convert(window(power, HALF, HALF), np.float64)
    both, between = low + high, low - high
    odd = even = convert(zeros(PAIRS), np.float64)
    for k in range(HALF):
        odd += load(tables.to_correlation, (k, 0, 0), PAIRS) * between[k]
        even += load(tables.to_correlation, (k, 1, 0), PAIRS) * both[k]
        unroll()
    lanes = ramp(ORDER)
    return permute(join(odd, even), (lanes >> 1) + (lanes & 1) * PAIRS), total(both)


@inline
def fit(tables: Record, log_power: Vector) -> Vector:
    """The `a` for which `1 / (1 - sum a[m] z^-(m + 1))` follows a log2 spectrum.

    Schur's recursion gives the reflection coefficients, and each is folded into `a` at once.
    """
    forward, energy = correlate(tables, power_of_two(log_power))
    first = ramp(ORDER) == 0
    backward = where(first, energy, delay(forward, 1, ORDER))
    cross = forward[0]
    taps = zeros(ORDER)
    mirrored = where(first, -1, taps)
    for _ in range(ORDER):
        reflection = cross / energy
        # Lane 0 of the next step, found early, so that its division need not wait for the rest.
        energy -= reflection * cross
        cross = forward[1] - reflection * backward[1]
        forward, backward = (
            window(forward - backward * reflection, 1, ORDER),
            backward - forward * reflection,
        )
        step = splat(np.float32(reflection), ORDER)
        taps, mirrored = taps - step * mirrored, mirrored - step * taps
        mirrored = window(join(step, mirrored), LAST, ORDER)
        unroll()
    return taps


@kernel
def synthesise(coefficients: Array, signal: Array) -> None:
    """Filter a frame in place: `y[n] = x[n] + sum a[m] y[n - m - 1]`, oldest term first.

    `signal` holds the last ORDER outputs, the frame, and ORDER zeros.
    """
    sums = recall(coefficients, signal)
    for number in range(BLOCKS):
        sums = finish_block(coefficients, signal, number, sums)


@inline
def recall(coefficients: Array, signal: Array) -> Sums:
    """The start of `synthesise`: feed in the past."""
    sums: Sums = (zeros(BLOCK), zeros(BLOCK), zeros(BLOCK), zeros(BLOCK))
    for start in range(0, ORDER, BLOCK):
        block = (signal[start], signal[start + 1], signal[start + 2], signal[start + 3])
        sums = _pass_on(coefficients, signal, start, block, sums)
        unroll()
    return sums


@inline
def finish_block(coefficients: Array, signal: Array, number: int, sums: Sums) -> Sums:
    """One of the BLOCKS steps of `synthesise`."""
    a1, a2, a3 = coefficients[PAD], coefficients[PAD + 1], coefficients[PAD + 2]
    y0, start = sums[0][0], ORDER + BLOCK * number
    y1 = sums[0][1] + a1 * y0
    y2 = sums[0][2] + a2 * y0 + a1 * y1
    y3 = sums[0][3] + a3 * y0 + a2 * y1 + a1 * y2
    signal[start], signal[start + 1], signal[start + 2], signal[start + 3] = y0, y1, y2, y3
    return _pass_on(coefficients, signal, start, (y0, y1, y2, y3), sums)


@inline
def _pass_on(
    coefficients: Array, signal: Array, start: int, block: tuple[float, ...], sums: Sums
) -> Sums:
    """From the sums that begin with the finished block at `start`, to those that follow it."""
    return (
        _feed(sums[1], coefficients, 0, block),
        _feed(sums[2], coefficients, 1, block),
        _feed(sums[3], coefficients, 2, block),
        _feed(load(signal, start + ORDER, BLOCK), coefficients, 3, block),
    )


@inline
def _feed(sums: Vector, coefficients: Array, ahead: int, block: tuple[float, ...]) -> Vector:
    """Add a block's terms to the sums of a later one, which is `ahead` blocks after the next."""
    for n in range(BLOCK):
        sums += load(coefficients, PAD + BLOCK * (ahead + 1) - 1 - n, BLOCK) * block[n]
        unroll()
    return sums
