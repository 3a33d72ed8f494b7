"""The quickest search through two stages: one path, and one survivor.

Each choice waits for the one before it, so what counts is latency, and the chosen entries are
picked in registers. The second stage is judged as if it were scaled but not turned, so that one
filtered codebook serves every cell. Later vectors then make up for the true codeword's error.
"""

import numpy as np

from rtvq.codec.core.codebook import flip
from rtvq.codec.core.layout import DIMENSION, FRAME, VECTORS
from rtvq.codec.encode.search.cells import DEEPEST, ENTRIES, SHALLOWEST
from rtvq.codec.encode.search.scan import Four, axes_of, through
from rtvq.codec.encode.search.tags import tag_signed
from rtvq.native.compile import inline, kernel
from rtvq.native.memory import Array, Record, Scalar
from rtvq.native.vector import (
    LANES,
    Vector,
    fma,
    greatest,
    load,
    maximum,
    peek,
    permute,
    ramp,
    reinterpret,
    store,
    total,
    where,
    window,
    zeros,
)

PROBES, FIRSTS, SECONDS = range(0, 3 * ENTRIES, ENTRIES)
"""Where three lists start in a filtered codebook. The last two are the stages through the response.

A target's product with a probe is that of the ideal codeword with the first stage's entry.
"""


@inline
def suits(books: Record, fields: Record) -> bool:
    first, last = fields.depths[0], fields.depths[VECTORS - 1]
    if fields.envelope or not SHALLOWEST <= last <= first <= DEEPEST:
        return False
    return bool(_cells_of(books, first).is_usable and _cells_of(books, last).is_usable)


@inline
def _cells_of(books: Record, depth: Scalar) -> Record:
    return books.cells[np.uint32(depth - SHALLOWEST)]


@kernel
def _filter_cells(problem: Record, cells: Record, depth: Scalar) -> None:
    filtered, energies = problem.filtered[depth & 1], zeros(ENTRIES)
    filtered.depth, firsts = depth, axes_of(cells.axes[0], 0, ENTRIES)
    start = load(problem.response, FRAME, DIMENSION)
    backwards = firsts[3], firsts[2], firsts[1], firsts[0]  # for the inverse's transpose
    for axis, probe in enumerate(through(load(problem.inverse, DIMENSION, DIMENSION), backwards)):
        store(filtered.directions, (DIMENSION - 1 - axis, PROBES), probe)
    for axis, heard in enumerate(through(start, firsts)):
        store(filtered.directions, (axis, FIRSTS), heard)
    for axis, heard in enumerate(through(start, axes_of(cells.axes[1], 0, ENTRIES))):
        store(filtered.directions, (axis, SECONDS), heard)
        energies = fma(heard, heard, energies)
    store(filtered.energies, 0, (greatest(energies) - energies) * 0.5)  # credits, as in CELLS


@inline
def _sum(start: Vector, factors: Four, others: Four) -> Vector:
    """`start`, plus four products, by the shortest chain."""
    early = fma(factors[0], others[0], fma(factors[1], others[1], start))
    return early + fma(factors[2], others[2], factors[3] * others[3])


@inline
def _scores(
    directions: Array, first: int, credits: Array, scale: Scalar, wanted: Four, at: int
) -> Vector:
    """How near LANES entries come, tagged. As these are never negative, they compare as int32."""
    dots = _sum(np.float32(-0.0), axes_of(directions, first + at, LANES), wanted)
    scores = fma(load(credits, at, LANES), scale, abs(dots))
    return reinterpret(tag_signed(scores, (ramp(LANES) + at) << 1, dots), np.int32)


@inline
def _choose(
    directions: Array, first: int, credits: Array, scale: Scalar, wanted: Four, is_small: bool
) -> tuple[Vector, Vector]:
    """Tags: (the best in each lane, the best of all in every lane)."""
    best = maximum(
        _scores(directions, first, credits, scale, wanted, 0),
        _scores(directions, first, credits, scale, wanted, LANES),
    )
    if not is_small:
        late = maximum(
            _scores(directions, first, credits, scale, wanted, 2 * LANES),
            _scores(directions, first, credits, scale, wanted, 3 * LANES),
        )
        best = maximum(best, late)
    winner = maximum(best, permute(best, ramp(LANES) ^ 4))
    winner = maximum(winner, permute(winner, ramp(LANES) ^ 2))
    return best, maximum(winner, permute(winner, ramp(LANES) ^ 1))


@inline
def _fetch_axis(table: Array, axis: int, at: int, best: Vector, winner: Vector) -> Vector:
    is_even, is_early = (best & 2 * LANES) == 0, (best & 4 * LANES) == 0
    row = load(table, (axis, at), ENTRIES)
    early = where(is_even, window(row, 0, LANES), window(row, 8, LANES))
    late = where(is_even, window(row, 16, LANES), window(row, 24, LANES))
    return flip(permute(where(is_early, early, late), (winner >> 1) & (LANES - 1)), winner)


@inline
def _fetch(table: Array, at: int, best: Vector, winner: Vector) -> Four:
    """The chosen entry, with its sign. The lanes are narrowed while the winner is being found."""
    return (
        _fetch_axis(table, 0, at, best, winner),
        _fetch_axis(table, 1, at, best, winner),
        _fetch_axis(table, 2, at, best, winner),
        _fetch_axis(table, 3, at, best, winner),
    )


@inline
def _twice(values: Vector) -> Vector:
    """The first four lanes, and then again."""
    return permute(values, ramp(LANES) & 3)


@inline
def _each_twice(four: Four) -> Four:
    return _twice(four[0]), _twice(four[1]), _twice(four[2]), _twice(four[3])


@inline
def _spread(twice: Vector, lanes: int) -> Four:
    """Each of four numbers in all lanes, by the shuffles that stay within 128 bits."""
    at = ramp(lanes) & DIMENSION
    return (
        permute(twice, at),
        permute(twice, at + 1),
        permute(twice, at + 2),
        permute(twice, at + 3),
    )


@inline
def _cancelling(response: Array, at: int, lanes: int) -> Four:
    """What each sample of a codeword takes from the target, from `at` samples after its start."""
    return (
        -load(response, FRAME + at, lanes),
        -load(response, FRAME + at - 1, lanes),
        -load(response, FRAME + at - 2, lanes),
        -load(response, FRAME + at - 3, lanes),
    )


@kernel
def run(books: Record, problem: Record, fields: Record, codes: Array) -> Scalar:
    """Fill in `codes` for `fields` that it `suits`, and return their cost."""
    for depth in (fields.depths[0], fields.depths[VECTORS - 1]):
        if problem.filtered[depth & 1].depth != depth:
            _filter_cells(problem, _cells_of(books, depth), depth)
    gain, one = books.tables.gains[np.uint32(fields.gain)], np.float32(1)
    left = load(problem.target, 0, FRAME) * (one / gain)  # from the vector in hand on
    ahead, squares = _twice(left), zeros(DIMENSION)
    for vector in range(VECTORS):
        depth = np.uint32(fields.depths[vector])
        cells, filtered = _cells_of(books, depth), problem.filtered[depth & 1]
        lists, wanted = filtered.directions, _spread(ahead, LANES)
        best, winner = _choose(lists, PROBES, cells.credits, one, wanted, cells.is_small)
        first, heard = winner[0] & (2 * ENTRIES - 1), _fetch(lists, FIRSTS, best, winner)
        miss = (
            wanted[0] - heard[0],
            wanted[1] - heard[1],
            wanted[2] - heard[2],
            wanted[3] - heard[3],
        )
        best, winner = _choose(
            lists, SECONDS, filtered.energies, peek(cells.scales, first), miss, False
        )
        second, inner = winner[0] & (2 * ENTRIES - 1), _fetch(cells.axes[1], 0, best, winner)

        centre = _twice(load(cells.centres, (first, 0), DIMENSION))
        word = _sum(centre, _each_twice(axes_of(cells.columns[first >> 1], 0, DIMENSION)), inner)
        soon = _each_twice(_cancelling(problem.response, DIMENSION, DIMENSION))
        ahead = _sum(_twice(window(left, DIMENSION, DIMENSION)), soon, _spread(word, LANES))
        left = _sum(left, _cancelling(problem.response, 0, FRAME), _spread(word, FRAME))
        error, left = window(left, 0, DIMENSION), window(left, DIMENSION, FRAME)
        squares = fma(error, error, squares)

        width = peek(books.tables.widths, (0, depth))
        code = first & ((1 << width) - 1) | (second ^ (first & 1)) << width  # signs multiply
        codes[vector] = code & ((1 << depth) - 1)
    return total(squares) * gain * gain
