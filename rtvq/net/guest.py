"""An end that connects to a host, and connects again whenever that has gone quiet."""

import secrets

from rtvq.codec.format import Format
from rtvq.errors import RtvqError
from rtvq.net import keys
from rtvq.net.connection import Connection
from rtvq.net.keys import Greeting, Step
from rtvq.net.limits import MOST_PLAYERS, VERSION
from rtvq.net.member import GONE_AFTER, LOST_AFTER, REPORT_DUE, REPORTING, Line, Member
from rtvq.net.messages import Bye, Card, State
from rtvq.net.players import Band
from rtvq.net.switchboard import Letter, Switchboard

_REPEAT = 0.1  # seconds between two copies of a greeting


class Guest(Member):
    """`tick` raises `RtvqError` if the host refuses. `echoes` asks for only its own audio back."""

    def __init__(
        self,
        board: Switchboard,
        key: bytes,
        name: str,
        fmt: Format | None,
        band: Band,
        address: bytes,
        echoes: bool = False,
    ) -> None:
        super().__init__(board, key, name, fmt, band)
        self.card, self._address = self.card._replace(echoes=echoes), address
        self._line: Line | None = None
        self._greeting: Greeting | None = None  # the one to repeat, during a handshake
        self._greeted = self._began = self._updated = -LOST_AFTER
        self._cards: tuple[Card, ...] = ()

    @property
    def is_connected(self) -> bool:
        identities = [card.identity for card in self._cards]
        return (
            self._greeting is None and self._line is not None and self.card.identity in identities
        )

    @property
    def round_trip(self) -> float:
        return line.round_trip if (line := self._line) else 0.0

    def _tick(self, now: float, greetings: list[Letter], letters: list[Letter]) -> None:
        for letter in letters:
            if self._line and letter.number == self._line.connection.number:
                self._hear(self._line, letter.data, letter.time)
        for letter in greetings:
            self._take_reply(keys.open_greeting(letter.data, self.key), now)
        self._shake_hands(now)
        if (line := self._line) and line.silence(now) > GONE_AFTER:
            self._hang_up()
        if now >= self._updated + REPORT_DUE:
            self._update(now)
        if (line := self._line) and line.state:
            self._fetch(line, self._cards if self.band.listens else (), now)
            if now >= line.reported + REPORT_DUE:
                self._tell(line, line.report(self.board.now(), [self.card], self.band.wishes()))

    def leave(self) -> None:
        if self._line:
            self._tell(self._line, Bye.LEAVING)
            self._hang_up()

    def _hear(self, line: Line, data: bytes, arrived: float) -> None:
        is_first = line.state is None
        match self._read(line, data, arrived):
            case State() if line.state:
                if is_first:
                    self._greeting, self._updated = None, -REPORTING
                    line.connection.state.listens = True
                    self._drop_former(line)
                if line.state.cards:  # until this end has been let in, it is told of nobody
                    self._cards, self._updated = line.state.cards[:MOST_PLAYERS], -REPORTING
            case Bye.BAD_FORMAT:
                raise RtvqError("the host refused this end's format")
            case Bye.LEAVING:
                self._hang_up()

    def _take_reply(self, reply: Greeting | None, now: float) -> None:
        ours = self._greeting
        if not (reply and ours and reply.guest_nonce == ours.guest_nonce):
            return
        if reply.step == Step.OTHER_VERSION:
            raise RtvqError(
                f"the host speaks version {reply.version} of the link's protocol, and this rtvq "
                f"speaks {VERSION}; upgrade the older one"
            )
        if reply.step == Step.FULL:
            raise RtvqError(f"the host is full: it takes {MOST_PLAYERS} players")
        if reply.step == Step.WELCOME and ours.step == Step.HELLO:
            self._greeting = ours._replace(step=Step.JOIN, host_nonce=reply.host_nonce)
            self._greeted, self._began = -_REPEAT, now
            former = None  # the last that answered; it carries the sound until the new one does
            if self._line and self._line.state:
                former = self._line.connection
            elif self._line:
                former = self._line.former
                self.board.disconnect(self._line.connection)
            number, to_host, to_guest = keys.derive(self.key, reply)
            self._line = Line(Connection(number, to_host, to_guest, self._address, now), former)
            self.board.connect(self._line.connection)

    def _shake_hands(self, now: float) -> None:
        """Begin a handshake when the line is lost, and repeat its greeting until it is done.

        It goes on even if the old connection answers again, as that may have lost its count of
        packets.
        """
        is_lost = self._line is None or self._line.silence(now) > LOST_AFTER
        is_stuck = (
            self._greeting and self._greeting.step == Step.JOIN and now > self._began + LOST_AFTER
        )
        if (is_lost and self._greeting is None) or is_stuck:
            nonce = secrets.token_bytes(keys.NONCE_BYTES)
            self._greeting = Greeting(Step.HELLO, nonce, bytes(len(nonce)), self.card.identity)
        if self._greeting and now >= self._greeted + _REPEAT:
            self._greeted = now
            self.board.greet(self._greeting.seal(self.key), self._address)

    def _hang_up(self) -> None:
        if self._line:
            self._close(self._line)
        self._line, self._cards, self._updated = None, (), -REPORTING

    def _update(self, now: float) -> None:
        self._updated, line = now, self._line
        # A host that has started again gives the same tags to others. It sends no sound until it
        # has this end's card, which is told only after this.
        is_current = line and (line.state is None or line.state.cards)
        own = [card for card in self._cards if card.identity == self.card.identity]
        heard = own if self.card.echoes else [card for card in self._cards if card not in own]
        routes = self.band.update(heard, self._shelf, self.round_trip, now)
        self.board.route(routes if is_current else {})
        self._shelf.keep([card.digest for card in self._cards])
        if own and line and line.state:
            self.name = own[0].name
            self.card = self.card._replace(name=self.name)  # for a host that starts again
            self.board.send_as(0, line.state.wishes.get(own[0].tag, 0))
