"""The `rtvq` commands as whole processes. Times are processor time unless they say otherwise."""

import io
import os
import subprocess
import sys
import tempfile
import time
import zipfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import soundfile

from ..clips import SAMPLE_RATE
from ..entries import MAIN_RATE, Entry
from ..speed import best_times, time_codec
from ..subject import Rtvq
from ..targets import Target
from .process import CHECKOUT, processor_seconds, run
from .workload import Workload

STEREO_KBPS = 2 * MAIN_RATE
OPUSENC = "opusenc", "--quiet", "--framesize", 2.5, "--hard-cbr", "--bitrate", STEREO_KBPS
FIRST_RELEASE = "a0a83d9"
INSTANT = 0.01  # seconds of audio: so little that only start-up is left
LONG_FILE_FACTOR = 6  # a ten-minute workload makes files of one minute and of an hour
SHORT_FILE_FACTOR = 0.1

ONE_CACHED_FUNCTION = """
import numba

@numba.njit(cache=True)
def successor(n):
    return n + 1

successor(1)
"""


def _commands(wav: Path, kbps: int = STEREO_KBPS) -> dict[str, tuple[object, ...]]:
    """The command lines for one file, in an order that gives `decode` its input."""
    coded, decoded = wav.with_suffix(".rtvq"), wav.with_name("decoded.wav")
    arguments = {
        "encode": (wav, coded, "--bitrate", kbps),
        "decode": (coded, decoded),
        "stream": (wav, decoded, "--bitrate", kbps),
    }
    return {
        name: (sys.executable, "-m", "rtvq", name, *rest, "--force")
        for name, rest in arguments.items()
    }


def _library_seconds(work: Workload, seconds: float) -> list[float]:
    """The time that `Encoder.encode` and `Decoder.decode` take over the same audio."""
    per_channel = [time_codec(Entry(Rtvq, MAIN_RATE), block) for block in work.blocks(seconds)]
    return list(2 * np.sum(per_channel, axis=0))


def whole_files(work: Workload) -> Iterator[Target]:
    seconds = 60 * work.minutes
    wav = work.wav(seconds)
    commands = {
        "opusenc": (*OPUSENC, wav, wav.with_suffix(".opus")),
        **_commands(wav),
        **{f"start {name}": line for name, line in _commands(work.wav(INSTANT)).items()},
    }
    times = best_times(
        {
            **{name: partial(processor_seconds, *line) for name, line in commands.items()},
            "library": partial(_library_seconds, work, seconds),
        }
    )
    own, peer = times["encode"], times["opusenc"]
    description = f"Speed on {work.minutes:g} min: `rtvq encode` ({own:.2f} s) / `opusenc`"
    yield Target(f"{description} ({peer:.2f} s)", float(peer / own), "at least", 2)

    encode, decode = times["library"]
    for name, library in ("decode", decode), ("stream", encode + decode):
        whole, start = times[name], times[f"start {name}"]
        yield Target(
            f"Time: `rtvq {name}` ({whole:.2f} s) less start-up ({start:.2f} s)"
            f" / the library ({library:.2f} s)",
            float((whole - start) / library),
            "at most",
            1.3,
        )


def _opusenc_each(wavs: list[Path]) -> float:
    lines = [[*map(str, (*OPUSENC, wav, wav.with_suffix(".opus")))] for wav in wavs]
    start = time.perf_counter()
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(subprocess.check_call, lines))
    return time.perf_counter() - start


def many_files(work: Workload) -> Iterator[Target]:
    folder, size = work.scratch / "many", 3 * SAMPLE_RATE
    folder.mkdir()
    wavs = [folder / f"{number}.wav" for number in range(round(20 * work.minutes))]
    for number, wav in enumerate(wavs):
        soundfile.write(wav, np.roll(work.stereo, -number * size, axis=0)[:size], SAMPLE_RATE)
    line = sys.executable, "-m", "rtvq", "encode", folder, "--bitrate", STEREO_KBPS, "--force"
    own, peer = best_times(
        {"own": lambda: run(*line).wall_seconds, "peer": lambda: _opusenc_each(wavs)}
    ).values()
    description = f"Wall-clock speed on {len(wavs)} files of 3 s: `rtvq encode` ({own:.2f} s)"
    yield Target(f"{description} / `opusenc` ({peer:.2f} s)", float(peer / own), "at least", 2)


def warm_start(work: Workload) -> Iterator[Target]:
    script = work.scratch / "one_cached_function.py"
    script.write_text(ONE_CACHED_FUNCTION)
    commands = {**_commands(work.wav(INSTANT)), "numba": (sys.executable, script)}
    times = best_times({name: partial(processor_seconds, *line) for name, line in commands.items()})
    floor = times.pop("numba")
    for name, own in times.items():
        description = f"Start-up: `rtvq {name}` ({own:.2f} s) / one cached Numba function"
        yield Target(f"{description} ({floor:.2f} s)", float(own / floor), "at most", 2)


def _first_demo(work: Workload, source: Path) -> float:
    cache = tempfile.mkdtemp(dir=work.scratch)
    line = sys.executable, "-P", "-m", "rtvq", "demo", cache
    return run(*line, NUMBA_CACHE_DIR=cache, PYTHONPATH=str(source)).wall_seconds


def first_run(work: Workload) -> Iterator[Target]:
    first = work.scratch / "first-release"
    archive = subprocess.check_output(
        ["git", "archive", "--format=zip", FIRST_RELEASE], cwd=CHECKOUT
    )
    zipfile.ZipFile(io.BytesIO(archive)).extractall(first)
    then, now = best_times(
        {at: partial(_first_demo, work, at) for at in (first, CHECKOUT)}
    ).values()
    name = f"The first `rtvq demo`: now ({now:.1f} s) / at {FIRST_RELEASE} ({then:.1f} s)"
    yield Target(name, float(now / then), "at most", 0.5)

    cache = work.scratch / "empty-cache"
    cache.mkdir()
    with_cache = partial(run, NUMBA_CACHE_DIR=str(cache))
    seconds = sum(with_cache(*line).wall_seconds for line in _commands(work.wav(INSTANT)).values())
    yield Target("First encode, decode and stream, wall-clock seconds", seconds, "at most", 30)

    compiled = set(cache.rglob("*"))
    for line in _commands(work.wav(INSTANT, channels=1), kbps=Rtvq.rates[-1]).values():
        with_cache(*line)
    added = len(set(cache.rglob("*")) - compiled)
    yield Target("Cache files added by another rate and channel count", added, "at most", 0)


def peak_memory(work: Workload) -> Iterator[Target]:
    """Memory should not grow with the length of a file."""
    minutes = work.minutes * SHORT_FILE_FACTOR, work.minutes * LONG_FILE_FACTOR
    instant, short, long = (_commands(work.wav(s)) for s in (INSTANT, *(60 * m for m in minutes)))
    for name in instant:
        run(*instant[name])  # the compiler's memory must not count
        low, high = run(*short[name]).peak_kib / 1024, run(*long[name]).peak_kib / 1024
        yield Target(
            f"Peak memory of `rtvq {name}`: {minutes[1]:g} min ({high:.0f} MiB)"
            f" / {minutes[0]:g} min ({low:.0f} MiB)",
            high / low,
            "at most",
            1.1,
        )
