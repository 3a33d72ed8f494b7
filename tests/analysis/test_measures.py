import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.signal import lfilter

import rtvq
from rtvq.analysis.measures import LAGS, SPANS, Analysis, Timeline
from rtvq.analysis.trace import trace
from tests.format import reference_decoder as reference


def analysed(blocks, fmt):
    analysis = Analysis(fmt)
    for piece in trace(blocks, rtvq.Encoder(fmt)):
        analysis.add(piece)
    return analysis


def traced(blocks, fmt):
    return map(np.concatenate, zip(*trace(blocks, rtvq.Encoder(fmt)), strict=True))


def test_a_trace_holds_the_streams_noise_and_excitation_however_it_is_cut(music):
    fmt, pcm = rtvq.Format(48_000, 3), music(4500, 3)
    encoder = rtvq.Encoder(fmt)
    payload = encoder.encode(pcm) + encoder.flush()
    preset = reference.parse_format(fmt.to_bytes()).preset
    channels, excitation = [reference.Channel(preset) for _ in range(3)], []
    for frame in np.frombuffer(payload, np.uint8).reshape(-1, fmt.frame_bytes):
        reference.decode_frame(frame.tobytes(), channels)
        excitation.append(np.stack([channel.u[-32:] for channel in channels], axis=1))

    signal, error, noise = traced(np.split(pcm, [0, 7, 3000, 3001]), fmt)
    assert_array_equal(signal, pcm)
    assert_array_equal(noise, signal - rtvq.Decoder(fmt).decode(payload)[:4500])
    assert_allclose(error - noise, np.concatenate(excitation)[:4500], atol=1e-12)


def test_the_measures_equal_their_definitions(music, snr):
    fmt, pcm = rtvq.Format(48_000, 2), music(5000)
    signal, error, noise = traced([pcm], fmt)
    analysis = analysed([pcm], fmt)

    level = 10 * np.log10(np.mean(signal**2))
    assert_allclose(analysis.overall(), [level, snr(pcm, pcm - error), snr(pcm, pcm - noise)])
    assert analysis.by_channel().snr[1] == pytest.approx(snr(pcm[:, 1], (pcm - noise)[:, 1]))
    edges, figures = analysis.over_time(3)
    assert_allclose(48_000 * edges, [0, 2048, 4096, 5000])
    assert figures.snr[2] == pytest.approx(snr(pcm[4096:], (pcm - noise)[4096:]))
    assert_allclose(np.ravel(analysis.spectra([0])), [level, 10 * np.log10(np.mean(noise**2))])
    sums = [np.sum(np.sign(error[m:]) * signal[:-m]) for m in range(1, LAGS + 1)]
    assert_allclose(analysis.gradient.mean, sums / np.abs(signal).sum(), atol=1e-12)


def test_the_prediction_gain_of_a_known_process_is_near_its_bound():
    drive = np.random.default_rng(0).normal(0, 0.01, 48_000)
    pcm = lfilter([1], [1, -1.6, 0.8], drive).astype(np.float32)[:, None]
    bound = 10 * np.log10(pcm.var() / drive.var())
    gain = analysed([pcm], rtvq.Format(bitrate=288_000)).overall().prediction_gain
    assert bound - 1.5 < gain < bound


def test_a_tone_peaks_at_its_frequency():
    pcm = np.sin(2 * np.pi * 1000 * np.arange(8000) / 16_000).astype(np.float32)[:, None]
    analysis = analysed([pcm], rtvq.Format(16_000))
    assert analysis.frequencies[analysis.spectra()[0].argmax()] == 1000


@pytest.mark.parametrize(("count", "span"), [(0, 1), (SPANS, 1), (SPANS + 1, 2), (5 * SPANS, 8)])
def test_a_timeline_merges_spans_and_loses_nothing(count, span):
    timeline, sums = Timeline(4), np.random.default_rng(0).random((count, 4))
    for row in sums:
        timeline.add(row)
    expected = [sums[at : at + span].sum(axis=0) for at in range(0, count, span)]
    assert_allclose(timeline.rows(SPANS), np.reshape(expected, (-1, 4)))


def test_memory_does_not_grow_with_length(music):
    fmt, block, peaks = rtvq.Format(), music(10_000, 1), []
    analysed([block], fmt)
    for count in (3, 60):
        tracemalloc.start()
        analysed([block] * count, fmt)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < peaks[0] + 300_000  # the longer sound is 2.4 MB
