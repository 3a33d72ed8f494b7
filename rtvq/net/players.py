"""The other players, as this end hears them."""

import collections
import contextlib
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from rtvq.codec.format import Format
from rtvq.errors import RtvqError
from rtvq.native.ring import Ring
from rtvq.net.limits import MOST_COPIES, MOST_PLAYERS, PAIRED
from rtvq.net.messages import Card
from rtvq.net.presets import Shelf
from rtvq.stream.loop import Loop
from rtvq.stream.remote import Remote
from rtvq.stream.sources import Controls
from rtvq.stream.stages.mixer import GLIDE

VACANCIES = 2 * MOST_PLAYERS  # one who has left fades out, while another may come
MEMORY = 16  # seconds of losses that decide the copies
LONE_LOSS, BURST_LOSS = 0.0002, 0.002  # the shares of frames that are worth one copy, and two
_REMEMBERED = 256  # players whose controls are kept for when they come back


@dataclass(frozen=True)
class Figures:
    """How a player is heard now. The counts are of packets, since the player's program started."""

    name: str
    level_db: float
    network_ms: float  # half of the round trips on the way
    buffer_ms: float  # from a frame's usual arrival to the output
    delay_ms: float  # those two: from the player's input port to this end's output port
    devices_ms: float  # the player's input and this end's output, by their drivers' accounts
    lost: int
    late: int  # came after their turn
    repaired: int  # lost or late, but played from a copy
    concealed_ms: float
    drift_ppm: float  # how much faster the player's clock runs


class Player(Controls):
    """It is the same object when its program comes back, or another under the same name."""

    def __init__(self, card: Card) -> None:
        super().__init__()
        self.name, self._card = card.name, card
        self._source: Remote | None = None
        self._network = self._output_latency = 0.0
        self._losses: collections.deque[tuple[int, ...]] = collections.deque(maxlen=MEMORY)
        """Frames received, lost singly and lost in bursts: the totals at each recent second."""

    @property
    def format(self) -> Format | None:
        """None for one who only listens, or whose sound this end does not play."""
        return source.format if (source := self._source) else None

    def figures(self) -> Figures:
        network = 1000 * self._network
        devices = 1000 * (self._card.input_latency + self._output_latency)
        if (source := self._source) is None:
            return Figures(self.name, -math.inf, network, 0, network, devices, 0, 0, 0, 0, 0)
        peer, counts = source.peer, source.peer.counts
        buffer = max(1000 * float(peer.delay / peer.jitter.rate), 0)
        lost, late, repaired = (round(float(counts[n])) for n in ("lost", "late", "repaired"))
        return Figures(
            self.name,
            source.level_db,
            network,
            buffer,
            network + buffer,
            devices,
            lost,
            late,
            repaired,
            1000 * int(counts.concealed) * source.format.frame_samples / source.format.sample_rate,
            -1e6 * float(peer.jitter.drift),
        )

    def _apply(self) -> None:
        with self._changing:
            if source := self._source:
                source.gain_db, source.pan, source.muted = self.gain_db, self.pan, self.muted

    def _mode_wanted(self) -> int:
        if self._source is None or len(self._losses) < 2:
            return 0
        frames, singly, in_bursts = (
            new - old for old, new in zip(self._losses[0], self._losses[-1], strict=True)
        )
        if in_bursts > BURST_LOSS * frames:
            return PAIRED if self._source.waits_long else MOST_COPIES
        return int(singly + in_bursts > LONE_LOSS * frames)


class Band:
    """Keeps a loop's sources in step with the roster. With no loop it only lists the players.

    `on_source` hears of each new source before it plays.
    """

    def __init__(
        self,
        loop: Loop | None,
        wait: float | None = None,
        on_source: Callable[[Player, Remote], None] | None = None,
    ) -> None:
        self.players: dict[str, Player] = {}
        """It is replaced, never altered, so any thread may read it."""
        self.output_latency = 0.0
        self._loop, self._wait, self._on_source = loop, wait, on_source
        self._known: dict[bytes, Player] = {}  # by identity, the latest heard last
        self._seats: dict[tuple[object, ...], tuple[int, Remote]] = {}  # by `Card.stream`
        self._fading: list[tuple[float, int]] = []  # when each seat may be emptied, and which
        self._counted = 0.0

    @property
    def listens(self) -> bool:
        return self._loop is not None

    def update(
        self, cards: Sequence[Card], shelf: Shelf, round_trip: float, now: float
    ) -> dict[int, tuple[Ring, int]]:
        """Returns the routes for `Switchboard.route`. `round_trip` is this end's, to the host."""
        self._unseat({card.stream for card in cards}, now)
        is_new_second, players, routes = now >= self._counted + 1, {}, {}
        self._counted = now if is_new_second else self._counted
        for card in cards:
            player = players[card.name] = self._recognise(card, cards)
            self._known[card.identity], player._card, player.name = player, card, card.name
            player._network = (card.round_trip + round_trip) / 2
            player._output_latency = self.output_latency
            source = self._source_for(card, player, shelf)
            if source is not player._source:
                player._source = source
                player._losses.clear()
                player._apply()
            if source:
                routes[card.tag] = source.arrivals, card.frame_bytes
                counts = source.peer.counts
                if is_new_second:
                    player._losses.append(
                        tuple(int(counts[n]) for n in ("received", "lost_singly", "lost_in_bursts"))
                    )
        for gone in set(self.players.values()) - set(players.values()):
            gone._source = None  # only its controls are worth their memory
        self.players = players
        while len(self._known) > _REMEMBERED:
            del self._known[next(iter(self._known))]
        return routes

    def wishes(self) -> dict[int, int]:
        heard = (player for player in self.players.values() if player._source)
        return {player._card.tag: player._mode_wanted() for player in heard}

    def _recognise(self, card: Card, present: Sequence[Card]) -> Player:
        """A new program under an old name may be someone louder, so it inherits no boost."""
        if card.identity in self._known:
            return self._known.pop(card.identity)
        for identity, player in reversed(self._known.items()):
            if player.name == card.name and all(identity != each.identity for each in present):
                player.gain_db = min(player.gain_db, 0)
                return self._known.pop(identity)
        return Player(card)

    def _source_for(self, card: Card, player: Player, shelf: Shelf) -> Remote | None:
        if card.stream in self._seats:
            return self._seats[card.stream][1]
        taken = {seat for seat, _ in self._seats.values()} | {seat for _, seat in self._fading}
        if self._loop is None or not card.channels or len(taken) == VACANCIES:
            return None
        fmt = None
        with contextlib.suppress(RtvqError):  # the host should have refused it
            fmt = shelf.format_of(card)
        if fmt is None:
            return None
        source = Remote(fmt, self._loop.sample_rate, self._loop.plan.outputs, self._wait)
        source.gain_db, source.pan, source.muted = player.gain_db, player.pan, player.muted
        if self._on_source:
            self._on_source(player, source)
        seat = min(set(range(VACANCIES)) - taken)
        self._seats[card.stream] = seat, source
        self._loop.seat(seat, source)
        return source

    def _unseat(self, staying: set[tuple[object, ...]], now: float) -> None:
        for stream in self._seats.keys() - staying:
            seat, source = self._seats.pop(stream)
            source.muted = True
            self._fading.append((now + 10 * GLIDE, seat))
        while self._loop and self._fading and self._fading[0][0] < now:
            self._loop.seat(self._fading.pop(0)[1], None)
