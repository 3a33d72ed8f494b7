"""From codes to codewords: SRMVQ, for LANES vectors at once.

    codeword = +-(c1[i] + s1[i] R1[i] * +-(c2[j] + s2[j] R2[j] * ...))

From its lowest bit up, a code holds a sign and an index for each stage in turn.
"""

import numpy as np

from rtvq.codec.core.layout import DIMENSION, FRAME, STORED_DEPTH
from rtvq.codec.core.tables import ENTRY
from rtvq.native.compile import inline, kernel
from rtvq.native.memory import Record, record
from rtvq.native.vector import (
    LANES,
    Vector,
    gather,
    gather_fours,
    greatest,
    join,
    load,
    permute,
    ramp,
    reinterpret,
    splat,
    store,
)
from rtvq.vq.rotation import rotate

WORKSPACE = record(
    words=(np.float32, (1, DIMENSION, LANES)),
    turns=(np.float32, (DIMENSION - 1, 2, LANES)),
)


@inline
def flip(values: Vector, code: Vector) -> Vector:
    """Negate the lanes whose code is odd."""
    return reinterpret(reinterpret(values, np.int32) ^ (code << 31), np.float32)


@inline
def fetch_transform(tables: Record, offsets: Vector, work: Record) -> Vector:
    """Put the entries' rotations in `work.turns`, and return their scales."""
    cos1, sin1, cos2, sin2 = gather_fours(tables.entries, (0, 4), offsets)
    cos3, sin3, scale, _ = gather_fours(tables.entries, (0, 8), offsets)
    for plane, (cos, sin) in enumerate(((cos1, sin1), (cos2, sin2), (cos3, sin3))):
        store(work.turns, (plane, 0, 0), cos)
        store(work.turns, (plane, 1, 0), sin)
    return scale


@kernel
def expand(tables: Record, depths: Vector, codes: Vector, work: Record) -> None:
    """Put one codeword in each lane of `work.words`, from the innermost stage outwards."""
    innermost = greatest(gather(tables.stages, 0, depths)) - 1
    above = depths  # the bit above this stage's part of the code
    for stage in range(max(innermost, 0), -1, -1):
        widths = gather(tables.widths, (stage, 0), depths)
        above -= widths
        part = (codes >> above) & ((1 << widths) - 1)
        offsets = (gather(tables.starts, (stage, 0), depths) + (part >> 1)) * ENTRY
        centre = gather_fours(tables.entries, (0, 0), offsets)
        if stage >= innermost:
            for axis in range(DIMENSION):
                store(work.words, (0, axis, 0), flip(centre[axis], part))
            continue
        scale = fetch_transform(tables, offsets, work)
        rotate(work.words, 0, work.turns)
        for axis in range(DIMENSION):
            inner = load(work.words, (0, axis, 0), LANES)
            store(work.words, (0, axis, 0), flip(centre[axis] + scale * inner, part))


@kernel
def list_words(tables: Record, work: Record) -> None:
    """Expand the small quantisers once, so that their codewords can be looked up."""
    for depth in range(STORED_DEPTH + 1):
        for first in range(0, 1 << depth, LANES):
            expand(tables, splat(np.int32(depth), LANES), ramp(LANES) + first, work)
            for lane in range(min(LANES, 1 << depth)):
                for axis in range(DIMENSION):
                    tables.listed[(1 << depth) + first + lane, axis] = work.words[0, axis, lane]


@inline
def _look_up(tables: Record, fields: Record, vector: int) -> Vector:
    """Two vectors' codewords."""
    first = (1 << fields.depths[vector]) + fields.codes[vector]
    second = (1 << fields.depths[vector + 1]) + fields.codes[vector + 1]
    return join(
        load(tables.listed, (first, 0), DIMENSION), load(tables.listed, (second, 0), DIMENSION)
    )


@inline
def excitation_of(tables: Record, fields: Record, work: Record) -> Vector:
    """A frame's excitation: each vector's codeword, times the gain and the envelope."""
    samples = ramp(FRAME)
    if fields.deepest <= STORED_DEPTH:
        early = join(_look_up(tables, fields, 0), _look_up(tables, fields, 2))
        words = join(early, join(_look_up(tables, fields, 4), _look_up(tables, fields, 6)))
    else:
        expand(tables, load(fields.depths, 0, LANES), load(fields.codes, 0, LANES), work)
        words = permute(load(work.words, (0, 0, 0), FRAME), (samples & 3) * LANES + (samples >> 2))
    gains = (
        load(tables.envelopes, (fields.envelope, 0), LANES) * tables.gains[np.uint32(fields.gain)]
    )
    return words * permute(gains, samples >> 2)
