"""Online linear predictors that descend the mean absolute error, `E|e|`.

The error is `e[n] = x[n] - sum h[m] x[n - m]`, over m = 1..P.
"""

from abc import ABC, abstractmethod
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from rtvq.analysis.sign_kernels import NEWTON, descend, newton
from rtvq.errors import RtvqError
from rtvq.native.memory import allocate
from rtvq.vq.checks import check_range, checked_count, checked_floats
from rtvq.vq.stages import Floats


def _checked_signal(name: str, values: ArrayLike) -> Floats:
    signal = checked_floats(name, values, np.float64)
    if signal.ndim != 1:
        raise RtvqError(f"{name} must have one dimension, not shape {signal.shape}")
    check_range(name, signal)
    return signal


def _checked_setting(name: str, value: float, least: float, most: float) -> float:
    if not least <= value <= most:
        raise RtvqError(f"{name} must be from {least:g} to {most:g}, not {value!r}")
    return float(value)


def mean_gradient(signal: ArrayLike, errors: ArrayLike, order: int) -> Floats:
    """The gradient of `E|e|`: `-E[sign(e[n]) x[n - m]]` for m = 1..order, with zeros before `x`."""
    samples, signs = _checked_signal("signal", signal), np.sign(_checked_signal("errors", errors))
    if not 0 < len(samples) == len(signs):
        raise RtvqError(f"one or more samples need an error each: {len(samples)} have {len(signs)}")
    past = np.concatenate([np.zeros(checked_count("order", order)), samples[:-1]])
    return -np.correlate(past, signs)[::-1] / len(signs)


class AdaptivePredictor(ABC):
    """Predicts each sample from the `order` before it, and then adapts.

    Its state carries across calls, so a signal gives the same errors however it is cut up.
    """

    def __init__(self, order: int, step: float = 0.002) -> None:
        self._coefficients = np.zeros(checked_count("order", order))
        self._history = np.zeros(order)
        self._past = np.zeros(order)
        self._step = _checked_setting("step", step, 0, 1e6)

    @property
    def coefficients(self) -> Floats:
        """`h[1..P]`, zero at first. Write into it to start from elsewhere."""
        return self._coefficients

    def process(self, signal: ArrayLike) -> Floats:
        """Adapt to more samples. Returns each one's error, from before the update it causes."""
        samples = np.concatenate([self._history, _checked_signal("signal", signal)])
        errors = np.empty(len(samples) - len(self._history))
        self._adapt(samples, errors)
        self._history[:] = samples[len(errors) :]
        return errors

    @abstractmethod
    def _adapt(self, samples: Floats, errors: Floats) -> None: ...


class SignLMS(AdaptivePredictor):
    """The sign algorithm: `h += step sign(e) x`. A good step depends on the signal's level."""

    _normalised = False

    def _adapt(self, samples: Floats, errors: Floats) -> None:
        descend(samples, self._coefficients, self._past, self._step, self._normalised, errors)


class NormalisedSignLMS(SignLMS):
    """`h += step sign(e) x / sum |x|`, which is the same at any level."""

    _normalised = True


class NewtonSignLMS(AdaptivePredictor):
    """`h += step sign(e) H^-1 x`, with a running estimate of `H = 2 E[delta(e) x x']`.

    With `lambda` the running mean of `|e|`, the `estimate` takes `delta(e)` to be

    - "laplacian": `1 / (2 lambda)`, the density at zero of a Laplacian error, for every sample;
    - "near-zero": `1 / (2 w)` where `|e| < w = width lambda`, and zero elsewhere.

    The means remember about `1 / (1 - forgetting)` samples. `H` can be singular, so
    `regularisation` times the mean of its diagonal is added to the diagonal.
    """

    def __init__(
        self,
        order: int,
        step: float = 0.002,
        *,
        estimate: Literal["laplacian", "near-zero"] = "laplacian",
        forgetting: float = 0.999,
        regularisation: float = 1e-7,
        width: float = 0.25,
    ) -> None:
        super().__init__(order, step)
        if estimate not in ("laplacian", "near-zero"):
            raise RtvqError(f"estimate must be 'laplacian' or 'near-zero', not {estimate!r}")
        state = self._state = allocate(NEWTON)
        state.step, state.prior = self._step, order
        state.forgetting = _checked_setting("forgetting", forgetting, 0.5, 1)
        state.regularisation = _checked_setting("regularisation", regularisation, 1e-12, 1e6)
        state.width = _checked_setting("width", width, 1e-6, 1e6) * (estimate == "near-zero")
        self._hessian, self._factor = np.zeros((2, order, order))

    @property
    def hessian(self) -> Floats:
        """The estimate of `H` so far, before regularisation."""
        return np.asarray(self._hessian + np.tril(self._hessian, -1).T)

    def _adapt(self, samples: Floats, errors: Floats) -> None:
        newton(
            samples,
            self._coefficients,
            self._past,
            self._state,
            self._hessian,
            self._factor,
            errors,
        )
