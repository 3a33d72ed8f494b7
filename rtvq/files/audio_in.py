"""Audio files in, a block at a time. Whatever is missing from one is noted."""

import contextlib
import io
import shutil
import tempfile
from collections.abc import Generator, Iterator
from typing import cast

import numpy as np
from numpy.typing import NDArray

from rtvq.codec.samples import as_floats
from rtvq.errors import RtvqError
from rtvq.files import extents
from rtvq.files.damage import Damage
from rtvq.files.ffmpeg import RUN, Samples, Track, open_track
from rtvq.files.lengths import recut
from rtvq.files.metadata import Metadata
from rtvq.files.paths import Name, input_label, is_file, open_input

_WRAP = 1 << 32  # a size in 32 bits starts again here
_DUMMY_SAMPLES = bytes(1 << 12)  # in place of samples: FFmpeg wants some after a header
_PEEK = 24  # bytes that tell a tag's kind and size; a W64 chunk's head is the longest
_COPY_BYTES = 1 << 20  # at a time


class AudioInput:
    """An open audio file, to be read once. Files that were joined with `cat` read as one."""

    def __init__(self, stream: io.BufferedIOBase, stack: contextlib.ExitStack) -> None:
        self._stream, self._stack = stream, stack
        self._done = 0  # samples
        self._header: extents.Header | None = None  # if the samples are stored as they are
        self._runs = self._read()
        track = cast(Track, next(self._runs))
        self.sample_rate, self.channels, self.depth = track.sample_rate, track.channels, track.depth
        self.is_compressed = track.sample_bytes is None
        self.length = track.length
        """About how many samples to expect, if the file tells."""
        self.metadata, self.oversized_tags = self._whole_metadata(track)
        self.damage = Damage(self.sample_rate)
        """What has been found missing so far."""

    def runs(self) -> Iterator[Samples]:
        """The audio as `(samples, channels)` of any lengths: int16 where exact, or else float32."""
        for run in self._runs:
            if not isinstance(run, Track):
                self._done += len(run)
                yield run

    def blocks(self, samples: int | None = None) -> Iterator[NDArray[np.float32]]:
        """The audio as float32. If `samples` is given, all blocks but the last have that many."""
        blocks = (as_floats(run).reshape(run.shape) for run in self.runs())
        return blocks if samples is None else recut(blocks, samples)

    def has_length(self, samples: int) -> bool:
        """Unless its header says just that, the rest of the file is read to count them."""
        if self.length == samples:
            return True
        for _ in self.runs():
            pass
        return self._done == samples

    def _whole_metadata(self, track: Track) -> tuple[Metadata, list[str]]:
        """An uncompressed track is only a header, and many files have tags after their samples."""
        stream, header = self._stream, self._header
        if header is None or not is_file(stream):
            return track.metadata()
        place, end = stream.tell(), len(header.data) + header.size
        try:
            # After a wrong size, FFmpeg would look for chunks all through the samples.
            if 0 < stream.seek(0, io.SEEK_END) - end < extents.MAX_CHUNK:
                stream.seek(end + header.padding)
                if extents.tag_size(stream.read(32), header):
                    with contextlib.suppress(RtvqError), open_track(stream) as whole:
                        if whole.channels == track.channels:
                            return whole.metadata()
            return track.metadata()
        finally:
            stream.seek(place)

    def _read(self) -> Iterator[Track | Samples]:
        """The first track, and then the audio."""
        stream, seen = self._stream, bytearray()
        header = extents.read_header(stream, seen)
        if header and (track := self._uncompressed(header)):
            self._header = header
            yield track
            yield from self._read_uncompressed(header, track)
            return
        if not is_file(stream) or stream.tell() != len(seen):
            stream = self._stack.enter_context(_copy(seen, stream))
        if seen.startswith(b"OggS"):
            yield from self._read_ogg(stream)
            return
        yield from self._read_compressed(stream)
        if seen[8:12] == b"AVI ":
            stated = int.from_bytes(seen[4:8], "little")  # the file's size; all ones is unknown
            if stream.seek(0, io.SEEK_END) < stated < _WRAP - 1:
                self.damage.cut_at = self._done
        if header and not header.is_guess:
            if stream.seek(0, io.SEEK_END) < len(header.data) + header.size:
                self.damage.cut_at = self._done
                return
            stream.seek(len(header.data))
            stream.seek(header.size + header.padding, io.SEEK_CUR)
            if self._pass_tags(stream, header):
                self.damage.overrun = True

    def _uncompressed(self, header: extents.Header) -> Track | None:
        """FFmpeg names the coding, and the bytes then go from the file to its decoder."""
        with contextlib.suppress(RtvqError):  # the file may describe its samples after them
            track = self._stack.enter_context(open_track(io.BytesIO(header.data + _DUMMY_SAMPLES)))
            if track.sample_bytes:
                stride = track.sample_bytes * track.channels
                track.length = None if header.is_guess else header.size // stride
                return track
        return None

    def _read_uncompressed(self, header: extents.Header, track: Track) -> Iterator[Samples]:
        """A header's size counts only if tags, another file or nothing come after so much."""
        stream, stride = self._stream, (track.sample_bytes or 1) * track.channels
        step = RUN // track.channels * stride
        size, count, data = header.size, 0, b""
        while True:
            while count < size and (more := stream.read(min(step - len(data), size - count))):
                data, count = data + more, count + len(more)
                whole = len(data) - len(data) % stride
                if whole:
                    yield track.decode_bytes(data[:whole], header.data.startswith(b"RIFX"))
                data = data[whole:]
            if count < size:
                break
            padding = stream.read(-size % header.chunks.align)
            after = self._pass_tags(stream, header, padding)
            if not after:
                return
            if extents.starts_a_file(after.lstrip(b"\0")):
                yield from self._read_joined(bytearray(after.lstrip(b"\0")))
                return
            # It is more audio, so the size may have wrapped: the next place to end is 4 GiB on.
            data, count, size = data + after, count + len(after), size + _WRAP
        if header.is_guess:
            return
        if size == header.size:
            self.damage.cut_at = self._done
        else:
            stated = header.size // stride / self.sample_rate
            self.damage.note(f"its header gives {stated:.3f} s, and what follows was read as audio")

    def _pass_tags(
        self, stream: io.BufferedIOBase, header: extents.Header, padding: bytes = b""
    ) -> bytes:
        """Read past any tags, and return the first bytes of what is not one."""
        head, has_tags = padding + stream.read(_PEEK), False
        while not extents.starts_a_file(head[len(padding) :]):
            # Some writers leave out the byte that pads an odd size.
            offset = 0 if padding[:1].strip(b"\0") else len(padding)
            if (size := extents.tag_size(head[offset:], header)) is None:
                if not (header.is_guess or head.strip(b"\0")):
                    head += stream.read(extents.TRAILER_BYTES)
                if len(head) - len(padding) < 8 or (
                    extents.is_trailer(head) and not header.is_guess
                ):
                    return b""
                self.damage.overrun |= has_tags  # what follows tags is not taken for audio
                return b"" if has_tags else head
            end = offset + size
            head += stream.read(max(end + _PEEK - len(head), 0))
            if len(head) + header.chunks.align <= end:
                self.damage.note("it ends in the middle of a tag, or its header's size is wrong")
            head, padding, has_tags = head[end:], b"", True
        return head

    def _read_joined(self, seen: bytearray) -> Iterator[Samples]:
        header = extents.read_header(self._stream, seen)
        track = header and self._uncompressed(header)
        if header and track and (track.sample_rate, track.channels) == self._shape:
            yield from self._read_uncompressed(header, track)
        else:
            self.damage.note("another kind of audio is joined to its end, and was left out")

    def _read_ogg(self, file: io.BufferedIOBase) -> Iterator[Track | Samples]:
        """Each link of a chain is opened on its own, as it has its own codec and padding."""
        links = extents.walk_ogg(file)
        if len(links.starts) == 1:
            yield from self._read_compressed(file)
        else:
            for start, end in zip(links.starts, [*links.starts[1:], None], strict=True):
                file.seek(start)
                with _copy(b"", file, end and end - start) as link:
                    yield from self._read_compressed(link)
        if links.is_cut:
            self.damage.cut_at = self._done
        if links.has_hole and not self.damage.gaps:
            self.damage.note("some of its pages are missing")

    def _read_compressed(self, file: io.BufferedIOBase) -> Generator[Track | Samples, None, None]:
        start, size = 0, file.seek(0, io.SEEK_END)
        while True:
            try:
                with open_track(file, start) as track:
                    yield track
                    rest = yield from track.runs(self.damage, self._shape, self._done)
            except RtvqError:
                if not self._done:
                    raise
                file.seek(start)
                if start + (extents.tag_size(file.read(32)) or 0) < size - extents.ID3V1_BYTES:
                    self.damage.overrun = True
                return
            if not start < rest < size:
                return
            start = rest

    @property
    def _shape(self) -> tuple[int, int]:
        return self.sample_rate, self.channels


@contextlib.contextmanager
def read_audio(name: Name) -> Iterator[AudioInput]:
    """Open an audio file, or standard input."""
    with open_input(name) as stream, contextlib.ExitStack() as stack:
        try:
            # Without its name, so that FFmpeg goes by what the file holds.
            unnamed = stack.enter_context(open(stream.fileno(), "rb", closefd=False))
            audio = AudioInput(unnamed, stack)
        except RtvqError as error:
            raise RtvqError(f"cannot read {input_label(name)} as audio: {error}") from error
        with contextlib.closing(cast(Generator[object, None, None], audio._runs)):
            yield audio


@contextlib.contextmanager
def _copy(
    start: bytes | bytearray, stream: io.BufferedIOBase, size: int | None = None
) -> Iterator[io.BufferedIOBase]:
    """A temporary file of `start`, and then `size` bytes of `stream` or all its rest."""
    with tempfile.TemporaryFile() as file:
        file.write(start)
        if size is None:
            shutil.copyfileobj(stream, file)
        else:
            for at in range(0, size, _COPY_BYTES):
                file.write(stream.read(min(size - at, _COPY_BYTES)))
        yield cast(io.BufferedIOBase, file)
