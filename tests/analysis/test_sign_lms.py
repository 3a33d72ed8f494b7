from functools import partial

import numpy as np
import pytest
from scipy.linalg import toeplitz
from scipy.signal import lfilter

from rtvq.analysis.sign_lms import NewtonSignLMS, NormalisedSignLMS, SignLMS, mean_gradient
from rtvq.errors import RtvqError

NEAR_ZERO = partial(NewtonSignLMS, estimate="near-zero")
FAMILY = pytest.mark.parametrize("make", [SignLMS, NormalisedSignLMS, NewtonSignLMS, NEAR_ZERO])
NEWTON = pytest.mark.parametrize("make", [NewtonSignLMS, NEAR_ZERO])
MILD = np.array([0.9, -0.5, 0.2])
SHARP = -np.poly(0.97 * np.exp(1j * np.array([0.2, -0.2, 0.5, -0.5])))[1:].real


def process(taps, count, noise="laplace"):
    return lfilter([1], [1, *-taps], getattr(np.random.default_rng(0), noise)(size=count))


def smoothed_cost(signal, taps, softness=0.02):
    """The mean of log(cosh(e / softness)) softness, whose slope is a tanh in place of the sign."""
    errors = lfilter([1, *-taps], [1], signal) / softness
    return softness * np.logaddexp(errors, -errors).mean()


def slopes(function, taps, delta):
    nudges = delta * np.eye(len(taps))
    return np.array([function(taps + d) - function(taps - d) for d in nudges]) / (2 * delta)


def held(make, taps, signal, **settings):
    predictor = make(len(taps), **settings)
    predictor.coefficients[:] = taps
    return predictor, predictor.process(signal)


def test_gradient_matches_finite_differences():
    signal, taps = process(MILD, 50_000), np.array([0.3, 0.1, -0.2])
    wanted = slopes(partial(smoothed_cost, signal), taps, 1e-4)
    predictor, errors = held(SignLMS, taps, signal, step=1e-11)
    np.testing.assert_allclose(mean_gradient(signal, errors, 3), wanted, atol=2e-3)
    moved = (predictor.coefficients - taps) / (1e-11 * len(signal))
    np.testing.assert_allclose(-moved, wanted, atol=2e-3)


@pytest.mark.parametrize(
    ("make", "noise", "taps"),
    [
        (NewtonSignLMS, "laplace", MILD),  # its assumption holds only here
        (NEAR_ZERO, "laplace", MILD),
        (NEAR_ZERO, "normal", MILD),
        (NEAR_ZERO, "laplace", np.array([0.3, 0.1, -0.2])),
    ],
)
def test_hessian_matches_finite_differences(make, noise, taps):
    signal = process(MILD, 200_000, noise)
    gradient = partial(slopes, partial(smoothed_cost, signal), delta=2e-3)
    wanted = slopes(gradient, taps, 2e-3)
    predictor, _ = held(make, taps, signal, step=0, forgetting=1, width=0.05)
    np.testing.assert_allclose(predictor.hessian, wanted, atol=0.05 * wanted.max())


@pytest.mark.parametrize("make", [SignLMS, NormalisedSignLMS])
def test_first_order_filters_equal_their_formulas(make):
    signal, taps, wanted = process(MILD, 300), np.zeros(3), []
    for sample, past in zip(signal, toeplitz([0, *signal[:-1]], np.zeros(3)), strict=True):
        wanted.append(sample - taps @ past)
        size = (abs(past).sum() or 1) if make is NormalisedSignLMS else 1
        taps += 0.01 * np.sign(wanted[-1]) * past / size
    np.testing.assert_allclose(make(3, 0.01).process(signal), wanted, atol=1e-12)


@NEWTON
def test_newton_step_solves_with_the_regularised_hessian(make):
    signal = process(SHARP, 4002)
    predictor = make(4, 1e-6, forgetting=0.99, regularisation=0.01)
    predictor.process(signal[:-1])  # so that the last sample falls on a factorisation
    before = predictor.coefficients.copy()
    (error,) = predictor.process(signal[-1:])
    matrix = predictor.hessian + 0.01 * predictor.hessian.diagonal().mean() * np.eye(4)
    wanted = 1e-6 * np.sign(error) * np.linalg.solve(matrix, signal[-2:-6:-1])
    np.testing.assert_allclose(predictor.coefficients - before, wanted, rtol=1e-6)


@FAMILY
def test_converges_on_an_autoregressive_process(make):
    predictor = make(5, 1.5e-3 if make is NormalisedSignLMS else 2e-4)  # sum |x| is about 8
    predictor.process(process(MILD, 100_000))
    np.testing.assert_allclose(predictor.coefficients, [*MILD, 0, 0], atol=0.04)


@NEWTON
def test_newton_converges_where_the_first_order_step_crawls(make):
    signal, fast, slow = process(SHARP, 10_000), make(4), NormalisedSignLMS(4)
    fast_error, slow_error = (abs(p.process(signal)[-2000:]).mean() for p in (fast, slow))
    np.testing.assert_allclose(fast.coefficients, SHARP, atol=0.05)
    assert fast_error < 1.05 < 3 < slow_error  # the driving noise has a mean size of 1


@FAMILY
def test_state_carries_across_calls(make):
    signal, predictor = process(MILD, 1000), make(8)
    pieces = [predictor.process(piece) for piece in np.split(signal, [0, 1, 4, 4, 333])]
    assert np.array_equal(np.concatenate(pieces), make(8).process(signal))


@pytest.mark.parametrize("make", [NormalisedSignLMS, NewtonSignLMS, NEAR_ZERO])
def test_level_does_not_matter(make):
    signal = process(MILD, 2000)
    np.testing.assert_allclose(make(4).process(signal / 2**20) * 2**20, make(4).process(signal))


@NEWTON
def test_singular_hessians_are_harmless(make):
    tone, quiet = np.sin(0.06 * np.arange(8000)), 1e-6 * process(MILD, 8000)
    predictor = make(16)
    for signal in (np.zeros(100), tone, np.zeros(5000), np.ones(8000)):
        errors = predictor.process(signal)
        assert abs(errors).max() < 10
        assert abs(errors[-100:]).max() < 0.01
    predictor.process(quiet)
    assert abs(predictor.process(tone)).max() < 10


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: SignLMS(0), "order"),
        (lambda: SignLMS(4, -1), "step"),
        (lambda: SignLMS(4).process([[1.0]]), "one dimension"),
        (lambda: SignLMS(4).process([np.nan]), "finite"),
        (lambda: NewtonSignLMS(4, estimate="exact"), "estimate"),
        (lambda: NewtonSignLMS(4, regularisation=0), "regularisation"),
        (lambda: mean_gradient([1, 2], [1], 2), "2 have 1"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(RtvqError, match=message):
        call()
