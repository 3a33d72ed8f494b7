"""Costs that carry their origin in their lowest bits, so that a minimum is also an argmin."""

import numpy as np

from rtvq.codec.core.layout import MAX_WIDTH
from rtvq.native.compile import inline
from rtvq.native.memory import Scalar
from rtvq.native.vector import (
    LANES,
    Vector,
    maximum,
    minimum,
    permute,
    ramp,
    reinterpret,
    where,
    window,
)

WIDE = 2 * LANES  # codewords that are scanned at a time
PARENT = MAX_WIDTH  # a tag is a lane number, above one stage's part of a code
MASK = (LANES << PARENT) - 1
WORST = np.float32(2.0**100)
QUEUES = LANES // 2

Queues = tuple[Vector, Vector]
"""LANES costs in pairs: (the lesser of each, the greater). Half a register is quicker to search."""


@inline
def tag(costs: Vector, origins: Vector) -> Vector:
    return reinterpret((reinterpret(costs, np.int32) & ~MASK) | origins, np.float32)


@inline
def tag_signed(costs: Vector, parts: Vector, dots: Vector) -> Vector:
    """Tag with even `parts` of a code, and with each dot product's sign as the lowest bit."""
    return tag(costs, parts - (reinterpret(dots, np.int32) >> 31))


@inline
def tag_of(costs: Vector) -> Vector:
    return reinterpret(costs, np.int32) & MASK


@inline
def queued(costs: Vector) -> Queues:
    low, high = window(costs, 0, QUEUES), window(costs, QUEUES, QUEUES)
    return minimum(low, high), maximum(low, high)


@inline
def take_least(queues: Queues) -> tuple[Scalar, int, Queues]:
    """(the least cost, its tag, the queues without it)"""
    heads, tails = queues
    cost = minimum(heads, permute(heads, ramp(QUEUES) ^ 2))
    cost = minimum(cost, permute(cost, ramp(QUEUES) ^ 1))
    is_taken = heads == cost
    return cost[0], tag_of(cost)[0], (where(is_taken, tails, heads), where(is_taken, WORST, tails))


@inline
def folded(costs: Vector) -> Vector:
    """From WIDE lanes to LANES."""
    return minimum(window(costs, 0, LANES), window(costs, LANES, LANES))


@inline
def merged(best: Vector, costs: Vector) -> Vector:
    """The best so far turn by a lane, so that different parents' best seldom compete."""
    return minimum(costs, permute(best, (ramp(LANES) - 1) & (LANES - 1)))
