"""When the encoder sends an anchor, and the ceiling that goes in it."""

import numpy as np

from rtvq.codec.layout import FRAME
from rtvq.native.compile import inline
from rtvq.native.memory import Array, Record, record
from rtvq.native.vector import count_set, load

PERIOD = 29  # frames; a prime, so that no regular pattern of losses takes every anchor
REPEAT = 2  # frames until an anchor that brought news is sent again
MARGIN = np.float32(1.045)  # room under the ceiling for coding noise

ANCHORS = record(
    peak=np.float32,  # of the input, in this period
    earlier_peak=np.float32,  # and in the one before
    age=np.int32,  # frames into this period
    countdown=np.int32,
)


@inline
def _first_at_least(table: Array, value: float) -> int:
    """In a rising table; or the last entry."""
    below = 0
    for at in range(0, len(table), FRAME):
        below += count_set(load(table, at, FRAME) < value)
    return min(below, len(table) - 1)


@inline
def gain_for(tables: Record, size: float) -> int:
    """The first gain that is at least `size`, and never the one that means silence."""
    return max(_first_at_least(tables.gains, size), 1)


@inline
def is_due(tables: Record, anchors: Record, fields: Record, peak: float) -> bool:
    """Take in a frame's peak. An anchor is due by the clock, or when the ceiling is too low."""
    anchors.age += 1
    if anchors.age == PERIOD:
        anchors.earlier_peak, anchors.peak, anchors.age = anchors.peak, 0, 0
    anchors.peak = max(anchors.peak, peak)
    anchors.countdown -= 1
    return bool(anchors.countdown <= 0 or peak > tables.ceilings[np.uint32(fields.ceiling)])


@inline
def send(tables: Record, anchors: Record, fields: Record, news: bool) -> None:
    """Set the ceiling of an anchor, and the time of the next."""
    peak = max(anchors.peak, anchors.earlier_peak)
    ceiling = _first_at_least(tables.ceilings, peak * MARGIN)
    anchors.countdown = REPEAT if news or ceiling > fields.ceiling + 1 else PERIOD
    fields.ceiling = ceiling
