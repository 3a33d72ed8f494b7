"""The last stage of the decoder: no sample passes the ceiling that the encoder sent.

The encoder keeps the ceiling 0.4 to 2.7 dB above the input's recent peak. While both ends agree,
the limiter idles. After a loss or a join it bounds the output, however wrong the state is.
"""

import numpy as np

from rtvq.codec.layout import FRAME
from rtvq.native.compile import inline
from rtvq.native.memory import Record, record
from rtvq.native.vector import Vector, as_bits, convert, greatest, maximum, minimum, ramp

RELEASE = 1 / 32  # of full gain in a frame

LIMITER = record(gain=np.float32)


@inline
def limit(limiter: Record, samples: Vector, ceiling: float, most: float) -> Vector:
    """Ramp the gain, up to `most`, to where the frame fits; clip what the ramp is too late for."""
    before = limiter.gain
    if before == 1 and most == 1 and as_bits(abs(samples) > ceiling) == 0:
        return samples
    after = min(before + np.float32(RELEASE), np.float32(most))
    peak = greatest(abs(samples))
    if peak * after > ceiling:
        after = ceiling / peak
    limiter.gain = after
    gains = convert(ramp(FRAME) + 1, np.float32) * (1 / FRAME) * (after - before) + before
    return minimum(maximum(samples * gains, -ceiling), ceiling)
