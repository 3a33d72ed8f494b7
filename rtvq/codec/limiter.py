"""The last stage of the decoder: no sample passes the ceiling that the encoder sent.

The encoder keeps the ceiling 0.4 to 2.7 dB above the input's recent peak, so the output is bounded
however wrong the decoder's state is. While both ends agree, only coding noise can reach the
ceiling, and clipping brings it nearer the input. While the state heals, a whole waveform can be
too loud, and the gain is turned down too.
"""

import numpy as np

from rtvq.codec.layout import FRAME
from rtvq.native.compile import inline
from rtvq.native.memory import Record, record
from rtvq.native.vector import Vector, convert, greatest, maximum, minimum, ramp

RELEASE = 1 / 32  # of full gain in a frame
HEALING = 256  # frames after a gap, or after a peak at twice the ceiling, which shows a wrong state

LIMITER = record(gain=np.float32, healing=np.int32)


@inline
def limit(limiter: Record, samples: Vector, ceiling: float, most: float) -> Vector:
    """Ramp the gain, up to `most`, to where the frame fits. Clip what the ramp is too late for."""
    before, peak = limiter.gain, greatest(abs(samples))
    if peak > ceiling + ceiling:
        limiter.healing = HEALING
    if limiter.healing or before < 1:
        after = min(before + np.float32(RELEASE), np.float32(most))
        if limiter.healing and peak * after > ceiling:
            after = ceiling / peak
        limiter.gain, limiter.healing = after, max(limiter.healing - 1, 0)
        samples *= convert(ramp(FRAME) + 1, np.float32) * (1 / FRAME) * (after - before) + before
    return minimum(maximum(samples, -ceiling), ceiling)
