"""The tables of a structured quantiser, one stage at a time. Nothing here needs a compiler.

A codeword nests, with optional signs `g` of +1 or -1:

    x = g1 (c1[i] + s1[i] R1[i] g2 (c2[j] + s2[j] R2[j] g3 c3[k]))
"""

from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.floating[Any]]
Integers: TypeAlias = NDArray[np.integer[Any]]


@dataclass(frozen=True, eq=False)
class Stage:
    """N entries of dimension M, in float32. The last stage's scales and turns are unused."""

    codebook: Floats
    """(N, M)"""
    scales: Floats
    """(N,): what each entry multiplies the later stages by."""
    turns: Floats
    """(N, M - 1, 2): the cosine and sine of each entry's rotation in plane (0, k + 1)."""

    def __post_init__(self) -> None:
        for name, table in vars(self).items():
            object.__setattr__(self, name, np.ascontiguousarray(table, np.float32))

    @property
    def rotates(self) -> bool:
        """Whether any entry's rotation is not the identity."""
        return bool((self.turns != (1, 0)).any())


def plain_stage(codebook: Floats) -> Stage:
    """A stage that neither scales nor rotates those after it."""
    size, dimension = codebook.shape
    return Stage(codebook, np.ones(size), turns_of(np.zeros((size, dimension - 1))))


def mirrored(stage: Stage) -> Stage:
    """A stage with its sign written out: entry `N + i` is entry `i` with `g = -1`."""
    return Stage(
        np.concatenate([stage.codebook, -stage.codebook]),
        np.concatenate([stage.scales, -stage.scales]),
        np.concatenate([stage.turns, stage.turns]),
    )


def turns_of(angles: Floats) -> Floats:
    """Cosine and sine pairs, on a new last axis."""
    return np.stack([np.cos(angles), np.sin(angles)], axis=-1)
