"""A source that loops one of several versions of a sound, which all have one length.

Every request fades the sound out and in again, even one for the version that is playing. So a
switch makes no click, and tells nothing of whether anything changed.
"""

import numpy as np

from rtvq.codec.core.layout import FRAME
from rtvq.native.atomics import ATOMIC, load_acquire
from rtvq.native.compile import c_function
from rtvq.native.memory import array_at, record, record_at
from rtvq.stream.stages.source import SOURCE

FADE = 0.015  # seconds, each way
MOST = 256  # versions

VERSIONS = record(
    source=np.intp,  # two addresses
    samples=np.intp,  # float32 (versions, length, channels)
    length=np.int64,
    position=np.int64,
    fade=np.int64,  # samples
    level=np.int64,  # from 0 to `fade`
    granted=np.int64,  # the request that is playing
    request=ATOMIC,  # MOST times the number of requests so far, plus the version
)


@c_function()
def supply(address: int, _: int, wants_frame: int) -> int:
    """For `SOURCE.supplier`."""
    state = record_at(address, VERSIONS)
    source, request = record_at(state.source, SOURCE), load_acquire(state.request, 0)
    channels = source.channels
    for n in range(FRAME if wants_frame else 0):
        if state.level == 0:
            state.granted = request
        state.level = (
            min(state.level + 1, state.fade) if state.granted == request else state.level - 1
        )
        # The ends of the loop fade too. The gain below is the smoothstep of this share.
        share = min(state.level, state.position, state.length - 1 - state.position) / state.fade
        at = (state.granted % MOST * state.length + state.position) * channels
        samples = array_at(state.samples + 4 * at, channels, np.float32)
        for channel in range(channels):
            source.decoded[n * channels + channel] = samples[channel] * share**2 * (3 - 2 * share)
        state.position = (state.position + 1) % state.length
    return 0
