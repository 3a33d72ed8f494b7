"""The time that callbacks take, set against the period that they must fit in."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from rtvq.codec.encode.effort import Effort
from rtvq.codec.format import Format
from rtvq.stream.drivers.files import drive
from rtvq.stream.loop import Loop
from rtvq.stream.plan import Plan, Sending
from rtvq.stream.stages.guard import MONITORING
from rtvq.stream.stages.timing import bin_edges

SAFE_LOAD = 0.5  # of the period, at the 99.9th percentile; the driver needs the rest


@dataclass(frozen=True)
class Timing:
    """Times are in microseconds. A percentile is the top of its bin, so at most 3.2% high."""

    period: int  # samples
    callbacks: int
    deadline_us: float
    median_us: float
    p99_us: float
    p999_us: float
    worst_us: float
    histogram: list[tuple[float, float, int]]  # from, to and count, for each bin in use

    @property
    def is_safe(self) -> bool:
        return self.p999_us < SAFE_LOAD * self.deadline_us


def read_timing(loop: Loop) -> Timing:
    """All the callbacks so far, of a loop that has a clock."""
    counts, edges = loop.state.timing.histogram.copy(), 1e6 * bin_edges()
    running, worst = np.cumsum(counts), 1e6 * float(loop.state.timing.worst)
    tops = edges[1 + np.searchsorted(running, running[-1] * np.array([0.5, 0.99, 0.999]))]
    median, p99, p999 = np.minimum(tops, worst).tolist()
    period = loop.period
    bins = [(float(edges[at]), float(edges[at + 1]), int(counts[at])) for at in counts.nonzero()[0]]
    deadline = 1e6 * period / loop.sample_rate
    return Timing(period, int(running[-1]), deadline, median, p99, p999, worst, bins)


def time_loop(fmt: Format, effort: Effort, pcm: NDArray[np.float32], block: int) -> Timing:
    """Run `pcm` through all that a live stream does, with one callback straight after another."""
    # Unlike an audio thread it never sleeps, so it is preempted: only its own time counts.
    outputs = tuple(range(max(fmt.channels, 2)))
    sending = Sending(fmt, effort)
    loop = Loop(Plan(fmt.sample_rate, outputs, sending, protection=MONITORING, clock="processor"))
    drive(loop, pcm[: len(pcm) // block * block], block)
    return read_timing(loop)
