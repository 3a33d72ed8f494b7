"""Fit a preset to a user's own sound, and measure it on audio that was held back."""

import itertools
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np

from rtvq.codec.core.layout import FRAME, MAX_CHANNEL_BYTES, MIN_CHANNEL_BYTES
from rtvq.codec.format import Format
from rtvq.codec.preset import Preset
from rtvq.training.corpus import Clip
from rtvq.training.fit import Excerpt, observe_all, recentre, refit, strides
from rtvq.training.hearing import noise_levels
from rtvq.training.predictor import fit_predictor

ROUNDS = 12  # for the quantisers: half before the predictor is fitted, and half after
TRIAL = 8  # excerpts that are coded end to end
BATCH = 64  # excerpts in a round, at each rate


class Gain(NamedTuple):
    """How much less noise a preset gives than the shipped one, in dB, as a mean over excerpts."""

    bitrate: float | None  # bit/s for each channel; None for the default
    weighted: float  # in the ear's bands, which is what training lowers
    plain: float


def train(
    clips: Sequence[Clip],
    bitrates: Sequence[float | None],
    rng: np.random.Generator,
    report: Callable[[float], None],
) -> Preset:
    """Start from the shipped preset. `report` hears of the share that is done."""
    preset = Preset.default()
    groups = [group for bitrate in bitrates for group in _groups(clips, bitrate)]
    shares = np.array([len(group) for group in groups]) / (len(clips) * len(bitrates))

    def draw() -> list[Excerpt]:
        group = groups[rng.choice(len(groups), p=shares)]
        return [group[index] for index in rng.integers(len(group), size=TRIAL)]

    with ThreadPoolExecutor() as pool:
        for done, (stride, factor) in enumerate(strides(ROUNDS)):
            if done == ROUNDS // 2:
                preset = fit_predictor(preset, draw, rng, pool, lambda x: report(0.1 + 0.8 * x))
            report(0.2 * done / ROUNDS + 0.8 * (done >= ROUNDS // 2))
            for bitrate in bitrates:
                batch = [clips[index] for index in rng.permutation(len(clips))[: factor * BATCH]]
                seen = observe_all(preset, _excerpts(batch, bitrate), pool)
                preset = refit(preset, seen, pool, stride=stride)
                if done < ROUNDS // 2:
                    preset = recentre(preset, seen)
    return preset


def gain(preset: Preset, clips: Sequence[Clip], bitrate: float | None) -> Gain:
    batches = [
        group[at : at + TRIAL]
        for group in _groups(clips, bitrate)
        for at in range(0, len(group), TRIAL)
    ]
    with ThreadPoolExecutor() as pool:
        before, after = (
            np.concatenate(list(pool.map(noise_levels, itertools.repeat(each), batches)))
            for each in (Preset.default(), preset)
        )
    return Gain(bitrate, *(before - after).mean(axis=0).tolist())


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


def _groups(clips: Sequence[Clip], bitrate: float | None) -> list[list[Excerpt]]:
    """One for each sample rate."""
    rates = sorted({rate for _, rate in clips})
    return [_excerpts([clip for clip in clips if clip[1] == rate], bitrate) for rate in rates]
