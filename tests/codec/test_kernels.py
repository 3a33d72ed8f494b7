"""Single kernels against plain formulas."""

import functools

import numpy as np
import pytest
from scipy import linalg, signal

import rtvq
from rtvq.codec.core import allpole
from rtvq.codec.decode import concealment
from rtvq.codec.encode import warped
from rtvq.codec.encode.filters import respond
from rtvq.codec.state import tables_of
from rtvq.native.compile import entry
from rtvq.native.memory import allocate
from rtvq.native.vector import load, store
from tests.format import reference_decoder as reference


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


@pytest.mark.parametrize("effort", ["fast", "default"])
@pytest.mark.parametrize("kbps", [72, 96, 120, 144, 288])
def test_the_search_reports_the_error_of_the_codes_that_it_chose(band, kbps, effort):
    encoder = rtvq.Encoder(rtvq.Format(bitrate=1000 * kbps), effort)
    encoder._state.settings[0].energy_bias[:] = 0
    source = encoder._state.sources[0]
    for frame in band[:6_400].reshape(-1, 32):
        encoder.encode(frame)
        state, problem = source.shared.predictor, source.problem
        heard = signal.lfilter(problem.response[32:], 1, state.excitation[: state.now][-32:])
        # The search takes rotations as exact, and they are stored to 11 bits.
        error, slack = np.linalg.norm(problem.target - heard), 2**-8 * np.linalg.norm(heard)
        assert np.sqrt(source.noise) == pytest.approx(error, rel=0.01, abs=slack)


def every_codeword(preset, depth):
    frames = (code.to_bytes(3, "little") for code in range(1 << depth))
    return np.array([reference.read_codeword(reference.Bits(f), preset, depth) for f in frames])


def least_cost(problem, books, bound, most):
    """Try every codeword after every path that is still under `bound`, or the `most` best."""
    filtering = linalg.toeplitz(problem.response[32:], np.zeros(32))
    left = problem.target[None].astype(float)
    for vector, book in enumerate(books):
        end = 4 * vector + 4
        responses = book @ filtering[:, end - 4 : end].T
        heard, wanted = responses[:, :end], left[:, :end]
        costs = (wanted**2).sum(1)[:, None] - 2 * wanted @ heard.T + (heard**2).sum(1)
        kept = np.flatnonzero(costs <= bound)
        if len(kept) > most:
            kept = np.argpartition(costs, most, axis=None)[:most]
        paths, words = np.unravel_index(kept, costs.shape)
        left = left[paths] - responses[words]
    return (left**2).sum(axis=1).min()


@pytest.mark.parametrize(
    ("kbps", "effort", "paths", "decibels"),
    [
        (48, "best", 10**9, 0.5),  # no path is dropped, so this is the true optimum
        (48, "fast", 1, 0.05),
        (96, "best", 8, 0.3),
        (96, "default", 3, 0.3),
        (120, "fast", 1, 0.8),
        (144, "fast", 1, 1.1),
        (144, "default", 3, 0.6),
        (144, "best", 8, 0.6),
    ],
)
def test_the_search_comes_near_brute_force(band, kbps, effort, paths, decibels):
    fmt = rtvq.Format(bitrate=1000 * kbps)
    preset = reference.parse_format(fmt.to_bytes()).preset
    words = functools.cache(functools.partial(every_codeword, preset))
    encoder = rtvq.Encoder(fmt, effort)
    encoder._state.settings[0].energy_bias[:] = 0
    encoder.encode(band[:3_200])
    source, excess = encoder._state.sources[0], []
    for frame in band[3_200:4_800].reshape(-1, 32):
        encoder.encode(frame)
        fields = source.shared.fields
        gains = preset.gains[fields.gain] * preset.envelopes[fields.envelope]
        books = [gain * words(int(depth)) for gain, depth in zip(gains, fields.depths, strict=True)]
        bound = 1.01 * source.noise if paths > 8 else np.inf
        excess.append(10 * np.log10(source.noise / least_cost(source.problem, books, bound, paths)))
    assert -0.05 < np.mean(excess) < decibels


@pytest.mark.parametrize(
    ("name", "value"),
    [("turns", [np.cos(0.05), np.sin(0.05)]), ("turns", [np.cos(0.5), np.sin(0.5)]), ("steps", 4)],
)
def test_the_fast_search_copes_with_any_rotations_and_restless_poles(band, snr, name, value):
    tables = dict(rtvq.Preset.default())
    tables[name] = np.broadcast_to(np.float32(value), tables[name].shape)
    fmt = rtvq.Format(preset=rtvq.Preset(tables))
    fast, default = (
        snr(band, rtvq.Decoder(fmt).decode(rtvq.Encoder(fmt, effort).encode(band))[:, 0])
        for effort in ("fast", "default")
    )
    assert fast > default - 3


@pytest.mark.parametrize("bits", [[-24, 24] * 4, [-10, 10] * 4, [-3, 0, 0, 0, 0, 0, 0, 3]])
@pytest.mark.parametrize("kbps", [72, 108, 132, 144])
def test_the_fast_search_takes_depths_that_rise_through_the_frame(band, snr, bits, kbps):
    tables = {**rtvq.Preset.default(), "envelope_bits": np.tile(bits, (16, 1))}
    fmt = rtvq.Format(bitrate=1000 * kbps, preset=rtvq.Preset(tables))
    fast, default = (
        snr(band, rtvq.Decoder(fmt).decode(rtvq.Encoder(fmt, effort).encode(band))[:, 0])
        for effort in ("fast", "default")
    )
    assert fast > default - 3


@entry
def continue_sound(guess, history, allowance, steps, frames):
    concealment.begin(guess, history, allowance)
    for _ in range(concealment.LENGTH):
        concealment.refine(guess, steps)
    for at in range(len(frames)):
        store(frames, (at, 0), concealment.extrapolate(guess))


def weighted_burg(samples, order):
    """Taps for lags from 1 on."""
    forward = backward = samples.astype(float)
    polynomial = np.ones(1)
    for lag in range(1, order + 1):
        forward, backward = forward[1:], backward[:-1]
        block = np.arange(lag, len(samples)) // 32 * 32
        counted = (block >= lag) * (block + 32.0) * np.minimum(len(samples) - block, 128)
        reflection = 2 * counted @ (forward * backward) / (counted @ (forward**2 + backward**2))
        forward, backward = forward - reflection * backward, backward - reflection * forward
        polynomial = np.append(polynomial, 0)
        polynomial -= reflection * polynomial[::-1]
    return -polynomial[1:]


@pytest.mark.parametrize("steps", [7, 9_999])
@pytest.mark.parametrize(("allowance", "span"), [(384, 2_048), (68, 1_024), (4, 512)])
def test_the_concealments_fit_is_burgs_method(band, allowance, span, steps):
    past, history = band[30_000 : 30_000 + concealment.MEMORY], allocate(concealment.HISTORY)
    guess, frames = allocate(concealment.GUESS), np.zeros((4, 32), np.float32)
    history.samples = band[: concealment.MEMORY]  # an earlier gap must leave no trace
    continue_sound(guess, history, concealment.GROWTH, steps, frames)
    history.samples, history.now = np.roll(past, 96), 96
    continue_sound(guess, history, allowance, steps, frames)
    taps = weighted_burg(past[-span:], 3 * span // 4)
    assert np.abs(taps).max() > 0.1
    assert guess.taps[: concealment.LENGTH][::-1][: len(taps)] == pytest.approx(taps, abs=1e-3)
    start = signal.lfiltic([1], np.r_[1, -taps], past[::-1])
    expected, _ = signal.lfilter([1], np.r_[1, -taps], np.zeros(128), zi=start)
    assert frames.ravel() == pytest.approx(expected, abs=1e-4)


@entry
def filter_warped(chain, state, taps, frames):
    warped.set_taps(chain, state, load(taps, 0, 16))
    for at in range(0, len(frames), 32):
        output = respond(state.response, frames, at) + warped.ringing(chain, state)
        warped.remember(chain, state, frames, at)
        store(frames, at, output)


@pytest.mark.parametrize("pole", [0.5, 0.92, 0.98])
def test_the_warped_filter_is_a_chain_of_all_passes(pole):
    random, chain = np.random.default_rng(0), allocate(warped.CHAIN)
    taps, frames = (random.normal(0, size, n).astype("f4") for size, n in ((0.15, 16), (1, 3_200)))
    stage, expected = frames.astype(float), frames.astype(float)
    for tap in taps:
        stage = signal.lfilter([-pole, 1], [1, -pole], stage)
        expected -= tap * stage
    expected *= frames[0] / expected[0]
    warped.set_up(chain, pole)
    filter_warped(chain, allocate(warped.WARPED), taps, frames)
    assert frames == pytest.approx(expected, abs=1e-3)
