"""The state of one channel that both ends keep, and the step that they both take."""

import numpy as np

from rtvq.codec.core import predictor
from rtvq.codec.core.codebook import excitation_of
from rtvq.codec.core.frame import FIELDS, FINE, TOP_GAIN, follow_gain
from rtvq.codec.core.layout import FRAME, ORDER
from rtvq.native.compile import inline, kernel
from rtvq.native.memory import Record, record
from rtvq.native.vector import Vector, load, store, zeros

CHANNEL = record(
    fields=FIELDS,
    predictor=predictor.PREDICTOR,
    coupling=np.float32,  # a pair's second channel codes its input less this much of the first
)


@inline
def start(tables: Record, channel: Record) -> None:
    channel.fields.centre = (TOP_GAIN // 2) << FINE
    predictor.start(tables, channel.predictor)


@inline
def bounds(frame_bytes: int, channels: int, first: int) -> tuple[int, int]:
    """Where the pair, or the lone channel, from `first` on lies in a frame: (first bit, bits)."""
    if channels <= 2:
        return 0, 8 * frame_bytes
    begin = 8 * frame_bytes * first // channels
    return begin, 8 * frame_bytes * min(first + 2, channels) // channels - begin


@inline
def latest(channel: Record) -> Vector:
    """The frame that the channel's own filters gave last."""
    return load(channel.predictor.output, ORDER, FRAME)


@inline
def silence(channel: Record) -> None:
    store(channel.predictor.output, ORDER, zeros(FRAME))


@inline
def couple(tables: Record, first: Record, second: Record) -> None:
    """Take up the second channel's pairing, once the first has taken its step.

    The second's memory is restated for the new coupling, so its output does not jump.
    """
    coupling = tables.couplings[second.fields.pairing]
    if coupling != second.coupling:
        change = load(first.predictor.output, 0, ORDER) * (second.coupling - coupling)
        store(second.predictor.output, FRAME, load(second.predictor.output, FRAME, ORDER) + change)
        second.coupling = coupling


@kernel
def step(tables: Record, channel: Record, work: Record) -> None:
    """Decode the frame in `channel.fields`, and learn from it."""
    fields = channel.fields
    follow_gain(fields)
    if fields.restart:
        predictor.restart(tables, channel.predictor, fields.restart)
    predictor.reconstruct(tables, channel.predictor, excitation_of(tables, fields, work))
    if fields.gain == 0 and fields.ceiling == 0:
        silence(channel)
    predictor.count_frame(tables, channel.predictor, fields.anchor != 0)
