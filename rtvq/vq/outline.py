"""A codebook's main directions. Products in those alone show which entries cannot be the best."""

from typing import NamedTuple

import numpy as np

from rtvq.native.memory import Array

SAMPLED = 256  # entries, from which the directions are found
LEFT_OUT = 0.002  # the share of a codebook's energy that may lie in other directions
ROUNDING = 0.001  # of an entry's length: ample for the errors of 16-bit products


class Outline(NamedTuple):
    directions: Array  # (R, M), orthonormal
    entries: Array  # (N, R)
    doubts: Array  # (N,): how far a product with a unit vector may be from the true one


def outline_of(codebook: Array, step: int) -> Outline | None:
    """In a multiple of `step` directions. None if it would not save half of the work."""
    codebook = codebook.astype(np.float64)
    count, dimension = codebook.shape
    most = count * dimension // (2 * (count + dimension)) // step * step
    if not most:
        return None
    _, sizes, directions = np.linalg.svd(codebook[:: -(-count // SAMPLED)], full_matrices=False)
    left = np.cumsum(sizes[::-1] ** 2)[::-1]
    rank = step * max(1, -(-int(np.sum(left > LEFT_OUT * left[0])) // step))
    if rank > min(most, len(directions)):
        return None
    entries = codebook @ directions[:rank].T
    rests = np.linalg.norm(codebook - entries @ directions[:rank], axis=1)
    lengths = np.linalg.norm(codebook, axis=1)
    if rests @ rests > 2 * LEFT_OUT * lengths @ lengths:  # the sample misled
        return None
    return Outline(directions[:rank], entries, rests + ROUNDING * lengths)
