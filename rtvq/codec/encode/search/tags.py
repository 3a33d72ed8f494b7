"""Costs that carry their origin in their lowest bits, so that a minimum is also an argmin."""

import numpy as np

from rtvq.codec.core.layout import MAX_WIDTH
from rtvq.native.compile import inline
from rtvq.native.vector import LANES, Vector, minimum, permute, ramp, reinterpret, window

WIDE = 2 * LANES  # codewords that are scanned at a time
PARENT = MAX_WIDTH  # a tag is a lane number, above one stage's part of a code
MASK = (LANES << PARENT) - 1
WORST = np.float32(2.0**100)


@inline
def tag(costs: Vector, origins: Vector) -> Vector:
    return reinterpret((reinterpret(costs, np.int32) & ~MASK) | origins, np.float32)


@inline
def tag_of(costs: Vector) -> Vector:
    return reinterpret(costs, np.int32) & MASK


@inline
def folded(costs: Vector) -> Vector:
    """From WIDE lanes to LANES."""
    return minimum(window(costs, 0, LANES), window(costs, LANES, LANES))


@inline
def scatter(costs: Vector, parent: int) -> Vector:
    """Name the parent, and turn the lanes, so that different parents' best seldom compete."""
    named = reinterpret(reinterpret(costs, np.int32) | (parent << PARENT), np.float32)
    return permute(named, (ramp(LANES) + parent) & (LANES - 1))
