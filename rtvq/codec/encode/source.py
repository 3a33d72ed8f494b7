"""All that the encoder keeps for one channel."""

import numpy as np

from rtvq.codec.core.channel import CHANNEL
from rtvq.codec.core.layout import FRAME, ORDER
from rtvq.codec.encode.anchors import ANCHORS
from rtvq.codec.encode.balance import BALANCE
from rtvq.codec.encode.search.beam import PROBLEM
from rtvq.codec.encode.search.candidates import BOOKS
from rtvq.codec.encode.shaping import SHAPER
from rtvq.codec.encode.stereo import STEREO
from rtvq.native.compile import inline
from rtvq.native.memory import Record, record, record_at

LEAN_BITS = 48  # a pair's channel that has fewer in a frame is coded as at the lowest rate

SOURCE = record(
    shared=CHANNEL,  # what the decoder keeps too
    shaper=SHAPER,
    balance=BALANCE,
    anchors=ANCHORS,
    problem=PROBLEM,
    stereo=STEREO,  # in a pair's first channel
    weighted=(np.float32, 2 * FRAME),  # zeros, then the impulse response of W and the poles
    poles=(np.float32, ORDER),  # from which `weighted` was found
    attenuation=np.float32,  # from the energy of a target to the least power that can meet it
    noise=np.float32,  # the energy of the last frame's weighted error
    level=np.float32,  # the power for which the latest gain was first guessed
    failures=np.int32,  # frames in a row whose error was as large as the input
    is_poor=np.bool_,  # the last frame's error was a good part of it
    is_stale=np.bool_,  # the poles have been fitted again since `weighted` was found
    # These describe the frame in hand.
    bits=np.int32,  # with the header
    lean=np.uint8,  # 1 if that is under LEAN_BITS
    paired=np.bool_,
    silent=np.bool_,
    due=np.bool_,  # it must be an anchor
    pairing_changed=np.bool_,
)


@inline
def settings_of(encoder: Record, source: Record) -> Record:
    """Those of the whole stream would ask too much of a channel that has given most bits away."""
    return encoder.settings[source.lean]


@inline
def books_of(encoder: Record) -> Record:
    return record_at(encoder.books, BOOKS)
