"""Levels and SNR. They decay by themselves, so a reader never has to reset them."""

import math

import numpy as np

from rtvq.codec.core.layout import FRAME
from rtvq.codec.core.pcm import FAINT
from rtvq.native.compile import inline
from rtvq.native.memory import Array, Record, Scalar, record
from rtvq.native.vector import greatest, load, maximum, total, where, zeros

MEMORY = 0.3  # seconds: the time constant

METER = record(
    leak=np.float64,  # in one sample
    peak=np.float64,
    signal=np.float64,  # energies
    noise=np.float64,
)


def set_up(meter: Record, sample_rate: int) -> None:
    meter.leak = 1 / (MEMORY * sample_rate)


def peak_db(meter: Record) -> float:
    return 20 * math.log10(peak) if (peak := float(meter.peak)) > FAINT else -math.inf


@inline
def _decayed(meter: Record, value: float, samples: int) -> float:
    return float(value * (1 - meter.leak * samples)) if value > FAINT * FAINT else 0.0


@inline
def peak_of(samples: Array, frames: int) -> Scalar:
    """Of so many frames' worth of a flat array. What is not finite does not count."""
    peaks = zeros(FRAME)
    for at in range(0, frames * FRAME, FRAME):
        sizes = abs(load(samples, at, FRAME))
        peaks = maximum(where(sizes < np.inf, sizes, 0), peaks)
    return greatest(peaks)


@inline
def watch(meter: Record, peak: Scalar, samples: int) -> None:
    meter.peak = max(_decayed(meter, meter.peak, samples), peak)


@inline
def compare(meter: Record, original: Array, decoded: Array, channels: int) -> None:
    """Measure a frame of the codec's output against its input. Both are `(channels, FRAME)`."""
    signal = noise = zeros(FRAME)
    for channel in range(channels):
        samples = load(original, (channel, 0), FRAME)
        error = samples - load(decoded, (channel, 0), FRAME)
        error = where(abs(error) < FAINT, 0, error)
        signal += samples * samples
        noise += error * error
    meter.signal = _decayed(meter, meter.signal, FRAME) + total(signal)
    meter.noise = _decayed(meter, meter.noise, FRAME) + total(noise)
