"""The tables and the working memory of the beam search, laid out for its kernels."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rtvq.errors import RtvqError
from rtvq.native.memory import Array, allocate, record
from rtvq.native.vector import LANES
from rtvq.vq.outline import outline_of
from rtvq.vq.stages import Stage

WIDTH = 2 * LANES
"""Vectors searched at once. With `TILE`, that makes the eight sums that keep two FMA units busy."""

TILE = 4
"""Codewords costed at once."""

NORM = 32_000
"""The length that a vector is given when it is rounded to int16. Dot products then fit in int32."""

MAX_CANDIDATES = 1 << 20
"""Survivors times entries in one stage. Each candidate takes 80 bytes."""

ROUNDED_FROM = 32
"""Dimensions. With so many, a stage gains a few dB, so 16 bits are ample to rank its entries."""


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
    # These hold the outlines of the stages that have one, rounded in the same way.
    ranks: Array  # (S,): its R directions, or 0
    directions: Array  # (S * the largest R / TILE, M / 2 * TILE)
    outlines: Array  # (entries / TILE, the largest R / 2 * TILE)
    doubts: Array  # (entries / TILE,): the largest in each tile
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
    outline: Array  # the same, in a stage's main directions
    bounds: Array  # (WIDTH,): what the stage's best candidate costs at most
    turns: Array  # (S, M - 1, 2, LANES)
    weights: Array  # (M, WIDTH)
    errors: Array  # (TILE, M, LANES): vectors on their way through a rotation


def tables_of(stages: Sequence[Stage]) -> Tables:
    sizes = np.array([len(stage.codebook) for stage in stages])
    padded = sizes + -sizes % TILE
    starts = np.cumsum(padded) - padded
    centre = np.median(stages[0].codebook, axis=0)  # a few huge entries would drag a mean away
    entries = np.zeros((padded.sum(), len(centre), 4), np.float32)
    energies = np.full(len(entries), np.inf, np.float32)
    for stage, start, size in zip(stages, starts, sizes, strict=True):
        own = slice(start, start + size)
        codebook = stage.codebook - centre if start == 0 else stage.codebook
        entries[own, :, 0], entries[own, :, 1] = codebook, stage.scales[:, None]
        entries[own, 1:, 2:] = stage.turns
        energies[own] = np.square(codebook).sum(axis=1)
    codewords = entries[..., 0]
    units = np.linalg.norm(codewords.astype(np.float64), axis=1) / NORM  # tiny squares need 64 bits
    rotated = any(stage.rotates for stage in stages[:-1])
    rounded = len(centre) >= ROUNDED_FROM and len(stages) > 1
    exact = _by_tile(-2 * codewords), energies, _in_pairs(codewords, units), np.float32(-2 * units)
    outlined = _outlines(codewords, units, starts, sizes if rounded else 0 * sizes)
    return Tables(centre, starts, sizes, entries, *exact, *outlined, rotated, rounded)


def _outlines(
    codewords: Array, units: Array, starts: Array, sizes: Array
) -> tuple[Array, Array, Array, Array]:
    found = [outline_of(codewords[at : at + n], TILE) for at, n in zip(starts, sizes, strict=True)]
    ranks = np.array([len(outline.directions) if outline else 0 for outline in found])
    most, dimension = max(ranks.max(), TILE), codewords.shape[1]
    directions = np.zeros((len(found), most, dimension))
    entries, doubts = np.zeros((len(codewords), most)), np.zeros(len(codewords), np.float32)
    for stage, outline in enumerate(found):
        if outline:
            own, rank = slice(starts[stage], starts[stage] + sizes[stage]), ranks[stage]
            directions[stage, :rank], entries[own, :rank], doubts[own] = outline
    rounded = _in_pairs(directions.reshape(-1, dimension), np.array([1 / NORM]))
    return ranks, rounded, _in_pairs(entries, units), doubts.reshape(-1, TILE).max(axis=1)


def _in_pairs(rows: Array, units: Array) -> Array:
    whole = np.rint(rows / np.maximum(units, 2.0**-120)[:, None]).astype(np.int16)
    return _by_tile(np.pad(whole, ((0, 0), (0, rows.shape[1] & 1))).view(np.int32))


def _by_tile(rows: Array) -> Array:
    tiles = rows.reshape(-1, TILE, rows.shape[1]).swapaxes(1, 2)
    return np.ascontiguousarray(tiles).reshape(len(tiles), -1)


def new_beam(sizes: Sequence[int], dimension: int, survivors: int) -> Beam:
    """For stages of these sizes."""
    stages = len(sizes)
    tiles = max(
        min(survivors, math.prod(sizes[:stage])) * math.ceil(size / TILE)
        for stage, size in enumerate(sizes)
    )
    if tiles * TILE > MAX_CANDIDATES:
        raise RtvqError(f"{survivors} survivors make over {MAX_CANDIDATES} candidates a stage")
    layout = record(
        residuals=(np.float32, (2, survivors, dimension, WIDTH)),
        gains=(np.float32, (2, survivors, WIDTH)),
        parents=(np.int32, (stages, survivors, WIDTH)),
        choices=(np.int32, (stages, survivors, WIDTH)),
        costs=(np.float32, (tiles * TILE * WIDTH,)),
        tile_costs=(np.float32, (tiles * WIDTH,)),
        scaled=(np.float32, (dimension * WIDTH,)),
        pairs=(np.int32, (dimension * WIDTH,)),
        outline=(np.int32, (dimension * WIDTH,)),
        bounds=(np.float32, (WIDTH,)),
        turns=(np.float32, (stages, dimension - 1, 2, LANES)),
        weights=(np.float32, (dimension, WIDTH)),
        errors=(np.float32, (TILE, dimension, LANES)),
    )
    memory = allocate(layout)
    return Beam(*(memory[name] for name in Beam._fields))
