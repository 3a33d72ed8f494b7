"""Finding the probe, and timing callbacks."""

import ctypes
import time
import types

import numpy as np
import pytest
from matplotlib.figure import Figure

import rtvq
from rtvq.cli import latency_plot
from rtvq.measure import latency
from rtvq.measure.deadlines import Timing, read_timing, time_loop
from rtvq.measure.round_trip import BURST, LEVEL, find
from rtvq.stream.statistics import read_statistics
from tests.stream.loops import make_loop

RANDOM = np.random.default_rng(1)
PROBE = RANDOM.uniform(-LEVEL, LEVEL, BURST).astype(np.float32)
LENGTH = 56_000


def test_a_faint_inverted_probe_is_found_through_noise_and_an_echo():
    heard = RANDOM.normal(0.1, 1e-3, (LENGTH, 2))
    heard[1234 : 1234 + BURST, 1] -= 0.01 * PROBE
    heard[1900 : 1900 + BURST, 1] += 0.004 * PROBE
    assert find(PROBE, heard) == 1234


@pytest.mark.parametrize(
    "heard",
    [
        np.zeros(LENGTH),
        np.full(LENGTH, np.nan),
        RANDOM.normal(0, 0.1, LENGTH),
        np.sin(np.arange(LENGTH) / 150),
        np.eye(1, LENGTH, 20_000)[0],
    ],
    ids=["silence", "NaN", "noise", "hum", "click"],
)
def test_nothing_else_passes_for_the_probe(heard):
    assert find(PROBE, heard[:, None]) is None


def test_every_callback_is_timed(music):
    timing = time_loop(rtvq.Format(48_000, 2), "default", music(6410), 64)
    assert (timing.period, timing.callbacks) == (64, 100)
    assert timing.deadline_us == pytest.approx(1333.3, abs=0.1)
    assert 0 < timing.median_us <= timing.p99_us <= timing.p999_us <= timing.worst_us
    low, high, _ = timing.histogram[-1]
    assert 0.999 * low <= timing.worst_us <= 1.001 * high


def test_the_drivers_flags_and_a_gap_between_callbacks_are_counted():
    loop = make_loop(rtvq.Format(), clock="real")
    address, size = ctypes.c_void_p, ctypes.c_ulong
    call = ctypes.CFUNCTYPE(ctypes.c_int, address, address, size, address, size, address)
    for flags in (0, 0b0110, 0b10000, 0b0001):  # none, both ways at once, priming, input
        assert call(loop.callback)(None, None, 64, None, flags, loop.address) == 0
        time.sleep(0.01)
    assert (read_statistics(loop).dropouts, read_statistics(loop).late_callbacks) == (2, 3)
    assert read_timing(loop).callbacks == 4


@pytest.mark.parametrize("dropouts", [0, 75])
def test_the_plot_gives_the_texts_verdict(dropouts):
    timing = Timing(64, 9, 1_333, 10, 20, 30, 40, [(9, 11, 9)])
    trip = types.SimpleNamespace(median=128)
    device = latency.DeviceReport("in", "out", "JACK", trip, trip, 128, dropouts, 0, timing)
    report = latency.Report(48_000, 2, 288e3, "fast", 64, device, [latency.Trial("", 0, timing)])
    latency_plot.draw(figure := Figure(), report)
    verdict = " ".join(figure.get_supxlabel().split())
    assert verdict.startswith(f"{dropouts} dropouts") and verdict.endswith(report.advice)
    assert ("not safe" in verdict) == bool(dropouts)
