"""What the ends tell each other on the control lane. Any of it may be lost, so all is repeated."""

import enum
import struct
from typing import NamedTuple, TypeAlias

from rtvq.codec.format import Format
from rtvq.errors import RtvqError
from rtvq.net.limits import MOST_FRAME_BYTES, MOST_NAME_BYTES

PIECE_BYTES = 1024
MOST_PIECES = 128
_TICK = 1e-4  # seconds: the unit of a card's times

_STATE = struct.Struct("!cddfB")
_CARD = struct.Struct(f"!8sB??BHI8sHH{MOST_NAME_BYTES}s")
_PIECE = struct.Struct("!c8sBB")


class Card(NamedTuple):
    """One player, as the others know it."""

    identity: bytes  # random, and new each time that a program starts
    tag: int  # given by the host
    listens: bool
    echoes: bool
    channels: int  # 0 for one that only listens
    frame_bytes: int
    sample_rate: int
    digest: bytes  # of the preset
    input_latency: float  # seconds, by its driver's account
    round_trip: float  # seconds to the host and back
    name: str

    @property
    def stream(self) -> tuple[object, ...]:
        """All that must stay as it is for frames to be understood."""
        return self.identity, self.channels, self.frame_bytes, self.sample_rate, self.digest


class State(NamedTuple):
    """Sent four times a second, each way."""

    sent: float  # by the sender's clock
    echoed: float  # `sent` of the latest one that it has had, or 0
    held: float  # seconds since that came
    cards: tuple[Card, ...]  # a guest's own; or from the host, everyone's
    wishes: dict[int, int]  # the mode that it wants from each tag


class Ask(NamedTuple):
    digest: bytes
    first: int  # piece


class Piece(NamedTuple):
    digest: bytes
    place: int
    pieces: int
    data: bytes


class Bye(enum.IntEnum):
    LEAVING, BAD_FORMAT = range(2)


Message: TypeAlias = State | Ask | Piece | Bye


def check_name(name: str) -> str:
    """It names a JACK client too, which cannot have a colon."""
    if not isinstance(name, str) or name != clean_name(name) or ":" in name:
        raise RtvqError(
            f"a player's name must be 1 to {MOST_NAME_BYTES} bytes of plain text with no colon, "
            f"not {name!r}"
        )
    return name


def clean_name(name: str) -> str:
    """Names come from others, and go to a terminal."""
    printable = "".join(letter for letter in name if letter.isprintable()).strip()
    return printable.encode()[:MOST_NAME_BYTES].decode(errors="ignore") or "player"


def check_format(fmt: Format) -> Format:
    if fmt.frame_bytes > MOST_FRAME_BYTES:
        raise RtvqError(
            f"a frame of {fmt.frame_bytes} bytes does not fit in a packet, which takes "
            f"{MOST_FRAME_BYTES}; use fewer channels or a lower bit rate"
        )
    return fmt


def pack(message: Message) -> bytes:
    match message:
        case State(sent, echoed, held, cards, wishes):
            data = _STATE.pack(b"S", sent, echoed, held, len(cards))
            for card in cards:
                times = (min(max(round(time / _TICK), 0), 0xFFFF) for time in card[8:10])
                data += _CARD.pack(*card[:8], *times, card.name.encode())
            return data + bytes(byte for wish in wishes.items() for byte in wish)
        case Ask(digest, first):
            return _PIECE.pack(b"A", digest, first, 0)
        case Piece(digest, place, pieces, data):
            return _PIECE.pack(b"P", digest, place, pieces) + data
        case Bye():
            return b"B" + bytes([message])


def unpack(data: bytes) -> Message | None:
    """None for anything malformed, or of a kind that is not known."""
    try:
        match data[:1]:
            case b"S":
                _, sent, echoed, held, count = _STATE.unpack_from(data)
                end = _STATE.size + count * _CARD.size
                cards = tuple(map(_card, _CARD.iter_unpack(data[_STATE.size : end])))
                wishes = dict(struct.iter_unpack("BB", data[end:]))
                return State(sent, echoed, held, cards, wishes) if len(cards) == count else None
            case b"A":
                return Ask(*_PIECE.unpack(data)[1:3])
            case b"P":
                _, digest, place, pieces = _PIECE.unpack_from(data)
                fits = place < pieces <= MOST_PIECES
                return Piece(digest, place, pieces, data[_PIECE.size :]) if fits else None
            case b"B":
                return Bye(data[1])
    except (struct.error, IndexError, ValueError):
        pass
    return None


def _card(fields: tuple[object, ...]) -> Card:
    card = Card(*fields)  # type: ignore[arg-type]
    name = bytes(card[-1]).decode(errors="ignore")  # type: ignore[arg-type]
    return card._replace(
        input_latency=card.input_latency * _TICK,
        round_trip=card.round_trip * _TICK,
        name=clean_name(name),
    )
