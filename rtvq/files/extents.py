"""Where a file's audio should end. FFmpeg stops at a wrong size, or at a cut, and says nothing."""

import io
import re
import struct
from typing import NamedTuple

from rtvq.errors import RtvqError

MAX_CHUNK = 1 << 26  # bytes of tags; cover art is the largest
TRAILER_BYTES = 1 << 16  # bytes; so many zeros at the end of a file are audio that was wiped
ID3V1_BYTES = 128
_NAME = re.compile(rb"[ -~]{4}")
_PCM, _EXTENSIBLE = 1, 0xFFFE  # a WAV format chunk's tags
_ACCEPTED_SIZE = 1 << 30  # bytes of samples, in the header that FFmpeg is shown
_OGG_HEAD = struct.Struct("<5xB8xII4xB")  # flags, stream, page number, segments (up to 255)
_OGG_FIRST, _OGG_LAST = 2, 4  # the flags of a stream's first page and its last
_OGG_SEARCH = 1 << 16  # bytes that are searched at a time for the next page


class _Chunks(NamedTuple):
    """How one family of files lays out its chunks."""

    first: int  # bytes before the first
    head: struct.Struct  # a name and a size
    align: int
    samples: bytes  # the chunk that holds them
    lead: int = 0  # its bytes before the first sample
    counted: int = 0  # bytes of the head that a size includes


_RIFF = _Chunks(12, struct.Struct("<4sI"), 2, b"data")
_FAMILIES = {
    **dict.fromkeys((b"RIFF", b"RF64", b"BW64"), _RIFF),
    b"RIFX": _Chunks(12, struct.Struct(">4sI"), 2, b"data"),
    b"FORM": _Chunks(12, struct.Struct(">4sI"), 2, b"SSND", lead=8),
    b"caff": _Chunks(8, struct.Struct(">4sQ"), 1, b"data", lead=4),
    b"riff": _Chunks(40, struct.Struct("<4s12xQ"), 8, b"data", counted=24),
}


class Header(NamedTuple):
    """The start of a WAV, RF64, W64, AIFF, CAF or AU file, up to its first sample."""

    data: bytes  # with a size that FFmpeg accepts, whatever the file says
    size: int  # bytes of samples, as the file says
    chunks: _Chunks
    bodies: dict[bytes, slice]  # where in `data` each chunk before the samples is, by name

    @property
    def padding(self) -> int:
        """Bytes between the samples and the next chunk."""
        return -self.size % self.chunks.align

    @property
    def is_guess(self) -> bool:
        """A writer that cannot go back gives 0, about 2 or 4 GiB, or the largest number."""
        near = min(abs(self.size - limit) for limit in (0x7F00_0000, 2**31, 2**32))
        return self.size == 0 or near <= 1 << 13 or self.size >= 1 << 62


def read_header(stream: io.BufferedIOBase, seen: bytearray) -> Header | None:
    """Carry on from the bytes in `seen`, and add those that are read. None is any other file."""

    def reach(end: int) -> bool:
        seen.extend(stream.read(max(min(end, MAX_CHUNK) - len(seen), 0)))
        return len(seen) >= end

    if reach(12) and seen.startswith(b"ID3"):
        tag = tag_size(bytes(seen)) or 0
        if reach(tag + 12) and starts_a_file(bytes(seen[tag:])):
            del seen[:tag]
    if seen.startswith(b".snd") and reach(12):
        start, size = struct.unpack_from(">II", seen, 4)
        return Header(bytes(seen), size, _RIFF, {}) if start >= 24 and reach(start) else None
    if (chunks := _FAMILIES.get(bytes(seen[:4]))) is None or seen[8:12] == b"AVI ":
        return None
    at, bodies = chunks.first, {}
    while reach(body := at + chunks.head.size):
        name, size = chunks.head.unpack_from(seen, at)
        size = max(size - chunks.counted, 0)
        if name != chunks.samples:
            bodies[name], at = slice(body, body + size), body + size + -size % chunks.align
            continue
        lead = chunks.lead
        if name == b"SSND" and reach(body + lead):
            lead += int.from_bytes(seen[body : body + 4], "big")
        if not reach(body + lead):
            break
        data = bytearray(seen)
        chunks.head.pack_into(field := bytearray(chunks.head.size), 0, name, _ACCEPTED_SIZE)
        width = 4 if chunks.head.size == 8 else 8
        data[body - width : body] = field[-width:]
        if name == b"SSND":
            data[4:8] = field[-4:]  # AIFF's outer size counts too
        if b"ds64" in bodies:
            size = int.from_bytes(seen[bodies[b"ds64"].start + 8 :][:8], "little")
        if b"fmt " in bodies and chunks.head.format[0] == "<":
            _correct_24_bit_format(data, bodies[b"fmt "].start)
        return Header(bytes(data), max(size - lead, 0), chunks, bodies)
    return None


def _correct_24_bit_format(header: bytearray, at: int) -> None:
    """FFmpeg takes any 24 bits in 4 bytes for floats."""
    tag, channels, stride, bits = struct.unpack("<HH8xHH", header[at : at + 16].ljust(16))
    if tag == _EXTENSIBLE and len(header) >= at + 20:
        header[at + 18 : at + 20] = header[at + 14 : at + 16]  # the padding is zeros, and lowest
    elif tag == _PCM and 16 < bits <= 24 and stride == 4 * channels:
        raise RtvqError(
            f"it has {bits} bits in 4 bytes, and does not say at which end; "
            "record S24_3LE or S32_LE in place of S24_LE"
        )


def starts_a_file(data: bytes) -> bool:
    return data[:4] in _FAMILIES or data.startswith(b".snd")


def is_trailer(data: bytes) -> bool:
    """Whether TRAILER_BYTES bytes, or the rest of a file, start with a tag or are a few zeros."""
    is_padding = 0 < len(data) < TRAILER_BYTES and not data.strip(b"\0")
    return is_padding or data.startswith(b"LYRICSBEGIN") or tag_size(data) is not None


def tag_size(data: bytes, header: Header | None = None) -> int | None:
    """The whole size of the tag or the chunk that `data` starts with, if it does."""
    if data.startswith(b"TAG") and header is None:
        return ID3V1_BYTES
    if data.startswith(b"APETAGEX"):
        return 32 + int.from_bytes(data[12:16], "little")
    if re.match(rb"ID3[\2-\4]", data) and len(data) >= 10:  # its size has 7 bits in each byte
        return 10 + sum(byte << 7 * place for place, byte in enumerate(data[9:5:-1]))
    if header and len(data) >= header.chunks.head.size and _NAME.match(data):
        size = header.chunks.head.unpack_from(data)[1] - header.chunks.counted
        if 0 <= size < MAX_CHUNK:
            return int(header.chunks.head.size + size + -size % header.chunks.align)
    return tag_size(data) if header else None


class OggLinks(NamedTuple):
    starts: list[int]  # the byte at which each stream of a chain begins
    has_hole: bool
    is_cut: bool


def walk_ogg(file: io.BufferedIOBase) -> OggLinks:
    """Follow the pages' numbers and marks. FFmpeg checks their CRCs."""
    size, at, starts, has_hole = file.seek(0, io.SEEK_END), 0, [0], False
    due: dict[int, int] = {}  # the next page of each stream that has not ended
    while at < size:
        file.seek(at)
        page = file.read(_OGG_HEAD.size + 255)
        if len(page) < _OGG_HEAD.size or not page.startswith(b"OggS"):
            found = (page + file.read(_OGG_SEARCH)).find(b"OggS", 1)
            at += found if found > 0 else _OGG_SEARCH
            continue
        flags, serial, number, segments = _OGG_HEAD.unpack_from(page)
        if flags & _OGG_FIRST and at and (not due or max(due.values()) > 1):
            has_hole |= bool(due)
            due.clear()
            starts.append(at)
        has_hole |= number != due.get(serial, 0)
        due[serial] = number + 1
        at += _OGG_HEAD.size + segments + sum(page[_OGG_HEAD.size :][:segments])
        if flags & _OGG_LAST and at <= size:
            del due[serial]
    return OggLinks(starts, has_hole, bool(due))
