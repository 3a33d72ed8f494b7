"""The closed-loop search: a beam across the frame's vectors, heard through the filters.

It minimises `|target - response * excitation|^2`. Each path keeps what is left of the target, and
a vector is judged on its own four samples. Costs carry their origin in their lowest bits, so a
plain minimum picks the winner, and each lane keeps the best of one class of candidates.
"""

import numpy as np

from rtvq.codec.core.layout import DIMENSION, FRAME, LISTED_DEPTH, VECTORS
from rtvq.codec.encode.search.candidates import SQUARE
from rtvq.codec.encode.search.scan import FILTERED, axes_of, filter_codebook, first_to_scan, scan
from rtvq.codec.encode.search.survivors import SURVIVORS, descend, finish, plant
from rtvq.codec.encode.search.tags import PARENT, WORST, merged, queued, take_least
from rtvq.native.compile import inline, kernel, unroll
from rtvq.native.memory import Array, Record, Scalar, record
from rtvq.native.vector import (
    LANES,
    Vector,
    fma,
    load,
    peek,
    permute,
    ramp,
    splat,
    store,
    total,
    where,
    window,
)

PROBLEM = record(
    target=(np.float32, FRAME),
    response=(np.float32, 2 * FRAME),  # zeros, then the impulse response
    tails=(np.float32, (DIMENSION, FRAME)),  # how the responses that start with a unit vector go on
    triangle=(np.float32, SQUARE),  # a vector's response in its own four samples, by rows
    inverse=(np.float32, 2 * DIMENSION),  # zeros, then the first column of its inverse
    filtered=(FILTERED, (2,)),  # a frame mostly has one even depth and one odd
)

SEARCH = record(
    remainders=(np.float32, 2 * LANES * FRAME),  # each path's target, from this vector or the next
    steps=(np.float32, VECTORS),  # 1 / gain, found in advance for the staged search
    costs=(np.float32, LANES),
    begins=(np.int64, LANES),  # of each path's scan
    parents=(np.int32, (VECTORS, LANES)),
    choices=(np.int32, (VECTORS, LANES)),
    codes=(np.int32, VECTORS),  # the best path of the last search
    progress=(np.float32, VECTORS),  # its least cost after each vector
    bounds=(np.float32, VECTORS),  # past which the next search gives up
    survivors=SURVIVORS,
)


@inline
def set_response(problem: Record, response: Vector) -> None:
    store(problem.response, FRAME, response)
    columns = (
        window(response, 4, FRAME),
        window(response, 3, FRAME),
        window(response, 2, FRAME),
        window(response, 1, FRAME),
    )
    for axis in range(DIMENSION - 1, -1, -1):
        tail = columns[axis]
        for later in range(axis + 1, DIMENSION):
            tail = fma(load(problem.tails, (later, 0), FRAME), -response[later - axis], tail)
            unroll()
        store(problem.tails, (axis, 0), tail)
        unroll()


@inline
def set_start(problem: Record, response: Vector) -> None:
    """Call this when the response's first four samples have changed."""
    problem.filtered[0].depth = problem.filtered[1].depth = -1
    lags = (ramp(SQUARE) >> 2) - (ramp(SQUARE) & 3)
    store(problem.triangle, 0, where(lags < 0, 0, permute(response, lags & 3)))
    inverse, h1, h2, h3 = problem.inverse, response[1], response[2], response[3]
    inverse[DIMENSION], inverse[DIMENSION + 1], inverse[DIMENSION + 2] = 1, -h1, h1 * h1 - h2
    inverse[DIMENSION + 3] = h1 * (h2 + h2 - h1 * h1) - h3


@inline
def _slot(vector: int, path: int) -> int:
    """Where a path's remainder lies, before this vector is chosen."""
    return (((vector & 1) * LANES + path) & (2 * LANES - 1)) * FRAME


@inline
def _extend(
    problem: Record,
    search: Record,
    vector: int,
    path: int,
    parent: int,
    starts: Array,
    column: int,
    gain: Scalar,
) -> None:
    """Let `path` be `parent` with one more codeword, given by the start of its response."""
    if vector == VECTORS - 1:  # nothing is left to aim at
        return
    tails = axes_of(problem.tails, 0, FRAME)
    first = fma(tails[1], peek(starts, (1, column)), tails[0] * peek(starts, (0, column)))
    second = fma(tails[3], peek(starts, (3, column)), tails[2] * peek(starts, (2, column)))
    before = window(load(search.remainders, _slot(vector, parent), FRAME), DIMENSION, FRAME)
    store(search.remainders, _slot(vector + 1, path), fma(first + second, -gain, before))


@inline
def _step_listed(
    books: Record,
    settings: Record,
    problem: Record,
    search: Record,
    vector: int,
    depth: Scalar,
    gain: Scalar,
    paths: int,
    kept: int,
) -> None:
    """From so many `paths` to the `kept` best that are a vector longer."""
    candidates, filtered = books.candidates[depth], problem.filtered[depth & 1]
    if filtered.depth != depth:
        filter_codebook(filtered, candidates, depth, problem.response, settings.energy_bias[depth])
    for path in range(paths):  # in a loop of its own, so that these slow steps overlap
        wanted = load(search.remainders, _slot(vector, path), DIMENSION)
        search.costs[path] += total(wanted * wanted)
        search.begins[path] = first_to_scan(candidates, settings.eighths, gain, wanted[0])
    best, count = splat(WORST, LANES), peek(candidates.spans, settings.eighths)
    for path in range(paths):
        begin, at, base = search.begins[path], _slot(vector, path), search.costs[path]
        found = scan(filtered, begin, count, gain, search.remainders, at, base, path)
        best = merged(best, found) if path else found
    queues = queued(best)
    for path in range(kept):
        search.costs[path], origin, queues = take_least(queues)
        parent, code = origin >> PARENT, origin & ((1 << PARENT) - 1)
        signed = gain * np.float32(1 - 2 * (code & 1))
        _extend(problem, search, vector, path, parent, filtered.directions, code >> 1, signed)
        code = (peek(candidates.codes, code >> 1) | (code & 1)) & ((1 << depth) - 1)
        search.parents[vector, path], search.choices[vector, path] = parent, code


@inline
def _step_staged(
    books: Record,
    settings: Record,
    problem: Record,
    search: Record,
    vector: int,
    depth: Scalar,
    gain: Scalar,
    paths: int,
    kept: int,
) -> None:
    """The same, for a depth that has too many codewords to list."""
    survivors, step = search.survivors, search.steps[vector]
    for path in range(paths):
        at = _slot(vector, path)
        plant(survivors, path, problem, search.remainders, at, gain, step, search.costs[path])
    queues = queued(descend(books, settings, survivors, paths, depth))
    for path in range(kept):
        search.costs[path], origin, queues = take_least(queues)
        search.parents[vector, path], search.choices[vector, path] = finish(
            books, survivors, depth, origin, path
        )
    for path in range(kept):
        parent, start = search.parents[vector, path], survivors.starts[path]
        _extend(problem, search, vector, path, parent, start, 0, np.float32(1))


@inline
def forget_rival(search: Record) -> None:
    store(search.bounds, 0, splat(WORST, VECTORS))


@inline
def set_rival(settings: Record, search: Record, cost: Scalar) -> None:
    """Later searches give up when they have fallen too far behind the last, which cost so much."""
    margins = load(settings.margins, 0, VECTORS) * abs(cost)
    store(search.bounds, 0, load(search.progress, 0, VECTORS) + margins)


@kernel
def run(books: Record, settings: Record, problem: Record, search: Record, fields: Record) -> Scalar:
    """Search with the gain, envelope and depths in `fields`, for `search.codes` and their cost.

    The cost is WORST if it gave up.
    """
    tables = books.tables
    store(search.remainders, 0, load(problem.target, 0, FRAME))
    if fields.deepest > LISTED_DEPTH:
        envelope = load(tables.envelopes, (fields.envelope, 0), VECTORS)
        store(search.steps, 0, 1 / (envelope * peek(tables.gains, fields.gain)))
    search.costs[0] = 0
    paths = 1
    for vector in range(VECTORS):
        depth = np.uint32(fields.depths[vector])
        gain = (
            tables.gains[np.uint32(fields.gain)]
            * tables.envelopes[np.uint32(fields.envelope), vector]
        )
        kept = settings.beam if vector < VECTORS - 1 else 1
        if depth <= LISTED_DEPTH:
            _step_listed(books, settings, problem, search, vector, depth, gain, paths, kept)
        else:
            _step_staged(books, settings, problem, search, vector, depth, gain, paths, kept)
        paths = kept
        search.progress[vector] = search.costs[0]
        if search.costs[0] > search.bounds[vector]:
            return WORST

    path = 0
    for vector in range(VECTORS - 1, -1, -1):
        search.codes[vector] = search.choices[vector, path]
        if settings.beam > 1:  # or each load would wait for the last, to learn nothing
            path = search.parents[vector, path] & (LANES - 1)
    return search.costs[0]
