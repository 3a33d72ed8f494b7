"""The far end of the link: it loses packets on request, and decodes or conceals."""

import numpy as np

from rtvq.codec.core.layout import FRAME
from rtvq.codec.decode.loop import DECODER, decode_frames
from rtvq.native.atomics import ATOMIC, load_acquire
from rtvq.native.compile import kernel
from rtvq.native.memory import Record, record, record_at
from rtvq.stream.batch import ABSENT, ARRIVED, LOST

CERTAIN = 1 << 32

LINK = record(
    decoder=np.intp,  # an address
    dice=np.int64,  # thrown once a frame, so the block size does not change what is lost
    lost=np.int64,  # frames
    loss=ATOMIC,  # the chance of dropping a packet, out of CERTAIN
)


@kernel
def drop(link: Record, batch: Record) -> None:
    loss = load_acquire(link.loss, 0)
    for number in range(batch.frames):
        link.dice = (link.dice * 1664525 + 1013904223) & (CERTAIN - 1)
        if link.dice < loss and batch.fates[number] == ARRIVED:
            batch.fates[number] = LOST
        link.lost += batch.fates[number] == LOST


@kernel
def decode(link: Record, batch: Record, with_residual: bool) -> None:
    """Fill `batch.decoded`, with one call for each run of packets that share a fate."""
    first, width = 0, FRAME * batch.channels
    while first < batch.frames:
        fate, end = batch.fates[first], first + 1
        while end < batch.frames and batch.fates[end] == fate:
            end += 1
        pcm = batch.decoded[first * width : end * width]
        if fate == ABSENT:
            for at in range(len(pcm)):
                pcm[at] = 0
        else:
            stop = end if fate == ARRIVED else first
            payload = batch.payload[first * batch.frame_bytes : stop * batch.frame_bytes]
            decode_frames(link.decoder, end - first, payload, pcm)
        if with_residual:
            _copy_residual(link, batch, first, end)
        first = end


@kernel
def _copy_residual(link: Record, batch: Record, first: int, end: int) -> None:
    """The excitation that the frames just decoded carried. A missing packet carried none."""
    arrived = batch.fates[first] == ARRIVED
    for channel in range(batch.channels):
        predictor = record_at(link.decoder, DECODER).outputs[channel].shared.predictor
        start = np.intp(predictor.now) - end * FRAME
        for n in range(first * FRAME, end * FRAME):
            value = predictor.excitation[start + n] if arrived else 0
            batch.residual[n * batch.channels + channel] = value
