"""What libsndfile cannot do with WAV: write it to a pipe or past 4 GB, and with any tags."""

import io
import struct
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rtvq.codec.samples import to_integers
from rtvq.files.depth import Depth

UNKNOWN = 0xFFFF_FFFF
"""The largest size that a header can give. It stands for "to the end"."""

_INT24 = np.dtype([("low", "<u2"), ("high", "i1")])
_PCM, _FLOAT, _EXTENSIBLE = 1, 3, 0xFFFE  # the format chunk's tags
_DS64 = struct.Struct("<QQQI")  # RF64's sizes; a JUNK chunk keeps their place until the end
_GUID_END = bytes.fromhex("000000001000800000aa00389b71")


class WavWriter:
    """Writes WAV. If `rewind`, `close` fills in the length, and makes it RF64 if it must.

    `mask` names the speakers, unless it is 0. `chunks` are (name, body), and precede the samples.
    """

    def __init__(
        self,
        stream: io.BufferedIOBase,
        sample_rate: int,
        channels: int,
        depth: Depth,
        rewind: bool,
        mask: int = 0,
        chunks: Iterable[tuple[bytes, bytes]] = (),
        is_rf64: bool = False,
    ) -> None:
        self._stream, self._depth, self._rewind, self._is_rf64 = stream, depth, rewind, is_rf64
        self._stride = stride = channels * depth.bits // 8
        tag, extension = (_FLOAT, bytes(2)) if depth.is_float else (_PCM, b"")
        if mask:
            extension = struct.pack("<HHIH", 22, depth.bits, mask, tag) + _GUID_END
            tag = _EXTENSIBLE
        fields = tag, channels, sample_rate, sample_rate * stride, stride, depth.bits
        self._format = _chunk(b"fmt ", struct.pack("<HHIIHH", *fields) + extension)
        self._format += b"".join(_chunk(*chunk) for chunk in chunks)
        stream.write(self._header(None))
        self._size = 0

    def write(self, pcm: NDArray[np.float32]) -> None:
        self._size += self._stream.write(_stored(pcm.ravel(), self._depth).data)

    def close(self) -> None:
        if self._rewind:
            self._stream.write(bytes(self._size % 2))
            self._stream.seek(0)
            self._stream.write(self._header(self._size))

    def _header(self, size: int | None) -> bytes:
        kind, reserve = b"RIFF", _chunk(b"JUNK", bytes(_DS64.size)) if self._rewind else b""
        if size is None:
            total = size = UNKNOWN
        else:
            total = 12 + len(reserve + self._format) + size + size % 2  # "WAVE" and the data's head
            if total >= UNKNOWN or self._is_rf64:
                sizes = _DS64.pack(total, size, size // self._stride, 0)
                kind, reserve, total, size = b"RF64", _chunk(b"ds64", sizes), UNKNOWN, UNKNOWN
        start = struct.pack("<4sI4s", kind, total, b"WAVE")
        return start + reserve + self._format + struct.pack("<4sI", b"data", size)


def _chunk(name: bytes, body: bytes) -> bytes:
    body += bytes(len(body) % 2)  # inside the chunk: libsndfile misses a pad after one in RF64
    return struct.pack("<4sI", name, len(body)) + body


def _stored(pcm: NDArray[np.float32], depth: Depth) -> NDArray[Any]:
    if depth.is_float:
        return pcm.astype(f"<f{depth.bits // 8}", copy=False)
    integers = to_integers(pcm, depth.bits)
    if depth is Depth.INT8:
        return np.asarray(integers + 128, np.uint8)
    if depth is Depth.INT24:
        packed = np.empty(3 * len(integers), np.uint8)
        fields: NDArray[Any] = packed.view(_INT24)
        fields["low"], fields["high"] = integers, integers >> 16
        return packed
    return integers
