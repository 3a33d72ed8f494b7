"""A small model of hearing to train against: the noise's share of each of the ear's bands."""

import functools
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from rtvq.codec.core.layout import FRAME
from rtvq.codec.decoder import Decoder
from rtvq.codec.encoder import Encoder
from rtvq.codec.preset import Preset
from rtvq.training.fit import Excerpt
from rtvq.training.observe import SETTLING

BANDS, LOWEST, HIGHEST = 40, 50, 16_000  # and their range, in Hz
WINDOW = 0.016  # seconds, roughly
FLOOR = 1e-7  # of an excerpt's strongest band: what is fainter is not heard beside it


@functools.cache
def _bands(sample_rate: int, size: int) -> NDArray[np.float32]:
    """The power responses of gammatone filters, one in each column."""
    highest = min(HIGHEST, 0.45 * sample_rate)
    centres = np.geomspace(LOWEST + 229, highest + 229, BANDS) - 229  # evenly on the ERB scale
    hertz = np.fft.rfftfreq(size, 1 / sample_rate)[:, None]
    return np.asarray((1 + ((hertz - centres) / (24.7 + 0.108 * centres)) ** 2) ** -3, np.float32)


def _levels(rows: NDArray[np.float32], sample_rate: int) -> NDArray[np.float32]:
    """(excerpts, windows, bands)"""
    size = min(1 << round(np.log2(WINDOW * sample_rate)), 2_048)
    windows = np.lib.stride_tricks.sliding_window_view(rows, size, axis=1)[:, :: size // 2]
    spectra = np.fft.rfft(windows * np.hanning(size).astype(np.float32))
    return np.asarray((spectra.real**2 + spectra.imag**2) @ _bands(sample_rate, size))


def noise_levels(preset: Preset, excerpts: Sequence[Excerpt]) -> NDArray[np.float64]:
    """For each excerpt, in dB: (the noise's mean share of a band, its share of the whole).

    They must be of one length and format, as they are coded end to end.
    """
    fmt, rows = excerpts[0].format(preset), np.array([each.samples for each in excerpts])
    decoded = Decoder(fmt).decode(Encoder(fmt).encode(rows.ravel())).reshape(rows.shape)
    scale = 1 / np.abs(rows).max(axis=1, keepdims=True)
    sound, noise = (x[:, SETTLING * FRAME :] * scale for x in (rows, decoded - rows))
    levels = _levels(sound, fmt.sample_rate)
    levels += FLOOR * levels.max(axis=(1, 2), keepdims=True) + 1e-20
    shares = np.minimum(_levels(noise, fmt.sample_rate) / levels, 1).mean(axis=(1, 2))
    whole = np.square(noise).sum(axis=1) / (np.square(sound).sum(axis=1) + 1e-20)
    return np.asarray(10 * np.log10(np.c_[shares, whole] + 1e-20), np.float64)
