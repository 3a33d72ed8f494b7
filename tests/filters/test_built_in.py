"""The built-in filters, against SciPy and against their definitions."""

import copy

import numpy as np
import pytest
from scipy import signal

import rtvq
from rtvq import filters

RATE = 48_000
NOISE = np.random.default_rng(0).uniform(-0.5, 0.5, (20_001, 3)).astype(np.float32)


def prototype(kind, db, q):
    """The analogue filter of Bristow-Johnson's Audio EQ Cookbook."""
    a = 10 ** (db / 40)
    slope = np.sqrt(a) / q
    return {
        "peak": ([1, a / q, 1], [1, 1 / (a * q), 1]),
        "lowshelf": ([a, a * slope, a * a], [a, slope, 1]),
        "highshelf": ([a * a, a * slope, a], [1, slope, a]),
    }[kind]


def tone(db, seconds, hertz=1_000):
    return 10 ** (db / 20) * np.sin(2 * np.pi * hertz * np.arange(seconds * RATE) / RATE)


def peak_db(pcm):
    return 20 * np.log10(np.abs(pcm).max())


@pytest.mark.parametrize("kind", ["highpass", "lowpass"])
@pytest.mark.parametrize(("hertz", "rate"), [(20, 192_000), (80, RATE), (3_900, 8_000)])
def test_butterworth(snr, kind, hertz, rate):
    expected = signal.sosfilt(signal.butter(2, hertz, kind, fs=rate, output="sos"), NOISE, axis=0)
    assert snr(expected, filters.apply(f"{kind}:{hertz}", NOISE, rate)) > 110


@pytest.mark.parametrize("kind", ["peak", "lowshelf", "highshelf"])
@pytest.mark.parametrize(("hertz", "db", "q"), [(60, 12, 0.7), (2_500, -9, 4), (15_000, 30, 0.3)])
def test_bells_and_shelves(snr, kind, hertz, db, q):
    b, a = signal.bilinear(*prototype(kind, db, q), fs=0.5 / np.tan(np.pi * hertz / RATE))
    result = filters.apply(f"{kind}:{hertz},{db},{q}", NOISE, RATE)
    assert snr(signal.lfilter(b, a, NOISE.astype(float), axis=0), result) > 110


@pytest.mark.parametrize("shape", [(-1,), (-1, 1), (-1, 2), (-1, 5)])
def test_a_gain_keeps_the_shape_and_the_input(shape):
    pcm = NOISE.ravel()[:1_000].reshape(shape)
    before = pcm.copy()
    np.testing.assert_allclose(filters.apply("gain:-6", pcm, RATE), pcm * 10**-0.3, rtol=1e-6)
    assert np.array_equal(pcm, before)


def test_overs_can_be_brought_back_and_nan_is_cleaned():
    chain = filters.Chain(["gain:-40", "lowpass:23000"], RATE)
    result = chain(np.r_[np.nan, np.inf, np.full(500, 50.0)])
    assert (result[-1], chain.cleaned_samples) == (pytest.approx(0.5, 1e-3), 2)


def test_a_chain_carries_on_from_call_to_call(snr):
    linear, every = ["highpass:80", "peak:900,6"], ["lowshelf:99,3", "gate:-7", "compressor"]
    for names, cuts in ((linear, [0, 1, 45, 7_000]), (every, [32, 96, 6_400])):
        chain = filters.Chain(names, RATE, 3)
        pieces = np.concatenate([chain(piece) for piece in np.split(NOISE, cuts)])
        assert snr(filters.apply(names, NOISE, RATE), pieces) > 120


@pytest.mark.parametrize(("level", "expected"), [(-30, -27), (-12, -15), (0, -12)])
def test_the_compressor_follows_its_curve(level, expected):
    result = filters.apply(filters.Compressor(-20, 4, makeup_db=3), tone(level, 0.5), RATE)
    assert peak_db(result[-4_800:]) == pytest.approx(expected, abs=0.1)


def test_the_compressor_keeps_its_times_and_the_stereo_image():
    steps = np.repeat([0.01, 1, 0.01], RATE // 2)[:, None] * [1, 0.1]
    gains = filters.apply("compressor:-20,2,10,100", steps, RATE) / steps
    full = 10**-0.5
    assert gains[24_000 + 480, 0] == pytest.approx(full + (1 - full) / np.e, abs=0.01)
    assert gains[48_000 + 4_800, 0] == pytest.approx(full * np.sqrt(np.e), abs=0.015)
    np.testing.assert_allclose(gains[:, 0], gains[:, 1], rtol=1e-6)


def test_the_gate_passes_notes_whole_and_shuts_on_hiss():
    pcm = np.concatenate([tone(-60, 0.2), tone(-20, 0.4, 30), tone(-60, 0.4)]).astype(np.float32)
    result = filters.apply("gate:-50,100", pcm, RATE)
    assert not result[:9_600].any()
    np.testing.assert_allclose(result[9_700:31_000], pcm[9_700:31_000], rtol=0, atol=1e-9)
    assert result[31_300:35_000].any() and not result[36_100:].any()


@pytest.mark.parametrize(
    ("text", "name", "value"),
    [
        ("gain:0", "db", -40),
        ("gain:-20", "db", 6),
        ("highpass:20", "hz", 20_000),
        ("lowpass:20000", "hz", 20),
        ("peak:200,0,1", "db", 12),
        ("peak:200,12,0.1", "q", 100),
        ("lowshelf:500,12", "db", -12),
        ("highshelf:50,-12", "hz", 5_000),
        ("gate:-50", "threshold_db", -3),
        ("compressor:0,20", "threshold_db", -40),
        ("compressor:-40,20", "ratio", 1),
        ("compressor:-10", "makeup_db", 10),
    ],
)
def test_a_change_makes_no_click_and_ends_as_a_new_filter_would(text, name, value):
    changing, pcm = filters.parse(text), tone(-12, 1, 110).astype(np.float32)
    chain = filters.Chain(changing, RATE)
    start = chain(pcm[:9_696])  # near a crest
    setattr(changing, name, value)
    result = np.concatenate([start, chain(pcm[9_696:])])
    kinks = np.abs(np.diff(result[4_800:], 2))
    assert kinks.max() < 0.006 * max(np.abs(result).max(), 0.25)
    fresh = filters.apply(copy.copy(changing), pcm, RATE)
    np.testing.assert_allclose(result[-4_800:], fresh[-4_800:], atol=1e-3)


@pytest.mark.parametrize(
    ("start", "name", "value"),
    [((12, 100), "q", 0.1), ((-12, 30), "q", 1), ((6, 10), "q", 0.7), ((0, 30), "db", -40)],
)
def test_a_resonance_makes_no_burst_as_it_is_widened(start, name, value):
    peak, pcm = filters.Peak(220, *start), tone(-20, 2, 220)
    chain = filters.Chain(peak, RATE)
    before = peak_db(chain(pcm)[-4_800:])
    setattr(peak, name, value)
    after = chain(pcm)
    assert peak_db(after) < max(before, peak_db(after[-4_800:])) + 2


def test_silence_leaves_no_denormals():
    result = filters.apply("peak:100,20,3", np.r_[1.0, np.zeros(480_000)], RATE)
    assert np.abs(result[result != 0]).min() > 1e-30 and not result[-100:].any()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("reverb:1", "no filter 'reverb'; choose from gain, highpass"),
        ("gain", "gain:DB with"),
        ("gain:6dB", "plain numbers"),
        ("peak:1,2,3,4", r"peak:HZ,DB,\[Q\]"),
        ("gain:nan", "db must be -120 to 60"),
        ("highpass:-1", "hz must be"),
        ("lowpass:24000", "half the sample rate of 48000"),
        ("compressor:-20,0.5", "ratio must be 1 to 100"),
        (len, "needs @rtvq.filters.custom"),
        (["gain:0"] * 65, "up to 64"),
    ],
)
def test_a_mistake_is_named(text, cause):
    with pytest.raises(rtvq.RtvqError, match=cause):
        filters.Chain(text, RATE)


def test_a_bad_change_changes_nothing():
    lowpass = filters.Lowpass(1_000)
    chain = filters.Chain(lowpass, 8_000, 3)
    for name, value, cause in (("hz", 5_000, "8000"), ("freq", 1, "it has hz")):
        with pytest.raises(rtvq.RtvqError, match=cause):
            setattr(lowpass, name, value)
    with pytest.raises(rtvq.RtvqError, match="shape"):
        chain(NOISE[:9, :2])
    assert np.array_equal(chain(NOISE), filters.apply("lowpass:1000", NOISE, 8_000))
