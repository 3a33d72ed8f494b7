"""One stream through `rtvq play`: feeding it, showing its place and level, and obeying keys."""

import contextlib
import itertools
import sys
import time
from collections.abc import Callable, Iterator
from typing import Any

from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from rtvq.cli import dashboard, watching
from rtvq.cli.exits import printable, say
from rtvq.cli.keys import key_presses
from rtvq.codec.core.layout import FRAME
from rtvq.files import coding
from rtvq.files.paths import input_label
from rtvq.files.reader import ContainerReader
from rtvq.stream.live import Live

_PIECE = 256  # frames that are fed at a time


class Player:
    """`settings` are keywords for `Live`."""

    def __init__(
        self, name: str, reader: ContainerReader, buffer: float, settings: dict[str, Any]
    ) -> None:
        self._name, self._reader, self._format = printable(input_label(name)), reader, reader.format
        self.live = Live(self._format, capture=False, receive=True, buffer=buffer, **settings)
        self._feed, self._length = self.live.sources[0], reader.peek_length()
        self.last_key = ""
        """q or n, if one of them cut it short."""
        self._fed = 0  # the frame after the last that was fed
        self._shown_at = 0.0  # by `time.monotonic`

    def play(self, start: float, duration: float | None) -> None:
        first, stop = coding.span_of(self._reader, start, duration)
        pieces = self._pieces(first // FRAME, -(-stop // FRAME))
        waiting = []
        if first or self._reader.size is not None:  # a live stream must not wait for the device
            waiting = list(itertools.islice(pieces, 1))  # the run-up is decoded by now
            if not waiting:
                coding.check_start(self._reader, first)
        with self.live, self._display() as keep_playing:
            for frames, payload in itertools.chain(waiting, pieces):
                while keep_playing() and self._feed.inbox.room < frames:
                    self.live.wait(watching.TICK)
                if self.last_key:
                    return
                if payload:
                    self._feed.feed(payload)
                else:
                    self._feed.feed_lost(frames)
                self._fed += frames
            self._feed.inbox.end()
            while keep_playing() and (left := self._seconds(len(self._feed.inbox))):
                self.live.wait(min(left, watching.TICK))
            if not self.last_key:
                self.live.drain()
        figures = self.live.statistics()
        if figures.underruns or figures.skipped_frames:
            say(
                f"the input ran dry {figures.underruns} time(s), and "
                f"{self._seconds(figures.skipped_frames):.3f} s of backlog were skipped; "
                "if the link is uneven, raise --buffer"
            )

    def _pieces(self, first: int, stop: int) -> Iterator[tuple[int, bytes]]:
        """(frames, their bytes or none if they are lost), for those from `first` to `stop`."""
        size, due = self._format.frame_bytes, None
        begin = coding.run_up_to(first * FRAME, self._format.preset)
        for position, payload, _ in self._reader.frames(begin):
            if due is None:
                due, self._fed = position, max(position, first)
            gap = [(at, min(position - at, _PIECE), b"") for at in range(due, position, _PIECE)]
            for at, frames, data in (*gap, (position, len(payload) // size, payload)):
                early, end = min(max(first - at, 0), frames), min(stop - at, frames)
                if early:
                    self._feed.run_up(early, data[: early * size])
                if early < end:
                    yield end - early, data[early * size : end * size]
                if (due := at + frames) >= stop:
                    return

    @contextlib.contextmanager
    def _display(self) -> Iterator[Callable[[], bool]]:
        """Gives a function to call often. It returns False once a key has ended the stream."""
        on_terminal = sys.stdout is not None and sys.stdout.isatty()
        is_file = self._length is not None
        # Drawing holds up the feeding, and a live stream has little in hand.
        interval = 1 if not on_terminal else watching.TICK if is_file else watching.SLOW_TICK
        screen = dashboard.panel(self._draw) if on_terminal else contextlib.nullcontext(self._print)
        self._shown_at = time.monotonic()

        def keep_playing() -> bool:
            self.live.check()
            if time.monotonic() >= self._shown_at + interval:
                self._shown_at = time.monotonic()
                for key in typed().lower():
                    watching.obey(self.live, key)
                    self.last_key = key if key in "nq" else self.last_key
                show()
            return not self.last_key

        with key_presses(on_terminal) as typed, screen as show:
            yield keep_playing

    def _seconds(self, frames: float) -> float:
        return frames * FRAME / self._format.sample_rate

    def _place(self) -> str:
        place = dashboard.clock(self._seconds(self._fed - len(self._feed.inbox)))
        if self._length is None:
            return place
        return f"{place} of {dashboard.clock(self._seconds(self._length / FRAME))}"

    def _print(self) -> None:
        level = dashboard.level(self.live.statistics().output_db)
        print(f"{self._name}: {self._place()}; out {level}", flush=True)

    def _draw(self) -> RenderableType:
        rows = Table.grid(padding=(0, 1))
        rows.add_column(width=9, style="bold")
        for name, db in (("file", self._feed.level_db), ("out", self.live.statistics().output_db)):
            rows.add_row(name, dashboard.meter(db), dashboard.level(db))
        keys = Text("[n]ext  ") + dashboard.common_keys(self.live)
        return Group(Text(f"{self._name}  {self._place()}"), rows, keys)
