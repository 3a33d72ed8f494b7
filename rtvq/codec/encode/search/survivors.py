"""The search through an SRMVQ's stages, for one vector of each path.

A node stands for the stages chosen so far. With `w` the rest of the codeword, its error is
`matrix (left - w)`. Going one stage in, the entry's scale and rotation move into `matrix`, and out
of `left`; the next codebook then stays as it is. Only the best nodes survive each stage.
"""

import numpy as np

from rtvq.codec.core.codebook import flip
from rtvq.codec.core.layout import DIMENSION, MAX_STAGES
from rtvq.codec.core.tables import SCALE
from rtvq.codec.encode.search.candidates import SQUARE
from rtvq.codec.encode.search.scan import Four, axes_of
from rtvq.codec.encode.search.tags import (
    PARENT,
    WIDE,
    WORST,
    folded,
    merged,
    queued,
    tag_signed,
    take_least,
)
from rtvq.native.compile import inline, unroll
from rtvq.native.memory import Array, Record, Scalar, record
from rtvq.native.vector import (
    LANES,
    Vector,
    fma,
    join,
    load,
    minimum,
    peek,
    permute,
    ramp,
    splat,
    store,
)

_BLOCK = WIDE.bit_length() - 1  # a shift; with a division, LLVM makes much slower loops

_NODE = record(
    numbers=(np.float32, (3, SQUARE)),  # the rows MATRIX, LEFT and ERROR
    unit=np.float32,  # the gain, times the scales so far
    cost=np.float32,  # of its path before this vector
    code=np.int32,
    path=np.int32,
)
MATRIX, LEFT, ERROR = range(3)
"""By rows; four numbers; and `matrix left`, with each of its numbers four times."""

SURVIVORS = record(
    nodes=(_NODE, (MAX_STAGES, LANES)),
    origins=(np.int32, LANES),  # the tags of those that survive
    starts=(np.float32, (LANES, DIMENSION, DIMENSION)),  # a column: a chosen codeword's response
)


@inline
def _tiled(four: Vector) -> Vector:
    return join(join(four, four), join(four, four))


@inline
def _times(matrix: Vector, column: Vector) -> Vector:
    """The product, with each of its numbers four times."""
    terms, lanes = matrix * _tiled(column), ramp(SQUARE)
    terms += permute(terms, lanes ^ 1)
    return terms + permute(terms, lanes ^ 2)


@inline
def _dot(words: Four, numbers: Array, row: int, first: int) -> Vector:
    """Of WIDE entries with four of a node's numbers."""
    dot = fma(words[1], peek(numbers, (row, first + 1)), words[0] * peek(numbers, (row, first)))
    dot = fma(words[2], peek(numbers, (row, first + 2)), dot)
    return fma(words[3], peek(numbers, (row, first + 3)), dot)


@inline
def _energy(numbers: Array, row: int, stride: int) -> Vector:
    """Of four of a node's numbers, in every lane."""
    one, two = splat(peek(numbers, (row, 0)), WIDE), splat(peek(numbers, (row, stride)), WIDE)
    three = splat(peek(numbers, (row, 2 * stride)), WIDE)
    four = splat(peek(numbers, (row, 3 * stride)), WIDE)
    return fma(one, one, two * two) + fma(three, three, four * four)


@inline
def _scan_early(books: Record, node: Record, place: int, entries: range, weight: Scalar) -> Vector:
    """The best entries by plain distance, since later stages will reach in every direction."""
    weight *= node.unit * node.unit
    base = fma(_energy(node.numbers, LEFT, 1), weight, node.cost)
    best, parts = splat(WORST, WIDE), (ramp(WIDE) << 1) + (place << PARENT)
    for block in entries:
        at = block * WIDE
        dots = _dot(axes_of(books.axes, at, WIDE), node.numbers, LEFT, 0)
        costs = fma(load(books.axes, (DIMENSION, at), WIDE), weight, base)
        best = minimum(tag_signed(fma(abs(dots), -weight - weight, costs), parts, dots), best)
        parts += 2 * WIDE
    return folded(best)


@inline
def _scan_last(words: Four, parts: Vector, node: Record) -> Vector:
    """WIDE entries by their true cost."""
    numbers = node.numbers
    base = _energy(numbers, ERROR, DIMENSION) + node.cost
    filtered = _dot(words, numbers, MATRIX, 0)
    dots, costs = filtered * peek(numbers, (ERROR, 0)), fma(filtered, filtered, base)
    for row in range(DIMENSION, SQUARE, DIMENSION):
        filtered = _dot(words, numbers, MATRIX, row)
        dots = fma(filtered, peek(numbers, (ERROR, row)), dots)
        costs = fma(filtered, filtered, costs)
        unroll()
    return folded(tag_signed(fma(abs(dots), -2, costs), parts, dots))


@inline
def _entries(books: Record, stage: Scalar, depth: Scalar) -> range:
    """Where a stage's entries are in `books.axes`, in blocks of WIDE."""
    return range(books.spans[depth, stage, 0] >> _BLOCK, books.spans[depth, stage, 1] >> _BLOCK)


@inline
def _enter(books: Record, child: Record, parent: Record, entry: int, part: int) -> None:
    """Give `child` the matrix and the error for one of the parent's entries."""
    before = flip(load(parent.numbers, (MATRIX, 0), SQUARE), splat(np.int32(part), SQUARE))
    reached = _times(before, load(books.tables.entries, (entry, 0), DIMENSION))
    store(child.numbers, (ERROR, 0), load(parent.numbers, (ERROR, 0), SQUARE) - reached)
    firsts = ramp(SQUARE) & -DIMENSION
    matrix = permute(before, firsts) * _tiled(load(books.transforms, (entry, 0), DIMENSION))
    for axis in range(1, DIMENSION):
        row = load(books.transforms, (entry, DIMENSION * axis), DIMENSION)
        matrix = fma(permute(before, firsts + axis), _tiled(row), matrix)
        unroll()
    store(child.numbers, (MATRIX, 0), matrix)


@inline
def _carry_left(books: Record, child: Record, parent: Record, entry: int, part: int) -> None:
    """Only an early stage needs this."""
    miss = flip(load(parent.numbers, (LEFT, 0), DIMENSION), splat(np.int32(part), DIMENSION))
    miss -= load(books.tables.entries, (entry, 0), DIMENSION)
    left = load(books.transforms, (entry, 0), DIMENSION) * miss[0]
    for axis in range(1, DIMENSION):
        left = fma(load(books.transforms, (entry, DIMENSION * axis), DIMENSION), miss[axis], left)
        unroll()
    scale = peek(books.tables.entries, (entry, SCALE))
    store(child.numbers, (LEFT, 0), left * (np.float32(1) / (scale * scale)))
    child.unit = parent.unit * scale


@inline
def plant(
    survivors: Record,
    path: int,
    problem: Record,
    wanted: Array,
    at: int,
    gain: Scalar,
    step: Scalar,
    cost: Scalar,
) -> None:
    """Start from a path, whose target for this vector is in `wanted` from `at` on."""
    node, inverse = survivors.nodes[0, np.uint32(path)], problem.inverse
    ideal = load(inverse, DIMENSION, DIMENSION) * step * peek(wanted, at)
    for axis in range(1, DIMENSION):
        column = load(inverse, DIMENSION - axis, DIMENSION) * step
        ideal = fma(column, peek(wanted, at + axis), ideal)
        unroll()
    store(node.numbers, (MATRIX, 0), load(problem.triangle, 0, SQUARE) * gain)
    store(node.numbers, (LEFT, 0), ideal)
    store(node.numbers, (ERROR, 0), permute(load(wanted, at, DIMENSION), ramp(SQUARE) >> 2))
    node.unit, node.cost, node.code, node.path = gain, cost, 0, path


@inline
def descend(
    books: Record, settings: Record, survivors: Record, paths: int, depth: Scalar
) -> Vector:
    """The costs of the best whole codes, tagged with their nodes and their last parts.

    Each step is taken for all nodes before the next, so that the processor can overlap them.
    """
    tables, nodes, best = books.tables, survivors.nodes, splat(WORST, LANES)
    last, used, count = tables.stages[depth] - 1, 0, settings.survivors[depth]
    for stage in range(last):
        start, width = peek(tables.starts, (stage, depth)), peek(tables.widths, (stage, depth))
        weight, best = peek(settings.stage_weight, depth - used - width), splat(WORST, LANES)
        entries = _entries(books, stage, depth)
        for place in range(count if stage else paths):
            found = _scan_early(books, nodes[stage, place], place, entries, weight)
            best = merged(best, found)
        queues = queued(best)
        for place in range(count):
            _, survivors.origins[place], queues = take_least(queues)
        for place in range(count):
            origin = survivors.origins[place]
            parent, child = nodes[stage, np.uint32(origin >> PARENT)], nodes[stage + 1, place]
            part = origin & ((1 << width) - 1)
            _enter(books, child, parent, start + (part >> 1), part)
            if stage + 1 < last:
                _carry_left(books, child, parent, start + (part >> 1), part)
            child.cost, child.path, child.code = (
                parent.cost,
                parent.path,
                parent.code | part << used,
            )
        used += width
    best, final = splat(WORST, LANES), np.uint32(last)
    parts = ramp(WIDE) << 1
    # With the nodes outside, LLVM would hold their numbers in more registers than AVX2 has.
    for block in _entries(books, final, depth):
        words, in_block = axes_of(books.axes, block * WIDE, WIDE), splat(WORST, LANES)
        for place in range(count):
            found = _scan_last(words, parts + (place << PARENT), nodes[final, place])
            in_block = merged(in_block, found)
        best, parts = minimum(in_block, best), parts + 2 * WIDE
    return best


@inline
def finish(
    books: Record, survivors: Record, depth: Scalar, origin: int, place: int
) -> tuple[int, int]:
    """(the path, the code) of one of `descend`'s tags. It fills in `survivors.starts[place]`."""
    tables = books.tables
    last = np.uint32(tables.stages[depth] - 1)
    node, width = survivors.nodes[last, np.uint32(origin >> PARENT)], tables.widths[last, depth]
    part = origin & ((1 << width) - 1)
    word = load(tables.entries, (tables.starts[last, depth] + (part >> 1), 0), DIMENSION)
    matrix = flip(load(node.numbers, (MATRIX, 0), SQUARE), splat(np.int32(part), SQUARE))
    wanted = load(survivors.nodes[0, np.uint32(node.path)].numbers, (ERROR, 0), SQUARE)
    earlier = wanted - load(node.numbers, (ERROR, 0), SQUARE)
    store(survivors.starts, (place, 0, 0), earlier + _times(matrix, word))
    return node.path, node.code | (part << (depth - width))
