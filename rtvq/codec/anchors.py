"""When the encoder sends an anchor, and the ceiling that goes in it."""

import numpy as np

from rtvq.codec.frame import MODULUS, lowest_gain
from rtvq.codec.layout import FRAME
from rtvq.codec.predictor import REFIT
from rtvq.native.compile import inline
from rtvq.native.memory import Array, Record, record
from rtvq.native.vector import LANES, count_set, load

PERIOD = 29  # frames; the longest wait for an anchor
REPEAT = 2  # frames until an anchor that brought news is sent again
MARGIN = np.float32(1.045)  # room under the ceiling for coding noise

ANCHORS = record(
    peak=np.float32,  # of the input, in this period
    earlier_peak=np.float32,  # and in the one before
    age=np.int32,  # frames into this period
    countdown=np.int32,
    sent=np.int32,  # modulo 4
    windows=(np.int32, 2),  # the lowest gain that a short header could name, one and two frames ago
)


@inline
def _first_at_least(table: Array, value: float) -> int:
    """In a rising table; or the last entry."""
    below = 0
    for at in range(0, len(table), FRAME):
        below += count_set(load(table, at, FRAME) < value)
    return min(below, len(table) - 1)


@inline
def gain_for(tables: Record, power: float, near: int) -> int:
    """The first gain whose square is at least `power`, and never the one that means silence.

    The answer is usually one of the LANES gains from `near` on, so they are looked at first.
    """
    near = min(near, len(tables.gains) - LANES)
    gains = load(tables.gains, near, LANES)
    below = count_set(gains * gains < power)
    if 0 < below < LANES:
        return int(near + below)
    return max(_first_at_least(tables.gains, np.sqrt(power)), 1)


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
    # A lost anchor upsets nothing if the poles were due to be refitted anyway. But every fourth
    # wait is one frame longer, so that no regular pattern of losses can take them all.
    anchors.sent = (anchors.sent + 1) & 3
    wait = PERIOD - PERIOD % REFIT if anchors.sent else PERIOD
    anchors.countdown = REPEAT if news or ceiling > fields.ceiling + 1 else wait
    fields.ceiling = ceiling


@inline
def watch_gain(anchors: Record, fields: Record) -> None:
    """Bring the next anchor forward if a decoder that has just lost a packet misreads this gain."""
    stale = anchors.windows[1]
    if not fields.anchor and not stale <= fields.gain < stale + MODULUS:
        anchors.countdown = min(anchors.countdown, 1)
    anchors.windows[1], anchors.windows[0] = anchors.windows[0], lowest_gain(fields)
