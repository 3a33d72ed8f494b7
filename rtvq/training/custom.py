"""Fit a preset to a user's own sound, and measure it on audio that was held back."""

from collections.abc import Callable, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from typing import NamedTuple

import numpy as np

from rtvq.codec.core.layout import FRAME, MAX_CHANNEL_BYTES, MIN_CHANNEL_BYTES
from rtvq.codec.decoder import Decoder
from rtvq.codec.encoder import Encoder
from rtvq.codec.format import Format
from rtvq.codec.preset import Preset
from rtvq.training.corpus import Clip
from rtvq.training.fit import Excerpt, observe_all, recentre, refit, strides
from rtvq.training.observe import SETTLING

ROUNDS = 24
BATCH = 64  # excerpts in a round, at each rate


class Gain(NamedTuple):
    """How much less noise a preset gives than the shipped one, in dB, as a mean over excerpts."""

    bitrate: float | None  # bit/s for each channel; None for the default
    weighted: float  # through the noise-shaping filter, which is what training lowers
    plain: float


def train(
    clips: Sequence[Clip],
    bitrates: Sequence[float | None],
    rng: np.random.Generator,
    report: Callable[[float], None],
) -> Preset:
    """Start from the shipped preset. `report` hears of rounds done, up to ROUNDS."""
    preset = Preset.default()
    with ThreadPoolExecutor() as pool:
        for done, (stride, factor) in enumerate(strides(ROUNDS)):
            report(done)
            for bitrate in bitrates:
                batch = [clips[index] for index in rng.permutation(len(clips))[: factor * BATCH]]
                seen = observe_all(preset, _excerpts(batch, bitrate), pool)
                preset = recentre(refit(preset, seen, pool, stride=stride), seen)
    return preset


def gain(preset: Preset, clips: Sequence[Clip], bitrate: float | None) -> Gain:
    excerpts = _excerpts(clips, bitrate)
    with ThreadPoolExecutor() as pool:
        saved = _noise(Preset.default(), excerpts, pool) - _noise(preset, excerpts, pool)
    return Gain(bitrate, *saved.tolist())


def check_bitrate(clips: Sequence[Clip], bitrate: float | None) -> None:
    """Refuse a rate that suits none of the audio. Audio that it does not suit uses the nearest."""
    for sample_rate in (rates := sorted({rate for _, rate in clips}, reverse=True)):
        if (
            bitrate is None
            or MIN_CHANNEL_BYTES <= _bytes(bitrate, sample_rate) <= MAX_CHANNEL_BYTES
        ):
            return
    Format(rates[0], 1, bitrate)


def _bytes(bitrate: float, sample_rate: int) -> int:
    return int(bitrate * FRAME // (8 * sample_rate))


def _excerpts(clips: Sequence[Clip], bitrate: float | None) -> list[Excerpt]:
    def size(sample_rate: int) -> int:
        if bitrate is None:
            return Format(sample_rate).frame_bytes
        return min(max(_bytes(bitrate, sample_rate), MIN_CHANNEL_BYTES), MAX_CHANNEL_BYTES)

    return [Excerpt(samples, rate, size(rate)) for samples, rate in clips]


def _noise(preset: Preset, excerpts: Sequence[Excerpt], pool: Executor) -> np.ndarray:
    """The mean levels of the weighted and the plain error, in dB."""

    def plain(excerpt: Excerpt) -> float:
        fmt = excerpt.format(preset)
        decoded = Decoder(fmt).decode(Encoder(fmt).encode(excerpt.samples))[:, 0]
        return float(np.mean((excerpt.samples - decoded)[SETTLING * FRAME :] ** 2))

    weighted = [seen.noises.mean() for seen in observe_all(preset, excerpts, pool)]
    powers = np.array([weighted, list(pool.map(plain, excerpts))], np.float64)
    return np.asarray(10 * np.log10(powers + 1e-30).mean(axis=1))
