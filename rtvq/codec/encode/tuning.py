"""The encoder's tuned numbers. None is part of the format; `tools/tune.py` finds them."""

from typing import NamedTuple, TypeAlias

Curve: TypeAlias = tuple[float, ...]

# The frequencies, in Hz, at which the curves are given.
KNOTS = (375, 1125, 2500, 4500, 7000, 11000, 15000, 19000, 21000, 24000)
BASS_KNOTS = (50, 150, 350, 750, 1500, 2500)


class Tuning(NamedTuple):
    # The noise aims at `exponent * level + tilt`, in dB. The level is the input's, over its mean,
    # but no lower than the residual's plus `floor`. Slopes are for each doubling from 96 kbit/s.
    exponent: Curve = (0.57, 0.68, 0.72, 0.74, 0.69, 0.68, 0.72, 0.69, 0.54, 0.59)
    floor: Curve = (-18, -25, -22, -27, -29, -36, -41, -38, -30, -22)
    tilt: Curve = (-6.6, -5.5, -2.8, -1, 2.4, 2.3, 7.8, 12.2, 16.7, 17.7)
    exponent_slope: float = -0.1
    tilt_slope: Curve = (6.3, 4.6, 6.1, 7.3, 5.8, 4.2, 9.3, 8.6, 8.1, 6.5)
    # At 1 bit a sample, levels this far above the mean are tones, and get no more noise.
    knee: Curve = (35, 8, 0)  # dB; in the bass, at a quarter of the band, and near its top
    skew: float = 2.11  # leans the analysis window towards the newest samples
    memory: float = 5.5  # the spectrum's time constant, in ms
    # A rise in residual power that makes the shaper look at once: up to 3 bits, and from 4 on.
    attack: Curve = (3.3, 8)

    # The same for the bands of the bass, at BASS_KNOTS, less `overlap` times the noise above.
    bass_exponent: Curve = (0.54, 0.65, 0.87, 0.82, 0.85, 1.09)
    bass_floor: Curve = (-55, -50, -60, -65, -52, -39)
    bass_tilt: Curve = (-11, -11.1, -6.9, -6.7, -0, 7.1)
    bass_slope: float = -0.9
    overlap: Curve = (0.85, 0.79, 0.93, 0.76, 0.71, 0.69)
    bass_depth: Curve = (13, 40)  # dB that it may lower the noise: at 1 bit a sample, and from 2 on
    bass_height: float = 4.2  # and raise it
    # A frame's noise over its input, from which the bass forgets its errors.
    lost_cause: Curve = (1.5, 0.35, 0.35, 1)  # at 1, 1.25, 1.5 and 2 bits a sample
    bass_middle: float = 615  # Hz; half of the bands lie below
    bass_top: float = 2_700  # Hz; it has no effect above
    taper: float = 0.38  # of that, from where its effect fades
    band_width: float = 1.11  # of the ear's
    bass_memory: float = 3.2  # ms
    spread: float = 1  # how much a band's neighbours count
    plain_bass: Curve = (-10, -4)  # more tilt at the first two KNOTS, for an effort with no bands

    # The equaliser that keeps each band's energy.
    treble: Curve = (3_800, 16_000)  # Hz: its first and last band
    balance: Curve = (0.22, 0.42, 0.5)  # the loop's gain there, and half way between
    balance_bytes: int = 15  # in a channel's frame; with more, there is too little noise to matter
    balance_memory: float = 6  # frames

    # How far the noise may lie above the predictor's spectrum, in log2 power.
    excess: float = 0.84
    excess_slope: float = 0.0547  # more for each bit in the frame
    # A second limit falls where the input is above its mean level, so that high tones survive.
    peak_excess: Curve = (14, 4.4)  # in the bass, and above a quarter of the band
    peak_slope: Curve = (0.56, 0.7)  # at 1 bit a sample, and from 1.25 on
    depth: float = 6  # how many times further it may lie below

    # The first gain tried is the residual's level, with these corrections.
    gain_bias: Curve = (1.2, 1.37, 1.23, 1)  # at 4, 6, 8 and 12 bits a vector
    lone_gain_bias: float = 1.05  # a further factor, when no other gain is tried
    noise_mix: float = 0.0555  # of the last frame's noise energy
    peak_mix: float = 0.236  # of the loudest vector's power
    burst_mix: float = 0.8  # at least this much of it, under an envelope
    # At least this much of the power that the whole target calls for: at 1 bit, and from 1.5 on.
    rescue: Curve = (0.35, 0.1)
    # The residual of a pure tone swings with each fit of the poles. A gain that followed it would
    # need anchors, and losing one would dent the tone.
    pure_tone: float = 300  # the input's peak over the gain, from which the level is held
    hold: float = 0.96  # the share of its power that is then kept from frame to frame
    held_bias: float = 0.8  # a further factor then, as a held level lies above the mean
    echo_allowance: float = 0.06  # the rise that long taps may cause, doubled for each byte
    overload: float = 2  # noise, against what gain and bits promise, that calls for more gain
    coarse_overload: float = 3  # the same, for a coarse search
    drowned: float = 16  # noise, against the input, for which a silent frame is sent
    poor_noise: Curve = (1.38, 1.5, 9, 9)  # and for a second search, at 12 to 24 bits a vector
    good_noise: float = 0.395  # below which, at 8 bits, a second search is spared

    surprise: float = 2.8  # a rise in residual power that makes the encoder consider a restart
    restart_price: float = 1.77  # how much less residual power a restart must give
    caution: float = 10  # the weight of what it would take to undo past errors through new poles
    # How much less noise an envelope must promise, to earn an anchor: up to 3 bits, and from 4 on.
    anchor_price: Curve = (1.15, 1.8)

    # At 2, 4, 6 and 8 bits a vector. It rewards large codewords: least squares dulls the treble.
    energy_bias: Curve = (0.06, 0.05, 0.07, 0.025)
    stage_weight: float = 0.569  # weighs an early stage's error, with 1.5 dB off for each later bit

    # Stereo: the part of the second channel's saving that moves to the first.
    share_slope: float = 0.683
    share_threshold: float = 2  # log2 of a saving that is too small to move bits for
    stereo_memory: float = 0.93  # from one decision to the next


TUNING = Tuning()
