"""Writes packets to a `.rtvq` stream on a thread of its own, where a stall holds up nothing."""

import contextlib
import io
import math
import threading
import time
from collections.abc import Callable
from contextlib import AbstractContextManager

from rtvq.codec.core.layout import FRAME
from rtvq.codec.format import Format
from rtvq.files.paths import is_file
from rtvq.files.writer import ContainerWriter
from rtvq.stream.stages.outbox import Run

FILE_INTERVAL = 0.25  # seconds between writes, and so the most that a killed process loses
PIPE_INTERVAL = 0.005
STALL = 2.0  # seconds that one write may take before it is worth a warning


class Recorder:
    """Records what `take` gives, up to `limit` samples, and closes `output` when it is done."""

    def __init__(
        self,
        output: AbstractContextManager[io.BufferedIOBase],
        fmt: Format,
        take: Callable[[], list[Run]],
        limit: int | None = None,
    ) -> None:
        self.samples = 0
        """How many are safely written, with those in gaps."""
        self.lost = 0
        """How many are in gaps."""
        self.error: OSError | None = None
        """What ended the recording early."""
        self._format, self._take, self._limit = fmt, take, limit
        self._stop, self._frames = threading.Event(), 0
        self._progress = time.monotonic()
        closing = contextlib.ExitStack()
        stream = closing.enter_context(output)
        self._thread = threading.Thread(target=self._run, args=(stream, closing), daemon=True)
        self._thread.start()

    @property
    def stalled(self) -> bool:
        return self._thread.is_alive() and time.monotonic() > self._progress + STALL

    def finish(self, frames: int = 0) -> bool:
        """Write the rest, a gap up to so many frames, and the end mark.

        Returns False if the output stalls for too long.
        """
        self._frames = frames
        self._stop.set()
        self._thread.join(2 * STALL)
        return not self._thread.is_alive()

    def _run(self, stream: io.BufferedIOBase, closing: contextlib.ExitStack) -> None:
        try:
            with closing:
                stored = is_file(stream)
                writer = ContainerWriter(stream, self._format, repeat_tables=stored)
                stopping = False
                while not stopping:
                    stopping = self._stop.wait(FILE_INTERVAL if stored else PIPE_INTERVAL)
                    for run in self._take():
                        self._write(writer, run)
                    if stopping:  # an empty run leaves a gap up to its position
                        self._write(writer, Run(self._frames, 0, b""))
                    self.samples, self._progress = writer.length, time.monotonic()
                writer.finish()
        except OSError as error:
            self.error = error

    def _write(self, writer: ContainerWriter, run: Run) -> None:
        size, limit = self._format.frame_bytes, math.inf if self._limit is None else self._limit
        start = int(min(run.position, limit / FRAME))
        if (missing := start - writer.length // FRAME) > 0:
            writer.skip(missing)
            self.lost += missing * FRAME
        samples = int(min(len(run.payload) // size * FRAME, limit - writer.length))
        if samples and start == run.position:
            writer.write(run.payload[: -(-samples // FRAME) * size], padding=-samples % FRAME)
