"""Fields of up to 24 bits in a string of bytes, lowest bit first."""

import numpy as np

from rtvq.codec.core.layout import MAX_CHANNEL_BYTES, MAX_CHANNELS
from rtvq.native.compile import inline
from rtvq.native.memory import Array, Record, Scalar, record
from rtvq.native.vector import as_bits, convert, load, ramp, splat, store

WRITER = record(words=(np.int64, MAX_CHANNELS * MAX_CHANNEL_BYTES // 4 + 2))
"""One frame on its way out. The low 32 bits of each word count, and all are zero between frames."""


@inline
def read(payload: Array, position: int, width: int) -> int:
    """Near the end it loads from further back, so as to stay inside."""
    byte = min(position >> 3, len(payload) - 4)
    word = np.int64(as_bits(load(payload, byte, 4)))
    return int((word >> (position - 8 * byte)) & ((1 << width) - 1))


@inline
def write(writer: Record, position: int, width: int, value: Scalar) -> int:
    """Returns the next position."""
    shifted = value << (position & 31)
    writer.words[np.uint32(position >> 5)] |= shifted
    writer.words[np.uint32((position >> 5) + 1)] |= shifted >> 32
    return position + width


@inline
def deliver(writer: Record, payload: Array, at: int, size: int) -> None:
    """Move the frame's `size` bytes into `payload`."""
    for byte in range(0, size, 4):
        word = np.int32(writer.words[np.uint32(byte >> 2)])
        writer.words[np.uint32(byte >> 2)] = 0
        if byte + 4 <= size:
            store(payload, at + byte, convert(splat(word, 4) >> (ramp(4) << 3), np.uint8))
        else:
            for last in range(byte, size):
                payload[at + last] = word >> (8 * (last - byte))
