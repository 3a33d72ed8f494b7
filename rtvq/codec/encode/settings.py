"""An effort and a tuning, worked out for one format and laid out for the kernels."""

import math

import numpy as np

from rtvq.codec.core.allpole import HALF
from rtvq.codec.core.frame import MOST_BITS
from rtvq.codec.core.layout import FRAME, GRID, LISTED_DEPTH, MAX_DEPTH, MIN_CHANNEL_BYTES, VECTORS
from rtvq.codec.encode import balance, ear, warped
from rtvq.codec.encode.effort import BEAM_BYTES, DEPTHS, EFFORTS, GAIN_DEPTHS, Effort
from rtvq.codec.encode.tuning import BASS_KNOTS, KNOTS, Tuning
from rtvq.native.memory import Array, Record, record

SPAN = 4 * GRID  # samples that one look at the spectrum takes in
OVERLAP = 5  # points of the grid that lie among the bands of the bass
EMPHASIS = 0.95  # a first difference keeps the bass from leaking over the whole spectrum
_DB_PER_OCTAVE = 10 * math.log10(2)

_AS_TUNED = (
    *("depth", "excess", "excess_slope", "spread"),
    *("noise_mix", "peak_mix", "burst_mix", "echo_allowance", "overload", "drowned"),
    *("pure_tone", "hold", "held_bias", "surprise", "caution", "restart_price"),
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
    survivors=(np.int32, MAX_DEPTH + 1),
    gain_bias=(np.float32, MAX_DEPTH + 1),
    poor_noise=(np.float32, MOST_BITS),  # at a gain of 1, by the bits in the codes
    good_noise=(np.float32, MOST_BITS),
    margins=(np.float32, VECTORS),  # how far a search may lag its rival, in the rival's cost
    peak_excess=(np.float32, GRID),
    knee=(np.float32, GRID),
    peak_slope=np.float32,
    rescue=np.float32,
    attack=np.float32,
    anchor_price=np.float32,
    lost_cause=np.float32,
    smoothing=np.float32,  # of the spectrum, from one look to the next
    equaliser=balance.EQUALISER,
    bank=ear.BANK,
    chain=warped.CHAIN,
    # These are for the bands of the bass.
    bass_exponent=(np.float32, GRID),
    bass_floor=(np.float32, GRID),
    bass_tilt=(np.float32, GRID),
    bass_range=(np.float32, 2),
    taper=(np.float32, GRID),
    overlap=(np.float32, (OVERLAP, GRID)),  # the share of each of the grid's lowest points
    beam=np.int32,
    eighths=np.int32,
    resolves_bass=np.bool_,
    balances=np.bool_,
    repeats_news=np.bool_,
    watches_gain=np.bool_,
    coarse_bits=np.int32,
    shaping_period=np.int32,
    **dict.fromkeys(_AS_TUNED, np.float32),
)


def configure(
    both: Array, sample_rate: int, channels: int, frame_bytes: int, effort: Effort, tuning: Tuning
) -> None:
    """Fill in the settings for the stream's rate, and those for a lean channel."""
    for settings, size in zip(both, (frame_bytes, MIN_CHANNEL_BYTES * channels), strict=True):
        _configure_rate(settings, sample_rate, channels, size, effort, tuning)


def _configure_rate(
    settings: Record,
    sample_rate: int,
    channels: int,
    frame_bytes: int,
    effort: Effort,
    tuning: Tuning,
) -> None:
    work = EFFORTS[effort]
    settings.beam = round(np.interp(frame_bytes / channels, BEAM_BYTES, work.beam))
    settings.eighths, settings.shaping_period = work.eighths, work.shaping_period
    settings.resolves_bass = frame_bytes <= work.bass_bytes * channels
    settings.balances = work.balances and frame_bytes <= tuning.balance_bytes * channels
    settings.coarse_bits = work.coarse_bits
    for name in _AS_TUNED:
        settings[name] = getattr(tuning, name)
    # Anchors that only guard against loss cost more than they save at the lowest rates.
    settings.repeats_news, settings.watches_gain = (frame_bytes >= n * channels for n in (6, 8))
    depths = np.arange(MAX_DEPTH + 1)
    settings.gains = np.rint(np.interp(depths, GAIN_DEPTHS, work.gains))
    settings.survivors = np.rint(np.interp(depths, DEPTHS, work.survivors))
    settings.gain_bias = np.interp(depths, (4, 6, 8, 12), tuning.gain_bias)
    settings.gain_bias[settings.gains == 1] *= tuning.lone_gain_bias
    bits = np.arange(MOST_BITS)
    usual = FRAME * 2 ** (-2 * bits / FRAME)
    poor = np.interp(bits / VECTORS, DEPTHS, tuning.poor_noise) * usual
    settings.poor_noise = np.where(work.adapts & (bits > VECTORS * LISTED_DEPTH), poor, np.inf)
    is_long = bits > VECTORS * (LISTED_DEPTH - 1)
    settings.good_noise = np.where(work.adapts & is_long, tuning.good_noise * usual, -np.inf)
    # At the lowest rates, a try's first vectors say little about the rest.
    patience = work.patience if frame_bytes >= 6 * channels else 1
    settings.margins = np.linspace(patience, 0, VECTORS + 1)[1:]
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
    if not settings.resolves_bass:
        tilt += np.interp(angles / (2 * np.pi) * sample_rate, KNOTS[:3], (*tuning.plain_bass, 0))
    settings.floor = 10 ** (floor / 10) / FRAME
    settings.tilt = (tilt + doublings * tilt_slope) / _DB_PER_OCTAVE

    settings.peak_excess = np.interp(angles / np.pi, (0.1, 0.25), tuning.peak_excess)
    settings.peak_excess += min(doublings, 0) / 2
    knee = np.interp(angles / np.pi, (0.1, 0.25, 0.7), tuning.knee) + 20 * (doublings + 1)
    settings.knee = knee / _DB_PER_OCTAVE
    settings.peak_slope = np.interp(2 ** (doublings + 1), (1, 1.25), tuning.peak_slope)
    for name in ("attack", "anchor_price"):  # the highest rates would rather save the time
        settings[name] = np.interp(2 ** (doublings + 1), (3, 4), getattr(tuning, name))
    if 8 * frame_bytes <= work.coarse_bits * channels:
        settings.share_slope = 0
        if doublings >= 0:  # and from 2 bits on, so would a coarse search, which is noisier anyway
            settings.anchor_price, settings.overload = (
                tuning.anchor_price[1],
                tuning.coarse_overload,
            )
    settings.rescue = np.interp(2 ** (doublings + 1), (1, 1.5), tuning.rescue)
    settings.lost_cause = np.interp(2 ** (doublings + 1), (1, 1.25, 1.5, 2), tuning.lost_cause)

    window = np.sin(np.pi * ((np.arange(SPAN) + 0.5) / SPAN) ** tuning.skew) ** 2
    settings.window = window / np.linalg.norm(window)
    phases = np.outer(np.arange(GRID) + 0.5, angles)
    settings.basis = np.cos(phases)
    settings.de_emphasis = 1 / abs(1 - EMPHASIS * np.exp(1j * angles))
    period = 1000 * work.shaping_period * FRAME / sample_rate
    settings.smoothing = math.exp(-period / tuning.memory)
    _configure_bass(settings, sample_rate, doublings, tuning)
    _configure_treble(settings.equaliser, sample_rate, tuning)


def _configure_treble(equaliser: Record, sample_rate: int, tuning: Tuning) -> None:
    """At lower sample rates, the bands shrink with the whole, and a frame is still one step."""
    first, last = tuning.treble
    angles = np.geomspace(first, last, balance.BANDS) * 2 * np.pi / max(sample_rate, 48_000)
    gains = np.interp(np.linspace(0, 1, balance.BANDS), (0, 0.5, 1), tuning.balance)
    balance.set_up(equaliser, angles, gains)
    equaliser.memory = math.exp(-1 / tuning.balance_memory)


def _configure_bass(settings: Record, sample_rate: int, doublings: float, tuning: Tuning) -> None:
    top = min(tuning.bass_top, 0.45 * sample_rate / ear.DECIMATION)
    tangent = math.tan(math.pi * tuning.bass_middle * top / tuning.bass_top / sample_rate)
    pole = (1 - tangent) / (1 + tangent)
    warped.set_up(settings.chain, pole)
    angles = warped.unwarp((np.arange(GRID) + 0.5) * np.pi / GRID, pole)
    hertz = angles * sample_rate / (2 * np.pi)
    widths = tuning.band_width * (24.7 + 0.108 * hertz) * 2 * np.pi / sample_rate
    ear.set_up(settings.bank, angles, widths, tuning.bass_memory * sample_rate / (1000 * FRAME))
    exponent, floor, tilt, overlap = (
        np.interp(hertz, BASS_KNOTS, curve)
        for curve in (tuning.bass_exponent, tuning.bass_floor, tuning.bass_tilt, tuning.overlap)
    )
    settings.bass_exponent, settings.bass_floor = exponent, 10 ** (floor / 10) / FRAME
    settings.bass_tilt = (tilt + doublings * tuning.bass_slope) / _DB_PER_OCTAVE
    depth = np.interp(doublings, (-1, 0), tuning.bass_depth)
    settings.bass_range = np.divide((-depth, tuning.bass_height), _DB_PER_OCTAVE)
    settings.taper = np.interp(hertz, (tuning.taper * top, top), (1, 0))
    places = angles * GRID / np.pi - 0.5
    settings.overlap = [overlap * np.interp(places, range(OVERLAP), row) for row in np.eye(OVERLAP)]
