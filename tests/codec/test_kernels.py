"""Single kernels against plain formulas."""

import numpy as np
import pytest
from scipy import linalg, signal

import rtvq
from rtvq.codec import allpole
from rtvq.codec.tables import tables_of
from rtvq.native.compile import entry
from rtvq.native.vector import load, store


@entry
def fit(tables, log_power, taps):
    store(taps, 0, allpole.fit(tables, load(log_power, 0, 32)))


def test_the_poles_solve_the_normal_equations():
    low = (np.arange(16) + 0.5) * np.pi / 32
    angles = np.concatenate([low, np.pi - low])
    log_power = (5 * np.cos(angles) + 2 * np.cos(3 * angles)).astype(np.float32)
    taps = np.zeros(16, np.float32)
    fit(tables_of(rtvq.Preset.default()), log_power, taps)
    lags = np.cos(np.outer(np.arange(17), angles)) @ 2.0**log_power
    assert taps == pytest.approx(linalg.solve_toeplitz(lags[:16], lags[1:]), abs=0.01)


def test_the_poles_stay_inside_the_circle_whatever_is_received():
    fmt = rtvq.Format(bitrate=48_000)
    decoder, random = rtvq.Decoder(fmt), np.random.default_rng(0)
    for _ in range(60):
        decoder.decode(random.bytes(4) * 100)  # one frame again and again winds the predictor up
        taps = decoder._state.outputs[0].shared.predictor.coefficients[allpole.PAD :][:16]
        assert np.abs(np.roots([1, *-taps])).max() < 1


@pytest.mark.parametrize("kbps", [72, 96, 144, 288])
def test_the_search_reports_the_error_of_the_codes_that_it_chose(band, kbps):
    encoder = rtvq.Encoder(rtvq.Format(bitrate=1000 * kbps))
    encoder._state.settings.boldness[:] = 0
    source = encoder._state.sources[0]
    for frame in band[:6_400].reshape(-1, 32):
        encoder.encode(frame)
        state, problem = source.shared.predictor, source.problem
        heard = signal.lfilter(problem.response[32:], 1, state.excitation[: state.now][-32:])
        # The search takes rotations as exact, and they are stored to 11 bits.
        error, slack = np.linalg.norm(problem.target - heard), 2**-8 * np.linalg.norm(heard)
        assert np.sqrt(source.noise) == pytest.approx(error, rel=0.01, abs=slack)
