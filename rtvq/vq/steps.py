"""Training steps on a fixed partition. None can raise the weighted distortion."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from rtvq.vq.cells import cell_sums, per_sample, transform
from rtvq.vq.stages import Floats, Integers, Stage, turns_of

DAMPING = 1.0
"""Each entry is held to its current value with the strength of this many of its own samples."""

_TINY = 1e-30


def _weigh(metric: Floats, vectors: Floats) -> Floats:
    result: Floats = (
        metric * vectors if metric.ndim == 2 else np.einsum("ijn,jn->in", metric, vectors)
    )
    return result


def _best_angle(pull: Floats, curvature: Floats) -> Floats:
    """The angle that minimises `d' curvature d - 2 pull' d`, where `d = (cos - 1, sin)`."""
    first = -2 * (pull[:, 0] + curvature[:, 0] - 1j * (pull[:, 1] + curvature[:, 1]))[:, None]
    second = ((curvature[:, 0] - curvature[:, 2]) / 2 - 1j * curvature[:, 1])[:, None]
    angles = np.zeros_like(first.real) + np.arange(8) * np.pi / 4
    for _ in range(6):
        turn = np.exp(1j * angles)
        slope = -(first * turn + 2 * second * turn**2).imag
        bend = -(first * turn + 4 * second * turn**2).real
        angles = angles - np.clip(slope / (abs(bend) + _TINY), -0.4, 0.4)
    angles = np.concatenate([np.zeros_like(first.real), angles], axis=1)
    turn = np.exp(1j * angles)
    best = (first * turn + second * turn**2).real.argmin(axis=1)
    return np.take_along_axis(angles, best[:, None], axis=1)[:, 0]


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
    """One sweep over the stages: each one's codebook, then its scales, then its angles."""
    if not len(targets):
        return tuple(stages)
    paths = np.ascontiguousarray(indices.T, np.int32)
    if paths.min() < 0 or (paths.max(axis=1) >= [len(s.codebook) for s in stages]).any():
        raise ValueError("an index lies outside its codebook")
    flips = np.ascontiguousarray(np.ones_like(paths) if signs is None else signs.T, np.float32)
    metric: Floats = np.ones((1, len(targets)), np.float32)
    if weights is not None:
        metric = np.ascontiguousarray(np.moveaxis(weights, 0, -1), np.float32)
    dimension = targets.shape[1]
    eye = np.eye(dimension, dtype=np.float32)
    tails: list[Floats] = []
    word: Floats = np.zeros(targets.T.shape, np.float32)
    for stage, cells, flip in zip(stages[::-1], paths[::-1], flips[::-1], strict=True):
        tails.insert(0, transform(stage, cells, word) if tails else word)
        word = flip * (per_sample(stage.codebook, cells) + tails[0])
    pull = _weigh(metric, np.ascontiguousarray(targets.T, np.float32) - word)
    result: list[Stage] = []
    for stage, cells, flip, tail in zip(stages, paths, flips, tails, strict=True):
        size = len(stage.codebook)
        damping = DAMPING / np.maximum(np.bincount(cells, minlength=size), 1)
        pull = pull * flip
        normal = cell_sums(metric, cells, size)
        normal = normal if normal.ndim == 3 else normal[:, None] * eye
        ridge = damping * np.einsum("cii->c", normal) / dimension + _TINY
        normal = normal + ridge[:, None, None] * eye
        step = np.linalg.solve(normal, cell_sums(pull, cells, size)[..., None])[..., 0]
        stage = replace(stage, codebook=stage.codebook + step)
        if len(result) == len(stages) - 1:
            return (*result, stage)
        pull -= _weigh(metric, per_sample(step, cells))
        if scale:
            weighed = _weigh(metric, tail)
            slope = cell_sums(np.einsum("in,in->n", pull, tail), cells, size)
            bend = cell_sums(np.einsum("in,in->n", weighed, tail), cells, size)
            step = np.maximum(slope / (bend * (1 + damping) + _TINY), -0.75)
            stage = replace(stage, scales=stage.scales * (1 + step))
            growth = per_sample(step, cells)
            pull -= growth * weighed
            tail = tail * (1 + growth)
        if metric.ndim == 2 and len(metric) > 1:
            metric = metric * eye[..., None]
        if rotation:
            full = metric if metric.ndim == 3 else metric * eye[..., None]
            angles = np.arctan2(stage.turns[..., 1], stage.turns[..., 0], dtype=np.float64)
            a, pull_a, aa, row = tail[0], pull[0].copy(), full[0, 0], full[0].copy()
            for k in range(1, dimension):
                b, pull_b, ab, bb = tail[k], pull[k], row[k].copy(), full[k, k]
                terms = [
                    a * pull_a + b * pull_b,
                    a * pull_b - b * pull_a,
                    a * a * aa + 2 * a * b * ab + b * b * bb,
                    a * b * (bb - aa) + (a * a - b * b) * ab,
                    b * b * aa - 2 * a * b * ab + a * a * bb,
                ]
                sums = cell_sums(np.stack(terms), cells, size)
                sums[:, 2::2] += (damping * (sums[:, 2] + sums[:, 4]) / 2)[:, None]
                step = _best_angle(sums[:, :2], sums[:, 2:])
                angles[:, k - 1] += step
                cos, sin = per_sample(turns_of(step), cells)
                da, db = (cos - 1) * a - sin * b, (cos - 1) * b + sin * a
                pull_a = pull_a - da * aa - db * ab
                pull -= da * row + db * full[k]
                cos, sin = per_sample(turns_of(angles[:, k - 1]), cells)
                a = cos * (a + da) + sin * (b + db)
                pull_a = cos * pull_a + sin * pull[k]
                aa = cos * cos * aa + 2 * cos * sin * ab + sin * sin * bb
                row = cos * row + sin * full[k]
            stage = replace(stage, turns=turns_of(angles))
        result.append(stage)
        pull = transform(stage, cells, pull, back=True)
        if metric.ndim == 3:
            half = transform(stage, cells, metric, back=True)
            metric = transform(stage, cells, half.swapaxes(0, 1), back=True)
        else:
            metric = metric * per_sample(stage.scales**2, cells)
    return tuple(result)
