"""Keeps the energy of each band of the treble, by an equaliser in front of the search.

Noise that happens to lie in phase with a band makes its level waver, and the ear follows levels
there, not waveforms. So a band that has lately come out too strong is asked for a little weaker,
and one that has come out too weak a little stronger.
"""

import numpy as np
from numpy.typing import NDArray

from rtvq.codec.core.layout import FRAME
from rtvq.codec.core.predictor import TINY, clamp
from rtvq.native.compile import inline, kernel
from rtvq.native.memory import Array, Record, record
from rtvq.native.vector import Vector, fma, load, reverse, store, total, where, zeros

BANDS = 16
TRENDS = 3  # powers of time that a correction is free of
MOST = np.float32(0.02)  # of a frame's energy, for its correction

EQUALISER = record(
    # Time runs from the middle of two frames. Cosines come first, and then sines.
    analysis=(np.float32, (FRAME, 2, BANDS)),
    synthesis=(np.float32, (2, BANDS, FRAME)),
    gains=(np.float32, BANDS),  # from a band's surplus, over its power, to the share taken off
    memory=np.float32,  # the share of both that is kept from frame to frame
)

BALANCE = record(
    output=(np.float32, 2 * FRAME),  # the last two frames
    energy=(np.float32, BANDS),  # of the input, in those frames
    power=(np.float32, BANDS),  # of the input, lately
    surplus=(np.float32, BANDS),  # of the output's energy over the input's, lately
)

WORKSPACE = record(
    folded=(np.float32, (2, 2, FRAME)),  # the input and the output: their even and odd parts
    cuts=(np.float32, (2, BANDS)),
)


def set_up(equaliser: Record, angles: NDArray[np.float64], gains: NDArray[np.float64]) -> None:
    """`angles` are the bands' centres, in radians a sample."""
    times = np.arange(FRAME + 1)[:, None]
    window = np.cos(times * np.pi / (2 * FRAME)).clip(0) ** 1.5
    window /= 2 * window.sum() - 1
    # A first difference keeps the bass out.
    waves = np.diff(window * np.exp(1j * angles * times), axis=0) / (2j * np.sin(angles / 2))
    equaliser.analysis = np.stack([waves.real, waves.imag], axis=1)
    phases = angles[:, None] * (np.arange(FRAME) + 0.5)
    # A wave that stops at the frame's edges would splash into the bass, but for its slow trends.
    trends, _ = np.linalg.qr(np.vander(np.linspace(-1, 1, FRAME), TRENDS))
    waves = np.stack([np.cos(phases), np.sin(phases)])
    equaliser.synthesis = waves - waves @ trends @ trends.T
    equaliser.gains = gains * np.gradient(angles) / (4 * np.pi * np.square(window).sum())


@inline
def _fold(signal: Array, at: int, work: Record, row: int) -> None:
    early, late = reverse(load(signal, at - FRAME, FRAME)), load(signal, at, FRAME)
    store(work.folded, (row, 0, 0), late + early)
    store(work.folded, (row, 1, 0), late - early)


@kernel
def correction(equaliser: Record, balance: Record, signal: Array, at: int, work: Record) -> Vector:
    """What to take off the frame that starts at `at`. The one before it must be there too."""
    _fold(signal, at, work, 0)
    _fold(balance.output, FRAME, work, 1)
    real = imaginary = output_real = output_imaginary = zeros(BANDS)
    for n in range(FRAME):
        cos, sin = (
            load(equaliser.analysis, (n, 0, 0), BANDS),
            load(equaliser.analysis, (n, 1, 0), BANDS),
        )
        real, imaginary = (
            fma(cos, work.folded[0, 0, n], real),
            fma(sin, work.folded[0, 1, n], imaginary),
        )
        output_real = fma(cos, work.folded[1, 0, n], output_real)
        output_imaginary = fma(sin, work.folded[1, 1, n], output_imaginary)
    energy = fma(real, real, imaginary * imaginary) + TINY
    surplus = fma(output_real, output_real, output_imaginary * output_imaginary) + TINY
    surplus += load(balance.surplus, 0, BANDS) - load(balance.energy, 0, BANDS)
    is_known = load(balance.power, 0, BANDS) > 0
    surplus = where(is_known & (abs(surplus) > TINY), surplus, 0) * equaliser.memory
    power = fma(load(balance.power, 0, BANDS) - energy, equaliser.memory, energy) + TINY
    store(balance.energy, 0, energy)
    store(balance.surplus, 0, surplus)
    store(balance.power, 0, power)

    shares = clamp(load(equaliser.gains, 0, BANDS) * surplus / power, np.float32(1))
    store(work.cuts, (0, 0), shares * real)
    store(work.cuts, (1, 0), shares * imaginary)
    even = odd = zeros(FRAME)
    for band in range(BANDS):
        even = fma(load(equaliser.synthesis, (0, band, 0), FRAME), work.cuts[0, band], even)
        odd = fma(load(equaliser.synthesis, (1, band, 0), FRAME), work.cuts[1, band], odd)
    # The bands reach into the last frame, which must not echo in one that is far quieter.
    cut, samples = even + odd, load(signal, at, FRAME)
    room = total(samples * samples) * MOST / (total(cut * cut) + np.float32(TINY))
    return cut * np.sqrt(min(room, np.float32(1)))


@inline
def remember(balance: Record, output: Vector) -> None:
    store(balance.output, 0, load(balance.output, FRAME, FRAME))
    store(balance.output, FRAME, output)


@inline
def forget(balance: Record) -> None:
    store(balance.power, 0, zeros(BANDS))


@inline
def resume(balance: Record, signal: Array, at: int) -> None:
    """After `forget`, the output was not kept. The input's last two frames stand in for it."""
    if balance.power[0] == 0:
        remember(balance, load(signal, at - FRAME, FRAME))
        remember(balance, load(signal, at, FRAME))
