"""Each primitive against NumPy.

A case is an expression on vectors and the same on arrays. Compiling is what takes time, so one
kernel works out all the cases of a type.
"""

import functools

import numba
import numpy as np
import pytest

from rtvq.native import vector

RNG = np.random.default_rng(0)
A, B, C = FLOATS = RNG.normal(scale=9, size=(3, 8)).astype(np.float32)
B[2] = A[2]
P, Q, ORDER = WORDS = RNG.integers(-(2**31), 2**31, (3, 8), np.int32)
ORDER[:] = 3, 0, 7, 7, 1, 6, 2, 4
TABLE = RNG.normal(size=(3, 32)).astype(np.float32)
UNSIGNED_P, UNSIGNED_Q = P.view(np.uint32), Q.view(np.uint32)
HALVES = A[:4] + A[4:]

FLOAT_CASES = {
    "a + b": A + B,
    "a - b": A - B,
    "a * b": A * B,
    "a / b": A / B,
    "0.1 * a": np.float32(0.1) * A,
    "2 - a": 2 - A,
    "-a": -A,
    "abs(a)": abs(A),
    "sqrt(abs(a))": np.sqrt(abs(A)),
    "fma(a, 4, c)": A * 4 + C,  # the product is exact, so one rounding or two agree
    "minimum(a, b)": np.minimum(A, B),
    "maximum(a, 0)": np.maximum(A, 0),
    "minimum(zeros(8) / 0, b)": B,
    "maximum(zeros(8) / 0, b)": B,
    "where(a < b, a, c)": np.where(A < B, A, C),
    "where(a > b, c, 1)": np.where(A > B, C, 1),
    "where(a == b, 1, c)": np.where(A == B, 1, C),
    "where((a < b) | (b < c), a, 0)": np.where((A < B) | (B < C), A, 0),
    "zeros(8)": 0,
    "splat(a[5], 8)": A[5],
    "load(table, (1, 3), 8)": TABLE[1, 3:11],
    "convert(p, np.float32)": P.astype(np.float32),
    "convert(convert(a, np.float64) * 0.1, np.float32)": np.float32(A.astype(float) * 0.1),
    "window(a, 3, 8)": [*A[3:], 0, 0, 0],
    "delay(a, 3, 8)": [0, 0, 0, *A[:5]],
    "join(window(b, 4, 4), window(a, 0, 4))": [*B[4:], *A[:4]],
    "reverse(a)": A[::-1],
    "permute(a, order)": A[ORDER],
    "gather(table, (2, 1), order)": TABLE[2, 1 + ORDER],
    **{f"gather_fours(table, (1, 2), order)[{k}]": TABLE[1, 2 + k + ORDER] for k in range(4)},
    "splat(total(a), 8)": (HALVES[0] + HALVES[2]) + (HALVES[1] + HALVES[3]),
    "splat(least(a), 8)": A.min(),
    "splat(greatest(a), 8)": A.max(),
}

INTEGER_CASES = {
    "p + q": P + Q,
    "p - q": P - Q,
    "p * q": P * Q,
    "p & q": P & Q,
    "p | q": P | Q,
    "p ^ q": P ^ Q,
    "p << order": P << ORDER,
    "p >> 5": P >> 5,
    "ramp(8)": np.arange(8),
    "minimum(p, q)": np.minimum(P, Q),
    "maximum(p, q)": np.maximum(P, Q),
    "count_ones(p)": np.bitwise_count(UNSIGNED_P),
    "funnel(p, q, 5)": (UNSIGNED_P << 5 | UNSIGNED_Q >> 27).view(np.int32),
    "convert(a, np.int32)": np.trunc(A),
    "convert(convert(p, np.int8), np.int32)": P.astype(np.int8),
    "reinterpret(a, np.int32)": A.view(np.int32),
    "splat(as_bits(load(table, (0, 0), 32) < 0), 8)": (
        np.packbits(TABLE[0] < 0, bitorder="little").view("<i4")[0]
    ),
    "splat(as_bits(convert(window(p, 0, 4), np.int8)), 8)": P[:4].astype(np.int8).view("<i4")[0],
    "splat(peek(words, (1, 2)), 8)": Q[2],
    "splat(np.int32(count_set(a < b)), 8)": np.count_nonzero(A < B),
    "splat(np.int32(first_set(a == b)), 8)": 2,
    "splat(np.int32(first_set(a < a)), 8)": 64,
    "splat(total(p), 8)": P.sum(dtype=np.int32),
    "splat(least(p), 8)": P.min(),
    "splat(greatest(p), 8)": P.max(),
}

CASES = {np.float32: FLOAT_CASES, np.int32: INTEGER_CASES}


@functools.cache
def compiled_results(kind):
    lines = [
        "def cases(floats, words, table, out):",
        *(f"{name} = load(floats, ({row}, 0), 8)" for row, name in enumerate("abc")),
        *(f"{name} = load(words, ({row}, 0), 8)" for row, name in enumerate(("p", "q", "order"))),
        *(f"store(out, ({row}, 0), {case})" for row, case in enumerate(CASES[kind])),
    ]
    names = {**vars(vector), "np": np}
    exec("\n    ".join(lines), names)
    out = np.zeros((len(CASES[kind]), 8), kind)
    numba.njit(names["cases"])(FLOATS, WORDS, TABLE, out)
    return dict(zip(CASES[kind], out, strict=True))


@pytest.mark.parametrize(("kind", "case"), [(kind, case) for kind in CASES for case in CASES[kind]])
def test_primitive_equals_numpy(kind, case):
    np.testing.assert_array_equal(compiled_results(kind)[case], CASES[kind][case])


def test_primitives_refuse_to_run_outside_a_kernel():
    with pytest.raises(NotImplementedError, match="load> is not usable"):
        vector.load(A, 0, 8)
