"""The compiled beam search. Each lane holds one input vector, so lanes never interact.

A survivor is a path through the earlier stages. It is kept as its `gain`, the product of their
scales, and its `residual`, the error so far turned back through their rotations. Extending it by
a codeword `c` costs `|residual - gain c|^2`, so the codebook itself is never transformed.
"""

from typing import Any

import numpy as np
from numba import typeof, types

from rtvq.native.compile import inline, reads, typed_entry
from rtvq.native.memory import Array
from rtvq.native.vector import (
    LANES,
    Vector,
    gather,
    gather_fours,
    load,
    minimum,
    ramp,
    splat,
    store,
    where,
)
from rtvq.vq.costs import INFINITY, chosen, plain_costs, rounded_costs, tile_count, weighted_costs
from rtvq.vq.layout import TILE, WIDTH, Beam, Tables, new_beam, tables_of
from rtvq.vq.rotation import turn
from rtvq.vq.stages import plain_stage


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
def _take_best(beam: Beam, stage: int, rank: int, survivors: int, tiles: int, more: bool) -> Vector:
    """Make each lane's cheapest candidate the survivor of this rank, and return its cost.

    If `more` are to be taken, it is struck out. Costs that are not numbers give candidate 0.
    """
    best = splat(INFINITY, WIDTH)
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
    first = second = splat(INFINITY, WIDTH)
    for row in range(TILE):
        cost = gather(beam.costs, row * WIDTH, offsets)
        slot = where(cost < first, row, slot)
        second = where(cost < first, first, minimum(cost, second))
        first = minimum(cost, first)
    store(beam.parents, (stage, rank, 0), parent)
    store(beam.choices, (stage, rank, 0), own_tile * TILE + slot)
    if more:
        for lane in range(WIDTH):
            beam.costs[np.uintp((offsets + slot * WIDTH)[lane])] = INFINITY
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
    component, scale, _, _ = chosen(tables, stage, 0, choices)
    first = gather(beam.residuals, (side, 0, 0, lane), offsets) - gain * component
    for axis in range(1, dimension):
        if survivors == 1:
            residual = load(beam.residuals, (side, 0, axis, lane), LANES)
        else:
            residual = gather(beam.residuals, (side, 0, axis, lane), offsets)
        component, _, cos, sin = chosen(tables, stage, axis, choices)
        first, residual = turn(first, residual - gain * component, cos, -sin)
        store(beam.residuals, (1 - side, rank, axis, lane), residual)
    store(beam.residuals, (1 - side, rank, 0, lane), first)
    store(beam.gains, (1 - side, rank, lane), gain * scale)


@typed_entry(
    typeof(tuple(tables_of([plain_stage(np.zeros((1, 2)))]))),
    typeof(tuple(new_beam([1], 2, 1))),
    reads(types.float32, 2),
    reads(types.float32, 2),
    types.int32[:, :, ::1],
    types.float32[:, ::1],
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
    `Tables` and `Beam` come as plain tuples, which Numba takes in faster.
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
            last, tiles = stage == stages - 1, tile_count(tables, stage)
            kept = results if last else min(beam.gains.shape[1], survivors * tables.sizes[stage])
            # Each lane needs a tile or two in full, so only a long list is worth outlining.
            skips = kept == 1 and tables.ranks[stage] > 0 and survivors * tiles > 4 * lanes
            for survivor in range(survivors):
                if len(weights):
                    for lane in range(0, lanes, LANES):
                        weighted_costs(tables, beam, stage, survivor, lane)
                elif tables.rounded and lanes <= LANES:
                    rounded_costs(tables, beam, stage, survivor, skips, LANES)
                elif tables.rounded:
                    rounded_costs(tables, beam, stage, survivor, skips, WIDTH)
                else:
                    plain_costs(tables, beam, stage, survivor)
            for rank in range(kept):
                cost = _take_best(beam, stage, rank, survivors, tiles, rank < kept - 1)
                if not last:
                    for lane in range(0, lanes, LANES):
                        _descend(tables, beam, stage, rank, lane, survivors)
                    continue
                for lane in range(lanes):
                    if not abs(cost[lane]) < INFINITY:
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
