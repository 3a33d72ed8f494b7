"""Training steps on a fixed partition. None can raise the weighted distortion `sum e'We`.

The steps work from the outer stage inwards. Each sees the weights in its own coordinates, and
the `pull`, `W e`, which it keeps up to date as it moves the codewords.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from rtvq.errors import RtvqError
from rtvq.vq.angles import fit_turns
from rtvq.vq.cells import cell_sums, nest, per_sample, samples_last, transform
from rtvq.vq.checks import check_indices, check_stages
from rtvq.vq.metric import TINY, Metric, metric_of
from rtvq.vq.stages import Floats, Integers, Stage

DAMPING = 1.0
"""Each entry is held to its current value with the strength of this many of its own samples."""

_LEAST_GROWTH = -0.75  # keeps the scales positive


def refine(
    stages: Sequence[Stage],
    indices: Integers,
    targets: Floats,
    weights: Floats | None = None,
    signs: Floats | Integers | None = None,
    *,
    scale: bool = True,
    rotation: bool = True,
) -> tuple[Stage, ...]:
    """One sweep over the stages: each one's codebook, then its scales, then its angles.

    `indices` and `signs` are (n, S) and `targets` (n, M). `weights` holds a diagonal (n, M) or a
    symmetric positive definite matrix (n, M, M) for each sample.
    """
    _check(stages, indices, targets, weights, signs)
    if not len(targets):
        return tuple(stages)
    paths = np.ascontiguousarray(indices.T, np.int32)
    flips = None if signs is None else samples_last(signs)
    metric = metric_of(weights, *targets.shape)
    words, tails = nest(stages, paths, flips)
    pull = metric.weigh(samples_last(targets) - words)
    result = []
    for depth, (stage, cells) in enumerate(zip(stages, paths, strict=True)):
        if flips is not None:
            pull *= flips[depth]
        hold = DAMPING / np.maximum(np.bincount(cells, minlength=len(stage.codebook)), 1)
        stage = replace(stage, codebook=_fit_codebook(stage.codebook, cells, pull, metric, hold))
        if depth < len(tails):
            output = transform(stage, cells, tails[depth])
            if scale:
                scales = _fit_scales(stage.scales, cells, output, pull, metric, hold)
                stage = replace(stage, scales=scales)
            if rotation:
                turns = fit_turns(stage.turns, cells, output, pull, metric, hold)
                stage = replace(stage, turns=turns)
                pull -= metric.weigh(transform(stage, cells, tails[depth]) - output)
            pull, metric = transform(stage, cells, pull, back=True), metric.inside(stage, cells)
        result.append(stage)
    return tuple(result)


def _fit_codebook(
    codebook: Floats, cells: Integers, pull: Floats, metric: Metric, hold: Floats
) -> Floats:
    """Move each entry by `(sum W)^-1 sum W e`."""
    step = metric.solve(cells, cell_sums(pull, cells, len(codebook)), hold)
    pull -= metric.weigh(per_sample(step, cells))
    return codebook + step


def _fit_scales(
    scales: Floats, cells: Integers, outputs: Floats, pull: Floats, metric: Metric, hold: Floats
) -> Floats:
    """Grow each scale, and the `outputs` `v` with it, by `sum v'We / sum v'Wv`."""
    weighed = metric.weigh(outputs)
    slope = cell_sums(np.einsum("in,in->n", outputs, pull), cells, len(scales))
    bend = cell_sums(np.einsum("in,in->n", outputs, weighed), cells, len(scales))
    growth = np.maximum(slope / (bend * (1 + hold) + TINY), _LEAST_GROWTH)
    own = per_sample(growth, cells)
    pull -= own * weighed
    outputs *= 1 + own
    return np.asarray(scales * (1 + growth))


def _check(
    stages: Sequence[Stage],
    indices: Integers,
    targets: Floats,
    weights: Floats | None,
    signs: Floats | Integers | None,
) -> None:
    check_stages(stages)
    count, dimension = len(targets), stages[0].codebook.shape[1]
    for name, values, shapes in (
        ("targets", targets, [(count, dimension)]),
        ("indices", indices, [(count, len(stages))]),
        ("signs", signs, [(count, len(stages))]),
        ("weights", weights, [(count, dimension), (count, dimension, dimension)]),
    ):
        if values is not None and values.shape not in shapes:
            raise RtvqError(f"{name} must have shape {shapes[0]}, not {values.shape}")
    check_indices(indices, [len(stage.codebook) for stage in stages])
