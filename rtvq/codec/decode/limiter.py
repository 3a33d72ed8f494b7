"""The last stage of the decoder: no sample passes the ceiling that the encoder sent.

The encoder keeps the ceiling within 3 dB of the input's recent peak, so the output is bounded
however wrong the decoder's state is. While both ends agree, only coding noise can reach the
ceiling, and clipping brings it nearer the input. While the state heals, a whole waveform can be
too loud, and the gain is turned down too.

Any lost frame may have been an anchor. So from a loss until the next anchor the ceiling is stale,
and it fades to nothing, as a long gap's sound does with it.
anchors.py allows for that fade, which makes WINDOW hold under any loss.
"""

import numpy as np

from rtvq.codec.core.layout import FRAME
from rtvq.native.compile import inline
from rtvq.native.memory import Record, Scalar, record
from rtvq.native.vector import Vector, convert, greatest, least, maximum, minimum, ramp

WINDOW = 58
"""Frames of input, up to the one in hand, whose peak no output passes by more than 3 dB."""

TRUSTED, EXPIRED = 32, 48  # frames from a loss until a stale ceiling starts to fade, and is zero
BRIEF = 16  # frames; after a longer gap, the gain in a short header may be far out
RELEASE, RECOVERY = 1 / 32, 1 / 8  # of full gain in a frame: usually, and after a stale state
HEALING = 256  # frames after a gap, or after a peak at twice the ceiling, which shows a wrong state

LIMITER = record(
    gain=np.float32,
    release=np.float32,
    peak=np.float32,  # of the latest output, while the state heals
    cap=np.float32,  # a further ceiling, until the next anchor
    healing=np.int32,
    has_lost=np.bool_,  # from then on, the format no longer fixes the samples
    stale=np.int32,  # frames since the first loss that no anchor has followed, with that one
)


@inline
def start(limiter: Record) -> None:
    limiter.gain, limiter.release, limiter.cap = 1, RELEASE, np.inf


@inline
def note_anchor(limiter: Record) -> None:
    if limiter.stale > TRUSTED or limiter.cap < np.inf:
        limiter.release = RECOVERY
    limiter.stale, limiter.cap = 0, np.inf


@inline
def note_loss(limiter: Record) -> None:
    limiter.stale, limiter.healing = max(limiter.stale, 1), HEALING
    limiter.has_lost = True


@inline
def forbid_rise(limiter: Record) -> None:
    """Hold the output to its present peak, until an anchor says how loud it should be."""
    limiter.cap = limiter.peak


@inline
def _trust(stale: int) -> Scalar:
    """The share of the ceiling that is left in the frame that has this count."""
    left = min(max(EXPIRED + 1 - stale, 0), EXPIRED - TRUSTED)
    return np.float32(left / (EXPIRED - TRUSTED))


@inline
def limit(limiter: Record, samples: Vector, ceiling: Scalar) -> Vector:
    """Ramp the gain to where the frame fits. Clip what the ramp is too late for."""
    before, peak = limiter.gain, greatest(abs(samples))
    if peak > ceiling + ceiling:
        limiter.healing = HEALING
    if not (limiter.healing or before < 1):
        return minimum(maximum(samples, -ceiling), ceiling)
    aim, most = ceiling, np.float32(1)
    if limiter.stale:
        aim = min(ceiling * _trust(limiter.stale + 1), limiter.cap)
        ceiling = min(ceiling * _trust(limiter.stale), limiter.cap)
        most = _trust(limiter.stale + 1)
        limiter.stale = min(limiter.stale + 1, EXPIRED + 1)
    after = min(before + limiter.release, most)
    if limiter.healing and peak * after > aim:
        after = aim / peak
    limiter.gain = after
    if after == 1:
        limiter.release = RELEASE
    limiter.healing = max(limiter.healing - 1, np.int32(limiter.stale > 0))
    times, change = convert(ramp(FRAME) + 1, np.float32) * (1 / FRAME), after - before
    if limiter.has_lost and change < 0:  # steeply enough to be in time for every sample
        slope = least(minimum((ceiling / abs(samples) - before) / times, change))
        samples *= maximum(times * slope + before, after)
    else:
        samples *= times * change + before
    samples = minimum(maximum(samples, -ceiling), ceiling)
    limiter.peak = max(greatest(abs(samples)), limiter.peak * np.float32(0.75))
    return samples
