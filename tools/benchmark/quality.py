"""Send each clip through each codec, whole, with loss and joined late, and score the result."""

import zlib
from collections.abc import Collection, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import product
from multiprocessing import get_context

import numpy as np

from . import measures
from .clips import SAMPLE_RATE, Clip, Pcm, round_to_16_bits
from .codec import Flags, Packets
from .entries import Entry
from .results import Score

LOSS_PROBABILITY = 0.01
JOIN_POINTS = (0.2, 0.45, 0.7)  # fractions of the clip
JOIN_SETTLING = SAMPLE_RATE // 4
JOIN_WINDOW = SAMPLE_RATE // 2  # short, so that seconds of agreement cannot hide a slow start
WHOLE_MEASURES = {"distance": measures.distance, "visqol": measures.visqol, "snr": measures.snr}
QUALITY_MEASURES = (*WHOLE_MEASURES, "loss", "join")


class Transmission:
    """A clip encoded once, to be received in several ways."""

    def __init__(self, entry: Entry, clip: Clip, lossy: bool = False) -> None:
        self.entry, self.clip = entry, clip
        with entry.open(clip.channels) as coder:
            if lossy:
                coder.expect_loss()
            self.packets: Packets = coder.encode(coder.pad(clip.pcm))

    def receive(self, lost: Flags | None = None, first_packet: int = 0) -> Pcm:
        """What a new decoder plays, aligned with the clip from `first_packet` on."""
        packets = self.packets[first_packet:]
        samples = len(self.clip.pcm) - first_packet * self.entry.codec.packet_samples
        with self.entry.open(self.clip.channels) as coder:
            decoded = coder.decode(packets, np.zeros(len(packets), bool) if lost is None else lost)
            return round_to_16_bits(coder.align(decoded, samples))

    def random_loss(self) -> Flags:
        """Drops that depend only on the clip's name, and so are the same in every run."""
        generator = np.random.default_rng(zlib.crc32(self.clip.name.encode()))
        return generator.random(len(self.packets)) < LOSS_PROBABILITY

    def join_agreement(self, whole: Pcm, point: float) -> float:
        """In dB, how well a decoder that starts at `point` matches `whole` once it has settled."""
        first_packet = int(point * len(self.packets))
        window = slice(JOIN_SETTLING, JOIN_SETTLING + JOIN_WINDOW)
        expected = whole[first_packet * self.entry.codec.packet_samples :]
        return measures.snr(expected[window], self.receive(first_packet=first_packet)[window])


def _score(wanted: Collection[str], case: tuple[Entry, Clip]) -> Score:
    entry, clip = case
    sent = Transmission(entry, clip)
    whole = sent.receive()
    values = {name: f(clip.pcm, whole) for name, f in WHOLE_MEASURES.items() if name in wanted}
    if entry.codec.conceals:
        if "loss" in wanted:
            robust = Transmission(entry, clip, lossy=True)
            values["loss"] = measures.distance(clip.pcm, robust.receive(robust.random_loss()))
        points = [p for p in JOIN_POINTS if (1 - p) * len(whole) >= JOIN_SETTLING + JOIN_WINDOW]
        if "join" in wanted and points:
            values["join"] = min(sent.join_agreement(whole, point) for point in points)
    return Score(entry, clip.name, values)


def measure_quality(
    entries: Sequence[Entry], clips: Sequence[Clip], wanted: Collection[str], jobs: int
) -> Iterator[Score]:
    """One score for each entry and clip, worked out by `jobs` processes."""
    score, cases = partial(_score, wanted), product(entries, clips)
    if jobs == 1:
        yield from map(score, cases)
    else:
        with ProcessPoolExecutor(jobs, get_context("spawn")) as pool:
            yield from pool.map(score, cases)
