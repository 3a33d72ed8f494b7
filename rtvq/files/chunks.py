"""A `.rtvq` file is a row of chunks. This packs one, and finds the intact ones among any bytes.

docs/format.md defines the bytes.
"""

import io
import struct
import zlib
from collections.abc import Iterator
from typing import NamedTuple

from rtvq.codec.format import VERSION, check_version

MAGIC = b"RTVQ"
TABLES, METADATA, AUDIO, END = b"T", b"M", b"A", b"E"
MAX_BODY = 1 << 17  # bytes; the largest preset fits

DESCRIPTION = struct.Struct("<IHBB8s")  # sample rate, bytes in a frame, channels, depth, digest
_FIELDS = struct.Struct("<4sBc16sQII")  # magic, version, kind, description, time, size, body's CRC
HEAD_BYTES = _FIELDS.size + 4

_INTACT = 0x2144DF1C  # the CRC-32 of any bytes followed by their own CRC-32
_READ_BYTES = 1 << 16
_RETRIES = 4  # how many times over the input may be checksummed in vain


class Chunk(NamedTuple):
    kind: bytes
    description: bytes
    time: int  # samples from the start of the stream to the end of this chunk
    body: bytes
    offset: int  # bytes from the start of the file to the end of this chunk

    @property
    def size(self) -> int:
        return HEAD_BYTES + len(self.body)


def pack(kind: bytes, description: bytes, time: int, body: bytes = b"") -> bytes:
    """One chunk's bytes."""
    fields = _FIELDS.pack(MAGIC, VERSION, kind, description, time, len(body), zlib.crc32(body))
    return fields + zlib.crc32(fields).to_bytes(4, "little") + body


class Scanner:
    """The intact chunks of a stream, each as soon as its last byte has arrived.

    `offset` is where the stream stands in the file. The search ends at the offset `limit`.
    While `strict`, a chunk of another format version is an error; otherwise it is passed over.
    """

    def __init__(self, stream: io.BufferedIOBase, offset: int = 0, limit: int | None = None):
        self.offset = offset
        """Where the bytes that have been read so far end."""
        self.limit = limit
        self.strict = False
        self._stream = stream
        self._buffer = b""
        self._at = 0  # in the buffer
        self._retry_budget = _RETRIES * MAX_BODY  # bytes that may yet be checksummed in vain

    def __iter__(self) -> Iterator[Chunk]:
        return self

    def __next__(self) -> Chunk:
        while self._have(HEAD_BYTES):
            head = self._buffer[self._at : self._at + HEAD_BYTES]
            if not head.startswith(MAGIC) or zlib.crc32(head) != _INTACT:
                found = self._buffer.find(MAGIC, self._at + 1)
                self._at = found if found >= 0 else len(self._buffer) - len(MAGIC) + 1
                continue
            _, version, kind, description, time, size, checksum = _FIELDS.unpack_from(head)
            if self.strict:
                check_version(version)
            self._at += HEAD_BYTES
            if version != VERSION or size > MAX_BODY or not self._have(size):
                continue
            body = self._buffer[self._at : self._at + size]
            if zlib.crc32(body) == checksum:
                self._at += size
                end = self.offset - len(self._buffer) + self._at
                return Chunk(kind, description, time, body, end)
            # Bytes may have been cut out, so the next chunk may start inside this one. Looking
            # there is rationed, or heads packed end to end would each cost a whole body.
            self._retry_budget -= size
            if self._retry_budget < 0:
                self._at += size
        raise StopIteration

    def has_more(self) -> bool:
        """Whether any byte follows the latest chunk."""
        return self._have(1)

    def _have(self, count: int) -> bool:
        while len(self._buffer) - self._at < count:
            if self.limit is not None and self.offset >= self.limit:
                return False
            if not (more := self._stream.read1(_READ_BYTES)):
                self.limit = self.offset
                return False
            self._buffer, self._at = self._buffer[self._at :] + more, 0
            self.offset += len(more)
            self._retry_budget += _RETRIES * len(more)
        return True
