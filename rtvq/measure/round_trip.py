"""Delay, measured by playing bursts of noise and finding them again by cross-correlation."""

import statistics
import time
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rtvq.codec.core.pcm import cleaned
from rtvq.errors import RtvqError
from rtvq.stream.drivers.devices import Route
from rtvq.stream.drivers.files import drive
from rtvq.stream.drivers.portaudio import POLL, DeviceStream
from rtvq.stream.loop import Loop
from rtvq.stream.plan import Plan, Sending
from rtvq.stream.stages.guard import Protection
from rtvq.stream.stages.probe import Probe
from rtvq.stream.station import plan_outputs

LEVEL = 0.05  # the bursts' peak: -26 dBFS
HISS = 1e-4  # the peak of the noise that the codec gets between bursts
QUIET = Protection(ceiling=0.1)  # nothing passes -20 dBFS, whatever the codec makes of them
BURST = 8192  # samples
LEAD_IN = 0.3  # seconds in which a device settles
LONGEST = 1.0  # seconds of round trip that can be found
MAX_REPEATS = 100
CERTAINTY = 7.0  # standard deviations; chance gets there once in 10^11 lags

Samples = NDArray[np.float32]


@dataclass(frozen=True)
class RoundTrip:
    """In samples, for each burst that came back."""

    repeats: tuple[int, ...]

    @property
    def median(self) -> int:
        return statistics.median_low(self.repeats)


class DeviceDelay(NamedTuple):
    direct: RoundTrip
    coded: RoundTrip
    claimed: float  # samples, by the driver's account
    loop: Loop  # after the run


def find(burst: Samples, heard: Samples) -> int | None:
    """Where a white `burst` starts in `(samples, channels)`, or None if it is not there.

    The correlation is divided by the input's size under the burst. Whatever else was heard, the
    score then has a standard deviation of one, so neither a click nor a hum can pass for it.
    """
    size, lags = 1 << len(heard).bit_length(), len(heard) - len(burst) + 1
    input_ = cleaned(heard).astype(np.float64)
    input_ -= input_.mean(axis=0)
    pattern = burst / np.sqrt(np.mean(np.square(burst, dtype=np.float64)))
    spectrum = np.fft.rfft(input_, size, axis=0) * np.fft.rfft(pattern, size).conj()[:, None]
    correlation = np.fft.irfft(spectrum, size, axis=0)[:lags]
    running = np.cumsum(np.pad(input_**2, ((1, 0), (0, 0))), axis=0)
    energy = running[len(burst) :] - running[:lags] + 1e-9 * running[-1] + 1e-30
    scores = np.max(np.abs(correlation) / np.sqrt(energy), axis=1)
    return int(scores.argmax()) if scores.max() > CERTAINTY else None


def check_repeats(repeats: int) -> None:
    if not 1 <= repeats <= MAX_REPEATS:
        raise RtvqError(f"the repeats must be 1 to {MAX_REPEATS}, not {repeats}")


def bursts(count: int) -> Samples:
    """Each is new noise, so they can follow one another without waiting for an echo."""
    return np.random.default_rng(0).uniform(-LEVEL, LEVEL, (count, BURST)).astype(np.float32)


def measure_loop(loop: Loop, block: int) -> int:
    """The delay from the loop's input to its output, when it is called with such blocks."""
    (burst,) = bursts(1)
    pcm = np.zeros(((2 * BURST // block + 1) * block, loop.input_width))
    pcm[:BURST] = burst[:, None]
    delay = find(burst, drive(loop, pcm, block))
    if delay is None:
        raise RtvqError("the probe did not come through the codec; check the preset")
    return delay


def measure_device(
    sending: Sending, route: Route, period: int | None, repeats: int, exclusive: bool
) -> DeviceDelay:
    """Play bursts in turn past the codec and through it, in one run of one stream."""
    rate, noise = sending.format.sample_rate, bursts(2 * repeats)
    starts = round(LEAD_IN * rate) + BURST * np.arange(len(noise))
    reach = BURST + round(LONGEST * rate)
    tracks = np.zeros((2, starts[-1] + reach), np.float32)
    for number, (start, burst) in enumerate(zip(starts, noise, strict=True)):
        tracks[number % 2, start : start + BURST] = burst
    # Silence is quick to code, and would flatter the callback's times.
    tracks[1] += np.random.default_rng(1).uniform(-HISS, HISS, tracks[1].shape)

    probe = Probe(coded=tracks[1], direct=tracks[0], channels=sending.format.channels)
    outputs = plan_outputs(route, None, sending.format.channels)
    loop = Loop(Plan(rate, outputs, sending, protection=QUIET, clock="real", probe=probe))
    stream = DeviceStream(loop, route, period, exclusive)
    try:
        while not probe.done:
            stream.check()
            time.sleep(POLL)
    finally:
        stream.close()

    lags = [find(b, probe.heard[at : at + reach]) for at, b in zip(starts, noise, strict=True)]
    direct, coded = (tuple(lag for lag in lags[way::2] if lag is not None) for way in (0, 1))
    if 2 * min(len(direct), len(coded)) <= repeats:
        raise RtvqError(
            f"the probe did not come back to {route.input}; join the output to the input with a "
            "cable, or hold the microphone to the loudspeaker, and check both volumes"
        )
    return DeviceDelay(RoundTrip(direct), RoundTrip(coded), sum(stream.latencies) * rate, loop)
