"""ATVQ's tables, search and training steps. A codeword is `first[i] + transforms[i] second[j]`."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from rtvq.vq.cells import cell_sums
from rtvq.vq.search import Search
from rtvq.vq.stages import Floats, Integers, plain_stage

_RANK_TOLERANCE = 1e-8
"""Eigenvalues of a normal matrix below this share of its largest count as zero."""


@dataclass(frozen=True, eq=False)
class Affine:
    """Two codebooks and a matrix for each entry of the first, in float32."""

    first: Floats
    """(N1, M)"""
    transforms: Floats
    """(N1, M, M)"""
    second: Floats
    """(N2, M)"""

    def codewords(self, cell: int) -> Floats:
        """The N2 codewords that start with one entry."""
        words: Floats = self.first[cell] + self.second @ self.transforms[cell].T
        return words


def _members(cells: Integers) -> Iterator[tuple[int, Integers]]:
    """Each cell that occurs, with the positions where it does."""
    order = np.argsort(cells, kind="stable")
    used, starts = np.unique(cells[order], return_index=True)
    return zip(used.tolist(), np.split(order, starts)[1:], strict=True)


def decode_affine(tables: Affine, indices: Integers) -> Floats:
    """The codewords of (n, 2) indices."""
    words = np.empty((len(indices), tables.first.shape[1]), np.float32)
    for cell, members in _members(indices[:, 0]):
        words[members] = tables.codewords(cell)[indices[members, 1]]
    return words


def search_affine(
    tables: Affine, vectors: Floats, weights: Floats | None, survivors: int
) -> Integers:
    """The best index pairs. Vectors that share a survivor share its transformed codebook."""
    survivors = min(survivors, len(tables.first))
    paths, costs = Search([plain_stage(tables.first)]).ranked(vectors, weights, 1, survivors)
    pairs = np.repeat(paths.reshape(-1, 1), 2, axis=1)
    for cell, members in _members(pairs[:, 0]):
        rows = members // survivors
        search = Search([plain_stage(tables.codewords(cell))])
        found, cost = search.ranked(vectors[rows], None if weights is None else weights[rows], 1, 1)
        pairs[members, 1], costs.flat[members] = found.ravel(), cost.ravel()
    best: Integers = pairs[survivors * np.arange(len(vectors)) + costs.argmin(axis=1)]
    return best


def _pair_sums(
    tables: Affine, indices: Integers, targets: Floats, weights: Floats | None
) -> tuple[Floats, Floats]:
    """For each pair of indices, `sum w` and `sum w (x - first[i])`, each (N1, N2, M or 1)."""
    shape = len(tables.first), len(tables.second)
    pairs = np.ravel_multi_index(tuple(indices.T), shape)
    weights = np.ones((len(targets), 1), np.float32) if weights is None else weights
    mass, moment = (
        cell_sums(values.T, pairs, shape[0] * shape[1]).reshape(*shape, -1)
        for values in (weights, weights * (targets - tables.first[indices[:, 0]]))
    )
    return mass, moment


def _minimum_norm(normal: Floats, right: Floats) -> Floats:
    inverse = np.linalg.pinv(normal, rtol=_RANK_TOLERANCE, hermitian=True)
    solution: Floats = (inverse @ right[..., None])[..., 0]
    return solution


def fit_transforms(
    tables: Affine, indices: Integers, targets: Floats, weights: Floats | None = None
) -> Affine:
    """Each used transform, row by row, then the first codebook.

    A row is the least-squares fit of minimum norm from the cell's second-stage codewords to one
    component of its targets, both less their means. The entry is the mean of what that leaves.
    """
    first, transforms = tables.first.copy(), tables.transforms.copy()
    masses, moments = _pair_sums(tables, indices, targets, weights)
    for cell in np.unique(indices[:, 0]):
        mass, moment = masses[cell].T, moments[cell].T  # (rows, N2)
        total = np.maximum(mass.sum(axis=1, keepdims=True), np.finfo(float).tiny)
        second = tables.second.astype(np.float64)
        origin = second[mass.sum(axis=0).argmax()]  # a cell with one codeword centres to exactly 0
        mean = mass @ (second - origin) / total
        centred = second - origin - mean[:, None]
        normal = (centred * mass[..., None]).swapaxes(1, 2) @ centred
        transforms[cell] = _minimum_norm(normal, (moment[:, None] @ centred)[:, 0])
        offset = (transforms[cell] * (origin + mean)).sum(axis=1)
        first[cell] += moment.sum(axis=1) / total[:, 0] - offset
    return replace(tables, first=first, transforms=transforms)


def fit_second(
    tables: Affine, indices: Integers, targets: Floats, weights: Floats | None = None
) -> Affine:
    """Each used entry of the second codebook: least squares of minimum norm, through every `T`."""
    second, transforms = tables.second.copy(), tables.transforms.astype(np.float64)
    masses, moments = _pair_sums(tables, indices, targets, weights)
    rows = transforms.reshape(-1, second.shape[1])
    for entry in np.unique(indices[:, 1]):
        weighed = (masses[:, entry, :, None] * transforms).reshape(rows.shape)
        second[entry] = _minimum_norm(weighed.T @ rows, moments[:, entry].ravel() @ rows)
    return replace(tables, second=second)
