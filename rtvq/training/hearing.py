"""A small model of hearing to train against: how far the levels of the ear's bands are off."""

import functools
import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from rtvq.codec.core.layout import FRAME
from rtvq.codec.decoder import Decoder
from rtvq.codec.encoder import Encoder
from rtvq.codec.format import Format
from rtvq.codec.preset import Preset
from rtvq.training.fit import Excerpt
from rtvq.training.observe import SETTLING

BANDS, LOWEST, HIGHEST = 100, 50, 18_000  # and their range, in Hz
NARROWING = 0.5  # of the ear's bandwidth, since the window widens each band again
WINDOW = 0.021  # seconds, roughly
FLOOR = 1e-9  # of an excerpt's strongest band: what is fainter is not heard beside it
PACKET = 2  # frames that are lost at a time


@functools.cache
def _bands(sample_rate: int, size: int) -> NDArray[np.float32]:
    """The power responses of gammatone filters, one in each column."""
    highest = min(HIGHEST, 0.45 * sample_rate)
    centres = np.geomspace(LOWEST + 229, highest + 229, BANDS) - 229  # evenly on the ERB scale
    widths = NARROWING * (24.7 + 0.108 * centres)
    hertz = np.fft.rfftfreq(size, 1 / sample_rate)[:, None]
    return np.asarray((1 + ((hertz - centres) / widths) ** 2) ** -3, np.float32)


def _powers(rows: NDArray[np.float32], sample_rate: int) -> NDArray[np.float32]:
    """(excerpts, windows, bands)"""
    size = min(1 << round(np.log2(WINDOW * sample_rate)), 2_048)
    windows = np.lib.stride_tricks.sliding_window_view(rows, size, axis=1)[:, :: size // 2]
    spectra = np.fft.rfft(windows * np.hanning(size).astype(np.float32))
    return np.asarray((spectra.real**2 + spectra.imag**2) @ _bands(sample_rate, size))


def decode_with_gaps(
    fmt: Format, frames: NDArray[np.uint8], gaps: Sequence[int]
) -> NDArray[np.float32]:
    """Decode rows of frames, but conceal a packet from each of the rows in `gaps` on."""
    first, *others = np.split(frames, gaps)
    decoder = Decoder(fmt)
    pieces = [decoder.decode(first)]
    for run in others:
        pieces += [decoder.conceal(PACKET), decoder.decode(run[PACKET:])]
    return np.concatenate(pieces)


def _decoded(fmt: Format, pcm: NDArray[np.float32], loss: float) -> NDArray[np.float32]:
    """Losses are evenly spaced, so that two presets meet the same ones."""
    frames = np.frombuffer(Encoder(fmt).encode(pcm), np.uint8).reshape(-1, fmt.frame_bytes)
    count = math.ceil(loss * len(frames) / PACKET)
    gaps = [(2 * number + 1) * len(frames) // (2 * count) for number in range(count)]
    return decode_with_gaps(fmt, frames, gaps)


def errors(preset: Preset, excerpts: Sequence[Excerpt], loss: float = 0) -> NDArray[np.float64]:
    """For each excerpt, in dB: (the mean square error of the bands' levels, the noise's share).

    They must be of one length and format, as they are coded end to end. `loss` is the share of
    packets that never reach the decoder.
    """
    fmt, rows = excerpts[0].format(preset), np.array([each.samples for each in excerpts])
    decoded = _decoded(fmt, rows.ravel(), loss).reshape(rows.shape)
    scale = 1 / np.abs(rows).max(axis=1, keepdims=True)
    sound, heard = (x[:, SETTLING * FRAME :] * scale for x in (rows, decoded))
    wanted, found = _powers(sound, fmt.sample_rate), _powers(heard, fmt.sample_rate)
    floor = FLOOR * wanted.max(axis=(1, 2), keepdims=True) + 1e-20
    levels = np.square(np.log((found + floor) / (wanted + floor))).mean(axis=(1, 2))
    noise = np.square(heard - sound).sum(axis=1) / (np.square(sound).sum(axis=1) + 1e-20)
    return np.asarray(10 * np.log10(np.c_[levels, noise] + 1e-20), np.float64)
