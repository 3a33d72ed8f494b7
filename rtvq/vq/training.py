"""A seeded start for a quantiser's tables, and the alternation of search and training steps."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from rtvq.vq.angles import aligned_turns
from rtvq.vq.cells import cell_sums, transform
from rtvq.vq.checks import checked_training_set
from rtvq.vq.search import Search
from rtvq.vq.stages import Floats, Integers, Stage, mirrored, plain_stage
from rtvq.vq.steps import refine

ITERATIONS = 20
SURVIVORS = 4

_GROWTH = 0.5  # the share of cells that split at a time
_NUDGE = 0.01  # how far apart the halves of a split start, as a share of a member's error
_LLOYD_STEPS = 3  # after each split


@dataclass(frozen=True)
class _Samples:
    vectors: Floats
    weights: Floats | None
    symmetric: bool

    def assign(self, stages: Sequence[Stage], survivors: int = 1) -> tuple[Integers, Integers]:
        """Each vector's indices and signs, (n, S)."""
        search = Search([mirrored(stage) for stage in stages] if self.symmetric else stages)
        found = search.best(self.vectors, self.weights, survivors)
        sizes = np.array([len(stage.codebook) for stage in stages], np.int32)
        negative = found >= sizes
        return found - negative * sizes, np.where(negative, -1, 1)

    def improve(
        self, stages: Sequence[Stage], survivors: int = 1, **freedom: bool
    ) -> tuple[Stage, ...]:
        indices, signs = self.assign(stages, survivors)
        return refine(stages, indices, self.vectors, self.weights, signs, **freedom)

    def errors(self, stage: Stage) -> tuple[Integers, Floats, Floats]:
        """Under one stage alone: each vector's cell, its error, and that error's energy."""
        indices, signs = self.assign([stage])
        cells = indices[:, 0]
        errors = self.vectors * signs.astype(np.float32) - stage.codebook[cells]
        weighed = errors if self.weights is None else self.weights * errors
        return cells, errors, np.einsum("nm,nm->n", errors, weighed)


def _k_means(samples: _Samples, size: int, rng: np.random.Generator) -> Stage:
    """Grow a codebook from one entry, by splitting the cells that hold the most distortion."""
    stage = plain_stage(rng.choice(samples.vectors, 1))
    while True:
        for _ in range(_LLOYD_STEPS):
            (stage,) = samples.improve([stage])
        count = len(stage.codebook)
        if count == size:
            return stage
        cells, errors, energies = samples.errors(stage)
        splits = min(size - count, int(np.ceil(_GROWTH * count)))
        worst = np.argsort(-cell_sums(energies, cells, count), kind="stable")[:splits]
        members, shuffled = np.zeros(count, np.intp), rng.permutation(len(cells))
        members[cells[shuffled]] = shuffled  # leaves a random member of each cell
        halves = stage.codebook[worst] + _NUDGE * errors[members[worst]]
        stage = plain_stage(np.concatenate([stage.codebook, halves]))


def _spreads(cells: Integers, energies: Floats, size: int) -> Floats:
    """Each cell's RMS error over that of all, as if every cell held one more average sample."""
    mean = energies.mean(dtype=np.float64)
    if mean == 0:
        return np.ones(size)
    counts = np.bincount(cells, minlength=size)
    spreads: Floats = np.sqrt((cell_sums(energies, cells, size) / mean + 1) / (counts + 1))
    return spreads


def initial_stages(
    vectors: Floats,
    sizes: Sequence[int],
    rng: np.random.Generator,
    *,
    weights: Floats | None = None,
    symmetric: bool = False,
    scale: bool = True,
    rotation: bool = True,
) -> tuple[Stage, ...]:
    """Stage by stage k-means, on the errors that the stages before leave.

    Scales and rotations first bring those errors to one size and one direction in every cell.
    `sizes` counts stored entries. If `symmetric`, each also serves with its sign changed.
    """
    samples = _Samples(*checked_training_set(vectors, weights, sizes), symmetric)
    stages = []
    for size in sizes[:-1]:
        stage = _k_means(samples, size, rng)
        cells, errors, energies = samples.errors(stage)
        if scale:
            stage = replace(stage, scales=_spreads(cells, energies, size))
        if rotation:
            stage = replace(stage, turns=aligned_turns(errors.T, cells, size))
        inverse = replace(stage, scales=1 / stage.scales)
        remainders = transform(inverse, cells, errors.T, back=True).T
        samples = replace(samples, vectors=np.ascontiguousarray(remainders))
        stages.append(stage)
    return (*stages, _k_means(samples, sizes[-1], rng))


def fit_stages(
    vectors: Floats,
    sizes: Sequence[int],
    rng: np.random.Generator,
    *,
    weights: Floats | None = None,
    symmetric: bool = False,
    scale: bool = True,
    rotation: bool = True,
    iterations: int = ITERATIONS,
    survivors: int = SURVIVORS,
) -> tuple[Stage, ...]:
    """Start from `initial_stages`, then search and `refine` in turn."""
    samples = _Samples(*checked_training_set(vectors, weights, sizes), symmetric)
    freedom = {"scale": scale, "rotation": rotation}
    stages = initial_stages(vectors, sizes, rng, weights=weights, symmetric=symmetric, **freedom)
    for _ in range(iterations):
        stages = samples.improve(stages, survivors, **freedom)
    return stages
