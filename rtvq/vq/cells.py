"""Arithmetic on samples that each belong to a cell. The last axis counts the samples."""

from collections.abc import Sequence

import numpy as np
from numba import types

from rtvq.native.compile import reads, typed_entry
from rtvq.native.memory import Array
from rtvq.native.vector import LANES, gather, load, store
from rtvq.vq.rotation import rotate, rotate_back
from rtvq.vq.stages import Floats, Integers, Stage

_BATCH = 2048
"""Samples transposed at a time, so that they stay in the cache."""


def samples_last(values: Floats | Integers) -> Floats:
    """From (n, ...) to (..., n), in float32."""
    result = np.empty((*values.shape[1:], len(values)), np.float32)
    for start in range(0, len(values), _BATCH):
        result[..., start : start + _BATCH] = np.moveaxis(values[start : start + _BATCH], 0, -1)
    return result


@typed_entry(reads(types.float32, 2), reads(types.int32), types.float64[:, ::1])
def _add_up(values: Array, cells: Array, sums: Array) -> None:
    for row in range(values.shape[0]):
        for sample in range(cells.size):
            sums[row, np.uintp(cells[sample])] += values[row, sample]


def cell_sums(values: Floats, cells: Integers, size: int) -> Floats:
    """From (..., n) to (size, ...), in float64."""
    rows = np.ascontiguousarray(values, np.float32).reshape(-1, len(cells))
    sums = np.zeros((len(rows), size))
    _add_up(rows, np.ascontiguousarray(cells, np.int32), sums)
    return sums.T.reshape(size, *values.shape[:-1])


def per_sample(table: Floats, cells: Integers) -> Floats:
    """From (size, ...) to (..., n), in float32."""
    return np.take(samples_last(table), cells, axis=-1, mode="clip")


@typed_entry(
    reads(types.float32, 3),
    reads(types.int32),
    reads(types.float32),
    reads(types.float32, 3),
    types.boolean,
    *[types.float32[:, :, ::1]] * 3,
)
def _transform(
    vectors: Array,
    cells: Array,
    scales: Array,
    turns: Array,
    back: bool,
    block: Array,
    lane_turns: Array,
    result: Array,
) -> None:
    rows, dimension, count = vectors.shape
    for wanted in range(0, count, LANES):
        start = min(wanted, count - LANES)  # the last block overlaps the one before
        lane_cells = load(cells, start, LANES)
        scale, offsets = gather(scales, 0, lane_cells), lane_cells * (2 * (dimension - 1))
        for plane in range(dimension - 1):
            for part in range(2):
                store(lane_turns, (plane, part, 0), gather(turns, (0, plane, part), offsets))
        for row in range(rows):
            for axis in range(dimension):
                store(block, (0, axis, 0), scale * load(vectors, (row, axis, start), LANES))
            if back:
                rotate_back(block, 0, lane_turns)
            else:
                rotate(block, 0, lane_turns)
            for axis in range(dimension):
                store(result, (row, axis, start), load(block, (0, axis, 0), LANES))


def transform(stage: Stage, cells: Integers, vectors: Floats, *, back: bool = False) -> Floats:
    """`s R v`, or `s R' v` if `back`, for vectors of shape (..., M, n)."""
    dimension, count = vectors.shape[-2:]
    if not count:
        return vectors
    if count < LANES:
        repeated = np.arange(LANES) % count
        return transform(stage, cells[repeated], vectors[..., repeated], back=back)[..., :count]
    rows = np.ascontiguousarray(vectors, np.float32).reshape(-1, dimension, count)
    block = np.empty((1, dimension, LANES), np.float32)
    lane_turns = np.empty((dimension - 1, 2, LANES), np.float32)
    result = np.empty_like(rows)
    cells = np.ascontiguousarray(cells, np.int32)
    _transform(rows, cells, stage.scales, stage.turns, back, block, lane_turns, result)
    return result.reshape(vectors.shape)


def nest(
    stages: Sequence[Stage], paths: Integers, signs: Floats | None = None
) -> tuple[Floats, list[Floats]]:
    """The codewords of paths (S, n), and the tail `v` in each outer stage's `c + s R v`."""
    tails: list[Floats] = []
    for depth in reversed(range(len(stages))):
        words = per_sample(stages[depth].codebook, paths[depth])
        if tails:
            words += transform(stages[depth], paths[depth], tails[0])
        if signs is not None:
            words *= signs[depth]
        tails.insert(0, words)
    return tails[0], tails[1:]
