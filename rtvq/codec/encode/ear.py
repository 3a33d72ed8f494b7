"""The input's level in narrow bands of the bass, as the ear resolves them.

The input is decimated, and each band is a gammatone filter: three complex one-pole stages.
"""

import numpy as np
from numpy.typing import NDArray

from rtvq.codec.core.layout import FRAME, GRID
from rtvq.native.compile import inline, unroll
from rtvq.native.memory import Array, Record, record
from rtvq.native.vector import fma, load, store, total

DECIMATION, STAGES = 8, 3
_HUM = 2.0**-40  # keeps the filters from turning denormal in silence

BANK = record(
    lowpass=(np.float32, FRAME),
    poles=(np.float32, (2, GRID)),  # real and imaginary
    gains=(np.float32, GRID),
    smoothing=np.float32,  # of the power, from one frame to the next
)

BANDS = record(stages=(np.float32, (STAGES, 2, GRID)), power=(np.float32, GRID))


def set_up(
    bank: Record, angles: NDArray[np.float64], widths: NDArray[np.float64], frames: float
) -> None:
    """Centres and widths are in radians a sample. The power is averaged over so many frames."""
    window = np.kaiser(FRAME, 5)
    bank.lowpass = window / window.sum()
    poles = np.exp(DECIMATION * (1j * angles - widths))
    bank.poles = poles.real, poles.imag
    bank.gains = (1 - abs(poles)) ** STAGES / np.sqrt(widths)  # so that power is a density
    bank.smoothing = np.exp(-1 / frames)


@inline
def listen(bank: Record, bands: Record, signal: Array, at: int) -> None:
    """Take in the frame that starts at `at`. The one before it must be there too."""
    cos, sin = load(bank.poles, (0, 0), GRID), load(bank.poles, (1, 0), GRID)
    for end in range(at + DECIMATION, at + FRAME + 1, DECIMATION):
        sample = total(load(signal, end - FRAME, FRAME) * load(bank.lowpass, 0, FRAME))
        real = load(bank.gains, 0, GRID) * (sample + np.float32(_HUM))
        imaginary = real
        for stage in range(STAGES):
            x, y = load(bands.stages, (stage, 0, 0), GRID), load(bands.stages, (stage, 1, 0), GRID)
            real = fma(x, cos, fma(y, -sin, real))
            imaginary = fma(x, sin, fma(y, cos, imaginary)) if stage else fma(x, sin, y * cos)
            store(bands.stages, (stage, 0, 0), real)
            store(bands.stages, (stage, 1, 0), imaginary)
            unroll()
        unroll()
    power = fma(real, real, imaginary * imaginary)
    store(bands.power, 0, fma(load(bands.power, 0, GRID) - power, bank.smoothing, power))
