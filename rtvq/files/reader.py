"""Frames out of a `.rtvq` stream, whatever has happened to it. Nothing here decodes."""

import io
import itertools
from collections import deque
from collections.abc import Iterator
from typing import NamedTuple

from rtvq.codec.core.layout import FRAME
from rtvq.codec.format import Format
from rtvq.codec.preset import Preset
from rtvq.errors import RtvqError
from rtvq.files import chunks
from rtvq.files.chunks import Chunk, Scanner
from rtvq.files.damage import Damage
from rtvq.files.depth import Depth
from rtvq.files.metadata import Metadata
from rtvq.files.paths import Name, is_file
from rtvq.files.writer import TABLES_PERIOD

FREE_SAMPLES = 1 << 25
"""Samples, of all channels together, that a stream may claim beyond one for each of its bits."""

_SEARCH_BYTES = 64 << 20  # with no chunk in this much, it is some other kind of file
_HELD_BYTES = 2 * TABLES_PERIOD  # of chunks that wait for a spare copy of the tables
_NEAR_BYTES = 1 << 16  # reading on is quicker than seeking
_CLOSED_GAP = 64 * FRAME  # what is left of a jump: enough for concealment to fade out


class Frames(NamedTuple):
    """The frames of one chunk."""

    position: int  # frames before these in the stream, lost ones too
    payload: bytes
    end: int  # samples up to the end of these, less any padding


class ContainerReader:
    """Reads a `.rtvq` stream once. Making it waits for the stream's first chunk.

    If the stream's tables are damaged, `preset` or the shipped preset stands in for them,
    provided that it is the same one.
    """

    def __init__(self, stream: io.BufferedIOBase, preset: Preset | Name | None = None) -> None:
        self._stream = stream
        self._origin = 0
        self.size: int | None = None
        """The stream's size in bytes, unless it is a pipe."""
        if is_file(stream):
            self._origin = stream.tell()
            self.size = stream.seek(0, io.SEEK_END) - self._origin
            stream.seek(self._origin)
        self._scanner = Scanner(stream, limit=_SEARCH_BYTES)
        self._scanner.strict = True
        first = next(self._scanner, None)
        if first is None:
            reason = "no part of it is intact" if self._scanner.offset else "it is empty"
            raise RtvqError(f"this is not a .rtvq file, or {reason}")
        self._scanner.limit, self._scanner.strict = None, False
        self._description = first.description
        rate, frame_bytes, channels, depth, digest = chunks.DESCRIPTION.unpack(first.description)
        if depth not in [known.value for known in Depth]:
            raise RtvqError(f"the file's code for its bit depth, {depth}, is not a known one")
        self._held = deque([first])
        self.format = Format.with_frame_bytes(
            rate, channels, frame_bytes, self._find_tables(digest, preset)
        )
        self.depth = Depth(depth)
        self.length = 0
        """Samples so far, lost ones too. Once `frames` has ended, it is the stream's length."""
        self.damage = Damage(rate)
        """What `frames` has found wrong so far."""
        self._offset = 0  # where the latest chunk that was of use ends

    @property
    def bytes_read(self) -> int:
        return self._scanner.offset

    @property
    def share_read(self) -> float:
        """Of a file; for a pipe it stays 0."""
        return self.bytes_read / self.size if self.size else 0

    def read_metadata(self) -> Metadata:
        """Call it before `frames`. It waits for the chunk after the tables."""
        if len(self._held) == 1 and self._held[0].kind == chunks.TABLES:
            self._held.extend(itertools.islice(self._scanner, 1))
        for chunk in itertools.islice(self._held, 2):
            if chunk.kind == chunks.METADATA and self._belongs(chunk):
                try:
                    metadata = Metadata.from_bytes(chunk.body)
                    metadata.check_channels(self.format.channels)
                    return metadata
                except RtvqError as error:
                    self.damage.note(str(error))
            elif chunk.kind != chunks.TABLES and self._span(chunk)[0] == 0:
                is_tables = self._held[0].kind == chunks.TABLES
                if is_tables and chunk.offset - chunk.size > self._held[0].offset:
                    self.damage.note("any tags are lost")
        return Metadata()

    def peek_length(self) -> int | None:
        """The samples in a file, by its last chunk. Unlike `length`, it is not checked."""
        if self.size is None:
            return None
        place, start = self._stream.tell(), max(self.size - _NEAR_BYTES, 0)
        self._stream.seek(self._origin + start)
        times = [chunk.time for chunk in filter(self._belongs, Scanner(self._stream, start))]
        self._stream.seek(place)
        return max(times, default=0)

    def frames(self, start: int = 0) -> Iterator[Frames]:
        """Each intact chunk that reaches past the sample `start`, as soon as it has arrived.

        Positions only rise, and a jump in them is a gap. A file is searched for `start`, and a
        pipe is read up to it.
        """
        if start and self.size is not None:
            self._seek(start, self.size)
        for chunk in self._in_order():
            begin, end = (time - self.damage.closed_up for time in self._span(chunk))
            if end > start or not start:
                self.damage.bad_bytes += chunk.offset - chunk.size - self._offset
                if begin > max(self.length, start):
                    self.damage.gaps.append(range(self.length, begin))
            self._offset, self.length = chunk.offset, end
            if chunk.kind == chunks.END:
                self.damage.overrun = self._scanner.has_more() or bool(self._held)
                return
            if end > max(start, begin):
                yield Frames(begin // FRAME, chunk.body, end)
        self.damage.bad_bytes += self._scanner.offset - self._offset
        self.damage.cut_at = self.length

    def _find_tables(self, digest: bytes, offered: Preset | Name | None) -> Preset:
        """The stream's tables. Chunks that come before a spare copy of them are held."""
        chunk, held = self._held[0], self._held[0].size
        if chunk.kind != chunks.TABLES:
            if offered is not None and not isinstance(offered, Preset):
                offered = Preset.load(offered)
            for preset in (offered, Preset.default()):
                if preset is not None and preset.digest == digest:
                    return preset
        while (chunk.kind, chunk.description) != (chunks.TABLES, self._description):
            if (following := next(self._scanner, None)) is None:
                raise RtvqError(
                    "the file's tables are damaged, and it can be decoded only if you give the "
                    f"preset that made it ({digest.hex()})"
                )
            self._held.append(chunk := following)
            held += chunk.size
            while held > _HELD_BYTES:
                held -= self._held.popleft().size
        preset = Preset.from_bytes(chunk.body)
        if preset.digest != digest:
            raise RtvqError("the file's tables are not the ones that its chunks name")
        return preset

    def _in_order(self) -> Iterator[Chunk]:
        """This stream's chunks, less those that go back in time or leap ahead on their own."""
        leap = None
        held = (self._held.popleft() for _ in range(len(self._held)))
        for chunk in filter(self._belongs, itertools.chain(held, self._scanner)):
            begin, _ = self._span(chunk)
            if begin - self.damage.closed_up < self.length:
                continue
            if self.length % FRAME and chunk.time - self.damage.closed_up > self.length:
                continue  # no audio follows a padded frame
            if self._is_believable(chunk):
                yield chunk
            elif leap is not None and begin == leap.time:
                # Two chunks agree, as in the tail of a long file: keep them, but not the silence.
                jump = self._span(leap)[0] // FRAME * FRAME - self.length
                self.damage.closed_up = max(jump - self._gap_allowed(leap), self.damage.closed_up)
                yield from (leap, chunk)
            elif chunk.kind == chunks.AUDIO:
                leap = chunk
                continue
            leap = None

    def _belongs(self, chunk: Chunk) -> bool:
        if chunk.description != self._description:
            return False
        whole = chunk.kind != chunks.AUDIO or len(chunk.body) % self.format.frame_bytes == 0
        return whole and self._span(chunk)[0] >= 0

    def _span(self, chunk: Chunk) -> tuple[int, int]:
        """The samples at which a chunk starts and ends, as it gives them."""
        if chunk.kind != chunks.AUDIO or not chunk.body:
            return chunk.time, chunk.time
        frames = len(chunk.body) // self.format.frame_bytes
        return (-(-chunk.time // FRAME) - frames) * FRAME, chunk.time

    def _room(self, chunk: Chunk) -> int:
        """The most samples that the bytes up to the end of `chunk` may stand for."""
        return (FREE_SAMPLES + 8 * chunk.offset) // self.format.channels

    def _is_believable(self, chunk: Chunk) -> bool:
        return chunk.time - self.damage.closed_up <= self._room(chunk)

    def _gap_allowed(self, chunk: Chunk) -> int:
        begin, end = self._span(chunk)
        spare = self._room(chunk) - self.length - (end - begin)
        return max(0, min(_CLOSED_GAP, spare // FRAME * FRAME))

    def _seek(self, start: int, size: int) -> None:
        """Bisect the file for a chunk that ends a little before the sample `start`."""
        low, high = 0, size
        while high - low > _NEAR_BYTES:
            middle = (low + high) // 2
            self._stream.seek(self._origin + middle)
            found = next(filter(self._belongs, Scanner(self._stream, middle, high)), None)
            if found and found.time < start and self._is_believable(found):
                low = found.offset - found.size
            else:
                high = middle
        self._stream.seek(self._origin + low)
        self._scanner, self._offset = Scanner(self._stream, low), low
        self._held.clear()
