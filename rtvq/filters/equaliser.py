"""Second-order filters, as a state-variable filter with the bilinear transform's response.

That form is stable for any positive `g` and `k`, so its parameters can glide. While they stand
still, a frame is one matrix product, which has no chain of dependent samples to wait for.
"""

import math
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from rtvq.codec.core.layout import FRAME, MAX_CHANNELS, MAX_SAMPLE_RATE
from rtvq.codec.core.pcm import FAINT
from rtvq.codec.encode.filters import respond
from rtvq.errors import RtvqError
from rtvq.filters.base import EQUALISER, Filter, glide_rate, parameter
from rtvq.native.compile import inline, kernel
from rtvq.native.memory import Array, Record, record
from rtvq.native.vector import fma, load, store, total

BUTTERWORTH = math.sqrt(0.5)  # Q

Coefficients: TypeAlias = tuple[float, float, float, float, float]
"""`g = tan(pi f / rate)`, `k = 1 / Q`, and the weights of the outputs high, `k` band and low,
which sum to the input."""
_COEFFICIENTS = 5

SECTION = record(
    wanted=(np.float64, _COEFFICIENTS),
    coefficients=(np.float64, _COEFFICIENTS),
    integrators=(np.float64, (MAX_CHANNELS, 2)),
    response=(np.float32, 2 * FRAME),  # zeros, then the impulse response
    ringing=(np.float32, (2, FRAME)),  # the output that each integrator alone gives
    charging=(np.float32, (2, FRAME)),  # what each sample leaves in them by the frame's end
    transition=(np.float64, (2, 2)),  # what each leaves in both
    glide=np.float64,  # a rate in one sample
    tabulated=np.bool_,
)


@dataclass(eq=False)
class _Section(Filter):
    hz: float = parameter(1, MAX_SAMPLE_RATE / 2)

    kernel, layout = EQUALISER, SECTION

    def _design(self, g: float) -> Coefficients:
        raise NotImplementedError

    def _check_rate(self, sample_rate: int) -> None:
        if self.hz >= sample_rate / 2:
            raise RtvqError(
                f"{self.name}: {self.hz:g} Hz is not below half the sample rate of {sample_rate} Hz"
            )

    def _write(self, state: Record, sample_rate: int, changed: str | None = None) -> None:
        state.wanted = self._design(math.tan(math.pi * self.hz / sample_rate))

    def _settle(self, state: Record, sample_rate: int) -> None:
        state.coefficients, state.glide = state.wanted, glide_rate(sample_rate)


class Highpass(_Section):
    """Butterworth: -3 dB at `hz`, and 12 dB an octave below."""

    def _design(self, g: float) -> Coefficients:
        return g, 1 / BUTTERWORTH, 1, 0, 0


class Lowpass(_Section):
    """Butterworth: -3 dB at `hz`, and 12 dB an octave above."""

    def _design(self, g: float) -> Coefficients:
        return g, 1 / BUTTERWORTH, 0, 0, 1


@dataclass(eq=False)
class _Band(_Section):
    db: float = parameter(-40, 40)
    q: float = parameter(0.1, 100, BUTTERWORTH)

    @property
    def _root(self) -> float:
        """Of the gain."""
        return float(10 ** (self.db / 40))


class Peak(_Band):
    """A bell of `db` at `hz`."""

    def _design(self, g: float) -> Coefficients:
        return g, 1 / (self.q * self._root), 1, self._root**2, 1


class LowShelf(_Band):
    """`db` in the bass, and half of that at `hz`."""

    def _design(self, g: float) -> Coefficients:
        return g / math.sqrt(self._root), 1 / self.q, 1, self._root, self._root**2


class HighShelf(_Band):
    """`db` in the treble, and half of that at `hz`."""

    def _design(self, g: float) -> Coefficients:
        return g * math.sqrt(self._root), 1 / self.q, self._root**2, self._root, 1


@kernel
def _step(c: Array, first: float, second: float, sample: float) -> tuple[float, float, float]:
    """One sample, with the `Coefficients` c. Returns the output and the two integrators."""
    g, k = c[0], c[1]
    high = (sample - (g + k) * first - second) / (1 + g * (g + k))
    band = g * high + first
    low = g * band + second
    return c[2] * high + c[3] * k * band + c[4] * low, g * high + band, g * band + low


@kernel
def _tabulate(section: Record) -> None:
    """Fill the tables that turn a frame into a matrix product."""
    c, first, second = section.coefficients, 0.0, 0.0
    for n in range(FRAME):
        section.response[FRAME + n], first, second = _step(c, first, second, np.float64(n == 0))
        section.charging[0, FRAME - 1 - n], section.charging[1, FRAME - 1 - n] = first, second
    for row in range(2):
        first, second = np.float64(row == 0), np.float64(row == 1)
        for n in range(FRAME):
            section.ringing[row, n], first, second = _step(c, first, second, 0.0)
        section.transition[row, 0], section.transition[row, 1] = first, second
    section.tabulated = True


@kernel
def _glide(section: Record) -> None:
    """One sample's worth. `g` and `k` span decades, so they move by a bounded factor."""
    for at in range(_COEFFICIENTS):
        now, wanted = section.coefficients[at], section.wanted[at]
        change = min(wanted - now, 2 * now) if at < 2 else wanted - now
        arrived = abs(change) <= 1e-6 * abs(wanted)
        section.coefficients[at] = wanted if arrived else now + change * section.glide


@kernel
def _run_by_sample(section: Record, frames: Array, channels: int, count: int) -> None:
    section.tabulated = False
    for n in range(count):
        before = section.coefficients[1]
        _glide(section)
        # A resonance holds Q times its input. Left to ring out as Q falls, it would be a burst.
        # The bass that the second integrator also holds does not depend on Q.
        kept = min(before / section.coefficients[1], 1)
        for channel in range(channels):
            state, sample = section.integrators[channel], np.float64(frames[channel, n])
            bass = sample - before * state[0]
            first, second = state[0] * kept, bass + (state[1] - bass) * kept
            output, first, second = _step(section.coefficients, first, second, sample)
            frames[channel, n], state[0], state[1] = output, _flushed(first), _flushed(second)


@inline
def _flushed(value: float) -> float:
    """Zero, before a decay reaches the denormal numbers, which are slow."""
    return value if abs(value) > FAINT * FAINT else 0.0


@inline
def run(section: Record, frames: Array, channels: int, count: int) -> None:
    """Filter the first `count` samples of a frame."""
    steady = count == FRAME
    for at in range(_COEFFICIENTS):
        steady &= section.coefficients[at] == section.wanted[at]
    if not steady:
        _run_by_sample(section, frames, channels, count)
        return
    if not section.tabulated:
        _tabulate(section)
    for channel in range(channels):
        samples, state = load(frames, (channel, 0), FRAME), section.integrators[channel]
        first, second = state[0], state[1]
        output = respond(section.response, frames[channel], 0)
        output = fma(load(section.ringing, (0, 0), FRAME), first, output)
        store(frames, (channel, 0), fma(load(section.ringing, (1, 0), FRAME), second, output))
        for row in range(2):
            kept = section.transition[0, row] * first + section.transition[1, row] * second
            state[row] = _flushed(kept + total(load(section.charging, (row, 0), FRAME) * samples))
