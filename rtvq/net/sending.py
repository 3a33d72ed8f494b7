"""Frames into parcels, and out to everyone who listens. It runs in the audio callback.

    | tag | mode, frames | a lag for each copy | the frames | as many for each copy |

A copy is the frames of `lag` frames earlier. It costs less than the packet's headers do.
Listeners who wait long anyway get two packets as one, which spares a busy radio.
"""

from rtvq.codec.core.layout import FRAME
from rtvq.native.atomics import load_acquire, store_release
from rtvq.native.compile import c_function, inline, kernel
from rtvq.native.foreign import copy_bytes, pointer, word
from rtvq.native.memory import Record, record_at
from rtvq.net.board import BOARD, HISTORY, PLACES
from rtvq.net.connection import CONNECTION, transmit
from rtvq.net.limits import (
    COUNT_BITS,
    MOST_COPIES,
    MOST_FRAMES,
    MOST_PARCEL,
    OWN,
    PAIRED,
    PARCEL_HEAD,
    RTP_HEAD,
)

_MOST_LAG = 255  # frames; a lag is one byte
LAGS = ((0, 0), (0, 0), (0.0027, 0.0067))
"""Seconds, for no copy, one and two. One mends a lone loss at once, and two mend a burst."""


@c_function()
def transport(address: int, frame: int) -> int:
    """For `SENDER.transport`: keep a frame, or with none, send what has been kept."""
    board = record_at(address, BOARD)
    sending, size = board.sending, board.sending.frame_bytes
    if frame:
        copy_bytes(sending.history + (sending.made & (HISTORY - 1)) * size, frame, size)
        sending.made += 1
    copies = min(sending.mode, MOST_COPIES)
    while copies and _most_frames(size, copies) == 0:
        copies -= 1
    most, least = _most_frames(size, copies), sending.least
    if sending.mode == PAIRED and copies == MOST_COPIES and 2 * least <= most:
        least *= 2
    while sending.made - sending.sent >= (most if frame else min(least, most)):
        _send(board, min(sending.made - sending.sent, most), copies)
    if not frame:
        sending.is_holding = sending.made - sending.sent >= sending.least
        store_release(sending.batches, 0, sending.batches[0] + 1)
    return 0


@inline
def _most_frames(size: int, copies: int) -> int:
    return min((MOST_PARCEL - PARCEL_HEAD - copies) // ((1 + copies) * size), MOST_FRAMES)


@kernel
def _send(board: Record, count: int, copies: int) -> None:
    sending, size, parcel = board.sending, board.sending.frame_bytes, board.sending.parcel
    if sending.sent - sending.first < _MOST_LAG:  # there is nothing to copy yet
        copies = 0
    mode = PAIRED if sending.is_holding and copies == MOST_COPIES else copies
    parcel[0], parcel[1], sending.is_holding = sending.tag, mode << COUNT_BITS | count, False
    at, lag = PARCEL_HEAD + copies, 0
    for block in range(1 + copies):
        if block:
            lag = max(sending.lags[copies, block - 1], lag + count)
            parcel[PARCEL_HEAD + block - 1] = lag
        for number in range(sending.sent - lag, sending.sent - lag + count):
            copy_bytes(pointer(parcel, at), sending.history + (number & (HISTORY - 1)) * size, size)
            at += size
    for place in range(PLACES):
        address = load_acquire(board.connections, place)
        if address and record_at(address, CONNECTION).listens:
            copy_bytes(pointer(sending.envelope.octets, RTP_HEAD), pointer(parcel, 0), at)
            connection = record_at(address, CONNECTION)
            transmit(
                board.socket, connection, word(OWN), sending.sent * FRAME, sending.envelope, at
            )
    sending.sent += count
