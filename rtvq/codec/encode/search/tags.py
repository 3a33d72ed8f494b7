"""Costs that carry their origin in their lowest bits, so that a minimum is also an argmin."""

import numpy as np

from rtvq.codec.core.layout import MAX_WIDTH
from rtvq.native.compile import inline
from rtvq.native.memory import Scalar
from rtvq.native.vector import (
    LANES,
    Vector,
    least,
    minimum,
    permute,
    ramp,
    reinterpret,
    splat,
    where,
    window,
)

WIDE = 2 * LANES  # codewords that are scanned at a time
PARENT = MAX_WIDTH  # a tag is a lane number, above one stage's part of a code
MASK = (LANES << PARENT) - 1
WORST = np.float32(2.0**100)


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
def take_least(costs: Vector) -> tuple[Scalar, int, Vector]:
    """(the least cost, its tag, the costs without it)"""
    cost = least(costs)
    return cost, tag_of(splat(cost, 1))[0], where(costs == cost, WORST, costs)


@inline
def folded(costs: Vector) -> Vector:
    """From WIDE lanes to LANES."""
    return minimum(window(costs, 0, LANES), window(costs, LANES, LANES))


@inline
def scatter(costs: Vector, parent: int) -> Vector:
    """Name the parent, and turn the lanes, so that different parents' best seldom compete."""
    turned = permute(costs, (ramp(LANES) + parent) & (LANES - 1))
    return reinterpret(reinterpret(turned, np.int32) | (parent << PARENT), np.float32)
