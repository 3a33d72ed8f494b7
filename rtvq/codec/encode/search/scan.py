"""The search through a short list of codewords, for one vector of one path."""

import numpy as np

from rtvq.codec.core.layout import DIMENSION, FRAME
from rtvq.codec.encode.search.candidates import BINS_PER_UNIT, MOST_CANDIDATES
from rtvq.codec.encode.search.tags import PARENT, WIDE, WORST, folded, tag_signed
from rtvq.native.compile import inline, keep_rolled, kernel
from rtvq.native.memory import Array, Record, Scalar, record
from rtvq.native.vector import (
    LANES,
    Vector,
    count_set,
    fma,
    load,
    minimum,
    peek,
    ramp,
    splat,
    store,
)

Four = tuple[Vector, Vector, Vector, Vector]  # one for each of a vector's samples

FILTERED = record(
    directions=(np.float32, (DIMENSION, MOST_CANDIDATES)),
    energies=(np.float32, MOST_CANDIDATES),
    depth=np.int32,  # of the candidates that these were made from
)
"""The filtered codebook: the candidates through the response, until that changes."""


@inline
def axes_of(table: Array, at: int, lanes: int) -> Four:
    return (
        load(table, (0, at), lanes),
        load(table, (1, at), lanes),
        load(table, (2, at), lanes),
        load(table, (3, at), lanes),
    )


@inline
def through(start: Vector, words: Four) -> Four:
    """Words through a filter at rest, given the start of its response, which begins with 1."""
    (c0, c1, c2, c3), h1, h2, h3 = words, start[1], start[2], start[3]
    f2 = fma(c0, h2, fma(c1, h1, c2))
    return c0, fma(c0, h1, c1), f2, fma(c0, h3, fma(c1, h2, fma(c2, h1, c3)))


@kernel
def filter_codebook(
    filtered: Record, candidates: Record, depth: Scalar, response: Array, bias: float
) -> None:
    """Filter the candidates, for the cost `|H e|^2 - bias |c|^2`.

    `H` is the lower triangle of the response's first four samples.
    """
    filtered.depth = depth
    start = load(response, FRAME, DIMENSION)
    for at in range(0, candidates.count, WIDE):
        f0, f1, f2, f3 = through(start, axes_of(candidates.axes, at, WIDE))
        energy = load(candidates.norms, at, WIDE) * -bias
        energy = fma(f3, f3, fma(f2, f2, fma(f1, f1, fma(f0, f0, energy))))
        store(filtered.energies, at, energy)
        for axis, direction in enumerate((f0, f1, f2, f3)):
            store(filtered.directions, (axis, at), direction)


@inline
def first_to_scan(candidates: Record, eighths: Scalar, gain: Scalar, sample: Scalar) -> int:
    """Where the words begin whose first sample is near the target's."""
    size = abs(splat(sample, LANES)) * (np.float32(BINS_PER_UNIT) / gain)
    low = count_set(load(candidates.edges, (eighths, 0), LANES) < size)  # halves are quicker
    return int(LANES * (low + count_set(load(candidates.edges, (eighths, LANES), LANES) < size)))


@inline
def scan(
    filtered: Record,
    begin: int,
    count: int,
    gain: float,
    wanted: Array,
    first: int,
    base: float,
    path: int,
) -> Vector:
    """The least of `base - 2 gain |wanted . direction| + gain^2 energy` in each lane, tagged."""
    w0, w1 = peek(wanted, first), peek(wanted, first + 1)
    w2, w3 = peek(wanted, first + 2), peek(wanted, first + 3)
    best, codes = splat(WORST, WIDE), (ramp(WIDE) << 1) + (2 * begin + (path << PARENT))
    for at in range(begin, begin + count, WIDE):
        dot = load(filtered.directions, (0, at), WIDE) * w0
        dot = fma(load(filtered.directions, (1, at), WIDE), w1, dot)
        dot = fma(load(filtered.directions, (2, at), WIDE), w2, dot)
        dot = fma(load(filtered.directions, (3, at), WIDE), w3, dot)
        cost = fma(load(filtered.energies, at, WIDE), gain * gain, base)
        cost = fma(abs(dot), -gain - gain, cost)
        best = minimum(tag_signed(cost, codes, dot), best)
        codes += 2 * WIDE
        keep_rolled()
    return folded(best)
