"""Writes packets to a `.rtvq` stream on a thread of its own, where a stall holds up nothing."""

import contextlib
import io
import threading
import time
from collections.abc import Callable
from contextlib import AbstractContextManager

from rtvq.codec.core.layout import FRAME
from rtvq.codec.format import Format
from rtvq.files.writer import ContainerWriter

FILE_INTERVAL = 0.25  # seconds between writes, and so the most that a killed process loses
PIPE_INTERVAL = 0.005
STALL = 2.0  # seconds that one write may take before it is worth a warning


class Recorder:
    """Records what `take` gives, up to `limit` samples, and closes `output` when it is done."""

    def __init__(
        self,
        output: AbstractContextManager[io.BufferedIOBase],
        fmt: Format,
        take: Callable[[], bytes],
        limit: int | None = None,
    ) -> None:
        self.samples = 0
        """How many are safely written."""
        self.error: OSError | None = None
        """What ended the recording early."""
        self._format, self._take, self._limit = fmt, take, limit
        self._stop = threading.Event()
        self._progress = time.monotonic()
        closing = contextlib.ExitStack()
        stream = closing.enter_context(output)
        self._thread = threading.Thread(target=self._run, args=(stream, closing), daemon=True)
        self._thread.start()

    @property
    def stalled(self) -> bool:
        return self._thread.is_alive() and time.monotonic() > self._progress + STALL

    def finish(self) -> bool:
        """Write the rest and the end mark. Returns False if the output stalls for too long."""
        self._stop.set()
        self._thread.join(2 * STALL)
        return not self._thread.is_alive()

    def _run(self, stream: io.BufferedIOBase, closing: contextlib.ExitStack) -> None:
        try:
            with closing:
                is_file = stream.seekable()
                writer = ContainerWriter(stream, self._format, repeat_tables=is_file)
                stopping = False
                while not stopping:
                    stopping = self._stop.wait(FILE_INTERVAL if is_file else PIPE_INTERVAL)
                    self._write(writer, self._take())
                    self.samples, self._progress = writer.length, time.monotonic()
                writer.finish()
        except OSError as error:
            self.error = error

    def _write(self, writer: ContainerWriter, payload: bytes) -> None:
        samples = len(payload) // self._format.frame_bytes * FRAME
        if self._limit is not None:
            samples = min(samples, self._limit - writer.length)
        if samples:
            frames = -(-samples // FRAME)
            writer.write(payload[: frames * self._format.frame_bytes], padding=-samples % FRAME)
