"""What rtvq aims for, as comparisons within one run. A target that was not measured is left out."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from .codec import Codec
from .entries import DEFAULT_RATE, MAIN_RATE, PEERS, RATE_AGAINST, USUAL_RATES, Entry
from .peers import Lc3plus, Opus, OpusCustom, Sbc
from .results import DISTANCE_FLOOR, Results
from .subject import Rtvq, RtvqFast

Sense = Literal["at most", "at least"]


class Target(NamedTuple):
    description: str
    value: float
    sense: Sense
    bound: float

    @property
    def met(self) -> bool:
        return self.value <= self.bound if self.sense == "at most" else self.value >= self.bound


LABELS = {
    "distance": "Distance",
    "loss": "Distance at 1% loss",
    "visqol": "ViSQOL",
    "encode": "Encoding speed",
    "decode": "Decoding speed",
}


def ratio(
    results: Results, measure: str, own: Entry, rivals: list[Entry], bound: float
) -> Iterator[Target]:
    """rtvq's figure over that of the best of the `rivals`."""
    value = results.overall(own, measure)
    figures = {rival: figure for rival in rivals if (figure := results.overall(rival, measure))}
    if value is None or not figures:
        return
    lower_is_better = measure in ("distance", "loss")
    rival = (min if lower_is_better else max)(figures, key=figures.__getitem__)
    best = " (the best peer)" if len(rivals) > 1 else ""
    yield Target(
        f"{LABELS[measure]}: {own} / {rival}{best}",
        value / figures[rival],
        "at most" if lower_is_better else "at least",
        bound,
    )


def ratio_at(
    results: Results, measure: str, own: type[Codec], peer: type[Codec], kbps: int, bound: float
) -> Iterator[Target]:
    return ratio(results, measure, Entry(own, kbps), [Entry(peer, kbps)], bound)


def _every_peer() -> list[Entry]:
    return [
        Entry(peer, MAIN_RATE if MAIN_RATE in peer.rates else peer.rates[0])
        for peer in PEERS.values()
        if peer is not Sbc  # the fastest encoder by far, but at over ten times the distance
    ]


def _worst_clip(results: Results) -> Iterator[Target]:
    own, rival = Entry(Rtvq, MAIN_RATE), Entry(Opus, MAIN_RATE)
    ours, theirs = results.by_clip(own, "distance"), results.by_clip(rival, "distance")
    if ours and theirs:
        value, clip = max(
            ((ours[clip] + DISTANCE_FLOOR) / (theirs[clip] + DISTANCE_FLOOR), clip) for clip in ours
        )
        yield Target(f"Distance on the worst clip ({clip}): {own} / {rival}", value, "at most", 1.1)


def _late_join(results: Results) -> Iterator[Target]:
    joins = [
        (value, clip, entry.kbps)
        for entry in results.entries
        if entry.codec is Rtvq
        for clip, value in results.by_clip(entry, "join").items()
    ]
    if joins:
        value, clip, kbps = min(joins)
        description = f"Agreement 250 ms after a late join, dB, worst clip ({clip} at {kbps})"
        yield Target(description, value, "at least", 40)


def quality_targets(results: Results) -> Iterator[Target]:
    for kbps, bound in {48: 1.1, 72: 0.65, 96: 0.5, 144: 0.4}.items():
        yield from ratio_at(results, "distance", Rtvq, Opus, kbps, bound)
    for kbps in USUAL_RATES:
        yield from ratio_at(results, "distance", Rtvq, OpusCustom, kbps, 0.5)
    for aptx, kbps in RATE_AGAINST.items():
        yield from ratio(results, "distance", Entry(Rtvq, kbps), [Entry(aptx, aptx.rates[0])], 1)
    yield from ratio_at(results, "visqol", Rtvq, Opus, MAIN_RATE, 1)
    yield from _worst_clip(results)
    yield from ratio(results, "loss", Entry(Rtvq, MAIN_RATE), _every_peer(), 0.55)
    yield from _late_join(results)
    for kbps in MAIN_RATE, DEFAULT_RATE:
        yield from ratio_at(results, "distance", RtvqFast, Lc3plus, kbps, 1)


def speed_targets(results: Results) -> Iterator[Target]:
    for kbps in sorted({entry.kbps for entry in results.entries}):
        bound = 2 if kbps in (MAIN_RATE, DEFAULT_RATE) else 1.5 if kbps >= 192 else 1
        yield from ratio_at(results, "encode", Rtvq, Opus, kbps, bound)
    yield from ratio_at(results, "encode", RtvqFast, Lc3plus, DEFAULT_RATE, 2)
    yield from ratio(results, "encode", Entry(RtvqFast, MAIN_RATE), _every_peer(), 2)
    yield from ratio(results, "decode", Entry(Rtvq, MAIN_RATE), _every_peer(), 2)
