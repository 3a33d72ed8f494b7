"""The inner stages of the SRMVQ search, with one first-stage survivor in each lane.

A survivor's error is `|H (ideal - codeword)|^2`. Going one stage in, the rotation is applied to
the rows of `H` and to what is left of the ideal vector; the next codebook then stays as it is.
"""

import numpy as np

from rtvq.codec import codebook
from rtvq.codec.layout import DIMENSION, FRAME
from rtvq.codec.tables import ENTRY
from rtvq.codec.tags import PARENT, WORST, tag, tag_of
from rtvq.native.compile import inline, kernel
from rtvq.native.memory import Array, Record, record
from rtvq.native.vector import (
    LANES,
    Vector,
    fma,
    gather_fours,
    load,
    minimum,
    permute,
    ramp,
    reinterpret,
    splat,
    store,
    zeros,
)
from rtvq.vq.rotation import rotate_back

LEFT = DIMENSION  # the row of `block`, after those of H, that holds what is left to code

SURVIVORS = record(
    ideals=(np.float32, LANES * DIMENSION),  # the excitation that would leave each path no error
    block=(np.float32, (DIMENSION + 1, DIMENSION, LANES)),
    metric=(np.float32, (DIMENSION, DIMENSION, LANES)),
    codes=(np.int32, LANES),
    work=codebook.WORKSPACE,
)


@inline
def softness(settings: Record, response: Array, bits_left: int) -> tuple[float, float]:
    """Weights of `|H e|^2` and `|e|^2` that predict the final cost of an error `e`.

    The stages to come shrink the error by about 1.5 dB a bit, and they reach much the same way in
    every direction. So the more bits are left, the less the filter matters.
    """
    if bits_left == 0:
        return np.float32(1), np.float32(0)
    shrink = settings.soft_weight / np.sqrt(np.float32(1 << bits_left))
    h1, h2, h3 = response[FRAME + 1], response[FRAME + 2], response[FRAME + 3]
    mean_gain = np.float32(1) + np.float32(0.25) * (
        np.float32(3) * h1 * h1 + np.float32(2) * h2 * h2 + h3 * h3
    )
    return shrink * shrink * settings.soft_shape / mean_gain, shrink


@inline
def _enter(tables: Record, survivors: Record, start: int, part: Vector, size: Vector) -> Vector:
    """Move each lane into the frame of its entry, and return that frame's new unit of length."""
    offsets = ((part >> 1) + start) * ENTRY
    centre = gather_fours(tables.entries, (0, 0), offsets)
    for axis in range(DIMENSION):
        left = codebook.flip(load(survivors.block, (LEFT, axis, 0), LANES), part)
        store(survivors.block, (LEFT, axis, 0), left - centre[axis] * size)
    scale = codebook.fetch_transform(tables, offsets, survivors.work)
    for row in range(DIMENSION + 1):
        rotate_back(survivors.block, row, survivors.work.turns)
    return size * scale


@inline
def _scan(
    books: Record,
    survivors: Record,
    start: int,
    count: int,
    size: Vector,
    base: Vector,
    heard: float,
    plain: float,
) -> Vector:
    """The best entries for all survivors, tagged with both. `Q = heard H' H + plain I`."""
    block, metric = survivors.block, survivors.metric
    for i in range(DIMENSION):
        for j in range(i + 1):
            dot = load(block, (0, i, 0), LANES) * load(block, (0, j, 0), LANES)
            for row in range(1, DIMENSION):
                dot = fma(load(block, (row, i, 0), LANES), load(block, (row, j, 0), LANES), dot)
            dot = fma(dot, heard, plain) if i == j else dot * heard
            store(metric, (i, j, 0), dot)
            store(metric, (j, i, 0), dot)
    p0, p1, p2, p3 = (
        _pull(survivors, 0),
        _pull(survivors, 1),
        _pull(survivors, 2),
        _pull(survivors, 3),
    )
    for axis, pull in enumerate((p0, p1, p2, p3)):
        base = fma(load(block, (LEFT, axis, 0), LANES), pull, base)

    best, origins = splat(WORST, LANES), ramp(LANES) << PARENT
    square, twice = size * size, size + size
    for index in range(count):
        vector = load(books.tables.entries, (start + index, 0), DIMENSION)
        dot = fma(p3, vector[3], fma(p2, vector[2], fma(p1, vector[1], p0 * vector[0])))
        energy, product = zeros(LANES), 0
        for i in range(DIMENSION):
            for j in range(i + 1):
                factor = load(books.products, (start + index, product), 1)[0]
                energy = fma(load(metric, (i, j, 0), LANES), factor, energy)
                product += 1
        cost = fma(energy, square, fma(abs(dot), -twice, base))
        # Turning the lanes by one each time lets a good survivor keep several children.
        best = permute(best, (ramp(LANES) + 1) & (LANES - 1))
        best = minimum(tag(cost, origins - (reinterpret(dot, np.int32) >> 31)), best)
        origins += 2
    return best


@inline
def _pull(survivors: Record, axis: int) -> Vector:
    """One component of `Q` times what is left."""
    pull = zeros(LANES)
    for other in range(DIMENSION):
        left = load(survivors.block, (LEFT, other, 0), LANES)
        pull = fma(load(survivors.metric, (axis, other, 0), LANES), left, pull)
    return pull


@kernel
def descend(
    books: Record,
    settings: Record,
    survivors: Record,
    response: Array,
    costs: Vector,
    best: Vector,
    depth: int,
    gain: float,
) -> Vector:
    """From the first stage's tagged `best` to whole codes, and their costs.

    The result is tagged with its path and its own lane. That lane of `survivors.codes` holds the
    code, and of `survivors.work.words` the codeword.
    """
    tables, block = books.tables, survivors.block
    paths, part = tag_of(best) >> PARENT, tag_of(best) & ((1 << tables.widths[0, depth]) - 1)
    ideal = gather_fours(survivors.ideals, 0, paths * DIMENSION)
    for axis in range(DIMENSION):
        store(block, (LEFT, axis, 0), ideal[axis])
        for row in range(DIMENSION):
            store(block, (row, axis, 0), splat(response[FRAME + row - axis], LANES))

    codes, used, size = part, tables.widths[0, depth], splat(gain, LANES)
    for stage in range(1, tables.stages[depth]):
        size = _enter(tables, survivors, tables.starts[stage - 1, depth], part, size)
        width = tables.widths[stage, depth]
        heard, plain = softness(settings, response, depth - used - width)
        start, count = tables.starts[stage, depth], 1 << (width - 1)
        best = _scan(books, survivors, start, count, size, permute(costs, paths), heard, plain)
        parents, part = tag_of(best) >> PARENT, tag_of(best) & ((1 << width) - 1)
        paths, codes = permute(paths, parents), permute(codes, parents) | (part << used)
        used += width
        if used < depth:
            size = permute(size, parents)
            for row in range(DIMENSION + 1):
                for axis in range(DIMENSION):
                    store(
                        block, (row, axis, 0), permute(load(block, (row, axis, 0), LANES), parents)
                    )

    store(survivors.codes, 0, codes)
    codebook.expand(tables, splat(np.int32(depth), LANES), codes, survivors.work)
    return tag(best, (paths << PARENT) | ramp(LANES))
