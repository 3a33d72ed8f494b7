"""When the encoder sends an anchor, and the ceiling that goes in it."""

import numpy as np

from rtvq.codec.core.frame import MODULUS, lowest_gain
from rtvq.codec.core.layout import FRAME
from rtvq.codec.core.predictor import REFIT
from rtvq.codec.decode.limiter import EXPIRED, TRUSTED, WINDOW
from rtvq.native.compile import inline
from rtvq.native.memory import Array, Record, Scalar, record
from rtvq.native.vector import (
    LANES,
    convert,
    count_set,
    delay,
    least,
    load,
    maximum,
    minimum,
    ramp,
    store,
)

PERIOD = 29  # frames; the longest wait for an anchor
REPEAT = 2  # frames until an anchor that brought news is sent again
MARGIN = np.float32(1.045)  # room under the ceiling for coding noise
SLACK = np.float32(1.088)  # 3 dB, less one step of the ceiling

ANCHORS = record(
    peaks=(np.float32, FRAME),  # of the input, over the last 1, 2, 3 and more frames
    countdown=np.int32,
    pure=np.bool_,  # the input is a tone that is almost wholly predicted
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
def _allowed_peak(anchors: Record) -> Scalar:
    """The highest peak that a ceiling may be set for, if it is to stand for REFIT more frames.

    A decoder that then loses everything keeps a fading share of it. Meanwhile the frames so far
    leave the WINDOW, and the peak of those that are still in it must justify each share.
    """
    fading = EXPIRED - TRUSTED
    frames_left = convert(ramp(FRAME) + 1 + REFIT + EXPIRED - WINDOW, np.float32)
    shares = minimum(maximum(frames_left, 0), fading) * (1 / fading)
    return least(minimum(load(anchors.peaks, 0, FRAME) / shares, np.inf))


@inline
def is_due(tables: Record, settings: Record, anchors: Record, channel: Record, peak: float) -> bool:
    """Take in a frame's peak. An anchor is due by the clock, or when the ceiling must move."""
    store(anchors.peaks, 0, maximum(delay(load(anchors.peaks, 0, FRAME), 1, FRAME), peak))
    anchors.countdown -= 1
    anchors.pure = 0 < settings.pure_tone * tables.gains[np.uint32(channel.fields.gain)] < peak
    ceiling = np.uint32(channel.fields.ceiling)
    if anchors.countdown <= 0 or peak > tables.ceilings[ceiling]:
        return True
    if ceiling == 0 or channel.predictor.age != REFIT - 1:
        return False
    return bool(tables.ceilings[ceiling - np.uint32(1)] > _allowed_peak(anchors) * SLACK)


@inline
def send(tables: Record, settings: Record, anchors: Record, channel: Record, news: bool) -> None:
    """Set the ceiling of an anchor, and the time of the next."""
    fields = channel.fields
    ceiling = _first_at_least(tables.ceilings, _allowed_peak(anchors) * MARGIN)
    # A lost anchor upsets nothing if the poles were due to be refitted anyway. But every fourth
    # wait is one frame longer, so that no regular pattern of losses can take them all.
    anchors.sent = (anchors.sent + 1) & 3
    wait = PERIOD - PERIOD % REFIT if anchors.sent else PERIOD
    if anchors.pure and channel.predictor.age != REFIT - 1:
        wait = REFIT  # a tone suffers most from fits that are out of step, so they are soon reset
    news |= settings.repeats_news and ceiling > fields.ceiling + 2
    anchors.countdown = REPEAT if news else wait
    fields.ceiling = ceiling


@inline
def watch_gain(anchors: Record, fields: Record) -> None:
    """Bring the next anchor forward if a decoder that has just lost a packet misreads this gain."""
    stale = anchors.windows[1]
    if not fields.anchor and not stale <= fields.gain < stale + MODULUS:
        anchors.countdown = min(anchors.countdown, 1)
    anchors.windows[1], anchors.windows[0] = anchors.windows[0], lowest_gain(fields)
