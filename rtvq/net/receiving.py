"""The network's own thread: it stamps and checks each datagram, so junk costs the audio nothing.

Frames go to the peers' rings, and anything else to Python. A host also passes parcels on, without
decoding them. It sends each guest one datagram for all that has come meanwhile, so the busier it
is, the fewer it sends.
"""

import numpy as np
from numba import types

from rtvq.codec.core.layout import FRAME
from rtvq.native import clock, ring
from rtvq.native.atomics import load_acquire, store_release
from rtvq.native.compile import c_function, inline, kernel, typed_entry
from rtvq.native.foreign import call_at, copy_bytes, place_of, pointer, word
from rtvq.native.memory import Array, Record, record_at
from rtvq.net import keys
from rtvq.net.board import BOARD, LETTER, PENDING, PLACES
from rtvq.net.connection import ADDRESS_BYTES, CONNECTION, follow, get_number, put_number, transmit
from rtvq.net.limits import (
    BUNDLE_HEAD,
    CONTROL,
    COUNT_BITS,
    FORWARDED,
    MOST_COPIES,
    MOST_DATAGRAM,
    MOST_FRAMES,
    MOST_PARCEL,
    MOST_PAYLOAD,
    OWN,
    PAIRED,
    PARCEL_HEAD,
    RTP_FIRST_BYTE,
    RTP_HEAD,
    SEAL_BYTES,
)
from rtvq.net.wire import PATIENCE
from rtvq.stream.stages.peer import ARRIVAL, ARRIVAL_BYTES

_MAGIC = int.from_bytes(keys.MAGIC)


@typed_entry(types.intp, types.intp)
def serve(address: int, pump_address: int) -> None:
    """Wait for datagrams and deal with them, until `stopping` is set."""
    board = record_at(address, BOARD)
    while not load_acquire(board.stopping, 0):
        if board.poll:
            call_at(board.poll, pointer(board.watch, 0), word(1), word(PATIENCE))
        call_at(pump_address, address)


@c_function()
def pump(address: int) -> int:
    """Deal with a datagram; or, to pass parcels on together, with up to PENDING that wait."""
    board = record_at(address, BOARD)
    data, sender, sender_bytes = board.incoming.octets, board.sender, board.sender_bytes
    for count in range(PENDING if board.gathers else 1):
        sender_bytes[0] = len(sender)
        where = pointer(sender, 0), pointer(sender_bytes, 0)
        size = word(
            call_at(
                board.receive,
                board.socket.handle,
                pointer(data, 0),
                word(len(data)),
                board.socket.at_once if count else word(0),
                where[0],
                where[1],
            )
        )
        if size < 0:
            break
        if RTP_HEAD + SEAL_BYTES < size <= MOST_DATAGRAM and sender_bytes[0] <= ADDRESS_BYTES:
            _sort(board, size, clock.now(board.clock))
    if board.waiting:
        _forward(board)
    store_release(board.rounds, 0, board.rounds[0] + 1)
    return 0


@inline
def _sort(board: Record, size: int, now: float) -> None:
    """Check the datagram in `incoming`, and pass it on by its kind and its lane."""
    data, length = board.incoming.octets, board.incoming.length
    if get_number(data, 0, 4) == _MAGIC:
        _post(board, board.greetings, word(0), word(0), size, now)
        return
    ssrc = get_number(data, 8, 4)
    address, lane = _find(board, ssrc & ~3), ssrc & 3
    if address == 0 or data[0] != RTP_FIRST_BYTE:
        return
    connection, length[0] = record_at(address, CONNECTION), size
    if call_at(board.unprotect, connection.inward, pointer(data, 0), pointer(length, 0)):
        return
    connection.heard, end, timestamp = now, word(length[0]), get_number(data, 4, 4)
    if board.is_host:
        follow(connection, board.sender, word(board.sender_bytes[0]))
    if lane == CONTROL:
        _post(board, board.letters, connection.number, word(RTP_HEAD), end, now)
    elif lane == OWN and not board.is_host:
        _deliver(board, data[RTP_HEAD:end], timestamp, now)
    elif lane == OWN and connection.tag and PARCEL_HEAD < end - RTP_HEAD <= MOST_PARCEL:
        data[RTP_HEAD] = connection.tag  # so that no guest can speak as another
        _deliver(board, data[RTP_HEAD:end], timestamp, now)
        if not (board.gathers or connection.echoes):
            return
        pending = board.pending[board.waiting]
        put_number(pending, 0, 2, end - RTP_HEAD)
        put_number(pending, 2, 4, timestamp)
        copy_bytes(pointer(pending, BUNDLE_HEAD), pointer(data, RTP_HEAD), end - RTP_HEAD)
        board.origins[board.waiting] = address
        board.waiting += 1
    elif lane == FORWARDED and not board.is_host:
        at = RTP_HEAD + BUNDLE_HEAD
        while at < end:
            stop = min(at + get_number(data, at - BUNDLE_HEAD, 2), end)
            _deliver(board, data[at:stop], get_number(data, at - 4, 4), now)
            at = stop + BUNDLE_HEAD


@inline
def _find(board: Record, number: int) -> int:
    for place in range(PLACES):
        address = load_acquire(board.connections, place)
        if address and record_at(address, CONNECTION).number == number:
            return int(address)
    return 0


@kernel
def _post(board: Record, mailbox: int, number: int, start: int, end: int, now: float) -> None:
    if ring.writable(mailbox):
        letter = record_at(ring.vacant(mailbox), LETTER)
        letter.time, letter.number, letter.length = now, number, end - start
        letter.address_bytes = board.sender_bytes[0]
        copy_bytes(pointer(letter.address, 0), pointer(board.sender, 0), ADDRESS_BYTES)
        copy_bytes(pointer(letter.data, 0), pointer(board.incoming.octets, start), end - start)
        ring.commit(mailbox)


@kernel
def _deliver(board: Record, parcel: Array, timestamp: int, now: float) -> None:
    """Hand a parcel's frames to its player's peer, if its size suits that player's format."""
    if len(parcel) <= PARCEL_HEAD:
        return
    arrivals, size = load_acquire(board.arrivals, word(parcel[0])), board.frame_bytes[parcel[0]]
    mode, count = word(parcel[1]) >> COUNT_BITS, word(parcel[1]) & MOST_FRAMES
    copies = min(mode, MOST_COPIES)
    at, frames = PARCEL_HEAD + copies, (1 + copies) * count
    if arrivals == 0 or len(parcel) != at + frames * size or ring.writable(arrivals) < frames:
        return
    for block in range(1 + copies):
        lag = word(parcel[PARCEL_HEAD + block - 1]) if block else 0
        for index in range(count):
            item = record_at(ring.vacant(arrivals), ARRIVAL)
            item.time, item.number = now, timestamp // FRAME - lag + index
            item.span, item.is_copy = count if block == index == 0 else 0, block > 0
            item.held = count // 2 if mode == PAIRED else 0
            item.lag = parcel[PARCEL_HEAD + copies - 1] if copies else np.uint8(0)
            copy_bytes(place_of(item) + ARRIVAL_BYTES, pointer(parcel, at), size)
            ring.commit(arrivals)
            at += size


@kernel
def _forward(board: Record) -> None:
    """Each listener gets the others' pending parcels. One that `echoes` gets only its own."""
    for place in range(PLACES):
        address = load_acquire(board.connections, place)
        if address == 0:
            continue
        connection, filled = record_at(address, CONNECTION), 0
        for index in range(board.waiting):
            origin = board.origins[index]
            is_private = record_at(origin, CONNECTION).echoes
            if origin == address if is_private else origin != address and connection.listens:
                size = BUNDLE_HEAD + get_number(board.pending[index], 0, 2)
                if filled + size > MOST_PAYLOAD:
                    transmit(
                        board.socket, connection, word(FORWARDED), word(0), board.outgoing, filled
                    )
                    filled = 0
                target = pointer(board.outgoing.octets, RTP_HEAD + filled)
                copy_bytes(target, pointer(board.pending, (index, 0)), size)
                filled += size
        if filled:
            transmit(board.socket, connection, word(FORWARDED), word(0), board.outgoing, filled)
    board.waiting = 0
