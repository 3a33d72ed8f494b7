"""The encoder's choices. None of them is part of the format.

The noise curves were tuned on the training audio, against the Zimtohrli distance.
"""

import numpy as np

from rtvq.codec.allpole import HALF
from rtvq.codec.effort import EFFORTS, Effort
from rtvq.codec.format import Format
from rtvq.codec.layout import GRID
from rtvq.errors import RtvqError
from rtvq.native.memory import Record, record

SPAN = 4 * GRID  # samples that one look at the spectrum takes in

SETTINGS = record(
    # The noise aims at: exponent * log2(input power + floor) + tilt, at each frequency.
    exponent=(np.float32, GRID),
    floor=(np.float32, GRID),
    tilt=(np.float32, GRID),
    window=(np.float32, SPAN),
    basis=(np.float32, (2, GRID, GRID)),  # cosines and sines at the grid's frequencies
    de_emphasis=(np.float32, GRID),
    emphasis=np.float32,
    smoothing=np.float32,  # of the spectrum, from one look to the next
    # A shelf lowers the noise in the bass, which the grid is too coarse to see.
    shelf_pole=np.float32,
    shelf_zero=np.float32,
    gain_bias=np.float32,
    gain_mix=np.float32,
    boldness=np.float32,  # rewards large codewords, since least squares dulls the treble
    soft_weight=np.float32,
    soft_shape=np.float32,
    share_slope=np.float32,
    level_slope=np.float32,
    stereo_memory=np.float32,
    beam=np.int32,
    gains=np.int32,
    shaping_period=np.int32,
)

KNOTS = np.array([375, 1125, 2500, 4500, 7000, 11000, 15000, 19000, 21000, 24000.0])
P = dict(
    exponent=[0.55] * 10,
    floor=[-80] * 10,
    tilt=[-8, -5, -2, 0, 2, 4, 5, 7, 8, 8.0],
    emphasis=0.95,
    smoothing=0.8,
    pole=0.95,
    zero=0.85,
    gain_bias=1.1,
    gain_mix=0.5,
    boldness=0.03,
    soft_weight=1.0,
    soft_shape=1.0,
    share_slope=1.0,
    level_slope=0.0,
    stereo_memory=0.9,
    skew=1.5,
)


def configure(settings: Record, fmt: Format, effort: Effort) -> None:
    if effort not in EFFORTS:
        raise RtvqError(f"the effort must be one of {', '.join(EFFORTS)}, not {effort!r}")
    settings.beam, settings.gains, settings.shaping_period = EFFORTS[effort]
    low = (np.arange(HALF) + 0.5) * np.pi / GRID
    angles = np.concatenate([low, np.pi - low])
    hertz = angles / (2 * np.pi) * fmt.sample_rate
    exponent, floor, tilt = (np.interp(hertz, KNOTS, P[k]) for k in ("exponent", "floor", "tilt"))
    settings.exponent = exponent
    settings.floor = 10 ** (floor / 10)
    settings.tilt = tilt / 3.01 + exponent * 20
    window = np.sin(np.pi * ((np.arange(SPAN) + 0.5) / SPAN) ** P["skew"]) ** 2
    settings.window = window / np.linalg.norm(window)
    phases = np.outer(np.arange(GRID) + 0.5, angles)
    settings.basis = [np.cos(phases), np.sin(phases)]
    scale = 48000 / fmt.sample_rate
    settings.emphasis = P["emphasis"]
    settings.de_emphasis = 1 / abs(1 - P["emphasis"] * np.exp(1j * angles))
    settings.smoothing = P["smoothing"] ** (settings.shaping_period * scale)
    settings.shelf_pole, settings.shelf_zero = P["pole"] ** scale, P["zero"] ** scale
    for k in [
        "gain_bias",
        "gain_mix",
        "boldness",
        "soft_weight",
        "soft_shape",
        "share_slope",
        "level_slope",
        "stereo_memory",
    ]:
        settings[k] = P[k]
