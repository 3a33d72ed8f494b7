"""Checks on what callers pass in. The kernels make none of their own."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from rtvq.errors import RtvqError
from rtvq.vq.stages import Floats, Integers, Stage

DIMENSIONS = range(2, 1025)

LARGEST = 1e15
"""The bound on training values and tables: sums of their squares then fit in float32."""


def checked_count(name: str, value: Any, least: int = 1) -> int:
    """A whole number, from `least` up."""
    if isinstance(value, bool) or not isinstance(value, (int, np.integer)) or value < least:
        raise RtvqError(f"{name} must be a whole number of at least {least}, not {value!r}")
    return int(value)


def checked_floats(name: str, values: ArrayLike, kind: DTypeLike = np.float32) -> Floats:
    """Real numbers as a C-ordered array of floats."""
    array = np.asarray(values)
    if array.dtype.kind not in "fiu":
        raise RtvqError(f"{name} must be real numbers, not {array.dtype}")
    if array.dtype == kind:  # `errstate` takes a microsecond
        return np.asarray(array, order="C")
    with np.errstate(over="ignore"):  # what turns infinite is refused later
        return np.asarray(array, kind, order="C")


def check_range(name: str, values: Floats) -> None:
    if not (abs(values) <= LARGEST).all():
        raise RtvqError(f"{name} must be finite and within {LARGEST:g} of zero")


def checked_vectors(vectors: ArrayLike, dimension: int | None = None) -> Floats:
    """An (n, M) array, of the given M or of any that is supported."""
    array = checked_floats("vectors", vectors)
    if array.ndim != 2 or array.shape[1] not in (DIMENSIONS if dimension is None else (dimension,)):
        wanted = dimension or f"{DIMENSIONS[0]} to {DIMENSIONS[-1]}"
        raise RtvqError(f"vectors must have shape (n, {wanted}), not {array.shape}")
    return array


def checked_weights(weights: ArrayLike | None, shape: tuple[int, ...]) -> Floats | None:
    """A row of weights for each vector, given one for each or one for all."""
    if weights is None:
        return None
    array = checked_floats("weights", weights)
    if array.shape not in (shape, shape[1:]):
        raise RtvqError(f"weights must have shape {shape} or {shape[1:]}, not {array.shape}")
    check_range("weights", array)
    if (array < 0).any():
        raise RtvqError(f"weights must not be negative, but one is {array.min():g}")
    return array if array.shape == shape else np.tile(array, (shape[0], 1))


def checked_training_set(
    vectors: ArrayLike, weights: ArrayLike | None, sizes: Sequence[int]
) -> tuple[Floats, Floats | None]:
    """Vectors and weights that can train codebooks of these sizes."""
    array = checked_vectors(vectors)
    check_range("vectors", array)
    largest = max(checked_count("a codebook's size", size) for size in sizes)
    if len(array) < largest:
        raise RtvqError(f"{largest} entries need at least as many vectors, not {len(array)}")
    return array, checked_weights(weights, array.shape)


def check_indices(indices: Integers, sizes: Sequence[int]) -> None:
    """An index into each stage's codebook, for any number of vectors."""
    if indices.dtype.kind not in "iu" or indices.shape[1:] != (len(sizes),):
        raise RtvqError(
            f"indices must be integers of shape (n, {len(sizes)}), "
            f"not {indices.dtype} of shape {indices.shape}"
        )
    for stage, (column, size) in enumerate(zip(indices.T, sizes, strict=True)):
        outside = column[(column < 0) | (column >= size)]
        if outside.size:
            raise RtvqError(f"stage {stage} has indices 0 to {size - 1}, not {outside[0]}")


def check_table(name: str, table: Floats, shape: tuple[int, ...]) -> None:
    if table.shape != shape:
        raise RtvqError(f"{name} must have shape {shape}, not {table.shape}")
    check_range(name, table)


def check_stages(stages: Sequence[Stage]) -> None:
    """Tables that fit together, with turns that are rotations."""
    if not stages or not all(stage.codebook.ndim == 2 and stage.codebook.size for stage in stages):
        raise RtvqError("a quantiser needs one or more codebooks of shape (N, M)")
    dimension = checked_vectors(stages[0].codebook).shape[1]
    for stage in stages:
        size = len(stage.codebook)
        check_table("a codebook", stage.codebook, (size, dimension))
        check_table("scales", stage.scales, (size,))
        check_table("turns", stage.turns, (size, dimension - 1, 2))
        if (abs(np.linalg.norm(stage.turns, axis=-1) - 1) > 1e-3).any():
            raise RtvqError("turns must be pairs of a cosine and a sine")
