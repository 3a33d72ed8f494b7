"""The Python interface, within this process."""

import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import lc3
import numpy as np

from ..clips import FULL_SCALE, SAMPLE_RATE, Pcm
from ..entries import MAIN_RATE, Entry
from ..peers import Lc3plus, Opus
from ..peers.lc3plus import FRAME_MICROSECONDS
from ..results import Results
from ..speed import best_times, measure_speed, time_codec
from ..subject import Rtvq, RtvqBest
from ..targets import Target, speed_targets
from .workload import Workload

RATES = (48, 72, 120, 144, 168, 192, 240, 288)
PACKET_SAMPLES = 128


def every_rate(work: Workload) -> Iterator[Target]:
    entries = [Entry(codec, kbps) for kbps in RATES for codec in (Rtvq, Opus)]
    results = Results(entries, work.clips)
    results.add(measure_speed(entries, work.clips))
    return speed_targets(results)


def best_effort(work: Workload) -> Iterator[Target]:
    entry = Entry(RtvqBest, MAIN_RATE)
    per_channel, _ = best_times({entry: partial(time_codec, entry, work.stereo)})[entry]
    speed = len(work.stereo) / SAMPLE_RATE / (2 * per_channel)
    yield Target(f"Times real time, stereo: {entry}", speed, "at least", 20)


def _split(pcm: Pcm, samples: int) -> list[Pcm]:
    return [pcm[start : start + samples].copy() for start in range(0, len(pcm), samples)]


def _rtvq_round_trip(pcm: Pcm) -> float:
    coder = Rtvq(pcm.shape[1], MAIN_RATE)
    encoder, decoder = coder.encoder, coder.decoder
    packets = _split(pcm, PACKET_SAMPLES)
    start = time.process_time()
    for packet in packets:
        decoder.decode(encoder.encode(packet))
    return time.process_time() - start


def _lc3py_round_trip(pcm: Pcm) -> float:
    """With 16-bit bytes, which spare lc3py the per-sample Python of its float path."""
    setup = FRAME_MICROSECONDS, SAMPLE_RATE, pcm.shape[1]
    encoder, decoder = lc3.Encoder(*setup), lc3.Decoder(*setup)
    size = encoder.get_frame_bytes(MAIN_RATE * 1000 * pcm.shape[1])
    packets = [
        p.astype(np.int16).tobytes() for p in _split(pcm * FULL_SCALE, Lc3plus.packet_samples)
    ]
    start = time.process_time()
    for packet in packets:
        decoder.decode(encoder.encode(packet, size, 16), 16)
    return time.process_time() - start


def small_packets(work: Workload) -> Iterator[Target]:
    for layout, pcm in ("mono", work.stereo[:, :1]), ("stereo", work.stereo):
        own, peer = best_times(
            {trip: partial(trip, pcm) for trip in (_rtvq_round_trip, _lc3py_round_trip)}
        ).values()
        description = f"Round-trip speed, one packet a call, {layout}: rtvq / lc3py"
        yield Target(description, float(peer / own), "at least", 2)


def _two_streams(pcm: Pcm, threads: int) -> float:
    """Wall-clock seconds to encode and decode two streams."""
    coders = [Rtvq(2, MAIN_RATE) for _ in range(2)]
    start = time.perf_counter()
    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(lambda coder: coder.decoder.decode(coder.encoder.encode(pcm)), coders))
    return time.perf_counter() - start


def two_threads(work: Workload) -> Iterator[Target]:
    one, two = best_times({n: partial(_two_streams, work.stereo, n) for n in (1, 2)}).values()
    yield Target("Speed of two streams: two threads / one", float(one / two), "at least", 1.8)
