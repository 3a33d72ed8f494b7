"""The sample-by-sample updates of the sign-LMS family, in float64.

`samples` starts with the P samples that came before the first to predict.
"""

import math

import numpy as np
from numba import from_dtype, types

from rtvq.native.compile import inline, kernel, typed_entry
from rtvq.native.memory import Array, Record, record

_ROW, _MATRIX = types.float64[::1], types.float64[:, ::1]
_TINY = 1e-100
_LEAST_SCALE = 1e-12  # of the regressors' size: a perfect prediction would weigh infinitely

NEWTON = record(
    step=np.float64,
    forgetting=np.float64,
    regularisation=np.float64,
    width=np.float64,  # of the band that counts as zero error, in units of `scale`; 0: Laplacian
    scale=np.float64,  # the running mean of |e|
    mass=np.float64,  # the number of samples in the running means, as forgetting leaves it
    prior=np.float64,  # extra regularisation at the start, in samples; it is forgotten likewise
    count=np.int64,
)


@inline
def _dot(left: Array, right: Array, length: int) -> float:
    total = 0.0
    for m in range(length):
        total += left[m] * right[m]
    return total


@inline
def _add(target: Array, gain: float, source: Array, length: int) -> None:
    for m in range(length):
        target[m] += gain * source[m]


@inline
def _error(samples: Array, n: int, coefficients: Array, past: Array) -> tuple[float, float]:
    """Set `past[m] = x[n - 1 - m]`. Returns `e = x[n] - h . past`, and `sum |past|`."""
    order, size = past.size, 0.0
    for m in range(order):
        past[m] = samples[n + order - 1 - m]
        size += abs(past[m])
    return samples[n + order] - _dot(coefficients, past, order), size


@typed_entry(_ROW, _ROW, _ROW, types.float64, types.boolean, _ROW)
def descend(
    samples: Array, coefficients: Array, past: Array, step: float, normalised: bool, errors: Array
) -> None:
    """`h += step sign(e) x`, divided by `sum |x|` if normalised."""
    for n in range(errors.size):
        errors[n], size = _error(samples, n, coefficients, past)
        gain = step / (size + _TINY) if normalised else step
        _add(coefficients, gain * np.sign(errors[n]), past, past.size)


@kernel
def _update_hessian(state: Record, hessian: Array, past: Array, error: float, size: float) -> None:
    """The running mean of `2 delta(e) x x'`, in its lower triangle."""
    state.mass = state.forgetting * state.mass + 1
    state.prior = state.forgetting * state.prior if state.prior > _TINY else 0.0
    state.scale += (abs(error) - state.scale) / state.mass
    scale = max(state.scale, _LEAST_SCALE * size)
    if state.width == 0:
        weight = 1 / scale
    else:
        weight = (abs(error) < state.width * scale) / (state.width * scale)
    share = 1 / state.mass
    for m in range(past.size):
        for k in range(m + 1):
            hessian[m, k] += share * (weight * past[m] * past[k] - hessian[m, k])


@kernel
def _factorise(state: Record, hessian: Array, factor: Array) -> None:
    """Cholesky's `L L' = H + ridge I`."""
    order, trace = len(hessian), 0.0
    for m in range(order):
        trace += hessian[m, m]
    ridge = (state.regularisation + state.prior / state.mass) * trace / order + _TINY
    for m in range(order):
        for k in range(m):
            factor[m, k] = (hessian[m, k] - _dot(factor[m], factor[k], k)) / factor[k, k]
        factor[m, m] = math.sqrt(hessian[m, m] + ridge - _dot(factor[m], factor[m], m))


@kernel
def _solve(factor: Array, vector: Array) -> float:
    """Replace `x` by `(L L')^-1 x`, and return `x' (L L')^-1 x`."""
    order = vector.size
    for m in range(order):
        vector[m] = (vector[m] - _dot(factor[m], vector, m)) / factor[m, m]
    leverage = _dot(vector, vector, order)
    for m in range(order - 1, -1, -1):
        vector[m] /= factor[m, m]
        _add(vector, -vector[m], factor[m], m)
    return leverage


@typed_entry(_ROW, _ROW, _ROW, from_dtype(NEWTON), _MATRIX, _MATRIX, _ROW)
def newton(
    samples: Array,
    coefficients: Array,
    past: Array,
    state: Record,
    hessian: Array,
    factor: Array,
    errors: Array,
) -> None:
    """`h += step sign(e) H^-1 x`, cut short where it would overshoot this sample.

    `H` is factorised once in P samples, which keeps the work per sample of order P^2.
    """
    for n in range(errors.size):
        error, size = _error(samples, n, coefficients, past)
        errors[n] = error
        if size < _TINY:  # silence says nothing, and should not wipe what is known
            continue
        _update_hessian(state, hessian, past, error, size)
        if state.count % past.size == 0:
            _factorise(state, hessian, factor)
        state.count += 1
        leverage = _solve(factor, past)
        gain = min(state.step, abs(error) / (leverage + _TINY))
        _add(coefficients, gain * np.sign(error), past, past.size)
