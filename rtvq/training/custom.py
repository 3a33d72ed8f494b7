"""Fit a preset to a user's own sound, and measure it on audio that was held back."""

import itertools
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import NamedTuple

import numpy as np

from rtvq.codec.core.layout import FRAME, MAX_CHANNEL_BYTES, MIN_CHANNEL_BYTES
from rtvq.codec.format import Format
from rtvq.codec.preset import Preset
from rtvq.training.corpus import Clip
from rtvq.training.fit import Excerpt, observe_all, recentre, refit, strides
from rtvq.training.hearing import errors
from rtvq.training.observe import Observations
from rtvq.training.trials import Measure, fit_by_trial

ROUNDS = 6  # of moving the prior and the restarts
REFITS = 24  # rounds of refitting the quantisers
OUTWARDS = 0.5, 1.0  # the biases that are tried in refitting; the best depends on sound and rate
SNR_WEIGHT = 2  # against the band levels, in choosing among those
TRIAL = 8  # excerpts that are coded end to end
BATCH = 64  # excerpts in a round, at each rate


class Gain(NamedTuple):
    """How much less error a preset gives than its rival, in dB, as a mean over excerpts."""

    levels: float  # of the ear's bands, which is what training lowers
    snr: float


def train(
    clips: Sequence[Clip],
    bitrates: Sequence[float | None],
    loss: float,
    rng: np.random.Generator,
    report: Callable[[float], None],
) -> Preset:
    """Start from the shipped preset, and expect this share of packets to be lost.

    A bit rate is for each channel; None is the default. `report` hears of the share that is done.
    """
    preset = Preset.default()
    groups = [group for bitrate in bitrates for group in _groups(clips, bitrate)]
    shares = np.array([len(group) for group in groups]) / (len(clips) * len(bitrates))

    def draw() -> Measure:
        group = groups[rng.choice(len(groups), p=shares)]
        excerpts = [group[index] for index in rng.integers(len(group), size=TRIAL)]
        return lambda tried: errors(tried, excerpts, loss)[:, 0]

    def observe(tried: Preset, bitrate: float | None, count: int) -> list[Observations]:
        batch = [clips[index] for index in rng.permutation(len(clips))[:count]]
        return observe_all(tried, _excerpts(batch, bitrate), pool)

    def refitted(tried: Preset, outward: float) -> Preset:
        for (stride, factor), bitrate in itertools.product(strides(REFITS), bitrates):
            seen = observe(tried, bitrate, factor * BATCH)
            tried = refit(tried, seen, pool, stride=stride, outward=outward)
        return tried

    def worth(tried: Preset) -> float:
        """Band levels alone would favour codebooks that are too large, and so noisy."""
        gains = [gain(tried, preset, clips, bitrate, loss) for bitrate in bitrates]
        return min(levels + SNR_WEIGHT * snr for levels, snr in gains)

    with ThreadPoolExecutor() as pool:
        for bitrate in list(bitrates) * ROUNDS:
            preset = recentre(preset, observe(preset, bitrate, BATCH))
        preset = fit_by_trial(preset, draw, rng, pool, lambda done: report(0.85 * done))
        choices = [preset]
        for outward in OUTWARDS:
            choices.append(refitted(preset, outward))
            report(0.85 + 0.14 * (len(choices) - 1) / len(OUTWARDS))
    return max(choices, key=worth)


def gain(
    preset: Preset, rival: Preset, clips: Sequence[Clip], bitrate: float | None, loss: float
) -> Gain:
    batches = [
        group[at : at + TRIAL]
        for group in _groups(clips, bitrate)
        for at in range(0, len(group), TRIAL)
    ]
    with ThreadPoolExecutor() as pool:
        before, after = (
            np.concatenate(list(pool.map(partial(errors, each, loss=loss), batches)))
            for each in (rival, preset)
        )
    return Gain(*(before - after).mean(axis=0).tolist())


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
