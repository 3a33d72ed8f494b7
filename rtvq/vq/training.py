"""A seeded start for a quantiser's tables, and the alternation of search and training steps."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from rtvq.vq.cells import cell_sums, per_sample, transform
from rtvq.vq.stages import Floats, Integers, Stage, mirrored, plain_stage
from rtvq.vq.steps import refine


def _remainder(stage: Stage, cells: Integers, vectors: Floats) -> Floats:
    inverse = replace(stage, scales=1 / stage.scales)
    return transform(inverse, cells, (vectors - stage.codebook[cells]).T, back=True).T


def _search(stages: Sequence[Stage], vectors: Floats) -> Integers:
    path = []
    for stage in stages:
        energy = (stage.codebook**2).sum(axis=1) / 2
        path.append((energy - vectors @ stage.codebook.T).argmin(axis=1).astype(np.int32))
        vectors = _remainder(stage, path[-1], vectors)
    return np.stack(path, axis=1)


def _improve(
    stages: Sequence[Stage], vectors: Floats, symmetric: bool, scale: bool, rotation: bool
) -> tuple[Stage, ...]:
    found = _search([mirrored(stage) if symmetric else stage for stage in stages], vectors)
    negative, indices = np.divmod(found, [len(stage.codebook) for stage in stages])
    return refine(stages, indices, vectors, None, 1 - 2 * negative, scale=scale, rotation=rotation)


def initial_stages(
    vectors: Floats,
    sizes: Sequence[int],
    rng: np.random.Generator,
    *,
    symmetric: bool = False,
    scale: bool = True,
    rotation: bool = True,
) -> tuple[Stage, ...]:
    """Stage by stage k-means, with scales from each cell's spread."""
    stages: list[Stage] = []
    for size in sizes:
        stage = plain_stage(rng.choice(vectors, size, replace=False))
        for _ in range(10):
            (stage,) = _improve([stage], vectors, symmetric, False, False)
        found = _search([mirrored(stage) if symmetric else stage], vectors)[:, 0]
        vectors = _remainder(mirrored(stage), found, vectors)
        if scale and len(stages) < len(sizes) - 1:
            cells, energy = found % size, (vectors**2).sum(axis=1) + 1e-30
            spread = (cell_sums(energy, cells, size) / energy.mean() + 1) / (
                np.bincount(cells, minlength=size) + 1
            )
            stage = replace(stage, scales=np.sqrt(spread))
            vectors = vectors / per_sample(stage.scales, cells)[:, None]
        stages.append(stage)
    return tuple(stages)


def fit_stages(
    vectors: Floats,
    sizes: Sequence[int],
    rng: np.random.Generator,
    *,
    symmetric: bool = False,
    scale: bool = True,
    rotation: bool = True,
    iterations: int = 20,
) -> tuple[Stage, ...]:
    """Start from `initial_stages`, then search and `refine` in turn."""
    stages = initial_stages(
        vectors, sizes, rng, symmetric=symmetric, scale=scale, rotation=rotation
    )
    for _ in range(iterations):
        stages = _improve(stages, vectors, symmetric, scale, rotation)
    return stages
