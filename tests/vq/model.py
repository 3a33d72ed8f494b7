"""The quantisers as explicit float64 matrices, for the tests to compare with."""

import itertools

import numpy as np

from rtvq.vq.stages import Stage, turns_of


def rotation_matrix(turns):
    """G(0, 1) G(0, 2) ... G(0, M - 1)"""
    product = np.eye(len(turns) + 1)
    for axis, (cos, sin) in enumerate(turns, 1):
        plane = np.eye(len(product))
        plane[np.ix_([0, axis], [0, axis])] = [[cos, -sin], [sin, cos]]
        product = product @ plane
    return product


def codewords(stages, indices, signs=None):
    words = np.zeros((len(indices), stages[0].codebook.shape[1]))
    for depth, stage in reversed(list(enumerate(stages))):
        matrices = stage.scales[:, None, None] * [rotation_matrix(turns) for turns in stage.turns]
        cells = indices[:, depth]
        words = stage.codebook[cells] + np.einsum("nij,nj->ni", matrices[cells], words)
        words *= 1 if signs is None else signs[:, depth, None]
    return words


def distortions(errors, weights=None):
    if weights is not None and weights.ndim > errors.ndim:
        return np.einsum("ni,nij,nj->n", errors, weights, errors)
    return (errors**2 * (1 if weights is None else weights)).sum(axis=-1)


def all_paths(sizes):
    return np.array(list(itertools.product(*map(range, sizes))))


def random_stages(rng, sizes, dimension, angle=2.0):
    return [
        Stage(
            rng.normal(size=(size, dimension)),
            rng.uniform(0.4, 0.9, size),
            turns_of(rng.uniform(-angle, angle, (size, dimension - 1))),
        )
        for size in sizes
    ]


def random_indices(rng, sizes, count):
    return rng.integers(sizes, size=(count, len(sizes)))


def random_weights(rng, kind, count, dimension):
    if kind == "none":
        return None
    if kind == "diagonal":
        return rng.lognormal(size=(count, dimension)).astype(np.float32)
    roots = rng.normal(size=(count, dimension, dimension + 1))
    return roots @ roots.swapaxes(1, 2)
