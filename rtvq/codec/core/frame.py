"""One channel's part of a frame: its header, its eight codes, and their place in the bytes.

Most headers are three bits: the gain modulo 7, which the decoder places near recent gains. An
anchor gives the gain in full, with a ceiling for the output, the stereo pairing, and for an
attack an envelope and a restart of the predictor.
"""

import numpy as np

from rtvq.codec.core.bits import read, write
from rtvq.codec.core.layout import (
    CEILING_BITS,
    ENVELOPE_BITS,
    GAIN_BITS,
    MAX_DEPTH,
    PAIRING_BITS,
    RESTART_BITS,
    SYMBOL_BITS,
    VECTORS,
)
from rtvq.native.compile import inline, kernel
from rtvq.native.memory import Array, Record, record
from rtvq.native.vector import greatest, load, maximum, minimum, ramp, store, total

MODULUS = (1 << SYMBOL_BITS) - 1
REACH = MODULUS // 2  # gain steps from the centre that a short header can name
TOP_GAIN = (1 << GAIN_BITS) - 1
FINE = 4  # bits of the centre that lie below a gain step
SHARES = 1 << (PAIRING_BITS - 1)  # the first channel's pairing moves bits in units of 1 / SHARES

ATTACK_BITS = ENVELOPE_BITS + RESTART_BITS
LONGEST_HEADER = SYMBOL_BITS + GAIN_BITS + CEILING_BITS + 1 + ATTACK_BITS + 1 + PAIRING_BITS
MOST_BITS = SYMBOL_BITS + VECTORS * MAX_DEPTH

FIELDS = record(
    depths=(np.int32, VECTORS),  # bits in each code
    codes=(np.int32, VECTORS),
    deepest=np.int32,
    anchor=np.int32,
    gain=np.int32,
    envelope=np.int32,
    restart=np.int32,
    header_bits=np.int32,
    # These last from frame to frame.
    centre=np.int32,
    ceiling=np.int32,
    pairing=np.int32,  # in a pair: the first channel's share of the bits, the second's coupling
)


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
    """A flag, and a value that is 0 unless the flag is set: (the value, the next position)."""
    if read(payload, position, 1):
        return read(payload, position + 1, width), position + 1 + width
    return 0, position + 1


@inline
def _write_optional(writer: Record, position: int, width: int, value: int) -> int:
    return write(writer, position, 1 + width, 2 * value + 1) if value else position + 1


@kernel
def read_header(fields: Record, paired: bool, payload: Array, begin: int) -> int:
    symbol = read(payload, begin, SYMBOL_BITS)
    position = begin + SYMBOL_BITS
    fields.anchor = symbol == 0
    if symbol:
        lowest = lowest_gain(fields)
        fields.gain = lowest + np.uint32(symbol - 1 - lowest + 32 * MODULUS) % np.uint32(MODULUS)
        fields.envelope, fields.restart, fields.header_bits = 0, 0, SYMBOL_BITS
        return position
    fields.gain = read(payload, position, GAIN_BITS)
    fields.ceiling = read(payload, position + GAIN_BITS, CEILING_BITS)
    position += GAIN_BITS + CEILING_BITS
    attack, position = _read_optional(payload, position, ATTACK_BITS)
    fields.envelope, fields.restart = attack & ((1 << ENVELOPE_BITS) - 1), attack >> ENVELOPE_BITS
    if paired:
        fields.pairing, position = _read_optional(payload, position, PAIRING_BITS)
    fields.header_bits = position - begin
    return position


@kernel
def write_header(fields: Record, paired: bool, writer: Record, position: int) -> int:
    if not fields.anchor:
        return write(writer, position, SYMBOL_BITS, np.uint32(fields.gain) % np.uint32(MODULUS) + 1)
    position = write(writer, position + SYMBOL_BITS, GAIN_BITS, fields.gain)
    position = write(writer, position, CEILING_BITS, fields.ceiling)
    attack = fields.envelope | (fields.restart << ENVELOPE_BITS)
    position = _write_optional(writer, position, ATTACK_BITS, attack)
    return _write_optional(writer, position, PAIRING_BITS, fields.pairing) if paired else position


@inline
def header_bits(fields: Record, paired: bool) -> int:
    if not fields.anchor:
        return SYMBOL_BITS
    bits = SYMBOL_BITS + GAIN_BITS + CEILING_BITS + 1
    bits += ATTACK_BITS if fields.envelope or fields.restart else 0
    return bits + (1 + (PAIRING_BITS if fields.pairing else 0) if paired else 0)


@inline
def first_share(pairing: int, bits: int) -> int:
    """How many of a pair's bits belong to its first channel. The pairing is in two's complement."""
    share = (bits >> 1) + ((((pairing ^ SHARES) - SHARES) * bits) >> PAIRING_BITS)
    return min(max(share, LONGEST_HEADER, bits - MOST_BITS), bits - LONGEST_HEADER, MOST_BITS)


@inline
def share_out(tables: Record, fields: Record, bits: int) -> None:
    """Divide the bits after the header among the vectors: evenly, and then by the envelope."""
    even = (bits + VECTORS - 1 - ramp(VECTORS)) >> 3
    wanted = even + load(tables.envelope_bits, (fields.envelope, 0), VECTORS)
    depths = maximum(minimum(wanted, MAX_DEPTH), 0)
    store(fields.depths, 0, depths)
    fields.deepest = greatest(depths)
    if total(depths) > bits:
        for vector in range(VECTORS):
            fields.depths[vector] = min(fields.depths[vector], bits)
            bits -= fields.depths[vector]


@inline
def read_codes(fields: Record, payload: Array, position: int) -> None:
    for vector in range(VECTORS):
        fields.codes[vector] = read(payload, position, fields.depths[vector])
        position += fields.depths[vector]


@inline
def write_codes(fields: Record, writer: Record, position: int) -> None:
    for vector in range(VECTORS):
        position = write(writer, position, fields.depths[vector], fields.codes[vector])
