"""Packets that a program feeds, in order, on their way into the audio thread.

Playing starts, and starts again after the queue has run dry, once `reserve` frames are in hand.
A backlog that a stall or a fast clock has left is skipped, so delay cannot creep. That happens
only to a live stream, whose packets come at about the speed of the sound: a file, which comes
faster and then waits for room, loses nothing.
"""

import threading

import numpy as np
from numpy.typing import NDArray

from rtvq.codec.decode.limiter import BRIEF
from rtvq.native import ring
from rtvq.native.atomics import ATOMIC, load_acquire
from rtvq.native.compile import inline, kernel
from rtvq.native.memory import Record, record

WINDOW = 0.5  # seconds between two looks at the backlog
CAPACITY = 60.0  # seconds, at least; twice what a sender keeps for a reader that has stalled

ARRIVED, LOST, ABSENT = range(3)
"""What became of a packet: it is decoded, or concealed, or there is no stream and so no sound."""

INBOX = record(
    reserve=np.int64,  # frames, as are the next six
    window=np.int64,
    elapsed=np.int64,  # in this window
    opening=np.int64,  # in hand when it began
    least=np.int64,  # in hand during it
    bridge=np.int64,  # still to be concealed, in place of the end of what was skipped
    skipped=np.int64,
    underruns=np.int64,
    started=np.bool_,
    playing=np.bool_,
    was_live=np.bool_,  # packets once came in step with the sound, and just in time
    ended=ATOMIC,
)


@kernel
def admit(inbox: Record, packets: int, period_frames: int) -> int:
    """ARRIVED if the ring's oldest packet is to be played now, or else what stands in for one."""
    ended = load_acquire(inbox.ended, 0) != 0
    waiting = ring.readable(packets)
    if ended or waiting >= inbox.reserve + period_frames:
        inbox.started = inbox.playing = True
    if inbox.playing and waiting == 0 and not ended:
        inbox.playing = False
        inbox.underruns += 1
    if not (inbox.playing and waiting):
        return LOST if inbox.started and not ended else ABSENT
    if not ended:
        _trim(inbox, packets, waiting, period_frames)
    if inbox.bridge:
        inbox.bridge -= 1
        return LOST
    return ARRIVED


@inline
def _trim(inbox: Record, packets: int, waiting: int, period_frames: int) -> None:
    """At the end of each window, skip a backlog that lasted through all of it."""
    inbox.elapsed += 1
    inbox.least = min(inbox.least, waiting)
    if inbox.elapsed < inbox.window:
        return
    paced = 4 * abs(waiting - inbox.opening) < inbox.elapsed  # within a quarter of real time
    held_back = waiting > 7 * ring.writable(packets)  # the writer waits for room, or soon will
    if inbox.least <= 2 * inbox.reserve + period_frames:
        inbox.was_live |= paced
    elif inbox.was_live if held_back else paced:
        # The decoder must hear of the jump as a long gap, or it would trust a stale level.
        excess = min(inbox.least - inbox.reserve + BRIEF + 1, waiting - 1)
        ring.skip(packets, excess)
        inbox.skipped, inbox.bridge = inbox.skipped + excess, BRIEF + 1
        waiting -= excess
    inbox.elapsed, inbox.opening, inbox.least = 0, waiting, waiting


class Inbox:
    """The writer's end. Calls from several threads take turns."""

    def __init__(self, state: Record, packets: ring.Ring) -> None:
        self._state, self._packets, self._lock = state, packets, threading.Lock()
        self.put(np.empty((0, packets.item_bytes - 1), np.uint8), LOST)  # compiles now

    def __len__(self) -> int:
        return len(self._packets)

    @property
    def room(self) -> int:
        return self._packets.capacity - len(self)

    def put(self, packets: NDArray[np.uint8], fate: int) -> int:
        """Queue as many rows of `packets` as fit, and return their number."""
        with self._lock:
            fitting = packets[: self.room]
            items = np.full((len(fitting), self._packets.item_bytes), fate, np.uint8)
            items[:, :-1] = fitting
            return self._packets.write(items)

    def end(self) -> None:
        """Nothing more will come: play what is left, and then silence."""
        self._state.ended[0] = 1
