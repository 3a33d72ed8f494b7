"""Signals that have broken other codecs."""

import numpy as np
import pytest
from scipy import signal as dsp

N = np.arange(48_000)


def decibels(ratio):
    return 20 * np.log10(ratio)


def square(hertz):
    return np.where(np.sin(2 * np.pi * hertz * (N + 0.25) / 48_000) > 0, 1.0, -1.0)


WAYS = ((48, "default"), (144, "default"), (144, "fast"), (288, "default"))


@pytest.fixture(params=[(*way, channels) for way in WAYS for channels in (1, 2)], ids=str)
def through(request, send):
    """Codes one channel, or a pair with it and a quieter, later copy. Gives the input too."""
    kbps, effort, channels = request.param

    def run(signal):
        pcm = np.stack([signal, 0.7 * np.roll(signal, 7)][:channels], axis=1)
        return pcm, send(pcm, kbps, effort).decode()

    run.kbps = kbps
    return run


def test_two_tones_stay_clean(through, snr):
    n = np.arange(200_000)
    pcm, out = through(0.45 * (np.sin(0.3 * n) + np.sin(0.6 * n)))
    second, last = snr(pcm[48_000:96_000], out[48_000:96_000]), snr(pcm[-48_000:], out[-48_000:])
    assert second > 20
    assert last > min(second - 1.5, 65)  # above 65 dB, seconds vary by more than that


@pytest.mark.parametrize("signal", [square(100), square(10_000), (-1.0) ** N], ids=range(3))
def test_full_scale_edges_are_followed_from_a_cold_start(through, snr, signal):
    pcm, out = through(signal)
    assert snr(pcm[240:1200], out[240:1200]) > (4 if through.kbps == 48 else 10)
    assert snr(pcm[240:], out[240:]) > (6 if through.kbps == 48 else 15)
    # Stuck at a rail, a whole 5 ms would have one sign.
    assert np.mean(out[240:] * pcm[240:] > 0) > 0.9
    assert np.abs(out).max() < 1.42


def test_constants_come_back(through):
    pcm, out = through(np.where(N < 24_000, 1.0, -1.0))
    settled = (N % 24_000 > 4_800) & (N < 47_900)
    assert np.abs(out - pcm)[settled].mean() < 0.003
    assert np.abs(out - pcm)[settled].max() < (0.1 if through.kbps == 48 else 0.03)


def test_a_sweep_keeps_its_level(through):
    seconds = np.arange(240_000) / 48_000
    pcm, out = through(np.sin(2 * np.pi * 100 * (1200 ** (seconds / 5) - 1) / np.log(1200)))
    levels = [np.sqrt(np.mean(x.reshape(50, -1, x.shape[1]) ** 2, axis=1)) for x in (pcm, out)]
    assert np.abs(decibels(levels[1] / levels[0])).max() < 1


def test_beeps_are_neither_swallowed_nor_overshot(through, snr):
    pcm, out = through(0.9 * np.sin(0.13 * N) * (N % 9_600 > 4_811))
    for onset in range(4_812, 48_000, 9_600):
        attack = slice(onset, onset + (240 if through.kbps == 48 else 96))
        assert abs(decibels(out[attack].std() / pcm[attack].std())) < 1.5
        assert snr(pcm[attack], out[attack]) > (5 if through.kbps == 48 else 15)
        assert not out[onset - 4_000 : onset - 32].any()
    assert decibels(np.abs(out).max() / 0.9) < 3


def test_clicks_are_neither_swallowed_nor_overshot(through):
    clicks = np.arange(1_000, 47_000, 1_409)  # at every place in a frame
    signal = np.zeros(48_000)
    signal[clicks] = 0.8
    _, out = through(signal)
    peaks = np.array([out[at - 2 : at + 3, 0].max() for at in clicks]) / 0.8
    assert decibels(peaks.max()) < 3
    # Noise shaping gives up the top of the band first, and with it some of the peak.
    assert decibels(np.median(peaks)) > {48: -4, 144: -1, 288: -0.5}[through.kbps]
    assert decibels(peaks.min()) > {48: -9, 144: -3, 288: -1}[through.kbps]


@pytest.mark.parametrize("channels", [1, 2])
def test_silence_after_music_is_exact_and_leaves_no_denormals(send, music, channels):
    sent = send(np.concatenate([music(9_600, channels), np.zeros((48_000 * 8, channels))]))
    assert not sent.decode()[9_600:].any()
    assert not sent.frames[300:].any()

    def floats(value):
        if value.dtype.names:
            return [x for name in value.dtype.names for x in floats(np.asarray(value[name]))]
        return [value.ravel()] if value.dtype == np.float32 else []

    state = sent.encoder._state
    values = np.abs(np.concatenate(floats(state.sources)))
    assert values[values > 0].min() > 1e-30


@pytest.mark.parametrize("kbps", [48, 144, 288])
def test_quiet_audio_is_coded_as_well_as_loud(send, band, snr, kbps):
    results = []
    for level in (-20, -100):
        pcm = band[:, None] / band.std() * 10 ** (level / 20)
        results.append(snr(pcm, send(pcm, kbps).decode()))
    assert abs(results[0] - results[1]) < 1


def test_24_bit_audio_at_minus_100_db(send, band, snr):
    pcm = np.round(band[:, None] / band.std() * 1e-5 * 2**23) / 2**23
    loud = pcm * 2**13
    assert abs(snr(pcm, send(pcm).decode()) - snr(loud, send(loud).decode())) < 0.5


def test_bad_floats_are_cleaned_and_counted(send, band, snr):
    pcm = band.copy()
    pcm[[100, 5_000, 5_001, 9_000]] = np.nan, np.inf, -np.inf, 1e30
    sent = send(pcm)
    out, clean = sent.decode(), send(band).decode()
    assert sent.encoder.cleaned_samples == 4
    assert np.abs(out).max() < 4.25
    later = band[24_000:, None]
    assert snr(later, out[24_000:]) > snr(later, clean[24_000:]) - 1


def test_overs_up_to_12_db_survive(send, band, snr):
    pcm = band[:, None] / np.abs(band).max()
    sent = send(pcm * 3.98)
    assert sent.encoder.cleaned_samples == 0
    assert snr(pcm * 3.98, sent.decode()) > snr(pcm, send(pcm).decode()) - 1


@pytest.mark.parametrize("kbps", [48, 96, 288])
@pytest.mark.parametrize("weights", [(1, 1), (1, 0), (0, 1), (1, -1), (0.3, 0.9)], ids=str)
def test_related_channels_are_no_worse_than_mono(send, band, snr, kbps, weights):
    pcm = band[:, None] * np.array(weights, np.float32)
    out, mono = send(pcm, kbps).decode(), snr(band, send(band, kbps).decode()[:, 0])
    for channel, weight in enumerate(weights):
        if weight:
            assert snr(pcm[:, channel], out[:, channel]) > mono + {48: 0, 96: 2, 288: -0.3}[kbps]
        else:
            assert not out[:, channel].any()


def test_unrelated_channels_cost_nothing(send, band, snr):
    noise = np.convolve(np.random.default_rng(0).normal(0, 0.002, len(band)), np.ones(9), "same")
    pcm = np.stack([band, noise], axis=1)
    out = send(pcm, 96).decode()
    for channel, signal in enumerate(pcm.T):
        assert snr(signal, out[:, channel]) > snr(signal, send(signal, 96).decode()[:, 0]) - 0.4


def test_quality_rises_with_every_byte(send, band, snr):
    pcm = np.stack([band, band[::-1]]).reshape(-1, 1)
    results = [snr(pcm, send(pcm, kbps).decode()) for kbps in range(48, 289, 12)]
    assert (np.diff(results) > 0).all(), results


def test_more_effort_gives_less_noise(send, band, snr):
    results = [snr(band, send(band, 96, e).decode()[:, 0]) for e in ("fast", "default", "best")]
    assert (np.diff(results) > 0.2).all(), results


def test_more_effort_gives_less_noise_in_bands(send, band):
    """The efforts shape the noise differently."""

    def bands(pcm):
        power = dsp.spectrogram(pcm, window="hann", nperseg=1_024, detrend=False)[2]
        return np.add.reduceat(power, np.unique(np.geomspace(1, 320, 30).astype(int)))[:-1]

    errors = [send(band, 96, e).decode()[:, 0] - band for e in ("fast", "default", "best")]
    results = [-10 * np.log10(np.mean(bands(error) / bands(band))) for error in errors]
    assert (np.diff(results) > 0.2).all(), results


@pytest.mark.parametrize("sample_rate", [8_000, 22_050, 44_100, 96_000, 192_000])
@pytest.mark.parametrize("kbps", [48, 144, 288])
def test_every_sample_rate(send, music, snr, sample_rate, kbps):
    pcm = music(24_000, 2, sample_rate)
    assert snr(pcm, send(pcm, kbps, sample_rate=sample_rate).decode()) > 6 + kbps / 12


@pytest.mark.parametrize("channels", [3, 6, 63, 64])
def test_many_channels_keep_their_places(send, music, snr, channels):
    pcm = music(4_800, channels)
    out = send(pcm, 100).decode()
    assert min(snr(pcm[:, c], out[:, c]) for c in range(channels)) > 20


@pytest.mark.parametrize("kbps", [96, 144, 288])
def test_the_noise_follows_the_inputs_spectrum(send, kbps):
    """Without shaping, a closed loop leaves white noise whatever the input."""
    white, tilts = np.random.default_rng(0).normal(0, 0.002, 96_000), []
    for hertz in (3_000, 9_000):  # a resonance, 20 dB or more above the other band
        pole = 0.97 * np.exp(2j * np.pi * hertz / 48_000)
        pcm = dsp.lfilter([1], np.poly([pole, pole.conjugate()]).real, white)
        _, noise = dsp.welch(send(pcm, kbps).decode()[:, 0] - pcm, 48_000, nperseg=48)
        tilts.append(10 * np.log10(noise[3] / noise[9]))
    assert tilts[0] > 6
    assert tilts[1] < -6


def test_the_noise_stays_out_of_an_empty_bass(send):
    """Two sounds that differ only below 400 Hz, which a grid of 750 Hz cannot tell."""
    white, shares = np.random.default_rng(0).normal(0, 0.05, 96_000), []
    for lowest in (20, 400):
        pcm = dsp.sosfilt(dsp.butter(8, lowest, "highpass", fs=48_000, output="sos"), white)
        _, noise = dsp.welch(send(pcm, 96).decode()[:, 0] - pcm, 48_000, nperseg=960)
        shares.append(10 * np.log10(noise[2:4].mean() / noise[40:200].mean()))
    assert shares[1] < shares[0] - 8


@pytest.mark.parametrize("kbps", [132, 144, 168])
@pytest.mark.parametrize("hertz", [3_800, 4_500, 5_300, 8_400])
def test_a_channel_that_gave_its_bits_away_stays_clean(send, snr, kbps, hertz):
    pcm = 0.5 * np.sin(2 * np.pi * hertz * N[:9_600, None] / 48_000) * [1, 1]
    assert snr(pcm[4_800:, 1], send(pcm, kbps).decode()[4_800:, 1]) > 25


@pytest.mark.parametrize("kbps", [48, 60, 72, 96])
def test_a_tone_that_drops_leaves_no_burst(send, kbps):
    random = np.random.default_rng(kbps)
    for hertz in np.repeat([110, 440, 1_000, 2_000, 5_000], 8):
        drop, n = random.integers(3_000, 4_000), N[:4_800, None]
        pcm = 0.9 * np.sin(2 * np.pi * hertz * n / 48_000) * np.where(n < drop, 1, 1e-3)
        out = send(pcm * np.ones(random.integers(1, 3)), kbps).decode()
        assert np.abs(out[drop + 96 :]).max() < 0.2


def test_a_sound_after_digital_silence_owes_nothing_to_the_one_before(send, snr):
    quiet = 1e-3 * np.sin(0.2 * N[:320])
    pcm = np.concatenate([np.random.default_rng(0).normal(0, 0.3, 3_200), np.zeros(192), quiet])
    assert snr(quiet, send(pcm).decode()[-320:, 0]) > 10


@pytest.mark.parametrize("kbps", [96, 144])
def test_the_trebles_levels_waver_less_than_its_noise_would_make_them(send, kbps):
    """The same error, at another time, is noise that knows nothing of the sound."""
    pcm = np.random.default_rng(0).normal(0, 0.05, 96_000)
    error = send(pcm, kbps).decode()[:, 0] - pcm

    def levels(signal):
        power = dsp.spectrogram(signal, window="hann", nperseg=1_024)[2][128:320]
        return np.log(power.reshape(8, 24, -1).sum(axis=1))

    kept, chance = ((levels(pcm + x) - levels(pcm)).std() for x in (error, np.roll(error, 9_000)))
    assert kept < 0.8 * chance
