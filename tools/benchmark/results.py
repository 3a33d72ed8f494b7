"""The figures of a run, by clip and summed up over the clips."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from statistics import fmean, geometric_mean, harmonic_mean
from typing import NamedTuple

from .clips import Clip
from .entries import Entry

DISTANCE_FLOOR = 1.0
"""In millionths. It keeps one transparent clip from deciding a geometric mean or a ratio."""


class Score(NamedTuple):
    entry: Entry
    clip: str
    values: dict[str, float]


class Results:
    def __init__(self, entries: Sequence[Entry], clips: Sequence[Clip]) -> None:
        self.entries = entries
        self.clip_sizes = {clip.name: clip.pcm.size for clip in clips}
        self._values: dict[tuple[Entry, str], dict[str, float]] = defaultdict(dict)

    def add(self, scores: Iterable[Score]) -> None:
        for score in scores:
            for measure, value in score.values.items():
                self._values[score.entry, measure][score.clip] = value

    def by_clip(self, entry: Entry, measure: str) -> dict[str, float]:
        """Empty if the run did not measure this."""
        return self._values[entry, measure]

    def overall(self, entry: Entry, measure: str) -> float | None:
        values = self.by_clip(entry, measure)
        if not values:
            return None
        match measure:
            case "distance" | "loss":
                return geometric_mean(value + DISTANCE_FLOOR for value in values.values())
            case "encode" | "decode":  # all the audio over all the time
                return harmonic_mean(values.values(), [self.clip_sizes[clip] for clip in values])
            case "join":
                return min(values.values())
            case _:
                return fmean(values.values())
