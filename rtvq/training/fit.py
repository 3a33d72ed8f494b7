"""One round of training: encode with the preset as it is, then refit it to what happened."""

from collections.abc import Sequence
from concurrent.futures import Executor
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rtvq.codec.core.layout import DIMENSION, MAX_DEPTH
from rtvq.codec.encode.tuning import TUNING, Tuning
from rtvq.codec.format import Format
from rtvq.codec.preset import Preset
from rtvq.training.observe import Observations, observe
from rtvq.vq.stages import Stage
from rtvq.vq.steps import refine

ENOUGH = 30  # vectors for each first-stage entry; with fewer, a depth is left alone
FIRST_DEPTH = 4  # smaller codebooks are designed, not trained
PRIOR_STEP = 0.1
RESTART_HOLD = 8  # a restart stays where it is with the weight of so many uses
OUTWARD_BIAS = {4: 0.11, 6: 0.07, 8: 0.04, 12: 0.007, 18: 0}
"""By depth. It pushes small codebooks outwards: least squares alone would dull the treble."""


class Excerpt(NamedTuple):
    """One channel of audio, and the rate to code it at."""

    samples: NDArray[np.float32]
    sample_rate: int
    frame_bytes: int

    def format(self, preset: Preset) -> Format:
        return Format.with_frame_bytes(self.sample_rate, 1, self.frame_bytes, preset)


def strides(rounds: int) -> list[tuple[float, int]]:
    """For each round: its stride, and a factor on its amount of audio.

    Long strides get near quickly, and a few short ones on more audio then average out the noise.
    """
    return [(1.7, 1)] * (rounds - 3) + [(1.0, 2), (0.7, 3), (0.5, 3)]


def observe_all(
    preset: Preset, excerpts: Sequence[Excerpt], pool: Executor, tuning: Tuning = TUNING
) -> list[Observations]:
    return list(pool.map(lambda one: observe(one.format(preset), one.samples, tuning), excerpts))


def recentre(preset: Preset, observations: Sequence[Observations]) -> Preset:
    """Move the prior towards the mean spectrum, so that the leak pulls less against the signal.

    Move each restart towards what was learnt after it. The first stays flat, for clicks.
    """
    sums, counts = np.split(np.sum([seen.cepstra for seen in observations], axis=0), [-1], axis=1)
    restarts = preset["restarts"].copy()
    restarts[2:] += ((sums - counts * restarts) / (counts + RESTART_HOLD))[2:]
    shift = PRIOR_STEP * sums[0] / max(counts[0, 0], 1)
    return Preset({**preset, **shifted_prior(preset["prior"], restarts, shift)})


def shifted_prior(
    prior: NDArray[Any], restarts: NDArray[Any], shift: NDArray[Any]
) -> dict[str, NDArray[Any]]:
    """Restarts are stored less the prior, so they move the other way, and keep their spectra."""
    moved = np.clip(prior + shift, -16, 16)
    kept = np.vstack([restarts[0], restarts[1:] + prior - moved])
    return {"prior": moved, "restarts": kept.clip(-32, 32)}


def refit(
    preset: Preset,
    observations: Sequence[Observations],
    pool: Executor,
    *,
    stride: float = 1.0,
    outward: float = 1.0,
    scale: bool = True,
    rotation: bool = True,
) -> Preset:
    """Move every quantiser that was used enough. A `stride` above 1 over-relaxes the step.

    `outward` is a factor on OUTWARD_BIAS.
    """
    seen = Observations(*map(np.concatenate, zip(*observations, strict=True)))

    def run(depth: int) -> tuple[Stage, ...]:
        rows, stages = np.flatnonzero(seen.depths == depth), preset.stages(depth)
        if len(rows) < ENOUGH * len(stages[0].codebook):
            return stages
        widths = preset["widths"][depth, : len(stages)].astype(np.int32)
        parts = (seen.codes[rows, None] >> (np.cumsum(widths) - widths)) & ((1 << widths) - 1)
        metrics = seen.metrics[rows] + np.float32(1e-3) * np.eye(DIMENSION, dtype=np.float32)
        bias = outward * np.interp(depth, list(OUTWARD_BIAS), list(OUTWARD_BIAS.values()))
        slopes = seen.slopes[rows] + np.float32(bias) * seen.words[rows]
        moves = np.linalg.solve(metrics, slopes[..., None])[..., 0]
        # Loudness is heard in dB, so a frame counts less the noisier it already is.
        noises = seen.noises[rows] / seen.gains[rows] ** 2
        weights = metrics / (noises + np.median(noises))[:, None, None]
        targets, signs = seen.words[rows] + np.float32(stride) * moves, 1 - 2 * (parts & 1)
        return refine(stages, parts >> 1, targets, weights, signs, scale=scale, rotation=rotation)

    depths = range(FIRST_DEPTH, MAX_DEPTH + 1)
    return preset.with_stages(dict(zip(depths, pool.map(run, depths), strict=True)))
