"""Arithmetic on samples that each belong to a cell. The last axis counts the samples."""

import numpy as np

from rtvq.native.compile import entry
from rtvq.native.memory import Array
from rtvq.native.vector import LANES
from rtvq.vq.rotation import rotate, rotate_back
from rtvq.vq.stages import Floats, Integers, Stage


@entry
def _add_up(values: Array, cells: Array, sums: Array) -> None:
    for row in range(values.shape[0]):
        for sample in range(cells.size):
            sums[row, np.uintp(cells[sample])] += values[row, sample]


def cell_sums(values: Floats, cells: Integers, size: int) -> Floats:
    """From (..., n) to (size, ...), in float64."""
    rows = np.ascontiguousarray(values, np.float32).reshape(-1, cells.size)
    sums = np.zeros((len(rows), size))
    _add_up(rows, cells, sums)
    return sums.T.reshape(size, *values.shape[:-1])


def per_sample(table: Floats, cells: Integers) -> Floats:
    """From (size, ...) to (..., n), in float32."""
    return np.take(np.moveaxis(table, 0, -1).astype(np.float32), cells, axis=-1, mode="clip")


@entry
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
    for start in range(0, count, LANES):
        lanes = min(LANES, count - start)
        for lane in range(lanes):
            cell = cells[start + lane]
            for plane in range(dimension - 1):
                lane_turns[plane, 0, lane] = turns[cell, plane, 0]
                lane_turns[plane, 1, lane] = turns[cell, plane, 1]
            for row in range(rows):
                for axis in range(dimension):
                    block[row, axis, lane] = scales[cell] * vectors[row, axis, start + lane]
        for row in range(rows):
            if back:
                rotate_back(block, row, lane_turns)
            else:
                rotate(block, row, lane_turns)
            for axis in range(dimension):
                for lane in range(lanes):
                    result[row, axis, start + lane] = block[row, axis, lane]


def transform(stage: Stage, cells: Integers, vectors: Floats, *, back: bool = False) -> Floats:
    """`s R v`, or `s R' v` if `back`, for vectors of shape (..., M, n)."""
    rows = np.ascontiguousarray(vectors, np.float32).reshape(-1, *vectors.shape[-2:])
    block = np.zeros((*rows.shape[:2], LANES), np.float32)
    lane_turns = np.zeros((*stage.turns.shape[1:], LANES), np.float32)
    result = np.empty_like(rows)
    _transform(rows, cells, stage.scales, stage.turns, back, block, lane_turns, result)
    return result.reshape(vectors.shape)
