"""What was wrong with a `.rtvq` file or an audio file, and how to say so."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rtvq.errors import RtvqError

_LISTED = 3  # gaps that a message names


@dataclass
class Damage:
    """It is true if anything was wrong, and reads as one line that says what."""

    sample_rate: int
    gaps: list[range] = field(default_factory=list)
    """The samples that are missing, counted from the start of the stream."""
    bad_bytes: int = 0
    """Bytes that were passed over."""
    closed_up: int = 0
    """Samples taken out of gaps that were too long to believe."""
    cut_at: int | None = None
    """The sample at which the stream stops, if its end mark is missing."""
    overrun: bool = False
    """Whether bytes follow the end mark."""
    notes: list[str] = field(default_factory=list)
    """Anything else, in words."""

    def note(self, words: str) -> None:
        if words not in self.notes:
            self.notes.append(words)

    def __bool__(self) -> bool:
        return bool(str(self))

    def __str__(self) -> str:
        parts = []
        if self.gaps:
            places = [f"{self._time(gap.start)} to {self._time(gap.stop)}" for gap in self.gaps]
            if len(places) > _LISTED:
                places[_LISTED:] = [f"and {len(places) - _LISTED} more"]
            lost = self._time(sum(map(len, self.gaps)))
            parts.append(f"{lost} of audio is lost ({', '.join(places)})")
        if self.closed_up:
            parts.append(f"a jump of {self._time(self.closed_up)} was closed up")
        if self.cut_at is not None:
            parts.append(f"it is cut short at {self._time(self.cut_at)}, and any rest is lost")
        if self.bad_bytes and not parts:
            parts.append(f"{self.bad_bytes} bytes are unusable, but no audio is lost")
        if self.overrun:
            parts.append("bytes follow the end of its audio, and were not read")
        return "; ".join(parts + self.notes)

    def _time(self, samples: int) -> str:
        return f"{samples / self.sample_rate:.3f} s"


class DamagedFileError(RtvqError):
    """A file could be read only in part. `pcm` is all that was recovered, with gaps concealed."""

    def __init__(self, message: str, pcm: NDArray[np.float32], damage: Damage) -> None:
        super().__init__(message)
        self.pcm = pcm
        self.sample_rate = damage.sample_rate
        self.damage = damage

    def __reduce__(self) -> tuple[Any, ...]:  # so that it can come back from a process pool
        return type(self), (str(self), self.pcm, self.damage)
