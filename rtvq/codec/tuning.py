"""The encoder's tuned numbers. None is part of the format; `tools/tune.py` finds them."""

from typing import NamedTuple

KNOTS = (375, 1125, 2500, 4500, 7000, 11000, 15000, 19000, 21000, 24000)
"""The frequencies, in Hz, at which the curves are given."""


class Tuning(NamedTuple):
    # The noise aims at `exponent * level + tilt`, in dB. The level is the input's, but no lower
    # than the residual's plus `floor`. Slopes are for each doubling of the rate, from 96 kbit/s.
    exponent: tuple[float, ...] = (0.52, 0.58, 0.6, 0.61, 0.6, 0.59, 0.55, 0.51, 0.45, 0.4)
    floor: tuple[float, ...] = (-28,) * 10
    tilt: tuple[float, ...] = (-7.5, -5, -2.5, -1.5, -0.5, 0.5, 4, 7, 9.5, 9)
    exponent_slope: float = 0.0
    tilt_slope: tuple[float, ...] = (0,) * 10
    skew: float = 1.2  # leans the analysis window towards the newest samples
    memory: float = 4.5  # the spectrum's time constant, in ms
    attack: float = 5.0  # a rise in residual power that makes the shaper look at once
    shelf: tuple[float, ...] = (500, 1600)  # Hz; between these, the noise falls towards the bass

    # How far the noise may lie above the predictor's spectrum, in log2 power.
    excess: float = 0.5
    excess_slope: float = 0.06  # more for each bit in the frame
    peak_excess: float = 2.0  # a second limit, which falls where the input is above its mean level
    peak_slope: float = 0.35
    depth: float = 6.0  # how many times further it may lie below

    # The first gain tried is the residual's level, with these corrections.
    gain_bias: float = 1.18
    lone_gain_bias: float = 1.27  # in its place, when no other gain is tried
    noise_mix: float = 0.06  # of the last frame's noise energy
    peak_mix: float = 0.1  # of the loudest vector's power
    rescue: float = 0.2  # at least this much of the power that the whole target calls for
    echo_allowance: float = 0.06  # the rise that long taps may cause, doubled for each byte
    overload: float = 2.0  # noise, against what gain and bits promise, that calls for more gain

    surprise: float = 4.0  # a rise in residual power that makes the encoder consider a restart
    restart_price: float = 1.4  # how much less residual power a restart must give
    anchor_price: float = 2.5  # how much less noise an envelope must promise, to earn an anchor

    # At 2, 4, 6 and 8 bits a vector. It rewards large codewords: least squares dulls the treble.
    boldness: tuple[float, ...] = (0, 0.04, 0.09, 0.06)
    softness: float = 0.7  # weighs an early stage's error, with 1.5 dB off for each later bit

    # The part of the second channel's saving that moves to the first, and of their levels' ratio.
    share_slope: float = 0.45
    level_slope: float = 0.0
    stereo_memory: float = 0.94  # a frame


TUNING = Tuning()
