"""Fit the tables that no formula gives: nudge them both ways, and go where the error is lower."""

from collections.abc import Callable
from concurrent.futures import Executor

import numpy as np
from numpy.typing import NDArray

from rtvq.codec.core.layout import ORDER, RESTARTS, TAPS
from rtvq.codec.preset import Preset
from rtvq.training.fit import shifted_prior

STEPS, TRIALS = 400, 8  # and the trials in each
RATE = 0.22  # nudges a step, at first
OUTLIER = 1.5  # dB; larger differences are mostly chance, at one attack
MOST_GROWTH = 2.0  # of a step, a limit or a memory; a decoder that joins late must still settle

_LAGS, _LAG_KNOTS = np.arange(1, ORDER + 1), (1, 2, 3, 5, 9, ORDER)
_CURVES = {  # the size of a nudge, and the knots between which it is drawn
    "prior": (0.5, _LAG_KNOTS),
    "steps": (0.25, _LAG_KNOTS),
    "leaks": (0.35, (1, 5, ORDER)),
    "limits": (0.2, (1,)),
    "damping": (0.4, (1,)),
    "long_steps": (0.35, (1, 8, 16, 32, 64, TAPS)),
    "long_leak": (0.35, (1,)),
    "long_limit": (0.4, (1,)),
    "envelopes": (0.15, (1,)),
    "gains": (0.12, (1,)),
}
_IN_DECIBELS = ("leaks", "damping", "long_leak", "envelopes")  # these grow by getting nearer to 1
_KNEE = 16  # the gains below this one make up for a change in the spacing of the others
_SPACINGS = 0.6, 1.1  # the least and the most, against the usual one
_ENDS = np.cumsum([len(knots) for _, knots in _CURVES.values()])
_RESTART_NUDGE, _RESTART_KNOTS = 0.7, (1, 2, 4, ORDER)  # each but the first has a curve of its own
OFFSETS = int(_ENDS[-1]) + (RESTARTS - 1) * len(_RESTART_KNOTS)

Measure = Callable[[Preset], NDArray[np.float64]]
"""A preset's error on some excerpts, in dB."""


def nudged(preset: Preset, offsets: NDArray[np.float64]) -> Preset:
    """`preset`, moved by so many nudges at each knot."""
    tables, (*curves, rest) = dict(preset), np.split(offsets, _ENDS)
    restarts = preset["restarts"].copy()
    for restart, own in zip(restarts[1:], np.split(rest, RESTARTS - 1), strict=True):
        restart += np.interp(_LAGS, _RESTART_KNOTS, _RESTART_NUDGE * own) / _LAGS
    for name, own in zip(_CURVES, curves, strict=True):
        table, (size, knots) = preset[name], _CURVES[name]
        curve = np.interp(np.arange(table.shape[-1]) + 1, knots, size * own)
        growth = np.minimum(np.exp(curve), MOST_GROWTH)
        if name == "prior":
            tables |= shifted_prior(table, restarts, curve / _LAGS)
        elif name == "gains":
            tables[name] = _respaced(table, np.clip(growth[0], *_SPACINGS))
        elif name in _IN_DECIBELS:
            tables[name] = np.maximum(table ** (1 / growth), 2**-10)  # the least for an envelope
        else:
            tables[name] = table * growth
    return Preset(tables)


def _respaced(gains: NDArray[np.float32], spacing: float) -> NDArray[np.float64]:
    """Steady sound is better served by closer gains. The range stays as it is."""
    top, indices = len(gains) - 1, np.arange(1, len(gains))
    places = np.interp(indices, (1, _KNEE, top), (1, top - (top - _KNEE) * spacing, top))
    return np.append(0, 2 ** np.interp(places, indices, np.log2(gains[1:], dtype=np.float64)))


def fit_by_trial(
    preset: Preset,
    draw: Callable[[], Measure],
    rng: np.random.Generator,
    pool: Executor,
    report: Callable[[float], None],
) -> Preset:
    """`draw` gives the measure for one trial. `report` hears of the share that is done."""
    offsets = np.zeros(OFFSETS)

    def slope(nudge: NDArray[np.float64], measure: Measure) -> float:
        up, down = (measure(nudged(preset, offsets + x)) for x in (nudge, -nudge))
        return float(np.clip(up - down, -OUTLIER, OUTLIER).mean())

    for step in range(STEPS):
        report(step / STEPS)
        nudges = rng.choice([-1.0, 1.0], (TRIALS, len(offsets)))
        slopes = np.array(list(pool.map(slope, nudges, [draw() for _ in nudges])))
        offsets -= RATE * (1 - step / STEPS) * slopes @ nudges / (np.linalg.norm(slopes) + 1e-9)
    return nudged(preset, offsets)
