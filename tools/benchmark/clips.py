"""The audio that every codec is given: 48 kHz, 16 bits, each clip with its own channels."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import soundfile
import soxr
from numpy.typing import NDArray

SAMPLE_RATE = 48_000
FULL_SCALE = 32_768
SUFFIXES = (".flac", ".wav", ".aiff", ".ogg", ".mp3")

Pcm = NDArray[np.float32]
"""Audio shaped (samples, channels), with full scale at 1."""


@dataclass(frozen=True)
class Clip:
    name: str
    pcm: Pcm

    @property
    def channels(self) -> int:
        return int(self.pcm.shape[1])


def round_to_16_bits(pcm: Pcm) -> Pcm:
    steps: Pcm = np.clip(np.rint(pcm * FULL_SCALE), -FULL_SCALE, FULL_SCALE - 1)
    return steps / np.float32(FULL_SCALE)


def load_clip(path: Path, seconds: float) -> Clip:
    pcm, sample_rate = soundfile.read(path, dtype="float32", always_2d=True)
    pcm = soxr.resample(pcm, sample_rate, SAMPLE_RATE)
    return Clip(path.stem, round_to_16_bits(pcm[: round(seconds * SAMPLE_RATE)]))


def load_clips(folder: Path, seconds: float) -> list[Clip]:
    """The first `seconds` of each audio file in `folder`, in order of name."""
    paths = sorted(path for path in folder.glob("*") if path.suffix.lower() in SUFFIXES)
    return [load_clip(path, seconds) for path in paths]
