"""Packets on their way out of the audio thread, to a recorder or a program's own transport.

A reader that stalls never holds up the sound. Each frame carries its place in time, so those that
did not fit show as a gap.
"""

import threading
from typing import NamedTuple

import numpy as np

from rtvq.native.ring import Ring

HEAD = 16  # bytes before a frame: how many were encoded before it, and its position, as int64


class Run(NamedTuple):
    position: int  # frames since the start, with those that passed while the loop was stopped
    dropped: int  # frames that were encoded just before these, and did not fit
    payload: bytes


class Outbox:
    """The reader's end. Calls from several threads take turns."""

    def __init__(self, capacity: int, frame_bytes: int) -> None:
        self.ring, self._frame_bytes = Ring(capacity, HEAD + frame_bytes), frame_bytes
        self._item = np.dtype([("number", "i8"), ("position", "i8"), ("frame", "u1", frame_bytes)])
        self._lock = threading.Lock()
        self._due = 0  # the number of the next frame
        self.runs()  # compiles now, and not while the sound runs

    def runs(self) -> list[Run]:
        """All that waits, in stretches with no gap."""
        runs = []
        with self._lock:
            items = np.frombuffer(self.ring.read(), self._item)
            for part in np.split(items, 1 + np.flatnonzero(np.diff(items["position"]) != 1)):
                if len(part):
                    number, position = int(part["number"][0]), int(part["position"][0])
                    runs.append(Run(position, number - self._due, part["frame"].tobytes()))
                    self._due = number + len(part)
        return runs

    def take(self) -> bytes:
        """All that waits, with silent frames in place of those that did not fit."""
        return b"".join(bytes(run.dropped * self._frame_bytes) + run.payload for run in self.runs())
