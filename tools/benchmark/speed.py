"""Speed in seconds of one channel per second of processor time."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .clips import SAMPLE_RATE, Clip, Pcm
from .entries import Entry
from .results import Score

ROUNDS = 3
Key = TypeVar("Key")


def best_times(trials: Mapping[Key, Callable[[], ArrayLike]]) -> dict[Key, NDArray[np.float64]]:
    """The least that each trial reports. They take turns, so a busy moment hits all alike."""
    rounds = [{key: trial() for key, trial in trials.items()} for _ in range(ROUNDS)]
    return {key: np.array([times[key] for times in rounds]).min(axis=0) for key in trials}


def time_codec(entry: Entry, pcm: Pcm) -> tuple[float, float]:
    """Processor seconds to encode and to decode, for each channel that the codec works on."""
    with entry.open(pcm.shape[1]) as coder:
        padded = coder.pad(pcm)
        none_lost = np.zeros(len(padded) // coder.packet_samples, bool)
        start = time.process_time()
        packets = coder.encode(padded)
        middle = time.process_time()
        coder.decode(packets, none_lost)
        end = time.process_time()
    return (middle - start) / coder.coded_channels, (end - middle) / coder.coded_channels


def measure_speed(entries: Sequence[Entry], clips: Sequence[Clip]) -> Iterator[Score]:
    """One score for each entry and clip. A round that had to compile is never the best."""
    for clip in clips:
        trials = {entry: partial(time_codec, entry, clip.pcm) for entry in entries}
        for entry, times in best_times(trials).items():
            encode, decode = len(clip.pcm) / SAMPLE_RATE / times
            yield Score(entry, clip.name, {"encode": float(encode), "decode": float(decode)})
