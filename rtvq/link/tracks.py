"""One FLAC file for each player, all on this end's clock and from its first sample.

Each is decoded a second time, well behind the sound, by the same stages. So frames that were too
late to hear are in their places, and each player's drift is taken out.
"""

import contextlib
import itertools
import os
import queue
import re
from collections.abc import Callable
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from rtvq.codec.core.layout import FRAME
from rtvq.codec.decoder import Decoder
from rtvq.errors import RtvqError
from rtvq.files.flac import MOST_CHANNELS, FlacWriter
from rtvq.files.paths import Name
from rtvq.net.players import Player
from rtvq.stream.drivers.files import drive
from rtvq.stream.loop import Loop
from rtvq.stream.plan import Plan
from rtvq.stream.remote import Remote

WAIT = 0.4  # seconds behind a player's newest frame, for copies and for packets out of order
LONGEST_WAIT = 5.0  # seconds behind the sound, when nothing comes
MOST_TRACKS = 64
_BLOCK = 256  # samples
_PIECE = 1 << 16  # samples at a time
_OVERLAP = 3  # streams of one player that may still be being written, after restarts


class _Files:
    """FLAC holds eight channels, so a player who has more gets more files. None is replaced.

    `stops` grows: each is a sample of the loop's, and how many passed before it with no callback.
    """

    def __init__(
        self, folder: Path, name: str, sample_rate: int, channels: int, stops: list[tuple[int, int]]
    ) -> None:
        self.length, self.channels, self._writers = 0, channels, []
        self._stops, self._passed = stops, 0
        self.closing = contextlib.ExitStack()
        stem = re.sub(r"[^\w -]", "_", name).strip(" -") or "player"
        for first in range(0, channels, MOST_CHANNELS):
            count = min(channels - first, MOST_CHANNELS)
            part = stem if channels <= MOST_CHANNELS else f"{stem} {first + 1}-{first + count}"
            for ending in itertools.chain([""], (f" ({n})" for n in itertools.count(2))):
                with contextlib.suppress(FileExistsError):
                    file = self.closing.enter_context(open(folder / f"{part}{ending}.flac", "xb"))  # noqa: SIM115
                    break
            self._writers.append(writer := FlacWriter(file, sample_rate, count))
            self.closing.callback(writer.write, None)

    def write(self, pcm: NDArray[np.float32]) -> None:
        for at, count in self._stops[self._passed :]:
            if at >= self.length + len(pcm):
                break
            before, pcm = np.split(pcm, [max(at - self.length, 0)])
            self._put(before)
            self.length, self._passed = self.length + len(before), self._passed + 1
            for done in range(0, count, _PIECE):
                self._put(np.zeros((min(count - done, _PIECE), self.channels), np.float32))
        self._put(pcm)
        self.length += len(pcm)

    def _put(self, pcm: NDArray[np.float32]) -> None:
        for number, writer in enumerate(self._writers):
            writer.write(pcm[:, number * MOST_CHANNELS :][:, :MOST_CHANNELS])

    def fill(self, end: int, make: Callable[[int], NDArray[np.float32]] | None = None) -> None:
        """Up to that sample: with what `make` gives for a number of samples, or else silence."""
        while (count := min(end - self.length, _PIECE)) > 0:
            self.write(make(count) if make else np.zeros((count, self.channels), np.float32))


class _Track:
    """One player's files, and a loop that plays the twins of that player's sources into them."""

    def __init__(self, files: _Files, sample_rate: int, start: int) -> None:
        self.files, self._seats = files, itertools.cycle(range(_OVERLAP))
        self._loop = Loop(Plan(sample_rate, tuple(range(files.channels)), vacancies=_OVERLAP))
        self._loop.state.samples[0] = start
        files.fill(start)

    def add(self, live: Remote, twin: Remote) -> None:
        twin.settle()
        self._live = live
        self._loop.seat(next(self._seats), twin)

    def advance(self, now: int, is_last: bool) -> None:
        rate = self._loop.sample_rate
        ready = self._live.received_until - WAIT * rate if self._live.peer.started else 0
        ready = min(max(ready, now - LONGEST_WAIT * rate), now)
        end = now if is_last else int(ready) // _BLOCK * _BLOCK
        self.files.fill(end, lambda count: drive(self._loop, np.zeros(count, np.float32), _BLOCK))


class Tracks:
    """Records what `loop` sends, as `name`, and each source that `add` is told of."""

    def __init__(self, folder: Name, loop: Loop, name: str) -> None:
        self._folder, self._loop, self._name = Path(folder), loop, name
        if not os.fspath(folder) or (self._folder.exists() and not self._folder.is_dir()):
            raise RtvqError(f"{os.fspath(folder)!r} is not a folder, so the tracks cannot go there")
        self._folder.mkdir(parents=True, exist_ok=True)
        if not os.access(folder, os.W_OK):
            raise RtvqError(f"{folder} cannot be written to, so the tracks cannot go there")
        self._new: queue.SimpleQueue[tuple[Player, int, Remote, Remote]] = queue.SimpleQueue()
        self._wanted: set[tuple[Player, int]] = set()  # with the number of channels
        self._tracks: dict[tuple[Player, int], _Track] = {}
        self._stops: list[tuple[int, int]] = []
        self._own: _Files | None = None
        self._decoder = Decoder(loop.plan.sending.format) if loop.plan.sending else None
        self.fault: str | None = None
        """Why the recording is not whole."""

    def add(self, player: Player, source: Remote) -> None:
        """For `Band`. It touches no file, so a stalled disk holds up only `advance`."""
        channels = source.format.channels
        if len(self._wanted | {(player, channels)}) > MOST_TRACKS:
            self.fault = f"there are over {MOST_TRACKS} players, and later ones are not recorded"
            return
        self._wanted.add((player, channels))
        start = max(self._loop.samples - self._loop.sample_rate, 0) // _BLOCK * _BLOCK
        self._new.put((player, start, source, source.recorded(range(channels))))

    def advance(self, is_last: bool = False) -> None:
        """Write what is ready; or with `is_last`, once the sound has stopped, all the rest."""
        now, rate, state = self._loop.samples, self._loop.sample_rate, self._loop.state
        missed = FRAME * int(state.sender.missed)
        if count := missed - sum(count for _, count in self._stops):
            self._stops.append((int(state.resumed), count))
            self.fault = f"the sound stopped for a time, so {missed / rate:.1f} s are a gap"
        while not self._new.empty():
            player, start, live, twin = self._new.get()
            if (key := (player, live.format.channels)) not in self._tracks:
                files = _Files(self._folder, player.name, rate, key[1], self._stops)
                self._tracks[key] = _Track(files, rate, start)
            self._tracks[key].add(live, twin)
        self._write_own(now if is_last else 0)
        for track in self._tracks.values():
            track.advance(now, is_last)

    def close(self) -> None:
        with contextlib.ExitStack() as closing:
            for files in (self._own, *(track.files for track in self._tracks.values())):
                if files:
                    closing.push(files.closing)

    def _write_own(self, end: int) -> None:
        if not (self._decoder and self._loop.outbox):
            return
        decoder, fmt = self._decoder, self._decoder.format
        self._own = self._own or _Files(
            self._folder, self._name, fmt.sample_rate, fmt.channels, self._stops
        )
        for run in self._loop.outbox.runs():
            if run.dropped:
                self.fault = "the disk stalled for so long that the tracks have a gap"
                gap_end = self._own.length + run.dropped * FRAME
                self._own.fill(gap_end, lambda count: decoder.conceal(count // FRAME))
            self._own.write(decoder.decode(run.payload))
        self._own.fill(end)
