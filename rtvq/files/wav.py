"""What libsndfile cannot do with WAV: write it to a pipe, and follow it past 4 GB."""

import io
import struct
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rtvq.files.depth import Depth, to_integers

UNKNOWN = 0xFFFF_FFFF
"""The largest size that a header can give. It stands for "to the end"."""

_MAX_HEADER = 16 << 20  # cover art may come before the samples
_INT24 = np.dtype([("low", "<u2"), ("high", "i1")])


class WavWriter:
    """Writes WAV. If `rewind`, `close` fills in the length, and makes it RF64 if it must."""

    def __init__(
        self, stream: io.BufferedIOBase, sample_rate: int, channels: int, depth: Depth, rewind: bool
    ) -> None:
        self._stream, self._depth, self._rewind = stream, depth, rewind
        self._stride = stride = channels * depth.bits // 8
        tag, extension = (3, bytes(2)) if depth.is_float else (1, b"")
        fields = tag, channels, sample_rate, sample_rate * stride, stride, depth.bits
        self._format = _chunk(b"fmt ", struct.pack("<HHIIHH", *fields) + extension)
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
        kind, reserve = b"RIFF", _chunk(b"JUNK", bytes(28)) if self._rewind else b""
        if size is None:
            total = size = UNKNOWN
        elif (total := 12 + len(reserve + self._format) + size + size % 2) >= UNKNOWN:
            sizes = struct.pack("<QQQI", total, size, size // self._stride, 0)
            kind, reserve, total, size = b"RF64", _chunk(b"ds64", sizes), UNKNOWN, UNKNOWN
        start = struct.pack("<4sI4s", kind, total, b"WAVE")
        return start + reserve + self._format + struct.pack("<4sI", b"data", size)


class Header(NamedTuple):
    data: bytes  # all that was read
    is_whole: bool = False  # whether that is a WAV header, up to the first sample
    size: int | None = None  # bytes of samples, if it gives their true number


def read_header(stream: io.RawIOBase) -> Header:
    """Read a WAV's header and not a byte more, or the first bytes of anything else."""
    header = _read(stream, 12)
    if header[:4] != b"RIFF" or header[8:] != b"WAVE":
        return Header(bytes(header))
    while True:
        header += (head := _read(stream, 8))
        size = int.from_bytes(head[4:], "little")
        if len(head) == 8 and head.startswith(b"data"):
            break
        if len(head) < 8 or len(header) + size > _MAX_HEADER:
            return Header(bytes(header))
        header += _read(stream, size + size % 2)
    # Writers to pipes give about 2 GiB, about 4 GiB, or 0 with nothing said to follow.
    total = int.from_bytes(header[4:8], "little")
    unknown = _is_limit(size) or (size == 0 and (total + 8 <= len(header) or _is_limit(total)))
    return Header(bytes(header), True, None if unknown else size)


def read_samples(stream: io.RawIOBase, count: int, channels: int, depth: Depth) -> NDArray[Any]:
    """Up to `count` float32 samples of each channel, from just after a header."""
    width = depth.bits // 8
    data = _read(stream, count * channels * width)
    del data[len(data) - len(data) % (channels * width) :]
    if depth.is_float:
        with np.errstate(all="ignore"):  # the encoder counts and cleans what is not finite
            return np.frombuffer(data, f"<f{width}").astype(np.float32).reshape(-1, channels)
    if depth is Depth.INT8:
        integers: NDArray[Any] = np.frombuffer(data, np.uint8).astype(np.int16) - 128
    elif depth is Depth.INT24:
        fields = np.frombuffer(data, _INT24)
        integers = fields["high"].astype(np.int32) << 16 | fields["low"]
    else:
        integers = np.frombuffer(data, f"<i{width}")
    return (integers.astype(np.float32) * np.float32(2.0 ** (1 - depth.bits))).reshape(-1, channels)


def _is_limit(size: int) -> bool:
    return min(abs(size - 2**31), UNKNOWN - size) <= 1 << 13


def _read(stream: io.RawIOBase, count: int) -> bytearray:
    data = bytearray()
    while len(data) < count and (more := stream.read(count - len(data))):
        data += more
    return data


def _chunk(name: bytes, body: bytes) -> bytes:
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
