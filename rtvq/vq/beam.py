"""The compiled beam search. Each lane holds one input vector, so lanes never interact.

A survivor is a path through the earlier stages. It is kept as its `gain`, the product of their
scales, and its `residual`, the error so far turned back through their rotations. Extending it by
a codeword `c` costs `|residual - gain c|^2`, so the codebook itself is never transformed.
"""

from typing import Any, NamedTuple

import numpy as np
from numba import from_dtype, types

from rtvq.native.compile import inline, reads, typed_entry
from rtvq.native.memory import Array
from rtvq.native.vector import (
    LANES,
    Vector,
    convert,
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
from rtvq.vq.rotation import rotate, rotate_back

WIDTH = 2 * LANES
"""Vectors searched at once. With `TILE`, that makes the eight sums that keep two FMA units busy."""

TILE = 4
"""Codewords costed at once."""

NORM = 32_000
"""The length that a vector is given when it is rounded to int16. Dot products then fit in int32."""

_ROUNDER = 1.5 * 2**23  # added to a float32, it leaves the nearest whole number in the low bits
_INFINITY = np.float32(np.inf)


class Tables(NamedTuple):
    """All stages' entries end to end, with each stage padded to whole tiles."""

    centre: Array  # (M,), taken off the input and the first codebook, which keeps costs accurate
    starts: Array  # (S,), each stage's first entry
    sizes: Array  # (S,)
    entries: Array  # (entries, M, 4): component, scale, cosine and sine in plane (0, m)
    tiles: Array  # (entries / TILE, M * TILE): -2 c
    energies: Array  # (entries,): |c|^2, infinite in the padding
    pairs: Array  # (entries / TILE, M / 2 * TILE): c at the length NORM, two int16 in an int32
    units: Array  # (entries,): from those to -2 c
    rotated: bool
    rounded: bool  # whether `pairs` are used in place of `tiles`


class Beam(NamedTuple):
    """Working memory for K survivors. The busiest arrays are flat, for constant strides."""

    residuals: Array  # (2, K, M, WIDTH), for even and odd stages
    gains: Array  # (2, K, WIDTH)
    parents: Array  # (S, K, WIDTH): the survivor that each one extends
    choices: Array  # (S, K, WIDTH): the entry that it extends it by
    costs: Array  # (K * tiles * TILE * WIDTH,)
    tile_costs: Array  # (K * tiles * WIDTH,): the least of each tile
    scaled: Array  # (M * WIDTH,): gain * residual
    pairs: Array  # (M / 2 * WIDTH,): the residual, rounded as in `Tables`
    turns: Array  # (S, M - 1, 2, LANES)
    weights: Array  # (M, WIDTH)
    errors: Array  # (TILE, M, LANES): vectors on their way through a rotation


@inline
def _read(source: Array, start: int, block: Array) -> None:
    """Transpose `WIDTH` rows into a block. Past the end, the last row repeats."""
    count, dimension = source.shape
    for lane in range(0, WIDTH, LANES):
        offsets = minimum(ramp(LANES) + lane, min(count - start, WIDTH) - 1) * dimension
        for axis in range(0, dimension - 3, 4):
            columns = gather_fours(source, (start, axis), offsets)
            for step in range(4):
                store(block, (axis + step, lane), columns[step])
        for axis in range(dimension & -4, dimension):
            store(block, (axis, lane), gather(source, (start, axis), offsets))


@inline
def _tile_count(tables: Tables, stage: int) -> int:
    return int(tables.sizes[stage] + TILE - 1) // TILE


@inline
def _record(beam: Beam, tile: int, a: Vector, b: Vector, c: Vector, d: Vector, lane: int) -> None:
    store(beam.costs, tile * TILE * WIDTH + lane, a)
    store(beam.costs, (tile * TILE + 1) * WIDTH + lane, b)
    store(beam.costs, (tile * TILE + 2) * WIDTH + lane, c)
    store(beam.costs, (tile * TILE + 3) * WIDTH + lane, d)
    store(beam.tile_costs, tile * WIDTH + lane, minimum(d, minimum(c, minimum(b, a))))


@inline
def _plain_costs(tables: Tables, beam: Beam, stage: int, survivor: int) -> None:
    """`|residual|^2 - 2 gain residual . c + gain^2 |c|^2`, for every codeword of a stage."""
    side, dimension = stage & 1, tables.centre.size
    gain, energy = load(beam.gains, (side, survivor, 0), WIDTH), zeros(WIDTH)
    for axis in range(dimension):
        residual = load(beam.residuals, (side, survivor, axis, 0), WIDTH)
        energy += residual * residual
        store(beam.scaled, axis * WIDTH, gain * residual)
    count, power = _tile_count(tables, stage), gain * gain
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
def _rounded_costs(tables: Tables, beam: Beam, stage: int, survivor: int) -> None:
    """`_plain_costs` with dot products in int16, of which processors do twice as many."""
    side, dimension = stage & 1, tables.centre.size
    gain, energy = load(beam.gains, (side, survivor, 0), WIDTH), zeros(WIDTH)
    for axis in range(dimension):
        residual = load(beam.residuals, (side, survivor, axis, 0), WIDTH)
        energy += residual * residual
    unit, pairs = sqrt(energy + 2.0**-120) * (1 / NORM), (dimension + 1) >> 1
    for pair in range(pairs):
        low = load(beam.residuals, (side, survivor, 2 * pair, 0), WIDTH)
        high = load(beam.residuals, (side, survivor, min(2 * pair + 1, dimension - 1), 0), WIDTH)
        low_bits = reinterpret(fma(low, 1 / unit, _ROUNDER), np.int32) & 0xFFFF
        high_bits = reinterpret(fma(high, 1 / unit, _ROUNDER), np.int32) << 16
        store(beam.pairs, pair * WIDTH, low_bits | high_bits)
    count, first = _tile_count(tables, stage), tables.starts[stage] // TILE
    for tile in range(first, first + count):
        a = b = c = d = splat(np.int32(0), WIDTH)
        for pair in range(pairs):
            rounded, at = load(beam.pairs, pair * WIDTH, WIDTH), pair * TILE
            a += dot_pairs(rounded, peek(tables.pairs, (tile, at)))
            b += dot_pairs(rounded, peek(tables.pairs, (tile, at + 1)))
            c += dot_pairs(rounded, peek(tables.pairs, (tile, at + 2)))
            d += dot_pairs(rounded, peek(tables.pairs, (tile, at + 3)))
        terms, at = (energy, gain * unit, gain * gain), tile * TILE
        a_cost, b_cost = _cost(tables, at, a, terms), _cost(tables, at + 1, b, terms)
        c_cost, d_cost = _cost(tables, at + 2, c, terms), _cost(tables, at + 3, d, terms)
        _record(beam, survivor * count + tile - first, a_cost, b_cost, c_cost, d_cost, 0)


@inline
def _cost(tables: Tables, entry: int, dots: Vector, terms: tuple[Vector, ...]) -> Vector:
    energy, unit, power = terms
    cross = convert(dots, np.float32) * peek(tables.units, entry)
    return fma(cross, unit, fma(power, peek(tables.energies, entry), energy))


@inline
def _chosen(tables: Tables, stage: int, axis: int, choices: Vector) -> Vector:
    """The component, scale, cosine and sine on one axis of each lane's entry."""
    offsets = choices * (4 * tables.centre.size)
    return gather_fours(tables.entries, (tables.starts[stage], axis, 0), offsets)


@inline
def _set_turn(beam: Beam, stage: int, axis: int, cos: Vector, sin: Vector) -> None:
    if axis > 0:
        store(beam.turns, (stage, axis - 1, 0, 0), cos)
        store(beam.turns, (stage, axis - 1, 1, 0), sin)


@inline
def _recall_turns(tables: Tables, beam: Beam, stages: int, survivor: int, lane: int) -> None:
    """Load the rotations along the paths of `LANES` lanes."""
    ancestors = splat(np.int32(survivor), LANES)
    for stage in range(stages - 1, -1, -1):
        offsets = ancestors * WIDTH + ramp(LANES)
        choices = gather(beam.choices, (stage, 0, lane), offsets)
        ancestors = gather(beam.parents, (stage, 0, lane), offsets)
        for axis in range(tables.centre.size):
            _, _, cos, sin = _chosen(tables, stage, axis, choices)
            _set_turn(beam, stage, axis, cos, sin)


@inline
def _weighted_costs(tables: Tables, beam: Beam, stage: int, survivor: int, lane: int) -> None:
    """`sum w e^2`, where `e` is `residual - gain c` turned forward to the input's axes."""
    side, dimension = stage & 1, tables.centre.size
    rotations = stage if tables.rotated else 0
    _recall_turns(tables, beam, rotations, survivor, lane)
    gain, count = load(beam.gains, (side, survivor, lane), LANES), _tile_count(tables, stage)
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
        padding = where(load(tables.energies, first, TILE) < _INFINITY, zeros(TILE), _INFINITY)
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


@inline
def _take_best(beam: Beam, stage: int, rank: int, survivors: int, tiles: int, more: bool) -> Vector:
    """Make each lane's cheapest candidate the survivor of this rank, and return its cost.

    If `more` are to be taken, it is struck out. Costs that are not numbers give candidate 0.
    """
    best = splat(_INFINITY, WIDTH)
    parent = own_tile = splat(np.int32(0), WIDTH)
    for survivor in range(survivors):
        before = best
        for tile in range(tiles):
            cost = load(beam.tile_costs, (survivor * tiles + tile) * WIDTH, WIDTH)
            own_tile = where(cost < best, tile, own_tile)
            best = minimum(cost, best)
        parent = where(best < before, survivor, parent)
    best_tile, slot = parent * tiles + own_tile, splat(np.int32(0), WIDTH)
    offsets = best_tile * (TILE * WIDTH) + ramp(WIDTH)
    first = second = splat(_INFINITY, WIDTH)
    for row in range(TILE):
        cost = gather(beam.costs, row * WIDTH, offsets)
        slot = where(cost < first, row, slot)
        second = where(cost < first, first, minimum(cost, second))
        first = minimum(cost, first)
    store(beam.parents, (stage, rank, 0), parent)
    store(beam.choices, (stage, rank, 0), own_tile * TILE + slot)
    if more:
        for lane in range(WIDTH):
            beam.costs[np.uintp((offsets + slot * WIDTH)[lane])] = _INFINITY
            beam.tile_costs[np.uintp(best_tile[lane] * WIDTH + lane)] = second[lane]
    return best


@inline
def _descend(tables: Tables, beam: Beam, stage: int, rank: int, lane: int, survivors: int) -> None:
    """`residual = R' (residual - gain c)` and `gain = gain s`, in `LANES` lanes of a survivor."""
    side, dimension = stage & 1, tables.centre.size
    parents = load(beam.parents, (stage, rank, lane), LANES)
    choices = load(beam.choices, (stage, rank, lane), LANES)
    gain = gather(beam.gains, (side, 0, lane), parents * WIDTH + ramp(LANES))
    offsets = parents * (dimension * WIDTH) + ramp(LANES)
    for axis in range(dimension):
        if survivors == 1:
            residual = load(beam.residuals, (side, 0, axis, lane), LANES)
        else:
            residual = gather(beam.residuals, (side, 0, axis, lane), offsets)
        component, _, cos, sin = _chosen(tables, stage, axis, choices)
        store(beam.errors, (0, axis, 0), residual - gain * component)
        _set_turn(beam, stage, axis, cos, sin)
    store(beam.gains, (1 - side, rank, lane), gain * _chosen(tables, stage, 0, choices)[1])
    if tables.rotated:
        rotate_back(beam.errors, 0, beam.turns[stage])
    for axis in range(dimension):
        store(beam.residuals, (1 - side, rank, axis, lane), load(beam.errors, (0, axis, 0), LANES))


def _arrays(*codes: str) -> list[Any]:
    """Numba's types, from NumPy's codes with a number of axes: "f4 2" is a float32 matrix."""
    pairs = (code.split() for code in codes)
    return [types.Array(from_dtype(np.dtype(kind)), int(axes), "C") for kind, axes in pairs]


_TABLES = _arrays("f4 1", "i8 1", "i8 1", "f4 3", "f4 2", "f4 1", "i4 2", "f4 1")
_BEAM = _arrays(
    "f4 4", "f4 3", "i4 3", "i4 3", "f4 1", "f4 1", "f4 1", "i4 1", "f4 4", "f4 2", "f4 3"
)


@typed_entry(
    types.Tuple((*_TABLES, types.boolean, types.boolean)),
    types.Tuple(_BEAM),
    reads(types.float32, 2),
    reads(types.float32, 2),
    *_arrays("i4 3", "f4 2"),
)
def beam_search(
    table_fields: tuple[Any, ...],
    beam_fields: tuple[Any, ...],
    vectors: Array,
    weights: Array,
    paths: Array,
    costs: Array,
) -> bool:
    """Fill `paths` (n, results, S) and `costs` (n, results), cheapest first.

    `weights` has a row for each vector, or none. False means that some vector had no finite cost.
    `Tables` and `Beam` come as plain tuples, which Numba takes in 2 microseconds faster.
    """
    tables, beam = Tables(*table_fields), Beam(*beam_fields)
    count, results, stages = paths.shape
    for start in range(0, count, WIDTH):
        inputs = beam.residuals[0, 0]
        _read(vectors, start, inputs)
        for axis in range(tables.centre.size):
            store(inputs, (axis, 0), load(inputs, (axis, 0), WIDTH) - tables.centre[axis])
        store(beam.gains, (0, 0, 0), splat(np.float32(1), WIDTH))
        if len(weights):
            _read(weights, start, beam.weights)
        survivors, lanes = 1, min(WIDTH, count - start)
        for stage in range(stages):
            for survivor in range(survivors):
                if len(weights):
                    for lane in range(0, WIDTH, LANES):
                        _weighted_costs(tables, beam, stage, survivor, lane)
                elif tables.rounded:
                    _rounded_costs(tables, beam, stage, survivor)
                else:
                    _plain_costs(tables, beam, stage, survivor)
            last, tiles = stage == stages - 1, _tile_count(tables, stage)
            kept = results if last else min(beam.gains.shape[1], survivors * tables.sizes[stage])
            for rank in range(kept):
                cost = _take_best(beam, stage, rank, survivors, tiles, rank < kept - 1)
                if not last:
                    for lane in range(0, WIDTH, LANES):
                        _descend(tables, beam, stage, rank, lane, survivors)
                    continue
                for lane in range(lanes):
                    if not abs(cost[lane]) < _INFINITY:
                        return False
                    costs[start + lane, rank] = cost[lane]
                    _trace(beam, rank, lane, paths[start + lane, rank])
            survivors = kept
    return True


@inline
def _trace(beam: Beam, survivor: int, lane: int, path: Array) -> None:
    for stage in range(path.size - 1, -1, -1):
        path[stage] = beam.choices[stage, survivor, lane]
        survivor = beam.parents[stage, survivor, lane]
