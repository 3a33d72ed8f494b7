"""The audio that the interfaces are timed on."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import soundfile

from ..clips import SAMPLE_RATE, Clip, Pcm


class Workload:
    """The clips, and their stereo ones joined and repeated to any length."""

    def __init__(self, clips: Sequence[Clip], minutes: float, scratch: Path) -> None:
        self.clips, self.minutes, self.scratch = clips, minutes, scratch
        self.stereo: Pcm = np.concatenate([clip.pcm for clip in clips if clip.channels == 2])

    def blocks(self, seconds: float) -> Iterator[Pcm]:
        for remaining in range(round(seconds * SAMPLE_RATE), 0, -len(self.stereo)):
            yield self.stereo[:remaining]

    def wav(self, seconds: float, channels: int = 2) -> Path:
        path = self.scratch / f"{seconds:g}s-{channels}.wav"
        with soundfile.SoundFile(path, "w", SAMPLE_RATE, channels, "PCM_16") as file:
            for block in self.blocks(seconds):
                file.write(block[:, :channels])
        return path
