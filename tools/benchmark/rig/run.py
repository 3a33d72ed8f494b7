"""One system on one profile, on a dummy JACK server with periods of 64 samples."""

import contextlib
import json
import multiprocessing
import os
import shlex
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path
from typing import IO, NamedTuple

import jack
import soundfile

from ..clips import SAMPLE_RATE, Pcm
from .relay import relay
from .score import score
from .systems import JAMULUS_INI, System

PERIOD = 64


class Measured(NamedTuple):
    delay: int  # samples
    damage: float
    kbps: float  # on the wire, from A
    processor: float  # percent of a core, for all of the system's processes
    shown: float | None  # samples of delay, by rtvq's own display


def _set_priority(priority: int) -> None:
    with contextlib.suppress(PermissionError):
        os.sched_setscheduler(
            0, os.SCHED_RR if priority else os.SCHED_OTHER, os.sched_param(priority)
        )


@contextlib.contextmanager
def _running(command: str, log: IO[str], folder: Path) -> Iterator[subprocess.Popen[bytes]]:
    words = shlex.split(command)
    with subprocess.Popen(
        words, stdin=subprocess.DEVNULL, stdout=log, stderr=log, cwd=folder
    ) as process:
        try:
            yield process
        finally:
            process.terminate()
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(15 if words[0] == "jackd" else 1)
            process.kill()


def processor_seconds(*pids: int) -> float:
    rows = [Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split() for pid in pids]
    ticks = sum(int(row[11]) + int(row[12]) for row in rows)  # `utime` and `stime`
    return ticks / os.sysconf("SC_CLK_TCK")


def measure(
    system: System, profile: str, audio: Pcm, folder: Path, seed: int, warmup: int, seconds: int
) -> Measured:
    """The caller is in a network namespace of its own. `audio` is looped."""
    (folder / "jamulus.ini").write_text(JAMULUS_INI)  # it rewrites its settings
    rows, recording = audio[: len(audio) // PERIOD * PERIOD].T.copy(), folder / "taps.wav"
    start, report = multiprocessing.RawValue("d"), multiprocessing.SimpleQueue()  # type: ignore[var-annotated]
    with contextlib.ExitStack() as stack:
        log = stack.enter_context(open(folder / "log", "w"))
        _set_priority(20)
        network = multiprocessing.Process(
            target=relay, args=(profile, seed, warmup, seconds + 0.5, start, report)
        )
        network.start()
        stack.callback(network.kill)
        _set_priority(1)  # it is inherited, so that the systems' network threads outrank other load
        stack.callback(_set_priority, 0)
        server = f"jackd -n {os.environ['JACK_DEFAULT_SERVER']} -R -S -t 100 -d dummy"
        stack.enter_context(_running(f"{server} -r {SAMPLE_RATE} -p {PERIOD}", log, folder))
        subprocess.run(["jack_wait", "-w", "-t", "10"], stdout=log, stderr=log, check=True)
        ends = []
        for command in system.commands:
            ends.append(stack.enter_context(_running(command, log, folder)))
            time.sleep(1)
        player, position = jack.Client("player"), 0
        outputs = [player.outports.register(side) for side in "LR"]

        def play(frames: int) -> None:
            nonlocal position
            for port, row in zip(outputs, rows, strict=True):
                port.get_array()[:] = row[position : position + frames]
            position = (position + frames) % rows.shape[1] if start.value else 0

        player.set_process_callback(play)
        stack.enter_context(player)
        deadline = time.monotonic() + 100
        while min(len(player.get_ports(pattern)) for pattern in (system.send, system.receive)) < 2:
            if time.monotonic() > deadline or any(end.poll() is not None for end in ends):
                raise RuntimeError(f"no JACK ports appeared:\n{(folder / 'log').read_text()}")
            time.sleep(0.2)
        for output, port in zip(outputs, player.get_ports(system.send), strict=False):
            player.connect(output, port)
        taps = [port.name for port in outputs + player.get_ports(system.receive)[:2]]
        start.value = time.monotonic()
        time.sleep(warmup)
        pids = [end.pid for end in ends]
        before = processor_seconds(*pids)
        options = ["-f", str(recording), "-d", str(seconds), "-b", "24", "-B", "2000000"]
        subprocess.run(["jack_rec", *options, *taps], stdout=log, stderr=log, check=True)
        share = (processor_seconds(*pids) - before) / (time.monotonic() - start.value - warmup)
        kbps = report.get()
    both = soundfile.read(recording)[0][SAMPLE_RATE // 10 :]  # less jack_rec's own start
    return Measured(*score(both[:, :2], both[:, 2:]), kbps, 100 * share, _shown(folder, seconds))


def _shown(folder: Path, seconds: int) -> float | None:
    lines = [
        json.loads(line)
        for line in (folder / "log").read_text().splitlines()
        if line.startswith('{"seconds"')
    ]
    delays = sorted(player["delay_ms"] for line in lines[-seconds:] for player in line["players"])
    return delays[len(delays) // 2] * SAMPLE_RATE / 1000 if delays else None
