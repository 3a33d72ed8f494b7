"""One channel's part of a frame: its header, its eight codes, and their place in the bytes.

Most headers are three bits: the gain modulo 7, which the decoder places near recent gains. An
anchor gives the gain in full, with a ceiling for the output, an envelope and the stereo link.
"""

import numpy as np

from rtvq.codec import layout
from rtvq.codec.layout import (
    CEILING_BITS,
    ENVELOPE_BITS,
    GAIN_BITS,
    LINK_BITS,
    MAX_DEPTH,
    SYMBOL_BITS,
    VECTORS,
)
from rtvq.native.compile import inline, kernel
from rtvq.native.memory import Array, Record, record
from rtvq.native.vector import as_bits, load

MODULUS = (1 << SYMBOL_BITS) - 1
REACH = MODULUS // 2  # gain steps from the centre that a short header can name
TOP_GAIN = (1 << GAIN_BITS) - 1
FINE = 4  # bits of the centre that lie below a gain step
SHARES = 1 << (LINK_BITS - 1)  # the first channel's link moves bits in units of 1 / SHARES

LONGEST_HEADER = SYMBOL_BITS + GAIN_BITS + CEILING_BITS + 1 + ENVELOPE_BITS + 1 + LINK_BITS
MOST_BITS = SYMBOL_BITS + VECTORS * MAX_DEPTH
WORDS = layout.MAX_CHANNELS * layout.MAX_CHANNEL_BYTES // 4 + 8  # of 32 bits: a frame, and slack

FIELDS = record(
    depths=(np.int32, VECTORS),  # bits in each code
    codes=(np.int32, VECTORS),
    anchor=np.int32,
    gain=np.int32,
    envelope=np.int32,
    header_bits=np.int32,
    # These last from frame to frame.
    centre=np.int32,
    ceiling=np.int32,
    link=np.int32,  # in a pair: the first channel's share of the bits, the second's coupling
)


@inline
def read(payload: Array, position: int, width: int) -> int:
    """Up to 24 bits, lowest first. Near the end it loads from further back, to stay inside."""
    byte = min(position >> 3, len(payload) - 4)
    word = np.int64(as_bits(load(payload, byte, 4)))
    return int((word >> (position - 8 * byte)) & ((1 << width) - 1))


@inline
def write(words: Array, position: int, width: int, value: int) -> int:
    """Add bits to zeroed 32-bit words, and return the next position."""
    shifted = value << (position & 31)
    words[np.uint32(position >> 5)] |= shifted
    words[np.uint32((position >> 5) + 1)] |= shifted >> 32
    return position + width


@inline
def lowest_gain(fields: Record) -> int:
    """The first of the MODULUS gains that a short header can name."""
    nearest = (fields.centre + (1 << (FINE - 1))) >> FINE
    return int(min(max(nearest - REACH, 0), TOP_GAIN + 1 - MODULUS))


@inline
def follow_gain(fields: Record) -> None:
    """Move the centre a quarter of the way, so that one lost frame barely shifts it."""
    distance = (fields.gain << FINE) - fields.centre
    fields.centre += distance if fields.anchor else distance >> 2


@inline
def _read_optional(payload: Array, position: int, width: int) -> tuple[int, int]:
    """A flag and, if it is set, a value: (value + 1, or 0; the next position)."""
    if read(payload, position, 1):
        return read(payload, position + 1, width) + 1, position + 1 + width
    return 0, position + 1


@kernel
def read_header(fields: Record, paired: bool, payload: Array, begin: int) -> int:
    symbol = read(payload, begin, SYMBOL_BITS)
    position = begin + SYMBOL_BITS
    fields.anchor = symbol == 0
    if symbol:
        lowest = lowest_gain(fields)
        fields.gain = lowest + np.uint32(symbol - 1 - lowest + 32 * MODULUS) % np.uint32(MODULUS)
        fields.envelope, fields.header_bits = 0, SYMBOL_BITS
        return position
    fields.gain = read(payload, position, GAIN_BITS)
    fields.ceiling = read(payload, position + GAIN_BITS, CEILING_BITS)
    position += GAIN_BITS + CEILING_BITS
    fields.envelope, position = _read_optional(payload, position, ENVELOPE_BITS)
    if paired:
        link, position = _read_optional(payload, position, LINK_BITS)
        fields.link = max(link - 1, 0)
    fields.header_bits = position - begin
    return position


@kernel
def write_header(fields: Record, paired: bool, words: Array, position: int) -> int:
    if not fields.anchor:
        return write(words, position, SYMBOL_BITS, np.uint32(fields.gain) % np.uint32(MODULUS) + 1)
    position = write(words, position + SYMBOL_BITS, GAIN_BITS, fields.gain)
    position = write(words, position, CEILING_BITS, fields.ceiling)
    position = write(words, position, 1, fields.envelope > 0)
    if fields.envelope:
        position = write(words, position, ENVELOPE_BITS, fields.envelope - 1)
    if paired:
        position = write(words, position, 1, fields.link > 0)
        if fields.link:
            position = write(words, position, LINK_BITS, fields.link)
    return position


@inline
def header_bits(fields: Record, paired: bool) -> int:
    if not fields.anchor:
        return SYMBOL_BITS
    bits = SYMBOL_BITS + GAIN_BITS + CEILING_BITS + 1 + (ENVELOPE_BITS if fields.envelope else 0)
    return bits + (1 + (LINK_BITS if fields.link else 0) if paired else 0)


@inline
def first_share(link: int, bits: int) -> int:
    """How many of a pair's bits belong to its first channel. The link is in two's complement."""
    share = (bits >> 1) + ((((link ^ SHARES) - SHARES) * bits) >> LINK_BITS)
    return min(max(share, LONGEST_HEADER, bits - MOST_BITS), bits - LONGEST_HEADER, MOST_BITS)


@inline
def share_out(tables: Record, fields: Record, bits: int) -> None:
    """Divide the bits after the header among the vectors: evenly, and then by the envelope."""
    left = bits
    for vector in range(VECTORS):
        depth = (bits + VECTORS - 1 - vector) >> 3
        depth += tables.envelope_bits[np.uint32(fields.envelope), vector]
        depth = max(min(depth, MAX_DEPTH, left), 0)
        fields.depths[vector] = depth
        left -= depth


@inline
def read_codes(fields: Record, payload: Array, position: int) -> None:
    for vector in range(VECTORS):
        fields.codes[vector] = read(payload, position, fields.depths[vector])
        position += fields.depths[vector]


@inline
def write_codes(fields: Record, words: Array, position: int) -> None:
    for vector in range(VECTORS):
        position = write(words, position, fields.depths[vector], fields.codes[vector])
