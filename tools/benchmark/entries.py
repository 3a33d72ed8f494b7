"""The codecs and rates that take part in a run."""

from collections.abc import Sequence
from contextlib import closing
from typing import NamedTuple

from .codec import Codec
from .peers import Aptx, AptxHd, Lc3plus, Opus, OpusCustom, Sbc
from .subject import Rtvq, RtvqBest, RtvqFast

EFFORTS = {codec.effort: codec for codec in (RtvqFast, Rtvq, RtvqBest)}
PEERS: dict[str, type[Codec]] = {
    "opus": Opus,
    "opus-custom": OpusCustom,
    "lc3plus": Lc3plus,
    "sbc": Sbc,
    "aptx": Aptx,
    "aptx-hd": AptxHd,
}
USUAL_RATES = (72, 96, 144)
MAIN_RATE, DEFAULT_RATE = 96, 144
RATE_AGAINST = {Aptx: 144, AptxHd: 240}
"""The rate at which rtvq is set against each fixed-rate peer."""


class Entry(NamedTuple):
    """A codec at a rate in kbit/s per channel: one row of the table."""

    codec: type[Codec]
    kbps: int

    def __str__(self) -> str:
        return f"{self.codec.name} at {self.kbps}"

    def open(self, channels: int) -> closing[Codec]:
        return closing(self.codec(channels, self.kbps))


def choose_entries(
    codecs: Sequence[str], efforts: Sequence[str], rates: Sequence[int] | None
) -> list[Entry]:
    """Each codec at those of `rates` that it supports, or at its only rate.

    Without `rates`, the run has every rate that a target names.
    """
    entries = []
    if "rtvq" in codecs:
        own_rates = rates or sorted({*USUAL_RATES, *RATE_AGAINST.values()})
        entries += [Entry(EFFORTS[effort], kbps) for effort in efforts for kbps in own_rates]
    for peer in (PEERS[name] for name in codecs if name in PEERS):
        wanted = peer.rates if len(peer.rates) == 1 else rates or USUAL_RATES
        entries += [Entry(peer, kbps) for kbps in wanted if kbps in peer.rates]
    return entries
