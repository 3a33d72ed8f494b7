"""Random excerpts for training and tuning: a folder's clips, mixed and varied.

A small corpus is thin on ensembles and on differences of level and bandwidth, so they are made.
"""

from pathlib import Path

import numpy as np
import soxr
from numpy.typing import NDArray

from tools.benchmark.clips import SAMPLE_RATE, load_clips, round_to_16_bits

QUIETEST = 10 ** (-55 / 20)  # RMS; quieter stretches are pauses, and are not made louder


class Material:
    """`held_back` takes only every fourth clip if it is true, and only the others if false."""

    def __init__(self, folder: Path, held_back: bool | None = None) -> None:
        self._clips = [
            (clip.pcm, clip.pcm.std())
            for number, clip in enumerate(load_clips(folder, 3600))
            if held_back in (None, number % 4 == 2)
        ]

    def draw(self, rng: np.random.Generator, length: int, channels: int) -> NDArray[np.float32]:
        """`(length, channels)` at 48 kHz, rounded to 16 bits."""
        count = rng.choice([1, 1, 1, 2, 3, 5])
        mix = sum(self._source(rng, length, channels) for _ in range(count)) / np.sqrt(count)
        if rng.random() < 0.15:
            narrow = int(rng.choice([22_050, 32_000, 36_000]))
            mix = soxr.resample(soxr.resample(mix, SAMPLE_RATE, narrow), narrow, SAMPLE_RATE)
            mix = np.pad(mix, ((0, 8), (0, 0)), "edge")[:length]
        mix = mix * min(10 ** (rng.uniform(-8, 8) / 20), 0.99 / (np.abs(mix).max() + 1e-9))
        return round_to_16_bits(np.asarray(mix, np.float32))

    def _source(self, rng: np.random.Generator, length: int, channels: int) -> NDArray[np.float32]:
        while True:
            clip, level = self._clips[rng.integers(len(self._clips))]
            start = rng.integers(max(len(clip) - length, 1))
            part = clip[start : start + length, rng.permutation(clip.shape[1])[:channels]]
            if len(part) == length and part.std() > QUIETEST:
                break
        if part.shape[1] < channels:
            pan = np.pi / 4 + rng.choice([0, 1]) * rng.uniform(-0.6, 0.6)
            part = part * np.sqrt(2) * np.array([np.cos(pan), np.sin(pan)])
        return np.asarray(part * 10 ** (rng.uniform(-26, -18) / 20) / level, np.float32)
