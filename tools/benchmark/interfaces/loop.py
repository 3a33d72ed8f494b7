"""The live loop: its filters beside pedalboard's, and its load with many sources."""

import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import pedalboard

import rtvq
from rtvq.measure.deadlines import read_timing
from rtvq.stream.drivers.files import drive
from rtvq.stream.loop import Loop
from rtvq.stream.plan import Plan, Sending
from rtvq.stream.stages.guard import MONITORING

from ..clips import SAMPLE_RATE, Pcm
from ..speed import best_times
from ..targets import Target
from .workload import Workload

PERIOD = 64
NEAREST: dict[str, Callable[[], Any]] = {
    "gain:6": partial(pedalboard.Gain, 6),
    "highpass:80": partial(pedalboard.HighpassFilter, 80),  # first order, and so cheaper
    "lowpass:8000": partial(pedalboard.LowpassFilter, 8_000),
    "peak:1000,6,1": partial(pedalboard.PeakFilter, 1_000, 6, 1),
    "lowshelf:200,6": partial(pedalboard.LowShelfFilter, 200, 6),
    "highshelf:6000,6": partial(pedalboard.HighShelfFilter, 6_000, 6),
    "gate:-50": partial(pedalboard.NoiseGate, -50),
    "compressor:-30,4": partial(pedalboard.Compressor, -30, 4, 5, 100),
}


def _time_ours(text: str, blocks: list[Pcm]) -> float:
    chain = rtvq.filters.Chain(text, SAMPLE_RATE, blocks[0].shape[1])
    start = time.process_time()
    for block in blocks:
        chain(block)
    return time.process_time() - start


def _time_theirs(text: str, blocks: list[Pcm]) -> float:
    """It gets a row for each channel, which is its quickest input."""
    process, rows = NEAREST[text]().process, [block.T.copy() for block in blocks]
    process(np.zeros((len(rows[0]), PERIOD), np.float32), SAMPLE_RATE)
    start = time.process_time()
    for block in rows:
        process(block, SAMPLE_RATE, 8_192, False)
    return time.process_time() - start


def filters(work: Workload) -> Iterator[Target]:
    """The worse of mono and stereo."""
    stereo = np.concatenate(list(work.blocks(18 * work.minutes)))
    sounds = stereo, stereo[:, :1].copy()
    cuts = {
        f"{PERIOD} samples a call": [
            list(x[:320_000].reshape(-1, PERIOD, x.shape[1])) for x in sounds
        ],
        f"{len(stereo) / SAMPLE_RATE:g} s at once": [[x] for x in sounds],
    }
    for text in NEAREST:
        for name, cases in cuts.items():
            ratios = []
            for blocks in cases:
                times = best_times(
                    {f: partial(f, text, blocks) for f in (_time_ours, _time_theirs)}
                )
                ratios.append(float(times[_time_theirs] / times[_time_ours]))
            yield Target(f"Speed of {text}, {name}: rtvq / pedalboard", min(ratios), "at least", 2)


def eight_sources(work: Workload) -> Iterator[Target]:
    """Beside your own stereo voice, which is encoded and heard too."""
    fmt, pcm = rtvq.Format(SAMPLE_RATE, 2), next(work.blocks(30))
    pcm = pcm[: len(pcm) // PERIOD * PERIOD]
    for rate in (SAMPLE_RATE, 44_100):
        theirs = rtvq.Format(rate, 2)
        feeds, sending = (theirs,) * 8, Sending(fmt)
        loop = Loop(
            Plan(SAMPLE_RATE, (0, 1), sending, feeds, protection=MONITORING, clock="processor")
        )
        for number, source in enumerate(loop.feeds):
            source.feed(rtvq.Encoder(theirs).encode(np.roll(pcm, 50_000 * number, axis=0)))
            source.inbox.end()
            source.pan = number / 4 - 0.9
        drive(loop, pcm, PERIOD)
        timing = read_timing(loop)
        description = (
            f"Eight stereo sources at {rate} Hz: 99.9th percentile ({timing.p999_us:.0f} us)"
        )
        yield Target(
            f"{description} / the period", timing.p999_us / timing.deadline_us, "at most", 0.15
        )
