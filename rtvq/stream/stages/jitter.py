"""When a sender's frames arrive, and so how long to wait for them.

A frame's *transit* is its arrival on this end's clock, less its start on the sender's, in this
end's samples. The usual transit, the *base*, moves as the clocks drift, and steps when either end
has stalled. `wait` is the room that is left above it.
"""

import numpy as np

from rtvq.native.compile import inline, kernel
from rtvq.native.memory import Array, Record, record
from rtvq.native.vector import count_set, load

BLOCK = 0.125  # seconds of arrivals that are summed up at a time
BLOCKS, RECENT = 64, 16  # that are remembered, and that count as the present

# All in seconds.
LEAST_WAIT, FIRST_WAIT = 0.0004, 0.001
PLAYABLE_WAIT = 0.0075  # a longer one costs musicians more than the occasional gap does
MOST_WAIT = 0.5
_SMALL = 0.00033  # a change that is not worth following; also where an arrival counts as far out

_IGNORED = 8  # the blocks that were latest; a few stalls, however long, must not lengthen the wait
_PULL, _LEARNING = 0.25, 0.012  # of a block's error, into the base and into the drift
_STEP_LEARNING = 0.125  # the share of that error which counts as drift, when the base steps
_MOST_DRIFT = 0.001

JITTER = record(
    latest=(np.float32, BLOCKS),  # in each block: the most that a frame came after the base
    rate=np.float64,  # this end's samples in a second
    usual=np.float64,  # the base, as it was at `base_time`
    base_time=np.float64,
    drift=np.float64,  # of the base, in one sample
    wait=np.float64,
    floor=np.float64,  # the wait that a network needs which is late nearly all the time
    floor_age=np.int64,  # blocks
    step=np.float64,  # the base's last step, and the first frame that it holds for
    step_frame=np.int64,
    blocks=np.int64,
    # The block in hand. Errors are transits less the base.
    opened=np.float64,
    first_frame=np.int64,
    packets=np.int64,
    errors=np.float64,  # their sum, each clipped
    near=np.int64,  # how many needed no clipping
    lowest=np.float64,
    highest=np.float64,
    last=np.float64,  # the highest of any frame that was new, with those from copies
)


def set_up(jitter: Record, sample_rate: int) -> None:
    jitter.rate, jitter.wait = sample_rate, FIRST_WAIT * sample_rate
    jitter.latest[: _IGNORED + 1] = jitter.wait
    jitter.blocks = _IGNORED + 1


@inline
def base_at(jitter: Record, time: float) -> float:
    return float(jitter.usual + jitter.drift * (time - jitter.base_time))


@inline
def start(jitter: Record, arrival: float, transit: float) -> None:
    jitter.usual, jitter.base_time = transit, arrival


@kernel
def note_packet(jitter: Record, arrival: float, transit: float, frame: int) -> None:
    """A block is timed from its first packet, so a backlog shares one with fresh packets."""
    if jitter.packets and arrival > jitter.opened + BLOCK * jitter.rate:
        _close_block(jitter, arrival)
    error, small = transit - base_at(jitter, arrival), _SMALL * jitter.rate
    if jitter.packets == 0:
        jitter.opened, jitter.first_frame, jitter.near = arrival, frame, 0
        jitter.errors, jitter.last, jitter.lowest, jitter.highest = 0, error, error, error
    jitter.packets += 1
    jitter.near += abs(error) < small
    jitter.errors += min(max(error, -small), small)
    jitter.lowest, jitter.highest = min(jitter.lowest, error), max(jitter.highest, error)


@inline
def note_frame(jitter: Record, arrival: float, transit: float) -> None:
    jitter.last = max(jitter.last, transit - base_at(jitter, arrival))


@inline
def _close_block(jitter: Record, now: float) -> None:
    small, error = _SMALL * jitter.rate, jitter.errors / jitter.packets
    jitter.usual, jitter.base_time = base_at(jitter, now), now
    step = max(jitter.lowest, 0) + min(jitter.highest, 0)  # 0 unless all were on one side
    if abs(step) > 1.5 * small and jitter.packets > 1:
        jitter.step, jitter.step_frame = step, jitter.first_frame
        jitter.usual += step
        jitter.last -= step
        error *= _STEP_LEARNING
    else:
        jitter.usual += _PULL * error
        error *= jitter.near / jitter.packets  # or heavy jitter would set the loop swinging
    jitter.drift += _LEARNING * error / (BLOCK * jitter.rate)
    jitter.drift = min(max(jitter.drift, -_MOST_DRIFT), _MOST_DRIFT)
    jitter.latest[jitter.blocks % BLOCKS] = jitter.last
    jitter.blocks, jitter.packets = jitter.blocks + 1, 0
    _choose_wait(jitter)


@inline
def _highest_but(values: Array, ignored: int) -> float:
    """The highest of the values, once the `ignored` highest are left out."""
    found = 0.0
    for value in values:
        if count_set(load(values, 0, BLOCKS) < value) < BLOCKS - ignored:
            found = max(found, value)
    return found


@kernel
def _recent(jitter: Record, count: int) -> float:
    """The most that `count` of the recent blocks were all late by."""
    found = 0.0
    for back in range(1, RECENT + 1):
        value, as_late = jitter.latest[(jitter.blocks - back) % BLOCKS], 0
        for other in range(1, RECENT + 1):
            as_late += jitter.latest[(jitter.blocks - other) % BLOCKS] >= value
        if as_late >= count:
            found = max(found, value)
    return found


@inline
def _choose_wait(jitter: Record) -> None:
    """Wait for nearly every frame, up to PLAYABLE_WAIT; and past that, only for the usual ones."""
    # A little more than PLAYABLE_WAIT would mend little. The bar is lower on the way back, so that
    # the delay does not swing on a network that is near it.
    bar = (0.7 if jitter.floor else 1.3) * PLAYABLE_WAIT * jitter.rate
    is_usual = _recent(jitter, 3 * RECENT // 4) > bar
    usual = _recent(jitter, RECENT // 4) if is_usual else 0.0
    jitter.floor_age += 1
    if usual > jitter.floor or jitter.floor_age > BLOCKS // 2:
        jitter.floor, jitter.floor_age = usual, 0
    needed = min(_highest_but(jitter.latest, _IGNORED), PLAYABLE_WAIT * jitter.rate)
    needed = min(max(needed, jitter.floor, LEAST_WAIT * jitter.rate), MOST_WAIT * jitter.rate)
    if not needed <= jitter.wait < needed + _SMALL * jitter.rate:
        jitter.wait = needed
