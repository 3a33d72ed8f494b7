"""The end with the open port. It lets guests in, tells each of the others, and passes audio on."""

import hmac
import itertools
import secrets

from rtvq.codec.format import Format
from rtvq.errors import RtvqError
from rtvq.net import keys
from rtvq.net.board import TAGS
from rtvq.net.connection import Connection
from rtvq.net.keys import Greeting, Step
from rtvq.net.limits import MOST_COPIES, MOST_NAME_BYTES, MOST_PLAYERS, PAIRED, VERSION
from rtvq.net.member import GONE_AFTER, LOST_AFTER, REPORT_DUE, REPORTING, Line, Member
from rtvq.net.messages import Bye, Card
from rtvq.net.players import Band
from rtvq.net.switchboard import Letter, Switchboard

_WELCOME_LASTS = 10  # seconds
_STEM_BYTES = MOST_NAME_BYTES - len(f" {MOST_PLAYERS}")  # of a name that needs a number after it


class _Guest:
    def __init__(self, line: Line) -> None:
        self.line, self.joined = line, float(line.connection.state.heard)
        self.card: Card | None = None
        """With its tag and a name of its own, once its format has been accepted."""


class Host(Member):
    def __init__(
        self, board: Switchboard, key: bytes, name: str | None, fmt: Format | None, band: Band
    ) -> None:
        super().__init__(board, key, name, fmt, band)
        self._secret = secrets.token_bytes(32)
        self._guests: dict[bytes, _Guest] = {}  # by identity
        self._used: dict[bytes, float] = {}  # host nonces, until they are too old anyway
        self._tags = itertools.cycle(range(1, TAGS))
        self.card = self.card._replace(tag=next(self._tags))
        board.send_as(self.card.tag, 0)
        self._has_news, self._updated = False, 0.0

    @property
    def is_connected(self) -> bool:
        return True

    def _tick(self, now: float, greetings: list[Letter], letters: list[Letter]) -> None:
        for letter in greetings:
            self._answer(letter, now)
        by_number = {guest.line.connection.number: who for who, guest in self._guests.items()}
        for letter in letters:
            if guest := self._guests.get(identity := by_number.get(letter.number, b"")):
                message = self._read(guest.line, letter.data, letter.time)
                if isinstance(message, Bye):
                    self._drop(identity)
        for identity, guest in list(self._guests.items()):
            if now > guest.joined + LOST_AFTER:
                self._drop_former(guest.line)
            if guest.line.silence(now) > GONE_AFTER:
                self._drop(identity)
            elif guest.card is None and identity in self._guests:
                self._admit(identity, guest, now)
        if self._has_news or now >= self._updated + REPORT_DUE:
            self._report(now)

    def leave(self) -> None:
        for identity, guest in list(self._guests.items()):
            self._tell(guest.line, Bye.LEAVING)
            self._drop(identity)

    def _nonce(self, greeting: Greeting, address: bytes, second: int) -> bytes:
        """It proves itself when it comes back, so a stranger's greeting leaves no state."""
        time = (second & 0xFFFF_FFFF).to_bytes(4)
        proven = time + greeting.guest_nonce + greeting.identity + address
        return (time + hmac.digest(self._secret, proven, "sha256"))[: keys.NONCE_BYTES]

    def _was_welcomed(self, join: Greeting, address: bytes, now: float) -> bool:
        """Whether its host nonce is one of this host's own, and recent, and unused."""
        nonce, second = join.host_nonce, int.from_bytes(join.host_nonce[:4])
        return (
            hmac.compare_digest(nonce, self._nonce(join, address, second))
            and (int(now) - second) & 0xFFFF_FFFF < _WELCOME_LASTS
            and nonce not in self._used  # or the same keys would count from 0 again
        )

    def _answer(self, letter: Letter, now: float) -> None:
        greeting = keys.open_greeting(letter.data, self.key)
        if greeting is None or greeting.step not in (Step.HELLO, Step.JOIN):
            return
        nonce = greeting.host_nonce
        if greeting.version != VERSION:
            step, self.refused_version = Step.OTHER_VERSION, greeting.version
        elif greeting.step == Step.HELLO:
            step, nonce = Step.WELCOME, self._nonce(greeting, letter.address, int(now))
        elif not self._was_welcomed(greeting, letter.address, now):
            return
        elif self._connect(greeting, letter.address, now):
            return  # the first state is the answer
        else:
            step = Step.FULL
        reply = Greeting(step, greeting.guest_nonce, nonce, greeting.identity)
        self.board.greet(reply.seal(self.key), letter.address)

    def _connect(self, greeting: Greeting, address: bytes, now: float) -> bool:
        """False if there is no room. A guest who has gone quiet gives way to a new one."""
        if greeting.identity not in self._guests:
            silent = max(
                self._guests, key=lambda who: self._guests[who].line.silence(now), default=None
            )
            if silent is not None and len(self._guests) + bool(self.card.name) >= MOST_PLAYERS:
                if self._guests[silent].line.silence(now) < LOST_AFTER:
                    return False
                self._drop(silent)
        self._used = {
            nonce: at for nonce, at in self._used.items() if at > now - 2 * _WELCOME_LASTS
        }
        self._used[greeting.host_nonce] = now
        number, to_host, to_guest = keys.derive(self.key, greeting)
        line = Line(Connection(number, to_guest, to_host, address, now))
        if guest := self._guests.get(greeting.identity):
            self._drop_former(guest.line)
            line.former = guest.line.connection
            line.former.state.listens = False
            guest.line, guest.joined = line, now
            self._open(guest)
        else:
            self._guests[greeting.identity] = _Guest(line)
        self.board.connect(line.connection)
        self._has_news = True
        return True

    def _admit(self, identity: bytes, guest: _Guest, now: float) -> None:
        """Give a guest a tag and a name, once its card and its preset are here."""
        if not (guest.line.state and guest.line.state.cards):
            return
        card = guest.line.state.cards[0]
        try:
            if card.channels and self._shelf.format_of(card) is None:
                self._fetch(guest.line, [card], now)
                return
        except RtvqError:
            self._tell(guest.line, Bye.BAD_FORMAT)
            self._drop(identity)
            return
        for other, earlier in list(self._guests.items()):
            silence = earlier.line.silence(now)
            if earlier.card and earlier.card.name == card.name and silence > now - guest.joined:
                if silence < 2 * REPORTING:
                    return  # until it is clear whether this is the same player, started again
                self._drop(other)
        cards = self._cards(everyone=True)
        tag = next(tag for tag in self._tags if all(tag != other.tag for other in cards))
        stem = card.name.encode()[:_STEM_BYTES].decode(errors="ignore")
        names = itertools.chain([card.name], (f"{stem} {n}" for n in itertools.count(2)))
        name = next(name for name in names if all(name != other.name for other in cards))
        guest.card = card._replace(identity=identity, tag=tag, name=name)
        self._open(guest)
        self._has_news = True

    def _open(self, guest: _Guest) -> None:
        if card := guest.card:
            state = guest.line.connection.state
            state.echoes, state.listens = card.echoes, card.listens and not card.echoes
            state.tag = card.tag

    def _drop(self, identity: bytes) -> None:
        guest, self._has_news = self._guests.pop(identity), True
        self._close(guest.line)

    def _cards(self, everyone: bool = False) -> list[Card]:
        """Those who only measure their own echo are nobody else's business."""
        cards = [self.card] if self.card.name else []
        for guest in self._guests.values():
            if (card := guest.card) and (everyone or not card.echoes):
                cards.append(card._replace(round_trip=guest.line.round_trip))
        return cards

    def _report(self, now: float) -> None:
        self._has_news, self._updated = False, now
        cards, guests = self._cards(), list(self._guests.values())
        others = [card for card in cards if card.identity != self.card.identity]
        self.board.route(self.band.update(others, self._shelf, 0, now))
        states = [guest.line.state for guest in guests if guest.line.state]
        offered = [state.cards[0] for state in states if state.cards]  # also before they are let in
        self._shelf.keep([card.digest for card in cards + offered])
        wishes = [self.band.wishes(), *(state.wishes for state in states)]

        def mode(tag: int) -> int:
            """Pairs would delay a listener who has not asked for them."""
            asked = [wish[tag] for wish in wishes if tag in wish] or [0]
            return min(max(asked), PAIRED if min(asked) >= PAIRED else MOST_COPIES)

        self.board.send_as(self.card.tag, mode(self.card.tag))
        for guest in guests:
            card = guest.card
            shown = [card] if card and card.echoes else cards if card else []
            wanted = {card.tag: mode(card.tag)} if card else {}
            self._tell(guest.line, guest.line.report(self.board.now(), shown, wanted))
