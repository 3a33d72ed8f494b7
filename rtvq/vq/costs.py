"""What it costs to extend a survivor by each codeword of a stage, in each lane.

The three ways all fill in `Beam.costs` and `Beam.tile_costs`.
"""

import numpy as np

from rtvq.native.compile import inline
from rtvq.native.memory import Array
from rtvq.native.vector import (
    LANES,
    Vector,
    convert,
    count_set,
    dot_pairs,
    fma,
    gather,
    gather_fours,
    load,
    minimum,
    peek,
    ramp,
    reinterpret,
    splat,
    sqrt,
    store,
    where,
    zeros,
)
from rtvq.vq.layout import NORM, TILE, WIDTH, Beam, Tables
from rtvq.vq.rotation import rotate

_ROUNDER = 1.5 * 2**23  # added to a float32, it leaves the nearest whole number in the low bits
INFINITY = np.float32(np.inf)

Tile = tuple[Vector, Vector, Vector, Vector]
Terms = tuple[Vector, Vector, Vector]  # a survivor's energy, its gain times its unit, its gain^2


@inline
def tile_count(tables: Tables, stage: int) -> int:
    return int(tables.sizes[stage] + TILE - 1) // TILE


@inline
def _record(beam: Beam, tile: int, a: Vector, b: Vector, c: Vector, d: Vector, lane: int) -> None:
    store(beam.costs, tile * TILE * WIDTH + lane, a)
    store(beam.costs, (tile * TILE + 1) * WIDTH + lane, b)
    store(beam.costs, (tile * TILE + 2) * WIDTH + lane, c)
    store(beam.costs, (tile * TILE + 3) * WIDTH + lane, d)
    store(beam.tile_costs, tile * WIDTH + lane, minimum(d, minimum(c, minimum(b, a))))


@inline
def _sizes(beam: Beam, side: int, survivor: int, lanes: int) -> tuple[Vector, Vector]:
    """(a survivor's gain, the energy of its residual)"""
    energy = zeros(lanes)
    for axis in range(beam.residuals.shape[2]):
        residual = load(beam.residuals, (side, survivor, axis, 0), lanes)
        energy += residual * residual
    return load(beam.gains, (side, survivor, 0), lanes), energy


@inline
def plain_costs(tables: Tables, beam: Beam, stage: int, survivor: int) -> None:
    """`|residual|^2 - 2 gain residual . c + gain^2 |c|^2`, for every codeword of a stage."""
    side, dimension = stage & 1, tables.centre.size
    gain, energy = _sizes(beam, side, survivor, WIDTH)
    for axis in range(dimension):
        residual = load(beam.residuals, (side, survivor, axis, 0), WIDTH)
        store(beam.scaled, axis * WIDTH, gain * residual)
    count, power = tile_count(tables, stage), gain * gain
    first = tables.starts[stage] // TILE
    for tile in range(count):
        energies = load(tables.energies, (first + tile) * TILE, TILE)
        a, b = fma(power, energies[0], energy), fma(power, energies[1], energy)
        c, d = fma(power, energies[2], energy), fma(power, energies[3], energy)
        for axis in range(dimension):
            scaled = load(beam.scaled, axis * WIDTH, WIDTH)
            codewords = load(tables.tiles, (first + tile, axis * TILE), TILE)
            a, b = fma(scaled, codewords[0], a), fma(scaled, codewords[1], b)
            c, d = fma(scaled, codewords[2], c), fma(scaled, codewords[3], d)
        _record(beam, survivor * count + tile, a, b, c, d, 0)


@inline
def _pair(low: Vector, high: Vector, scale: Vector) -> Vector:
    low_bits = reinterpret(fma(low, scale, _ROUNDER), np.int32) & 0xFFFF
    return low_bits | reinterpret(fma(high, scale, _ROUNDER), np.int32) << 16


@inline
def _dots(table: Array, tile: int, vectors: Array, pairs: int, lanes: int) -> Tile:
    a = b = c = d = splat(np.int32(0), lanes)
    for pair in range(pairs):
        rounded, at = load(vectors, pair * WIDTH, lanes), pair * TILE
        a += dot_pairs(rounded, peek(table, (tile, at)))
        b += dot_pairs(rounded, peek(table, (tile, at + 1)))
        c += dot_pairs(rounded, peek(table, (tile, at + 2)))
        d += dot_pairs(rounded, peek(table, (tile, at + 3)))
    kind = np.float32
    return convert(a, kind), convert(b, kind), convert(c, kind), convert(d, kind)


@inline
def _cost(tables: Tables, entry: int, dots: Vector, terms: Terms) -> Vector:
    energy, unit, power = terms
    cross = dots * peek(tables.units, entry)
    return fma(cross, unit, fma(power, peek(tables.energies, entry), energy))


@inline
def _costs(tables: Tables, tile: int, dots: Tile, terms: Terms) -> Tile:
    at = tile * TILE
    a, b = _cost(tables, at, dots[0], terms), _cost(tables, at + 1, dots[1], terms)
    return a, b, _cost(tables, at + 2, dots[2], terms), _cost(tables, at + 3, dots[3], terms)


@inline
def _bound(
    tables: Tables, beam: Beam, stage: int, survivor: int, terms: Terms, lanes: int
) -> Vector:
    """By the stage's outline, put the least that each tile may cost in `beam.tile_costs`.

    Returns the most that the best candidate may cost, of this survivor and those before it.
    """
    count, first = tile_count(tables, stage), tables.starts[stage] // TILE
    rank, pairs = tables.ranks[stage], (tables.centre.size + 1) >> 1
    directions = stage * (len(tables.directions) // len(tables.ranks))
    for tile in range(rank // TILE):
        a, b, c, d = _dots(tables.directions, directions + tile, beam.pairs, pairs, lanes)
        store(beam.outline, 2 * tile * WIDTH, _pair(a, b, 1 / NORM))
        store(beam.outline, (2 * tile + 1) * WIDTH, _pair(c, d, 1 / NORM))
    bound = load(beam.bounds, 0, lanes) if survivor else splat(INFINITY, lanes)
    reach = abs(terms[1]) * (2 * NORM)
    for tile in range(first, first + count):
        dots = _dots(tables.outlines, tile, beam.outline, rank >> 1, lanes)
        a, b, c, d = _costs(tables, tile, dots, terms)
        cost, doubt = minimum(minimum(a, b), minimum(c, d)), reach * peek(tables.doubts, tile)
        store(beam.tile_costs, (survivor * count + tile - first) * WIDTH, cost - doubt)
        bound = minimum(cost + doubt, bound)
    return bound


@inline
def rounded_costs(
    tables: Tables, beam: Beam, stage: int, survivor: int, skips: bool, lanes: int
) -> None:
    """`plain_costs` with dot products in int16, of which processors do twice as many.

    It does the first `lanes`, which is a constant. If it `skips`, a tile that cannot hold the best
    candidate of any lane gets an infinite cost.
    """
    side, dimension = stage & 1, tables.centre.size
    gain, energy = _sizes(beam, side, survivor, lanes)
    unit, pairs = sqrt(energy + 2.0**-120) * (1 / NORM), (dimension + 1) >> 1
    for pair in range(pairs):
        low = load(beam.residuals, (side, survivor, 2 * pair, 0), lanes)
        high = load(beam.residuals, (side, survivor, min(2 * pair + 1, dimension - 1), 0), lanes)
        store(beam.pairs, pair * WIDTH, _pair(low, high, 1 / unit))
    count, first = tile_count(tables, stage), tables.starts[stage] // TILE
    terms = energy, gain * unit, gain * gain
    bound = _bound(tables, beam, stage, survivor, terms, lanes) if skips else zeros(lanes)
    best = bound
    for tile in range(first, first + count):
        place = survivor * count + tile - first
        if skips and count_set(load(beam.tile_costs, place * WIDTH, lanes) > bound) == lanes:
            store(beam.tile_costs, place * WIDTH, splat(INFINITY, lanes))
            continue
        a, b, c, d = _costs(
            tables, tile, _dots(tables.pairs, tile, beam.pairs, pairs, lanes), terms
        )
        _record(beam, place, a, b, c, d, 0)
        best = minimum(load(beam.tile_costs, place * WIDTH, lanes), best)
    store(beam.bounds, 0, best)


@inline
def chosen(tables: Tables, stage: int, axis: int, choices: Vector) -> Vector:
    """The component, scale, cosine and sine on one axis of each lane's entry."""
    offsets = choices * (4 * tables.centre.size)
    return gather_fours(tables.entries, (tables.starts[stage], axis, 0), offsets)


@inline
def _recall_turns(tables: Tables, beam: Beam, stages: int, survivor: int, lane: int) -> None:
    """Load the rotations along the paths of `LANES` lanes."""
    ancestors = splat(np.int32(survivor), LANES)
    for stage in range(stages - 1, -1, -1):
        offsets = ancestors * WIDTH + ramp(LANES)
        choices = gather(beam.choices, (stage, 0, lane), offsets)
        ancestors = gather(beam.parents, (stage, 0, lane), offsets)
        for plane in range(tables.centre.size - 1):
            _, _, cos, sin = chosen(tables, stage, plane + 1, choices)
            store(beam.turns, (stage, plane, 0, 0), cos)
            store(beam.turns, (stage, plane, 1, 0), sin)


@inline
def weighted_costs(tables: Tables, beam: Beam, stage: int, survivor: int, lane: int) -> None:
    """`sum w e^2`, where `e` is `residual - gain c` turned forward to the input's axes."""
    side, dimension = stage & 1, tables.centre.size
    rotations = stage if tables.rotated else 0
    _recall_turns(tables, beam, rotations, survivor, lane)
    gain, count = load(beam.gains, (side, survivor, lane), LANES), tile_count(tables, stage)
    for tile in range(count):
        first = tables.starts[stage] + tile * TILE
        for axis in range(dimension):
            residual = load(beam.residuals, (side, survivor, axis, lane), LANES)
            codewords = load(tables.tiles, (first // TILE, axis * TILE), TILE)
            for row in range(TILE):
                store(beam.errors, (row, axis, 0), fma(0.5 * gain, codewords[row], residual))
        for outer in range(rotations - 1, -1, -1):
            for row in range(TILE):
                rotate(beam.errors, row, beam.turns[outer])
        padding = where(load(tables.energies, first, TILE) < INFINITY, zeros(TILE), INFINITY)
        a, b = splat(padding[0], LANES), splat(padding[1], LANES)
        c, d = splat(padding[2], LANES), splat(padding[3], LANES)
        for axis in range(dimension):
            a, b = _add_square(beam, lane, 0, axis, a), _add_square(beam, lane, 1, axis, b)
            c, d = _add_square(beam, lane, 2, axis, c), _add_square(beam, lane, 3, axis, d)
        _record(beam, survivor * count + tile, a, b, c, d, lane)


@inline
def _add_square(beam: Beam, lane: int, row: int, axis: int, total: Vector) -> Vector:
    error = load(beam.errors, (row, axis, 0), LANES)
    return fma(load(beam.weights, (axis, lane), LANES) * error, error, total)
