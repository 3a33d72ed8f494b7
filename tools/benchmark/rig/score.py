"""Delay and damage, from what was sent and what was heard: stereo at 48 kHz."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.signal import correlate
from zimtohrli import Pyohrli

WINDOW, BLOCK, MAX_LAG, PART = 4_800, 480, 19_200, 96_000  # samples

Signal = NDArray[Any]


def _lag(sent: Signal, heard: Signal, at: int) -> tuple[int, float]:
    """The delay of one window by normalised cross-correlation, and that correlation."""
    a, b = np.diff(sent[at : at + WINDOW]), np.diff(heard[at : at + WINDOW + MAX_LAG])
    energy = np.maximum(correlate(b * b, np.ones(len(a)), "valid"), 0)
    match = correlate(b, a, "valid") / np.sqrt((energy + 1e-6) * (a @ a + 1e-6))
    return match.argmax(), match.max()


def _follow(sent: Signal, heard: Signal, lags: Signal) -> Signal:
    """The lag of each block: the path of least error, on which a jump costs a ruined block."""
    blocks = sent.reshape(-1, BLOCK)
    errors = np.array(
        [((heard[lag:][: len(sent)].reshape(-1, BLOCK) - blocks) ** 2).sum(1) for lag in lags]
    )
    moves = np.minimum(0.01 * (lags[:, None] - lags) ** 2, 1)
    totals, origins = np.zeros(len(lags)), []
    for costs in np.minimum(errors / ((blocks**2).sum(1) + 1e-9), 1).T:
        origins.append((totals + moves).argmin(1))
        totals = (totals + moves).min(1) + costs
    path = [totals.argmin()]
    for back in origins[:0:-1]:
        path.append(back[path[-1]])
    return lags[np.array(path[::-1])]


def score(sent: Signal, heard: Signal) -> tuple[int, float]:
    """(the median delay in samples, the Zimtohrli distance in thousandths)"""
    starts = range(0, len(sent) - WINDOW - MAX_LAG, WINDOW)
    x, y = sent.mean(1), heard.mean(1)
    found = [lag for lag, match in (_lag(x, y, at) for at in starts) if match > 0.5]
    if not found:
        raise RuntimeError("the recording did not arrive")
    length = len(starts) * WINDOW
    lags, meter, distances = _follow(x[:length], y, np.unique(found)), Pyohrli(), []
    for part in np.array_split(np.arange(length), max(length // PART, 1)):
        lag = int(np.median(lags[part // BLOCK]))  # one for each part: splices would be damage
        distances += [meter.distance(sent[part, c], heard[part + lag, c]) for c in (0, 1)]
    return int(np.percentile(lags, 50, method="nearest")), 1e3 * float(np.mean(distances))
