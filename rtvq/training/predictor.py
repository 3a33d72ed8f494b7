"""Fit the predictor's tables by trial: nudge them both ways, and go where the noise is lower."""

from collections.abc import Callable, Sequence
from concurrent.futures import Executor

import numpy as np
from numpy.typing import NDArray

from rtvq.codec.core.layout import ORDER, TAPS
from rtvq.codec.preset import Preset
from rtvq.training.fit import Excerpt, shifted_prior
from rtvq.training.hearing import noise_levels

STEPS, TRIALS = 70, 8  # and the trials in each
RATE = 0.45  # nudges a step, at first
MOST_GROWTH = 2.0  # of a step size: larger ones would make lost packets do more damage
_LONG_KNOTS = (0, 8, 16, 32, 64, TAPS - 1)
_KNOTS = (1, 2, 3, 5, 9, ORDER)
_SIZES = np.repeat([0.5, 0.25, 0.35], len(_KNOTS))  # the nudges: prior, steps, long steps


def nudged(preset: Preset, offsets: NDArray[np.float64]) -> Preset:
    prior, steps, long_steps = (offsets * _SIZES).reshape(3, -1)
    lags, most = np.arange(1, ORDER + 1), np.log(MOST_GROWTH)
    shift = np.interp(lags, _KNOTS, prior) / lags
    long_growth = np.interp(np.arange(TAPS), _LONG_KNOTS, np.minimum(long_steps, most))
    changes = {
        **shifted_prior(preset["prior"], preset["restarts"], shift),
        "steps": preset["steps"] * np.exp(np.interp(lags, _KNOTS, np.minimum(steps, most))),
        "long_steps": preset["long_steps"] * np.exp(long_growth),
    }
    return Preset({**preset, **changes})


def fit_predictor(
    preset: Preset,
    draw: Callable[[], Sequence[Excerpt]],
    rng: np.random.Generator,
    pool: Executor,
    report: Callable[[float], None],
) -> Preset:
    """`draw` gives the excerpts for one trial. `report` hears of the share that is done."""
    offsets = np.zeros(len(_SIZES))

    def slope(nudge: NDArray[np.float64], excerpts: Sequence[Excerpt]) -> float:
        up, down = (noise_levels(nudged(preset, offsets + x), excerpts) for x in (nudge, -nudge))
        return float(np.clip(up - down, -1, 1)[:, 0].mean())

    for step in range(STEPS):
        report(step / STEPS)
        nudges = rng.choice([-1.0, 1.0], (TRIALS, len(offsets)))
        slopes = np.array(list(pool.map(slope, nudges, [draw() for _ in nudges])))
        offsets -= RATE * (1 - step / STEPS) * slopes @ nudges / (np.linalg.norm(slopes) + 1e-9)
    return nudged(preset, offsets)
