"""What a host and a guest both do."""

import collections
import secrets
import statistics
from collections.abc import Sequence

from rtvq.codec.format import Format
from rtvq.net import messages
from rtvq.net.connection import Connection
from rtvq.net.keys import IDENTITY_BYTES
from rtvq.net.messages import Ask, Card, Message, Piece, State
from rtvq.net.players import Band
from rtvq.net.presets import Shelf
from rtvq.net.switchboard import Letter, Switchboard

REPORTING = 0.25  # seconds between two states
HURRY = 0.05  # seconds between two ticks, while someone is connecting or a preset is on its way
REPORT_DUE = REPORTING - HURRY / 2  # so that a tick which comes a little early still reports
LOST_AFTER = 1.0  # seconds of silence, after which a connection is made anew
GONE_AFTER = 10.0  # and after which a player has left

_TRIPS = 9  # the latest round trips, whose median counts
_LONGEST_TRIP = 5.0  # seconds; a longer one is not believed
_ROUNDING = 1e-6  # seconds; `held` travels as a float32, which could make a short trip negative


class Line:
    """A connection, with the round trip that its states measure.

    `former` is the connection that it replaces, which stays open for packets on their way.
    """

    def __init__(self, connection: Connection, former: Connection | None = None) -> None:
        self.connection, self.former = connection, former
        self.state: State | None = None
        """The latest."""
        self.reported = self.asked = -REPORTING
        self._arrived = 0.0
        self._trips: collections.deque[float] = collections.deque(maxlen=_TRIPS)

    @property
    def round_trip(self) -> float:
        return statistics.median(self._trips or [0.0])

    def silence(self, now: float) -> float:
        return now - float(self.connection.state.heard)

    def take(self, state: State, arrived: float) -> None:
        if self.state is None or state.sent > self.state.sent:
            self.state, self._arrived = state, arrived
            trip = arrived - state.echoed - state.held + _ROUNDING
            if state.echoed and 0 <= trip < _LONGEST_TRIP:
                self._trips.append(trip)

    def report(self, now: float, cards: Sequence[Card], wishes: dict[int, int]) -> State:
        self.reported = now
        echoed = self.state.sent if self.state else 0
        return State(now, echoed, now - self._arrived, tuple(cards), wishes)


class Member:
    """One thread calls `tick`, as often as that asks. A relay has no `name`."""

    def __init__(
        self, board: Switchboard, key: bytes, name: str | None, fmt: Format | None, band: Band
    ) -> None:
        self.board, self.key, self.band, self._shelf = board, key, band, Shelf(fmt)
        shape = (fmt.channels, fmt.frame_bytes, fmt.sample_rate) if fmt else (0, 0, 0)
        digest = fmt.preset.digest if fmt else bytes(8)
        self.name = name or ""
        """As the others see it: the host adds a number to one that is taken."""
        self.refused_version: int | None = None
        self._hurried = board.now()
        identity = secrets.token_bytes(IDENTITY_BYTES)
        self.card = Card(identity, 0, band.listens, False, *shape, digest, 0, 0, name or "")

    @property
    def is_connected(self) -> bool:
        raise NotImplementedError

    def tick(self) -> float:
        """Deal with what has come, and return the seconds until the next call."""
        now, (greetings, letters) = self.board.now(), self.board.letters()
        self._tick(now, greetings, letters)
        if greetings or not self.is_connected:
            self._hurried = now
        return HURRY if now < self._hurried + LOST_AFTER else REPORTING

    def _tick(self, now: float, greetings: list[Letter], letters: list[Letter]) -> None:
        raise NotImplementedError

    def leave(self) -> None:
        """Tell the others, so that they need not wait to find out."""
        raise NotImplementedError

    def _drop_former(self, line: Line) -> None:
        if line.former:
            self.board.disconnect(line.former)
        line.former = None

    def _close(self, line: Line) -> None:
        self._drop_former(line)
        self.board.disconnect(line.connection)

    def _tell(self, line: Line, message: Message) -> None:
        self.board.tell(line.connection, messages.pack(message))

    def _read(self, line: Line, data: bytes, arrived: float) -> Message | None:
        """Deal with what both kinds of end treat alike, and return the message."""
        match message := messages.unpack(data):
            case State():
                line.take(message, arrived)
            case Ask():
                self._hurried = arrived
                for piece in self._shelf.answer(message):
                    self._tell(line, piece)
            case Piece():
                self._shelf.add(message)
                line.asked = -REPORTING  # there is no need to wait before asking for more
        return message

    def _fetch(self, line: Line, cards: Sequence[Card], now: float) -> None:
        """Ask for those of the cards' presets that this end lacks."""
        if now > line.asked + REPORTING:
            for digest in {card.digest for card in cards if card.channels}:
                if ask := self._shelf.request(digest):
                    line.asked = self._hurried = now
                    self._tell(line, ask)
