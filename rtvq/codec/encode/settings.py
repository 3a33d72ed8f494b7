"""An effort and a tuning, worked out for one format and laid out for the kernels."""

import math

import numpy as np

from rtvq.codec.core.allpole import HALF
from rtvq.codec.core.layout import FRAME, GRID, LISTED_DEPTH, MAX_DEPTH
from rtvq.codec.encode.effort import DEEP, EFFORTS, Effort
from rtvq.codec.encode.tuning import KNOTS, Tuning
from rtvq.native.memory import Record, record

SPAN = 4 * GRID  # samples that one look at the spectrum takes in
EMPHASIS = 0.95  # a first difference keeps the bass from leaking over the whole spectrum
_DB_PER_OCTAVE = 10 * math.log10(2)
_SCANT_BITS = 36  # with so few in a frame, a channel has none to spare for the other
_TYPICAL_LEVEL = -60.0  # dB; the curves pivot here when an exponent changes

_AS_TUNED = (
    *("depth", "excess", "excess_slope", "attack"),
    *("noise_mix", "peak_mix", "rescue", "echo_allowance", "overload"),
    *("surprise", "restart_price", "anchor_price"),
    *("share_slope", "share_threshold", "stereo_memory"),
)

SETTINGS = record(
    exponent=(np.float32, GRID),
    floor=(np.float32, GRID),  # for each unit of energy in the residual
    tilt=(np.float32, GRID),  # log2 power
    window=(np.float32, SPAN),
    basis=(np.float32, (GRID, GRID)),  # cosines at the grid's frequencies
    de_emphasis=(np.float32, GRID),
    energy_bias=(np.float32, LISTED_DEPTH + 1),  # by depth
    stage_weight=(np.float32, MAX_DEPTH + 1),  # by the bits that later stages have
    gains=(np.int32, MAX_DEPTH + 1),  # by depth
    gain_bias=(np.float32, MAX_DEPTH + 1),
    peak_excess=(np.float32, GRID),
    peak_slope=np.float32,
    smoothing=np.float32,  # of the spectrum, from one look to the next
    shelf_pole=np.float32,
    shelf_zero=np.float32,
    beam=np.int32,
    coarse_bits=np.int32,
    shaping_period=np.int32,
    **dict.fromkeys(_AS_TUNED, np.float32),
)


def configure(
    settings: Record,
    sample_rate: int,
    channels: int,
    frame_bytes: int,
    effort: Effort,
    tuning: Tuning,
) -> None:
    work = EFFORTS[effort]
    settings.beam, settings.shaping_period = work.beam, work.shaping_period
    settings.coarse_bits = work.coarse_bits
    for name in _AS_TUNED:
        settings[name] = getattr(tuning, name)
    if 8 * frame_bytes <= max(work.coarse_bits, _SCANT_BITS) * channels:
        settings.share_slope = 0
    depths = np.arange(MAX_DEPTH + 1)
    settings.gains = np.where(depths < DEEP, *work.gains)
    settings.gain_bias = np.interp(depths, (4, 6, 8, 12), tuning.gain_bias)
    settings.gain_bias[settings.gains == 1] *= tuning.lone_gain_bias
    settings.stage_weight = tuning.stage_weight * 2 ** (-depths / 2)
    settings.energy_bias = np.interp(range(LISTED_DEPTH + 1), (2, 4, 6, 8), tuning.energy_bias)

    low = (np.arange(HALF) + 0.5) * np.pi / GRID
    angles = np.concatenate([low, np.pi - low])
    exponent, floor, tilt, tilt_slope = (
        np.interp(angles / (2 * np.pi) * sample_rate, KNOTS, curve)
        for curve in (tuning.exponent, tuning.floor, tuning.tilt, tuning.tilt_slope)
    )
    doublings = math.log2(4 * frame_bytes / (FRAME * channels))
    settings.exponent = exponent + doublings * tuning.exponent_slope
    settings.floor = 10 ** (floor / 10) / FRAME
    settings.tilt = (tilt + doublings * tilt_slope - exponent * _TYPICAL_LEVEL) / _DB_PER_OCTAVE

    settings.peak_excess = np.interp(angles / np.pi, (0.1, 0.25), tuning.peak_excess)
    settings.peak_slope = np.interp(2 ** (doublings + 1), (1, 1.25), tuning.peak_slope)

    window = np.sin(np.pi * ((np.arange(SPAN) + 0.5) / SPAN) ** tuning.skew) ** 2
    settings.window = window / np.linalg.norm(window)
    phases = np.outer(np.arange(GRID) + 0.5, angles)
    settings.basis = np.cos(phases)
    settings.de_emphasis = 1 / abs(1 - EMPHASIS * np.exp(1j * angles))
    period = 1000 * work.shaping_period * FRAME / sample_rate
    settings.smoothing = math.exp(-period / tuning.memory)
    settings.shelf_pole, settings.shelf_zero = (
        math.exp(-2 * math.pi * hertz / sample_rate) for hertz in tuning.shelf
    )
