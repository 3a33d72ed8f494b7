"""The inner stages of the SRMVQ search, with one first-stage survivor in each lane.

A survivor's error is `|H (ideal - codeword)|^2`. Going one stage in, the rotation is applied to
the rows of `H` and to what is left of the ideal vector; the next codebook then stays as it is.
"""

import numpy as np

from rtvq.codec.core import codebook
from rtvq.codec.core.layout import DIMENSION, FRAME
from rtvq.codec.core.tables import ENTRY, NORM
from rtvq.codec.encode.search.tags import PARENT, WORST, tag, tag_of
from rtvq.native.compile import inline, kernel, unroll
from rtvq.native.memory import Array, Record, Scalar, record
from rtvq.native.vector import (
    LANES,
    Vector,
    fma,
    gather_fours,
    join,
    load,
    minimum,
    peek,
    permute,
    ramp,
    reinterpret,
    splat,
    store,
    window,
    zeros,
)
from rtvq.vq.rotation import rotate_back

LEFT = DIMENSION  # the row of `block`, after those of H, that holds what is left to code

BATCH = 4  # entries scanned together, so that the processor has independent sums to overlap
WIDE, HALF = BATCH * LANES, BATCH * LANES // 2

SURVIVORS = record(
    wanted=(np.float32, LANES * DIMENSION),  # each path's target for this vector
    ideals=(np.float32, LANES * DIMENSION),  # and the excitation that would meet it
    block=(np.float32, (DIMENSION + 1, DIMENSION, LANES)),
    metric=(np.float32, (DIMENSION, DIMENSION, LANES)),
    codes=(np.int32, LANES),
    starts=(np.float32, (DIMENSION, LANES)),  # H times each code's excitation
    work=codebook.WORKSPACE,
)


@inline
def _enter(tables: Record, survivors: Record, start: int, part: Vector, size: Vector) -> Vector:
    """Move each lane into the frame of its entry, and return that frame's unit of length."""
    offsets = ((part >> 1) + start) * ENTRY
    centre = gather_fours(tables.entries, (0, 0), offsets)
    for axis in range(DIMENSION):
        left = codebook.flip(load(survivors.block, (LEFT, axis, 0), LANES), part)
        store(survivors.block, (LEFT, axis, 0), fma(centre[axis], -size, left))
    scale = codebook.fetch_transform(tables, offsets, survivors.work)
    for row in range(LEFT, -1, -1):
        rotate_back(survivors.block, row, survivors.work.turns)
        unroll()
    return size * scale


@inline
def _wide(lanes: Vector) -> Vector:
    return join(join(lanes, lanes), join(lanes, lanes))


@inline
def _column(table: Array, entry: int, column: int) -> Vector:
    """One number from each of BATCH entries, each across all survivors."""
    first = join(
        splat(peek(table, (entry, column)), LANES), splat(peek(table, (entry + 1, column)), LANES)
    )
    second = join(
        splat(peek(table, (entry + 2, column)), LANES),
        splat(peek(table, (entry + 3, column)), LANES),
    )
    return join(first, second)


@inline
def _dot(tables: Record, entry: int, pull: tuple[Vector, ...]) -> Vector:
    dot = _wide(pull[0]) * _column(tables.entries, entry, 0)
    for axis in range(1, DIMENSION):
        dot = fma(_wide(pull[axis]), _column(tables.entries, entry, axis), dot)
        unroll()
    return dot


@inline
def _staggered(lanes: Vector) -> Vector:
    """Rotate each group of four lanes by the number of its entry within the batch."""
    group, entry = lanes & ~3, lanes >> 3
    return group | ((lanes + entry) & 3)


@inline
def _keep(best: Vector, costs: Vector, dots: Vector, index: int) -> Vector:
    """Each entry of a batch competes in other lanes, so a survivor can keep several children."""
    lanes = ramp(WIDE)
    origins = ((lanes & (LANES - 1)) << PARENT) | ((lanes >> 3) << 1)
    costs = tag(costs, origins + 2 * index - (reinterpret(dots, np.int32) >> 31))
    costs = permute(costs, _staggered(lanes))
    halves = minimum(window(costs, 0, HALF), window(costs, HALF, HALF))
    return minimum(minimum(window(halves, 0, LANES), window(halves, LANES, LANES)), best)


@inline
def _left(survivors: Record) -> tuple[Vector, ...]:
    block = survivors.block
    return (
        load(block, (LEFT, 0, 0), LANES),
        load(block, (LEFT, 1, 0), LANES),
        load(block, (LEFT, 2, 0), LANES),
        load(block, (LEFT, 3, 0), LANES),
    )


@inline
def _scan_middle(
    tables: Record, survivors: Record, entries: range, size: Vector, costs: Vector, plain: float
) -> Vector:
    """The best entries by plain distance, since later stages will reach in every direction."""
    left = _left(survivors)
    for axis in range(DIMENSION):
        costs = fma(left[axis] * left[axis], plain, costs)
    best, square, twice = splat(WORST, LANES), size * size * plain, (size + size) * plain
    for entry in entries:
        dots = _dot(tables, entry, left)
        cost = fma(_wide(square), _column(tables.entries, entry, NORM), _wide(costs))
        best = _keep(best, fma(abs(dots), _wide(-twice), cost), dots, entry - entries.start)
    return best


@inline
def _pull(survivors: Record, axis: int) -> Vector:
    """One component of `H' H` times what is left."""
    left, pull = _left(survivors), zeros(LANES)
    for other in range(DIMENSION):
        pull = fma(load(survivors.metric, (axis, other, 0), LANES), left[other], pull)
    return pull


@inline
def _scan_last(
    books: Record, survivors: Record, entries: range, size: Vector, costs: Vector
) -> Vector:
    """The best entries by their true cost."""
    block, metric = survivors.block, survivors.metric
    for i in range(DIMENSION):
        for j in range(i + 1):
            dot = load(block, (0, i, 0), LANES) * load(block, (0, j, 0), LANES)
            for row in range(1, DIMENSION):
                dot = fma(load(block, (row, i, 0), LANES), load(block, (row, j, 0), LANES), dot)
            store(metric, (i, j, 0), dot)
            store(metric, (j, i, 0), dot)
        unroll()
    pull = _pull(survivors, 0), _pull(survivors, 1), _pull(survivors, 2), _pull(survivors, 3)
    for axis in range(DIMENSION):
        costs = fma(_left(survivors)[axis], pull[axis], costs)

    best = splat(WORST, LANES)
    for entry in entries:
        dots = _dot(books.tables, entry, pull)
        energy, product = zeros(WIDE), 0
        for i in range(DIMENSION):
            for j in range(i + 1):
                factor = _wide(load(metric, (i, j, 0), LANES))
                energy = fma(factor, _column(books.products, entry, product), energy)
                product += 1
            unroll()
        cost = fma(energy, _wide(size * size), fma(abs(dots), _wide(-size - size), _wide(costs)))
        best = _keep(best, cost, dots, entry - entries.start)
    return best


@inline
def _follow(survivors: Record, parents: Vector) -> None:
    for row in range(DIMENSION + 1):
        for axis in range(DIMENSION):
            lanes = load(survivors.block, (row, axis, 0), LANES)
            store(survivors.block, (row, axis, 0), permute(lanes, parents))
            unroll()
        unroll()


@inline
def _finish(
    tables: Record,
    survivors: Record,
    start: int,
    part: Vector,
    size: Vector,
    signs: Vector,
    paths: Vector,
) -> None:
    """Find `survivors.starts`, as the target less the error. `signs` are the earlier stages'."""
    word = gather_fours(tables.entries, (0, 0), ((part >> 1) + start) * ENTRY)
    wanted = gather_fours(survivors.wanted, 0, paths * DIMENSION)
    left, signed = _left(survivors), codebook.flip(size, part)
    for row in range(DIMENSION):
        error = zeros(LANES)
        for axis in range(DIMENSION):
            miss = fma(word[axis], -signed, left[axis])
            error = fma(load(survivors.block, (row, axis, 0), LANES), miss, error)
        store(survivors.starts, (row, 0), wanted[row] - codebook.flip(error, signs))
        unroll()


@kernel
def descend(
    books: Record,
    settings: Record,
    survivors: Record,
    response: Array,
    costs: Vector,
    best: Vector,
    depth: Scalar,
    gain: float,
) -> Vector:
    """From the first stage's tagged `best` to whole codes, and their costs.

    The result is tagged with its path, and with its own lane of `survivors.codes` and `.starts`.
    """
    tables, used = books.tables, books.tables.widths[0, depth]
    paths, part = tag_of(best) >> PARENT, tag_of(best) & ((1 << used) - 1)
    ideal = gather_fours(survivors.ideals, 0, paths * DIMENSION)
    for axis in range(DIMENSION):
        store(survivors.block, (LEFT, axis, 0), ideal[axis])
        for row in range(DIMENSION):
            store(survivors.block, (row, axis, 0), splat(response[FRAME + row - axis], LANES))

    codes, signs, size, start = part, part ^ part, splat(gain, LANES), tables.starts[0, depth]
    for stage in range(1, tables.stages[depth]):
        size, signs = _enter(tables, survivors, start, part, size), signs ^ part
        start, width = tables.starts[stage, depth], tables.widths[stage, depth]
        entries = range(start, start + (1 << (width - 1)), BATCH)
        if used + width < depth:
            plain = settings.stage_weight[depth - used - width]
            best = _scan_middle(tables, survivors, entries, size, permute(costs, paths), plain)
        else:
            best = _scan_last(books, survivors, entries, size, permute(costs, paths))
        parents, part = tag_of(best) >> PARENT, tag_of(best) & ((1 << width) - 1)
        paths, size, signs = (
            permute(paths, parents),
            permute(size, parents),
            permute(signs, parents),
        )
        codes = permute(codes, parents) | (part << used)
        used += width
        _follow(survivors, parents)

    store(survivors.codes, 0, codes)
    _finish(tables, survivors, start, part, size, signs, paths)
    return tag(best, (paths << PARENT) | ramp(LANES))
