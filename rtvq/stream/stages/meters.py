"""Levels and SNR. They decay by themselves, so a reader never has to reset them."""

import numpy as np

from rtvq.codec.core.layout import FRAME
from rtvq.codec.core.pcm import FAINT, FULL
from rtvq.native.compile import kernel
from rtvq.native.memory import Array, Record, record
from rtvq.native.vector import greatest, load, maximum, minimum, store, total, where, zeros

MEMORY = 0.3  # seconds: the time constant

METERS = record(
    leak=np.float64,  # in one sample
    input_peak=np.float64,
    output_peak=np.float64,
    signal=np.float64,  # energies
    noise=np.float64,
    heard=np.bool_,  # whether any input was not zero
)


@kernel
def _decayed(meters: Record, value: float, samples: int) -> float:
    return float(value * (1 - meters.leak * samples)) if value > FAINT * FAINT else 0.0


@kernel
def compare(meters: Record, batch: Record) -> None:
    """Measure the codec's input against its output. The input is cleaned as the encoder does."""
    peak = signal = noise = zeros(FRAME)
    for at in range(0, batch.frames * FRAME * batch.channels, FRAME):
        original = load(batch.original, at, FRAME)
        original = where(abs(original) < np.inf, where(abs(original) < FAINT, 0, original), 0)
        original = minimum(maximum(original, -FULL), FULL)
        store(batch.original, at, original)
        error = original - load(batch.decoded, at, FRAME)
        error = where(abs(error) < FAINT, 0, error)
        peak = maximum(abs(original), peak)
        signal += original * original
        noise += error * error
    samples = batch.frames * FRAME
    meters.input_peak = max(_decayed(meters, meters.input_peak, samples), greatest(peak))
    meters.signal = _decayed(meters, meters.signal, samples) + total(signal)
    meters.noise = _decayed(meters, meters.noise, samples) + total(noise)
    if meters.input_peak > 0:
        meters.heard = True


@kernel
def watch_output(meters: Record, samples: Array, count: int, channels: int) -> None:
    peak = np.float32(0)
    for at in range(count * channels):
        peak = max(peak, abs(samples[at]))
    meters.output_peak = max(_decayed(meters, meters.output_peak, count), peak)
