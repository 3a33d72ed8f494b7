"""A bounded, random sample of short excerpts from a user's audio, with some held back."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from rtvq.codec.format import Format
from rtvq.errors import RtvqError
from rtvq.files import folders
from rtvq.files.audio_in import read_audio
from rtvq.files.damage import Damage
from rtvq.files.paths import AUDIO_ENDINGS

EXCERPT = 12_000  # samples of one channel
MOST = 1_600  # excerpts kept for training, 77 MB; a quarter as many are held back
FEWEST = 24
RUN = 4  # excerpts in a row that go the same way, so that held-back audio is not a mere neighbour
SILENT = 2.0**-20  # a standard deviation of -120 dB

Clip = tuple[NDArray[np.float32], int]
"""An excerpt and its sample rate."""


@dataclass
class Reservoir:
    """Up to `size` of the clips offered, each as likely to be there as any other."""

    size: int
    clips: list[Clip] = field(default_factory=list)
    offered: int = 0

    def offer(self, clip: Clip, rng: np.random.Generator) -> None:
        self.offered += 1
        if len(self.clips) < self.size:
            self.clips.append(clip)
        elif (slot := rng.integers(self.offered)) < self.size:
            self.clips[slot] = clip


def find_audio(names: Iterable[str]) -> list[str]:
    """The files that are named, and the audio files anywhere in the folders that are named."""
    found = []
    for name in names:
        if not (inside := folders.find(name, AUDIO_ENDINGS)):
            raise RtvqError(f"there are no audio files in {name}")
        found += inside
    return list(dict.fromkeys(found))


def sample(
    files: list[str], rng: np.random.Generator, report: Callable[[float], None]
) -> tuple[list[Clip], list[Clip], dict[str, Damage]]:
    """Read the files once: (clips to train on, clips held back, what each file has lost).

    `report` hears of files done.
    """
    damage: dict[str, Damage] = {}
    training, held_back = Reservoir(MOST), Reservoir(MOST // 4)
    for number, clips in enumerate(_moments(files, report, damage)):
        for clip in clips:
            (held_back if number // RUN % 5 == 1 else training).offer(clip, rng)
    if (count := training.offered + held_back.offered) == 0:
        raise RtvqError(f"the audio is silent, or no file has {EXCERPT} samples")
    if count < FEWEST or not held_back.clips:
        raise RtvqError(
            f"there is too little audio to train on: {count * EXCERPT} samples that are not "
            f"silent; give at least {FEWEST * EXCERPT} in each channel (6 s at 48 kHz)"
        )
    return training.clips, held_back.clips, damage


def _moments(
    files: list[str], report: Callable[[float], None], damage: dict[str, Damage]
) -> Iterator[list[Clip]]:
    """For each stretch of time with sound in it, the channels that have some."""
    for done, name in enumerate(files):
        with read_audio(name) as audio:
            damage[name] = audio.damage
            try:
                Format(audio.sample_rate)
            except RtvqError as error:
                raise RtvqError(f"{name}: {error}") from error
            for index, block in enumerate(audio.blocks(EXCERPT)):
                report(done + (index * EXCERPT / audio.length if audio.length else 0))
                if len(block) == EXCERPT and np.isfinite(block).all():
                    heard = [column.copy() for column in block.T if column.std() > SILENT]
                    if heard:
                        yield [(samples, audio.sample_rate) for samples in heard]
