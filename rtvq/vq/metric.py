"""Each sample's weight matrix `W`, and how it looks from inside a stage: `(s R)' W (s R)`."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from rtvq.vq.cells import cell_sums, per_sample, samples_last, transform
from rtvq.vq.stages import Floats, Integers, Stage

TINY = 1e-100  # holds an entry that no weighted sample bears on


@dataclass(frozen=True)
class Metric(ABC):
    """A symmetric matrix for each of n samples. Vectors are (M, n)."""

    dimension: int
    count: int

    @abstractmethod
    def weigh(self, vectors: Floats) -> Floats:
        """`W v`"""

    def upper_row(self, axis: int) -> Floats:
        """One row of each `W`, from the diagonal on. A diagonal `W` leaves out its zeros."""
        unit = np.zeros((self.dimension, self.count), np.float32)
        unit[axis] = 1
        return self.weigh(unit)[axis:, :]

    def solve(self, cells: Integers, pulls: Floats, hold: Floats) -> Floats:
        """`(sum W)^-1 pull` for each cell, with the sum's diagonal raised by the share `hold`."""
        size = len(pulls)
        sums = np.zeros((size, self.dimension, self.dimension))
        for axis in range(self.dimension):
            row = cell_sums(self.upper_row(axis), cells, size)
            span = slice(axis, axis + row.shape[1])
            sums[:, axis, span] = sums[:, span, axis] = row
        damping = hold[:, None] * np.einsum("cii->ci", sums) + TINY
        sums += damping[:, None] * np.eye(self.dimension)
        return np.linalg.solve(sums, pulls[..., None])[..., 0]

    def inside(self, stage: Stage, cells: Integers) -> "Metric":
        """The metric for vectors that the stage has yet to scale and rotate."""
        return _Transformed(self.dimension, self.count, self, stage, cells)


@dataclass(frozen=True)
class _Transformed(Metric):
    """Worked out on demand: diagonal weights never grow to M times their memory."""

    outer: Metric
    stage: Stage
    cells: Integers

    def weigh(self, vectors: Floats) -> Floats:
        weighed = self.outer.weigh(transform(self.stage, self.cells, vectors))
        return transform(self.stage, self.cells, weighed, back=True)


@dataclass(frozen=True)
class _Diagonal(Metric):
    weights: Floats
    """(M, n), or (1, n) for a multiple of the identity, which no rotation changes."""

    def weigh(self, vectors: Floats) -> Floats:
        return self.weights * vectors

    def upper_row(self, axis: int) -> Floats:
        return self.weights[None, axis % len(self.weights)]

    def solve(self, cells: Integers, pulls: Floats, hold: Floats) -> Floats:
        return pulls / (cell_sums(self.weights, cells, len(pulls)) * (1 + hold[:, None]) + TINY)

    def inside(self, stage: Stage, cells: Integers) -> Metric:
        if len(self.weights) > 1 and stage.rotates:
            return super().inside(stage, cells)
        weights = self.weights * per_sample(stage.scales**2, cells)
        return _Diagonal(self.dimension, self.count, weights)


@dataclass(frozen=True)
class _Dense(Metric):
    weights: Floats
    """(M, M, n)"""

    def weigh(self, vectors: Floats) -> Floats:
        weighed: Floats = np.einsum("ijn,jn->in", self.weights, vectors)
        return weighed

    def upper_row(self, axis: int) -> Floats:
        return self.weights[axis, axis:]

    def inside(self, stage: Stage, cells: Integers) -> Metric:
        half = transform(stage, cells, self.weights, back=True).swapaxes(0, 1)
        return _Dense(self.dimension, self.count, transform(stage, cells, half, back=True))


def metric_of(weights: Floats | None, count: int, dimension: int) -> Metric:
    """From no weights, diagonals (n, M) or matrices (n, M, M)."""
    if weights is None:
        weights = np.ones((count, 1))
    kind = _Dense if weights.ndim == 3 else _Diagonal
    return kind(dimension, count, samples_last(weights))
