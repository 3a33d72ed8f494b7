"""The search through a short list of codewords, for one vector of one path."""

import numpy as np

from rtvq.codec.core.layout import DIMENSION, FRAME
from rtvq.codec.encode.search.candidates import BINS_PER_UNIT, MOST_CANDIDATES
from rtvq.codec.encode.search.tags import WIDE, WORST, folded, tag_signed
from rtvq.native.compile import inline, kernel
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

FILTERED = record(
    directions=(np.float32, (DIMENSION, MOST_CANDIDATES)),
    energies=(np.float32, MOST_CANDIDATES),
    depth=np.int32,  # of the candidates that these were made from
)
"""The filtered codebook: the candidates through the response, until that changes."""


@kernel
def filter_codebook(
    filtered: Record, candidates: Record, depth: Scalar, response: Array, bias: float
) -> None:
    """Filter the candidates, for the cost `|H e|^2 - bias |c|^2`.

    `H` is the lower triangle of the response's first four samples.
    """
    filtered.depth = depth
    h1, h2, h3 = response[FRAME + 1], response[FRAME + 2], response[FRAME + 3]
    for at in range(0, candidates.count, WIDE):
        c0, c1 = load(candidates.axes, (0, at), WIDE), load(candidates.axes, (1, at), WIDE)
        c2, c3 = load(candidates.axes, (2, at), WIDE), load(candidates.axes, (3, at), WIDE)
        f0, f1 = c0, fma(c0, h1, c1)
        f2 = fma(c0, h2, fma(c1, h1, c2))
        f3 = fma(c0, h3, fma(c1, h2, fma(c2, h1, c3)))
        energy = load(candidates.norms, at, WIDE) * -bias
        energy = fma(f3, f3, fma(f2, f2, fma(f1, f1, fma(f0, f0, energy))))
        store(filtered.energies, at, energy)
        for axis, direction in enumerate((f0, f1, f2, f3)):
            store(filtered.directions, (axis, at), direction)


@inline
def scan(
    filtered: Record,
    candidates: Record,
    eighths: Scalar,
    gain: float,
    wanted: Array,
    first: int,
    base: float,
) -> Vector:
    """The least of `base - 2 gain |wanted . direction| + gain^2 energy` in each lane, tagged."""
    w0, w1 = peek(wanted, first), peek(wanted, first + 1)
    w2, w3 = peek(wanted, first + 2), peek(wanted, first + 3)
    size = abs(w0) * (np.float32(BINS_PER_UNIT) / gain)
    begin = LANES * count_set(load(candidates.edges, (eighths, 0), WIDE) < size)
    best, codes = splat(WORST, WIDE), (ramp(WIDE) + begin) << 1
    for at in range(begin, begin + peek(candidates.spans, eighths), WIDE):
        dot = load(filtered.directions, (0, at), WIDE) * w0
        dot = fma(load(filtered.directions, (1, at), WIDE), w1, dot)
        dot = fma(load(filtered.directions, (2, at), WIDE), w2, dot)
        dot = fma(load(filtered.directions, (3, at), WIDE), w3, dot)
        cost = fma(load(filtered.energies, at, WIDE), gain * gain, base)
        cost = fma(abs(dot), -gain - gain, cost)
        best = minimum(tag_signed(cost, codes, dot), best)
        codes += 2 * WIDE
    return folded(best)
