"""The encoder's tuned numbers. None is part of the format; `tools/tune.py` finds them."""

from typing import NamedTuple

KNOTS = (375, 1125, 2500, 4500, 7000, 11000, 15000, 19000, 21000, 24000)
"""The frequencies, in Hz, at which the curves are given."""


class Tuning(NamedTuple):
    # The noise aims at `exponent * level + tilt`, in dB. The level is the input's, but no lower
    # than the residual's plus `floor`. Slopes are for each doubling of the rate, from 96 kbit/s.
    exponent: tuple[float, ...] = (0.57, 0.72, 0.77, 0.75, 0.71, 0.74, 0.79, 0.71, 0.58, 0.68)
    floor: tuple[float, ...] = (
        -12.1,
        -20.9,
        -20.0,
        -21.4,
        -27.7,
        -29.6,
        -32.0,
        -29.3,
        -23.3,
        -19.0,
    )
    tilt: tuple[float, ...] = (-7.2, -4.6, -3.0, -1.7, 0.8, 1.8, 8.5, 13.6, 17.6, 19.0)
    exponent_slope: float = -0.0494
    tilt_slope: tuple[float, ...] = (-0.4, -1.7, -0.4, 0.8, 0.0, 1.1, 5.2, 5.0, 4.8, 7.5)
    skew: float = 1.91  # leans the analysis window towards the newest samples
    memory: float = 6.29  # the spectrum's time constant, in ms
    attack: float = 6.71  # a rise in residual power that makes the shaper look at once
    shelf: tuple[float, ...] = (374, 1302)  # Hz; between these, the noise falls towards the bass

    # How far the noise may lie above the predictor's spectrum, in log2 power.
    excess: float = 0.0306
    excess_slope: float = 0.0547  # more for each bit in the frame
    # A second limit falls where the input is above its mean level, so that high tones survive.
    peak_excess: tuple[float, ...] = (14, 3.3)  # in the bass, and above a quarter of the band
    peak_slope: tuple[float, ...] = (0.56, 0.7)  # at 1 bit a sample, and from 1.25 on
    depth: float = 6.0  # how many times further it may lie below

    # The first gain tried is the residual's level, with these corrections.
    gain_bias: tuple[float, ...] = (1.23, 1.31, 1.21, 1.15)  # at 4, 6, 8 and 12 bits a vector
    lone_gain_bias: float = 1.05  # a further factor, when no other gain is tried
    noise_mix: float = 0.126  # of the last frame's noise energy
    peak_mix: float = 0.16  # of the loudest vector's power
    rescue: float = 0.2  # at least this much of the power that the whole target calls for
    echo_allowance: float = 0.06  # the rise that long taps may cause, doubled for each byte
    overload: float = 2.0  # noise, against what gain and bits promise, that calls for more gain

    surprise: float = 4.0  # a rise in residual power that makes the encoder consider a restart
    restart_price: float = 1.89  # how much less residual power a restart must give
    anchor_price: float = 2.68  # how much less noise an envelope must promise, to earn an anchor

    # At 2, 4, 6 and 8 bits a vector. It rewards large codewords: least squares dulls the treble.
    energy_bias: tuple[float, ...] = (0.0, 0.018, 0.078, 0.029)
    stage_weight: float = 0.762  # weighs an early stage's error, with 1.5 dB off for each later bit

    # Stereo: the part of the second channel's saving that moves to the first.
    share_slope: float = 0.55
    share_threshold: float = 2.0  # log2 of a saving that is too small to move bits for
    stereo_memory: float = 0.9  # from one decision to the next


TUNING = Tuning()
