"""The latency probe's place in the callback.

It stands between the microphone and the loop, so what is heard is never played again.
"""

import numpy as np
from numpy.typing import NDArray

from rtvq.native.atomics import ATOMIC, store_release
from rtvq.native.compile import kernel
from rtvq.native.foreign import copy_bytes
from rtvq.native.memory import Array, Record, address_of, array_at, record
from rtvq.stream.batch import MAX_SAMPLES

PROBE = record(
    coded=np.intp,  # the address of samples that go through the loop
    direct=np.intp,  # of samples that go straight to the output
    heard=np.intp,  # of room for the input
    length=np.intp,  # samples; each of the three has a batch of silence after them
    position=ATOMIC,
)


@kernel
def exchange(probe: Record, source: int, count: int, channels: int) -> int:
    """Keep the device's input, and return the address of what the loop gets in its place."""
    offset = probe.position[0] * channels * 4
    copy_bytes(probe.heard + offset, source, count * channels * 4)
    return int(probe.coded + offset)


@kernel
def add_direct(probe: Record, samples: Array, count: int, channels: int) -> None:
    position = probe.position[0]
    direct = array_at(probe.direct + position * channels * 4, count * channels, np.float32)
    for at in range(count * channels):
        samples[at] += direct[at]
    store_release(probe.position, 0, min(position + count, probe.length))


class Probe:
    """Plays two `(samples, channels)` signals of one length, and keeps what comes back."""

    def __init__(
        self, state: Record, coded: NDArray[np.float32], direct: NDArray[np.float32]
    ) -> None:
        self._state = state
        self._tracks = np.full((3, len(coded) + MAX_SAMPLES, coded.shape[1]), 0, np.float32)
        self._tracks[:2, : len(coded)] = coded, direct
        state.coded, state.direct, state.heard = map(address_of, self._tracks)
        state.length = len(coded)

    @property
    def done(self) -> bool:
        return bool(self._state.position[0] == self._state.length)

    @property
    def heard(self) -> NDArray[np.float32]:
        return self._tracks[2, : self._state.length]
