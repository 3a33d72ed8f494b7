"""The closed-loop search: a beam across the frame's vectors, heard through the filters.

It minimises `|target - response * excitation|^2`. Each path keeps what is left of the target, and
a vector is judged on its own four samples. Costs carry their origin in their lowest bits, so a
plain minimum picks the winner, and each lane keeps the best of one class of candidates.
"""

import numpy as np

from rtvq.codec.front import FRONT_SIZE, LISTED_DEPTH
from rtvq.codec.layout import DIMENSION, FRAME, VECTORS
from rtvq.codec.survivors import SURVIVORS, descend, softness
from rtvq.codec.tags import PARENT, WORST, scatter, tag, tag_of
from rtvq.native.compile import inline, kernel
from rtvq.native.memory import Record, record
from rtvq.native.vector import (
    LANES,
    Vector,
    fma,
    gather,
    least,
    load,
    minimum,
    ramp,
    reinterpret,
    splat,
    store,
    total,
    where,
    window,
)

SEARCH = record(
    target=(np.float32, FRAME),
    response=(np.float32, 2 * FRAME),  # zeros, then the impulse response
    energies=(
        np.float32,
        (2, FRONT_SIZE),
    ),  # of the front's codewords, for an even and an odd depth
    energy_depths=(np.int32, 2),
    remainders=(np.float32, (2, LANES, FRAME)),  # of the target, before and after a vector
    costs=(np.float32, LANES),
    parents=(np.int32, (VECTORS, LANES)),
    choices=(np.int32, (VECTORS, LANES)),
    codes=(np.int32, VECTORS),  # the best path of the last search
    survivors=SURVIVORS,
)


@inline
def begin(search: Record, target: Vector, response: Vector) -> None:
    """Set a frame's problem, for any number of calls of `run`."""
    store(search.target, 0, target)
    store(search.response, FRAME, response)
    search.energy_depths[:] = -1


@inline
def _correlated(search: Record, vector: Vector) -> Vector:
    """`H' v`, where `H` is the lower triangle of the response's first four samples."""
    response = search.response
    near = fma(window(vector, 1, DIMENSION), response[FRAME + 1], vector)
    far = window(vector, 2, DIMENSION) * response[FRAME + 2]
    return near + fma(window(vector, 3, DIMENSION), response[FRAME + 3], far)


@inline
def _unfiltered(search: Record, vector: Vector) -> Vector:
    """The `v` for which `H v` is `vector`."""
    for axis in range(DIMENSION - 1):
        column = where(ramp(DIMENSION) > axis, load(search.response, FRAME - axis, DIMENSION), 0)
        vector = fma(column, -vector[axis], vector)
    return vector


@inline
def _measure_front(front: Record, search: Record, depth: int, heard: float, plain: float) -> None:
    """`heard |H c|^2 + plain |c|^2` for each codeword of the front."""
    h1, h2, h3 = search.response[FRAME + 1], search.response[FRAME + 2], search.response[FRAME + 3]
    for at in range(0, front.size, LANES):
        c0, c1 = load(front.axes, (0, at), LANES), load(front.axes, (1, at), LANES)
        c2, c3 = load(front.axes, (2, at), LANES), load(front.axes, (3, at), LANES)
        f1 = fma(c0, h1, c1)
        f2 = fma(c0, h2, fma(c1, h1, c2))
        f3 = fma(c0, h3, fma(c1, h2, fma(c2, h1, c3)))
        energy = fma(f3, f3, fma(f2, f2, fma(f1, f1, c0 * c0)))
        store(
            search.energies,
            (depth & 1, at),
            fma(energy, heard, load(front.norms, at, LANES) * plain),
        )
    search.energy_depths[depth & 1] = depth


@inline
def _scan_front(
    front: Record, search: Record, depth: int, gain: float, pull: Vector, base: float
) -> Vector:
    """`base - 2 gain |pull . c| + gain^2 energy(c)` at its least in each lane, tagged with c."""
    pull *= np.float32(2) * gain
    best, codes = splat(WORST, LANES), ramp(LANES) << 1
    for at in range(0, front.size, LANES):
        dot = load(front.axes, (0, at), LANES) * pull[0]
        for axis in range(1, DIMENSION):
            dot = fma(load(front.axes, (axis, at), LANES), pull[axis], dot)
        cost = fma(load(search.energies, (depth & 1, at), LANES), gain * gain, base) - abs(dot)
        best = minimum(tag(cost, codes - (reinterpret(dot, np.int32) >> 31)), best)
        codes += 2 * LANES
    return best


@inline
def _extend(search: Record, vector: int, path: int, parent: int, code: int, word: Vector) -> None:
    """Let `path` be `parent` with one more codeword."""
    search.parents[vector, path], search.choices[vector, path] = parent, code
    remainder = load(search.remainders, (vector & 1, parent, 0), FRAME)
    for axis in range(DIMENSION):
        column = load(search.response, FRAME - DIMENSION * vector - axis, FRAME)
        remainder = fma(column, -word[axis], remainder)
    store(search.remainders, (~vector & 1, path, 0), remainder)


@kernel
def run(books: Record, settings: Record, search: Record, fields: Record, bound: float) -> float:
    """Search with the gain, envelope and depths in `fields`; give up once the cost passes `bound`.

    Returns the cost. If that is below `bound`, the codes are in `search.codes`.
    """
    tables, survivors = books.tables, search.survivors
    store(search.remainders, (0, 0, 0), load(search.target, 0, FRAME))
    search.costs[0] = 0
    paths = 1
    for vector in range(VECTORS):
        depth = np.uint32(fields.depths[vector])
        front = books.fronts[depth]
        gain = (
            tables.gains[np.uint32(fields.gain)]
            * tables.envelopes[np.uint32(fields.envelope), vector]
        )
        listed = depth <= LISTED_DEPTH
        heard, plain = np.float32(1), -settings.boldness
        if not listed:
            heard, plain = softness(settings, search.response, depth - tables.widths[0, depth])
        if search.energy_depths[depth & 1] != depth:
            _measure_front(front, search, depth, heard, plain)

        best = splat(WORST, LANES)
        for path in range(paths):
            wanted = load(search.remainders, (vector & 1, path, DIMENSION * vector), DIMENSION)
            pull, energy = _correlated(search, wanted), wanted * wanted
            if not listed:
                ideal = _unfiltered(search, wanted)
                store(survivors.ideals, DIMENSION * path, ideal)
                pull, energy = pull * heard + ideal * plain, energy * heard + ideal * ideal * plain
            found = _scan_front(
                front, search, depth, gain, pull, search.costs[path] + total(energy)
            )
            best = minimum(scatter(found, path), best)
        if not listed:
            costs = load(search.costs, 0, LANES)
            best = descend(books, settings, survivors, search.response, costs, best, depth, gain)

        paths = settings.beam if vector < VECTORS - 1 else 1
        for path in range(paths):
            cost = least(best)
            best = where(best == cost, WORST, best)
            search.costs[path] = cost
            origin = tag_of(splat(cost, 1))[0]
            parent, code = origin >> PARENT, origin & ((1 << PARENT) - 1)
            if listed:
                word = load(front.words, (code, 0), DIMENSION)
            else:
                word = gather(survivors.work.words, (0, 0, code), ramp(DIMENSION) * LANES)
                code = survivors.codes[code]
            _extend(search, vector, path, parent, code, word * gain)
        if search.costs[0] > bound:
            return search.costs[0]

    path = 0
    for vector in range(VECTORS - 1, -1, -1):
        search.codes[vector] = search.choices[vector, path] & ((1 << fields.depths[vector]) - 1)
        path = search.parents[vector, path]
    return search.costs[0]


@inline
def remainder(search: Record) -> Vector:
    """The weighted error of the last search that ran to the end."""
    return load(search.remainders, (VECTORS & 1, 0, 0), FRAME)
