"""The link under strain: many players, a full relay, a long day and a flood."""

import contextlib
import json
import os
import secrets
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

import rtvq
from rtvq.link.running import End, Repeater
from rtvq.native import clock
from rtvq.native.compile import entry
from rtvq.native.foreign import call_at, pointer, word
from rtvq.native.memory import Array, record_at
from rtvq.native.ring import Ring
from rtvq.net.board import BOARD
from rtvq.net.limits import CHANNEL_BYTES, MOST_PLAYERS
from rtvq.net.messages import Card
from rtvq.net.players import Band
from rtvq.stream.stages.peer import ARRIVAL, ARRIVAL_BYTES
from tools.network import World

from ..clips import SAMPLE_RATE
from ..rig.profiles import SLOT, trace
from ..targets import Target
from .process import CHECKOUT
from .workload import Workload

STEREO = rtvq.Format.with_frame_bytes(SAMPLE_RATE, 2, 2 * CHANNEL_BYTES)
PERIOD = 64 / SAMPLE_RATE
RELAYED = 4  # seconds
JUNK = 2_000_000  # packets


def _megabytes(pid: int | str = "self") -> float:
    return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 1e6


def eight_players(work: Workload) -> Iterator[Target]:
    """One end hears eight others, on simulated clocks. Its packets cost no system call here."""
    world = World()
    host = world.add("host", None, work.stereo, STEREO)
    for number in range(8):
        pcm = np.roll(work.stereo, 100_000 * (number + 1), axis=0)
        world.add(
            f"{number}", host, pcm, STEREO, effort="fast", ppm=40 * number - 140, phase=number / 8
        )
    world.run(3, keep=False)
    often = np.arange(round(0.2 / SLOT)) * SLOT
    for name, network in {
        "on a clean network": 0 * often,
        "all lost for 20 ms in every 200": np.where(often < 0.02, -1, 0),
        "all stalled for 20 ms in every 200": np.maximum(0.02 - often, 0),
    }.items():
        host.port.impair([0.0], network)
        world.run(20, keep=False, timed=True)
        cost = float(np.percentile(host.costs, 99.9))
        description = f"Eight stereo players, {name}: 99.9th percentile ({1e6 * cost:.0f} us)"
        yield Target(f"{description} / the period", cost / PERIOD, "at most", 0.4)


def long_day(work: Workload) -> Iterator[Target]:
    """Mono at 8 kHz over Wi-Fi, so that a day takes minutes. One guest restarts every half hour."""
    world, fmt, pcm = World(), rtvq.Format(8_000, 1, 16_000), work.stereo[::6, 0]
    host, sizes = world.add("host", None, pcm, fmt, effort="fast"), []
    port = world.port()
    for half_hour in range(max(round(4.8 * work.minutes), 4)):
        guest = world.add("guest", host, pcm, fmt, effort="fast", ppm=200, port=port)
        port.impair(trace("wifi", [half_hour], 60))
        world.run(1_800, tick=0.25, keep=False)
        world.kill(guest)
        sizes.append(_megabytes())
    description = (
        f"Memory after {len(sizes) / 2:g} simulated hours ({sizes[-1]:.0f} MB) / after two"
    )
    yield Target(description, sizes[-1] / sizes[3], "at most", 1.02)


@contextlib.contextmanager
def _relay(key: str) -> Iterator[tuple[int, int]]:
    """A relay on one core of its own, with this process on the others: (its pid, its port)."""
    line = [sys.executable, "-m", "rtvq", "host", "--relay", "--bind", "127.0.0.1", "--port", "0"]
    first, *others = cores = sorted(os.sched_getaffinity(0))
    os.sched_setaffinity(0, [first])
    options = ["--json", "--key", key, "--seconds", "120"]
    quiet: dict[str, Any] = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([*line, *options], cwd=CHECKOUT, **quiet) as relay:
        try:
            os.sched_setaffinity(0, others or cores)
            assert relay.stdout
            port = json.loads(relay.stdout.readline())["port"]
            threading.Thread(target=relay.stdout.read, daemon=True).start()
            yield relay.pid, port
        finally:
            relay.terminate()
            os.sched_setaffinity(0, cores)


def flood(_: Workload) -> Iterator[Target]:
    random = np.random.default_rng(0)
    starts = b"rtvq", b"\x80\x60", b""
    junk = [start + random.bytes(size) for start in starts for size in (20, 74, 120, 1_100, 1_400)]
    with (
        _relay(secrets.token_hex(16)) as (pid, port),
        socket.socket(type=socket.SOCK_DGRAM) as sender,
    ):
        sizes = []
        for count in (JUNK // 10, JUNK):
            for number in range(count):
                sender.sendto(junk[number % len(junk)], ("127.0.0.1", port))
            sizes.append(_megabytes(pid))
    description = f"A relay's memory after {JUNK:,} more junk packets ({sizes[1]:.0f} MB) / before"
    yield Target(description, sizes[1] / sizes[0], "at most", 1.02)


class _Ear(Band):
    """Listens without decoding. One that `keeps` gathers every arrival."""

    listens = True

    def __init__(self, keeps: bool) -> None:
        super().__init__(None)
        self.rings: dict[bytes, Ring] = {}
        self._keeps = keeps

    def update(self, cards: Sequence[Card], *_: Any) -> dict[int, tuple[Ring, int]]:
        for card in cards if self._keeps else ():
            if card.identity not in self.rings:
                self.rings[card.identity] = Ring(1 << 14, ARRIVAL_BYTES + 24)
        return {c.tag: (self.rings[c.identity], c.frame_bytes) for c in cards if self._keeps}


@entry
def _play(boards: Array, take_frame: int, pump: int, frame: Array, times: Array) -> None:
    """Every board sends a packet each period, evenly apart, and reads all that comes."""
    timer = record_at(boards[0], BOARD).clock
    began, sent = clock.now(timer), word(0)
    while sent < times.size:
        for board in boards:
            now = clock.now(timer)
            if sent < times.size and now > began + sent * PERIOD / len(boards):
                times[sent // len(boards), sent % len(boards)] = now
                for address in (pointer(frame, 0), pointer(frame, 0), word(0)):
                    call_at(take_frame, boards[sent % len(boards)], address)
                sent += 1
            call_at(pump, board)
            call_at(pump, boards[0])  # the one that measures never waits for the rest


def full_relay(_work: Workload) -> Iterator[Target]:
    """Real sockets on the loopback address. The time is all from one player's send to another."""
    key = secrets.token_hex(16)
    with _relay(key) as (_, port), contextlib.ExitStack() as stack:
        ends = [End(f"127.0.0.1:{port}", key, 0, None, STEREO) for _ in range(MOST_PLAYERS)]
        ears = [_Ear(number == 0) for number in range(len(ends))]
        for number, (end, ear) in enumerate(zip(ends, ears, strict=True)):
            end.take_part(f"{number}", ear)
            stack.callback(end.close)
            os.set_blocking(end._socket.handle, False)  # one thread reads them all in turn
        ticker = Repeater(lambda: min([end.member.tick() for end in ends]))
        ticker.start()
        stack.callback(ticker.stop)
        board = ends[0].board
        arguments = np.array([end.board.address for end in ends]), board.take_frame, board.pump
        for seconds in (2, RELAYED):  # the first run lets everyone connect
            time.sleep(0.01)
            for ring in ears[0].rings.values():
                ring.read()
            firsts = [int(end.board._state.sending.made) for end in ends]
            times = np.zeros((round(seconds / PERIOD), len(ends)))
            _play(*arguments, np.zeros(STEREO.frame_bytes, np.uint8), times)
    item = np.dtype({"names": ["head"], "formats": [ARRIVAL], "itemsize": ARRIVAL_BYTES + 24})
    delays = []
    for number, end in enumerate(ends[1:], 1):
        heads = np.frombuffer(ears[0].rings[end.member.card.identity].read(), item)["head"]
        heads = heads[heads["span"] > 0]
        packets = (heads["number"] - firsts[number]) % (1 << 27) // 2
        fresh = packets < len(times)
        delays.append(heads["time"][fresh] - times[packets[fresh], number])
    found = np.concatenate(delays)
    yield Target(
        "A relay with 16 players: median delay, ms", 1e3 * float(np.median(found)), "at most", 0.2
    )
    yield Target(
        "The share of packets that it carried", len(found) / times[:, 1:].size, "at least", 0.999
    )
