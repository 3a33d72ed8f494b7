"""Packets on their way into the audio thread: a jitter buffer.

Playing starts, and starts again after the buffer has run dry, once `reserve` frames are in hand.
A backlog that a stall or a fast clock has left is skipped, so delay cannot creep. That happens
only while packets come at about the speed of the sound: a file, which comes faster and then waits
for room, loses nothing.
"""

import threading

import numpy as np
from numpy.typing import NDArray

from rtvq.native import ring
from rtvq.native.atomics import ATOMIC, load_acquire
from rtvq.native.compile import kernel
from rtvq.native.foreign import pointer
from rtvq.native.memory import Record, record
from rtvq.stream.batch import ABSENT, LOST

WINDOW = 0.5  # seconds between two looks at the backlog

INBOX = record(
    packets=np.intp,  # a ring
    fates=np.intp,  # a ring with a byte for each packet; both ends move it second
    reserve=np.int64,  # frames, as are the next five
    window=np.int64,
    elapsed=np.int64,  # in this window
    opening=np.int64,  # in hand when it began
    least=np.int64,  # in hand during it
    skipped=np.int64,
    underruns=np.int64,
    started=np.bool_,
    playing=np.bool_,
    ended=ATOMIC,
)


@kernel
def take(inbox: Record, batch: Record, period_frames: int) -> None:
    """Fill the batch's payload and fates."""
    ended = load_acquire(inbox.ended, 0) != 0
    waiting = ring.readable(inbox.fates)
    if ended or waiting >= inbox.reserve + period_frames:
        inbox.started = inbox.playing = True
    count = min(batch.frames, waiting) if inbox.playing else 0
    ring.pop(inbox.packets, pointer(batch.payload, 0), count)
    ring.pop(inbox.fates, pointer(batch.fates, 0), count)
    for number in range(count, batch.frames):
        batch.fates[number] = LOST if inbox.started and not ended else ABSENT
    if inbox.playing and not ended:
        if count < batch.frames:
            inbox.playing = False
            inbox.underruns += 1
        _trim(inbox, waiting - count, count, period_frames)


@kernel
def _trim(inbox: Record, waiting: int, count: int, period_frames: int) -> None:
    inbox.elapsed += count
    inbox.least = min(inbox.least, waiting)
    if inbox.elapsed < inbox.window:
        return
    paced = 4 * abs(waiting - inbox.opening) < inbox.elapsed
    held_back = waiting > ring.writable(inbox.fates)
    if paced and not held_back and inbox.least > 2 * inbox.reserve + period_frames:
        excess = inbox.least - inbox.reserve
        ring.skip(inbox.packets, excess)
        ring.skip(inbox.fates, excess)
        inbox.skipped += excess
        waiting -= excess
    inbox.elapsed, inbox.opening, inbox.least = 0, waiting, waiting


class Inbox:
    """The writer's end. Calls from several threads take turns."""

    def __init__(self, state: Record, capacity: int, frame_bytes: int) -> None:
        self._state = state
        self._packets, self._fates = ring.Ring(capacity, frame_bytes), ring.Ring(capacity, 1)
        self._lock = threading.Lock()
        state.packets, state.fates = self._packets.address, self._fates.address
        self.put(np.empty((0, frame_bytes), np.uint8), LOST)  # compiles before the sound runs

    def __len__(self) -> int:
        return len(self._fates)

    def put(self, packets: NDArray[np.uint8], fate: int) -> int:
        """Queue as many rows of `packets` as fit, and return their number."""
        with self._lock:
            count = self._packets.write(packets[: self._fates.capacity - len(self)])
            return self._fates.write(np.full(count, fate, np.uint8))

    def end(self) -> None:
        """Nothing more will come: play what is left, and then silence."""
        self._state.ended[0] = 1
