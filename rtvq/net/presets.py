"""The presets that an end has, and those that it is fetching, a piece at a time."""

from collections.abc import Collection, Iterator

from rtvq.codec.format import Format
from rtvq.codec.preset import Preset
from rtvq.errors import RtvqError
from rtvq.net.messages import PIECE_BYTES, Ask, Card, Piece, check_format

_AT_ONCE = 8  # pieces in answer to one request


class Shelf:
    def __init__(self, own: Format | None) -> None:
        presets = [Preset.default(), *([own.preset] if own else [])]
        self._presets: dict[bytes, Preset | None] = {preset.digest: preset for preset in presets}
        """None for one that came, and was not a preset."""
        self._lasting = set(self._presets)
        self._pieces: dict[bytes, dict[int, bytes]] = {}
        self._packed: dict[bytes, bytes] = {}

    def format_of(self, card: Card) -> Format | None:
        """None until its preset has come. It raises `RtvqError` for one that cannot be used."""
        shape = card.sample_rate, card.channels, card.frame_bytes
        if card.digest in self._presets and self._presets[card.digest] is None:
            raise RtvqError("its preset is damaged")
        fmt = check_format(Format.with_frame_bytes(*shape, self._presets.get(card.digest)))
        return fmt if card.digest in self._presets else None

    def request(self, digest: bytes) -> Ask | None:
        if digest in self._presets:
            return None
        have = self._pieces.setdefault(digest, {})
        return Ask(digest, next(place for place in range(len(have) + 1) if place not in have))

    def answer(self, ask: Ask) -> Iterator[Piece]:
        if (preset := self._presets.get(ask.digest)) is None:
            return
        if ask.digest not in self._packed:
            self._packed[ask.digest] = preset.to_bytes()
        data = self._packed[ask.digest]
        pieces = -(-len(data) // PIECE_BYTES)
        for place in range(ask.first, min(ask.first + _AT_ONCE, pieces)):
            yield Piece(ask.digest, place, pieces, data[place * PIECE_BYTES :][:PIECE_BYTES])

    def add(self, piece: Piece) -> None:
        if (have := self._pieces.get(piece.digest)) is None:
            return
        have[piece.place] = piece.data
        if all(place in have for place in range(piece.pieces)):
            del self._pieces[piece.digest]
            try:
                preset = Preset.from_bytes(b"".join(have[place] for place in range(piece.pieces)))
            except RtvqError:
                preset = None
            self._presets[piece.digest] = (
                preset if preset and preset.digest == piece.digest else None
            )

    def keep(self, digests: Collection[bytes]) -> None:
        """Forget those that no player uses."""
        for held in (self._presets, self._pieces, self._packed):
            for digest in held.keys() - self._lasting - set(digests):
                del held[digest]
