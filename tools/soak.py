"""Run the live loop for a long time, against a thread that holds the GIL and collects garbage.

It needs Linux, and a JACK server with a loopback device; docs/latency.md shows how to start one.
"""

import argparse
import gc
import json
import os
import subprocess
import sys
import threading
import time
from pathlib import Path

import rtvq
from rtvq.measure.deadlines import read_timing
from rtvq.measure.tune import synthesise

FORMAT = rtvq.Format(48_000, 2)
TUNE = 4  # seconds


def make_garbage(stop: threading.Event) -> None:
    """Hold the GIL for about half the time, in stretches of many periods."""
    heap = [[number] for number in range(300_000)]
    while not stop.is_set():
        began = time.monotonic()
        heap[0] = [len(heap)]
        gc.collect()
        time.sleep(time.monotonic() - began)


def megabytes() -> float:
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 1e6


def round_trip() -> int:
    """Samples from another process, through this one's running loop, and back."""
    line = "-m rtvq latency --input system --output loopback --seconds 0.01 --json"
    with subprocess.Popen([sys.executable, *line.split()], stdout=subprocess.PIPE) as probe:
        patch = ["jack_connect", "PortAudio:out_0", "PortAudio-01:in_0"]
        while probe.poll() is None and subprocess.run(patch, capture_output=True).returncode:
            time.sleep(0.05)
        return int(json.loads(probe.communicate()[0])["device_round_trip_samples"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=10)
    seconds = 60 * parser.parse_args().minutes
    music = rtvq.Encoder(FORMAT).encode(synthesise(TUNE, FORMAT.sample_rate, FORMAT.channels))
    stop = threading.Event()
    with (
        rtvq.Live(FORMAT, input="loopback", output="system", send=True) as live,
        rtvq.Live(FORMAT, output="loopback", capture=False, receive=True) as player,
    ):
        threading.Thread(target=make_garbage, args=(stop,), daemon=True).start()
        trips, memory, first = [round_trip()], [], live.statistics()
        began = time.monotonic()
        while live.statistics().seconds < first.seconds + seconds:
            player.feed(music)
            live.wait(TUNE)
            live.take()
            memory.append(megabytes())
        last, elapsed, timing = live.statistics(), time.monotonic() - began, read_timing(live._loop)
        player.drain()
        trips.append(round_trip())
        stop.set()
    report = {
        "periods": round((last.seconds - first.seconds) * FORMAT.sample_rate / last.period),
        "seconds of audio, and of real time": (last.seconds - first.seconds, elapsed),
        "dropouts reported": last.dropouts - first.dropouts,
        "late callbacks": last.late_callbacks - first.late_callbacks,
        "callbacks longer than a period": sum(
            count for _, top, count in timing.histogram if top > timing.deadline_us
        ),
        "median, 99.9% and worst, in us": (timing.median_us, timing.p999_us, timing.worst_us),
        "megabytes at the start and the end": (memory[0], memory[-1]),
        "round trip at the start and the end, in samples": trips,
    }
    print(*(f"{name}: {value}" for name, value in report.items()), sep="\n")


if __name__ == "__main__":
    main()
