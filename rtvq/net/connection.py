"""One end of a connection, and how a packet leaves on it."""

import numpy as np

from rtvq.native.atomics import ATOMIC, load_acquire, store_release
from rtvq.native.compile import inline, kernel
from rtvq.native.foreign import call_at, copy_bytes, pointer, word
from rtvq.native.memory import Array, Record, address_of, allocate, record
from rtvq.net import srtp
from rtvq.net.limits import CONTROL, FORWARDED, MOST_DATAGRAM, OWN, RTP_FIRST_BYTE, RTP_HEAD

ADDRESS_BYTES = 32  # room for a `sockaddr_in6`
PAYLOAD_TYPE = 96  # of the first lane; the others follow

ENVELOPE = record(
    octets=(np.uint8, MOST_DATAGRAM + 256),  # libsrtp asks for room for its longest trailer
    length=(np.int32, 1),
)

SOCKET = record(handle=np.intp, send=np.intp, at_once=np.intp, protect=np.intp)

CONNECTION = record(
    # The other end's `sockaddr`. It moves between two places, so that none is read half written.
    addresses=(np.uint8, (2, ADDRESS_BYTES)),
    address_bytes=(np.int32, 2),
    sessions=(np.intp, 3),  # for each lane out
    sequences=(np.int64, 3),
    inward=np.intp,  # the session of all lanes in
    number=np.int64,
    heard=np.float64,  # when a packet last passed the checks
    tag=np.int64,  # at a host: the guest's, or 0 until it is known
    listens=np.bool_,
    echoes=np.bool_,  # it gets its own audio back, and nobody else does
    moves=ATOMIC,  # of the address; its lowest bit says which place holds it
)


class Connection:
    def __init__(self, number: int, outward: bytes, inward: bytes, address: bytes, now: float):
        lanes = [number + lane for lane in (OWN, FORWARDED, CONTROL)]
        self._sessions = [
            *(srtp.Session(outward, ssrc) for ssrc in lanes),
            srtp.Session(inward, *lanes),
        ]
        self.state = state = allocate(CONNECTION)
        *state.sessions[:], state.inward = (session.address for session in self._sessions)
        state.number, state.heard, state.address_bytes[0] = number, now, len(address)
        state.addresses[0, : len(address)] = np.frombuffer(address, np.uint8)
        self.number, self.address = number, address_of(state)


@inline
def put_number(data: Array, at: int, size: int, value: int) -> None:
    """The highest byte first, as in RTP."""
    for byte in range(size):
        data[at + byte] = value >> 8 * (size - 1 - byte)


@inline
def get_number(data: Array, at: int, size: int) -> int:
    value = 0
    for byte in range(size):
        value = value << 8 | word(data[at + byte])
    return value


@kernel
def transmit(
    socket: Record, connection: Record, lane: int, timestamp: int, envelope: Record, size: int
) -> None:
    """Send the payload of `size` bytes that follows the room for RTP's head. It is overwritten."""
    data = envelope.octets
    data[0], data[1] = RTP_FIRST_BYTE, PAYLOAD_TYPE + lane
    put_number(data, 2, 2, connection.sequences[lane])
    put_number(data, 4, 4, timestamp)
    put_number(data, 8, 4, connection.number + lane)
    connection.sequences[lane] += 1
    envelope.length[0] = RTP_HEAD + size
    if (
        call_at(
            socket.protect, connection.sessions[lane], pointer(data, 0), pointer(envelope.length, 0)
        )
        == 0
    ):
        side = load_acquire(connection.moves, 0) & 1
        address = pointer(connection.addresses, (side, 0))
        send_to(
            socket,
            pointer(data, 0),
            word(envelope.length[0]),
            address,
            word(connection.address_bytes[side]),
        )


@inline
def send_to(socket: Record, data: int, size: int, address: int, address_bytes: int) -> None:
    """A packet that the system has no room for is lost, as any other may be."""
    call_at(socket.send, socket.handle, data, size, socket.at_once, address, address_bytes)


@inline
def follow(connection: Record, address: Array, size: int) -> None:
    """Answer at the address that the latest packet came from."""
    side = connection.moves[0] & 1
    same = size == connection.address_bytes[side]
    for at in range(size):
        same &= address[at] == connection.addresses[side, at]
    if not same:
        copy_bytes(pointer(connection.addresses, (1 - side, 0)), pointer(address, 0), size)
        connection.address_bytes[1 - side] = size
        store_release(connection.moves, 0, connection.moves[0] + 1)
