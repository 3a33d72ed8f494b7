"""Packets on their way out of the audio thread, to a recorder or a program's own transport.

A reader that stalls never holds up the sound. Frames that do not fit are counted, and silent
frames take their place, so what follows keeps its time.
"""

import threading

import numpy as np

from rtvq.native import ring
from rtvq.native.compile import kernel
from rtvq.native.foreign import pointer
from rtvq.native.memory import Record, record
from rtvq.stream.batch import MAX_FRAMES, PACKETS

OUTBOX = record(
    silence=PACKETS,
    packets=np.intp,  # a ring
    owed=np.int64,  # silent frames that are yet to be queued
    overflowed=np.int64,  # frames
)


@kernel
def offer(outbox: Record, batch: Record) -> None:
    room = ring.writable(outbox.packets)
    for _ in range(4):  # enough to catch up soon, and little enough to stay quick
        silent = min(outbox.owed, room, MAX_FRAMES)
        if silent:
            ring.push(outbox.packets, pointer(outbox.silence, 0), silent)
            outbox.owed -= silent
            room -= silent
    fitting = 0 if outbox.owed else min(batch.frames, room)
    ring.push(outbox.packets, pointer(batch.payload, 0), fitting)
    outbox.owed += batch.frames - fitting
    outbox.overflowed += batch.frames - fitting


class Outbox:
    """The reader's end. Calls from several threads take turns."""

    def __init__(self, state: Record, capacity: int, frame_bytes: int) -> None:
        self._packets = ring.Ring(capacity, frame_bytes)
        self._lock = threading.Lock()
        state.packets = self._packets.address
        self.take()  # compiles now, and not while the sound runs

    def take(self) -> bytes:
        with self._lock:
            return self._packets.read()
