"""Python's hold on the compiled network code: connections, routes and messages."""

import math
import secrets
import select
import struct
import sys
from typing import NamedTuple

import numpy as np
from numba import types

from rtvq.codec.core.layout import FRAME
from rtvq.codec.format import Format
from rtvq.native import clock
from rtvq.native.atomics import publish
from rtvq.native.compile import typed_entry
from rtvq.native.foreign import pointer, word
from rtvq.native.memory import address_of, allocate, record_at, touch
from rtvq.native.ring import Ring
from rtvq.net import receiving, sending, srtp
from rtvq.net.board import BOARD, HISTORY, LETTER, PLACES, TAGS
from rtvq.net.connection import CONNECTION, Connection, send_to, transmit
from rtvq.net.limits import CONTROL, MOST_COPIES, PAIRED, RTP_HEAD
from rtvq.net.wire import Wire
from rtvq.stream.stages.peer import NUMBERS

_PACKET = 0.00125  # seconds of sound in a packet, at least
_MAILBOX = 512  # letters


class Letter(NamedTuple):
    time: float
    number: int  # of the connection, unless it is a greeting
    address: bytes
    data: bytes


@typed_entry(types.intp, types.intp, types.intp, types.intp)
def _send(address: int, connection: int, size: int, address_bytes: int) -> float:
    """Send from `control`, on a connection or to the address at its end. Returns the time."""
    board = record_at(address, BOARD)
    envelope, now = board.control, clock.now(board.clock)
    if connection:
        transmit(
            board.socket, record_at(connection, CONNECTION), word(CONTROL), word(0), envelope, size
        )
    elif size:
        send_to(
            board.socket,
            pointer(envelope.octets, 0),
            size,
            pointer(envelope.octets, size),
            address_bytes,
        )
    return now


class Switchboard:
    """`fmt` is this end's own, if it sends. `time` is the address of a simulation's clock."""

    def __init__(self, wire: Wire, is_host: bool, fmt: Format | None, time: int = 0) -> None:
        self._state = state = touch(allocate(BOARD))
        self.address, self._wire = address_of(state), wire
        clock.set_up(state.clock)
        state.clock.simulated, state.is_host = time, is_host
        state.socket.handle, state.socket.send = wire.handle, wire.send
        state.receive, state.poll, state.socket.at_once = wire.receive, wire.poll, wire.at_once
        state.socket.protect, state.unprotect = srtp.PROTECT, srtp.UNPROTECT
        if sys.platform == "win32":
            watch = struct.pack("Qhh", wire.handle, 0x100, 0)  # POLLRDNORM
        else:
            watch = struct.pack("ihh", wire.handle & 0x7FFF_FFFF, select.POLLIN, 0)
        state.watch[: len(watch)] = list(watch)
        self._mailboxes = [Ring(_MAILBOX, LETTER.itemsize) for _ in range(2)]
        state.greetings, state.letters = (mailbox.address for mailbox in self._mailboxes)
        self._connections: list[Connection | None] = [None] * PLACES
        self._routes: dict[int, Ring] = {}
        self._retired: list[tuple[int, int, object]] = []  # rounds, batches and the memory
        self.pump = receiving.pump.address
        self.take_frame = 0
        if fmt:
            self._set_up_sending(fmt)
        state.stopping[0] = 1  # so that the calls below only compile
        self.serve()
        publish(state.stopping, 0, 0)
        self._mailboxes[0].read()
        self.now()

    def _set_up_sending(self, fmt: Format) -> None:
        state, frame_rate = self._state.sending, fmt.sample_rate / FRAME
        self._history = np.full(HISTORY * fmt.frame_bytes, 0, np.uint8)
        state.history, state.frame_bytes = address_of(self._history), fmt.frame_bytes
        state.least = math.ceil(_PACKET * frame_rate)
        state.lags = np.rint(np.multiply(sending.LAGS, frame_rate))
        state.made = state.sent = state.first = secrets.randbelow(NUMBERS)  # as RTP asks
        self.take_frame = sending.transport.address

    def serve(self) -> None:
        """Be the network's thread, without the GIL, until `stop`."""
        receiving.serve(self.address, self.pump)

    def stop(self) -> None:
        self._state.stopping[0] = 1

    def now(self) -> float:
        return _send(self.address, 0, 0, 0)

    def send_as(self, tag: int, mode: int) -> None:
        self._state.sending.tag, self._state.sending.mode = tag, min(mode, PAIRED)

    @property
    def copies(self) -> int:
        return min(int(self._state.sending.mode), MOST_COPIES)

    def connect(self, connection: Connection) -> None:
        self._put(self._connections.index(None), connection)

    def disconnect(self, connection: Connection) -> None:
        self._put(self._connections.index(connection), None)
        self._retire(connection)

    def _put(self, place: int, connection: Connection | None) -> None:
        self._connections[place] = connection
        publish(self._state.connections, place, connection.address if connection else 0)
        self._state.gathers = self._state.is_host and self._connections.count(None) < PLACES - 1

    def route(self, routes: dict[int, tuple[Ring, int]]) -> None:
        """For each tag that is to be heard, a peer's ring and the size of its frames."""
        for tag, ring in list(self._routes.items()):
            if tag not in routes or routes[tag][0] is not ring:
                publish(self._state.arrivals, tag, 0)
                self._retire(self._routes.pop(tag))
        for tag, (ring, frame_bytes) in routes.items():
            if tag not in self._routes and 0 < tag < TAGS:
                self._routes[tag], self._state.frame_bytes[tag] = ring, frame_bytes
                publish(self._state.arrivals, tag, ring.address)

    def _retire(self, memory: object) -> None:
        """Keep it until each compiled thread has finished a round that began after now."""
        rounds, batches = int(self._state.rounds[0]), int(self._state.sending.batches[0])
        self._retired = [
            (at_round, at_batch, kept)
            for at_round, at_batch, kept in self._retired
            if rounds < at_round + 2 or (self.take_frame and batches < at_batch + 2)
        ]
        self._retired.append((rounds, batches, memory))

    def greet(self, data: bytes, address: bytes) -> None:
        self._state.control.octets[: len(data + address)] = np.frombuffer(data + address, np.uint8)
        _send(self.address, 0, len(data), len(address))

    def tell(self, connection: Connection, data: bytes) -> None:
        self._state.control.octets[RTP_HEAD : RTP_HEAD + len(data)] = np.frombuffer(data, np.uint8)
        _send(self.address, connection.address, len(data), 0)

    def letters(self) -> tuple[list[Letter], list[Letter]]:
        """(greetings, control messages) that have come since the last call."""
        return _empty(self._mailboxes[0]), _empty(self._mailboxes[1])


def _empty(mailbox: Ring) -> list[Letter]:
    rows = np.frombuffer(mailbox.read(), LETTER).tolist() if len(mailbox) else []
    return [
        Letter(time, number, address[:address_bytes].tobytes(), data[:length].tobytes())
        for time, number, length, address_bytes, address, data in rows
    ]
