"""Frames into a `.rtvq` stream."""

import io

from rtvq.codec.core.layout import FRAME
from rtvq.codec.format import Format
from rtvq.errors import RtvqError
from rtvq.files import chunks
from rtvq.files.depth import Depth
from rtvq.files.metadata import Metadata

# One wrong byte loses a chunk, so chunks are as short as a head of 1% allows.
_CHUNK_BYTES, _CHUNK_FRAMES = 4096, 256
TABLES_PERIOD = 4 << 20  # bytes of frames between two copies of the tables


class ContainerWriter:
    """Writes a `.rtvq` stream. It never seeks, and each call flushes whole chunks.

    Spare copies of the tables insure a file against damage. Turn `repeat_tables` off on a live
    link, where each copy would hold up the audio behind it.
    """

    def __init__(
        self,
        stream: io.BufferedIOBase,
        fmt: Format,
        depth: Depth = Depth.FLOAT32,
        *,
        repeat_tables: bool = True,
        metadata: Metadata | None = None,
    ) -> None:
        self.format = fmt
        self.length = 0
        """Samples so far, written or skipped."""
        self._stream = stream
        self._description = chunks.DESCRIPTION.pack(
            fmt.sample_rate, fmt.frame_bytes, fmt.channels, depth.value, fmt.preset.digest
        )
        self._tables = fmt.preset.to_bytes()
        self._repeat_tables = repeat_tables
        self._since_tables = 0
        start = self._pack(chunks.TABLES, self._tables)
        if metadata:
            metadata.check_channels(fmt.channels)
            start += self._pack(chunks.METADATA, metadata.to_bytes())
        self._send(start)

    def write(self, payload: bytes, padding: int = 0) -> None:
        """Add whole frames. The stream's last frame may end in `padding` samples of filling."""
        frame_bytes = self.format.frame_bytes
        if len(payload) % frame_bytes:
            raise RtvqError(f"{len(payload)} bytes are not whole frames of {frame_bytes} bytes")
        if not 0 <= padding < (FRAME if payload else 1):
            raise RtvqError(f"{padding} samples of padding do not fit in the last frame")
        end = self._length_after(len(payload) // frame_bytes) - padding
        step = min(_CHUNK_BYTES // frame_bytes, _CHUNK_FRAMES) * frame_bytes
        packed = []
        for at in range(0, len(payload), step):
            if self._repeat_tables and self._since_tables >= TABLES_PERIOD:
                packed.append(self._pack(chunks.TABLES, self._tables))
                self._since_tables = 0
            body = payload[at : at + step]
            self.length = min(self.length + len(body) // frame_bytes * FRAME, end)
            self._since_tables += len(body)
            packed.append(self._pack(chunks.AUDIO, body))
        self._send(b"".join(packed))

    def skip(self, frames: int) -> None:
        """Leave a gap for frames that were lost, so that later ones keep their place."""
        if frames < 0:
            raise RtvqError(f"the number of skipped frames must be 0 or more, not {frames}")
        self.length = self._length_after(frames)

    def finish(self) -> None:
        """Mark the end, without which the stream reads as cut short. It is not closed."""
        self._send(self._pack(chunks.END))

    def _length_after(self, frames: int) -> int:
        if frames and self.length % FRAME:
            raise RtvqError("no frame can follow one that was padded")
        return self.length + frames * FRAME

    def _pack(self, kind: bytes, body: bytes = b"") -> bytes:
        return chunks.pack(kind, self._description, self.length, body)

    def _send(self, data: bytes) -> None:
        self._stream.write(data)
        self._stream.flush()
