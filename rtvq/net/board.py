"""The state that the network's thread, the audio thread and Python share."""

import numpy as np

from rtvq.native.atomics import ATOMIC
from rtvq.native.clock import CLOCK
from rtvq.native.memory import record
from rtvq.net.connection import ADDRESS_BYTES, ENVELOPE, SOCKET
from rtvq.net.limits import MOST_COPIES, MOST_DATAGRAM, MOST_PLAYERS

PLACES = 2 * MOST_PLAYERS  # a player who connects again has two connections for a moment
TAGS = 256  # a player's tag is one byte
PENDING = 64  # parcels that a host gathers before it passes them on
HISTORY = 512  # frames that a sender keeps, for copies

LETTER = np.dtype(
    [
        ("time", np.float64),
        ("number", np.int64),  # of the connection
        ("length", np.int32),
        ("address_bytes", np.int32),
        ("address", np.uint8, ADDRESS_BYTES),
        ("data", np.uint8, MOST_DATAGRAM),
    ]
)
"""A datagram of the handshake, or the payload of a control packet, on its way to Python."""

_SENDING = record(
    envelope=ENVELOPE,
    parcel=(np.uint8, MOST_DATAGRAM),
    lags=(np.int64, (MOST_COPIES + 1, MOST_COPIES)),  # `sending.LAGS`, in frames
    history=np.intp,  # an address
    frame_bytes=np.int64,
    least=np.int64,  # frames in a packet
    made=np.int64,  # the number of the next frame
    sent=np.int64,  # and of the first that waits
    first=np.int64,  # and of the first of all
    tag=np.int64,
    mode=np.int64,
    is_holding=np.bool_,  # a packet waits for the next, to make a pair
    batches=ATOMIC,  # it moves when the audio thread is done with the connections
)

BOARD = record(
    socket=SOCKET,
    clock=CLOCK,
    sending=_SENDING,
    incoming=ENVELOPE,
    outgoing=ENVELOPE,  # the network thread's
    control=ENVELOPE,  # Python's
    sender=(np.uint8, 128),  # the `sockaddr` of what came in
    sender_bytes=(np.int32, 1),
    watch=(np.uint8, 16),  # a `pollfd`
    connections=(np.int64, PLACES),  # addresses, or 0
    arrivals=(np.int64, TAGS),  # for each player who is heard, the address of a peer's ring
    frame_bytes=(np.int64, TAGS),
    pending=(np.uint8, (PENDING, MOST_DATAGRAM)),  # each parcel after its head for a bundle
    origins=(np.int64, PENDING),  # the connections that they came on
    waiting=np.int64,  # how many are pending
    receive=np.intp,  # three functions
    poll=np.intp,
    unprotect=np.intp,
    greetings=np.intp,  # two rings of LETTERs, so that strangers cannot crowd the players out
    letters=np.intp,
    is_host=np.bool_,
    gathers=np.bool_,  # it is a host with several connections
    stopping=ATOMIC,
    rounds=ATOMIC,  # it moves when the network's thread is done with the connections and rings
)
