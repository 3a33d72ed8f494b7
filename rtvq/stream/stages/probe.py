"""The latency probe's place in the callback.

It stands between the microphone and the loop, so what is heard is never played again.
"""

import numpy as np
from numpy.typing import NDArray

from rtvq.codec.core.layout import FRAME
from rtvq.native.atomics import ATOMIC, store_release
from rtvq.native.compile import inline
from rtvq.native.foreign import copy_bytes
from rtvq.native.memory import Record, address_of, array_at, record
from rtvq.native.vector import load, store

BATCH = 16 * FRAME
"""The most samples that the callback takes in before it gives them out."""

PROBE = record(
    coded=np.intp,  # the address of interleaved samples that go through the loop
    heard=np.intp,  # of room for the input
    direct=np.intp,  # of one channel that goes straight to every output
    length=np.intp,  # samples; each of the three has a batch of silence after them
    position=ATOMIC,
)


@inline
def exchange(probe: Record, source: int, count: int, channels: int) -> int:
    """Keep the device's input, and return the address of what the loop gets in its place."""
    offset = probe.position[0] * channels * 4
    if source:
        copy_bytes(probe.heard + offset, source, count * channels * 4)
    return int(probe.coded + offset)


@inline
def add_direct(probe: Record, mix: Record, count: int) -> None:
    position = probe.position[0]
    direct = load(array_at(probe.direct + 4 * position, FRAME, np.float32), 0, FRAME)
    for channel in range(mix.channels):
        store(mix.frames, (channel, 0), load(mix.frames, (channel, 0), FRAME) + direct)
    store_release(probe.position, 0, min(position + count, probe.length))


class Probe:
    """Plays two signals of one length, and keeps what comes back on `channels` inputs."""

    def __init__(self, coded: NDArray[np.float32], direct: NDArray[np.float32], channels: int):
        self._tracks = np.full((2, len(coded) + BATCH, channels), 0, np.float32)
        self._tracks[0, : len(coded)] = coded[:, None]
        self._direct = np.pad(direct.astype(np.float32), (0, BATCH))
        self.heard = self._tracks[1, : len(coded)]

    def attach(self, state: Record) -> None:
        self._state = state
        state.coded, state.heard = map(address_of, self._tracks)
        state.direct, state.length = address_of(self._direct), len(self.heard)

    @property
    def done(self) -> bool:
        return bool(self._state.position[0] == self._state.length)
